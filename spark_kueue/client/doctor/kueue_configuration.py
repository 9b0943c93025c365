"""Reads the settings in Kueue's configuration file that affect the operator."""

import yaml

from spark_kueue.client.doctor.queues import selects
from spark_kueue.models.base import Model, Object, SpecError


class _Integrations(Model):
    frameworks: list[str] | None = None
    external_frameworks: list[str] | None = None


class Configuration(Model):
    integrations: _Integrations | None = None
    manage_jobs_without_queue_name: bool | None = None
    managed_jobs_namespace_selector: Object | None = None

    @property
    def frameworks(self) -> set[str]:
        return set((self.integrations and self.integrations.frameworks) or ())

    @property
    def external_frameworks(self) -> set[str]:
        return set((self.integrations and self.integrations.external_frameworks) or ())


def read_configuration(text: str | None) -> Configuration | None:
    """Parses the file, or returns None if it is malformed."""
    try:
        configuration = Configuration.parse(yaml.safe_load(text or "") or {}, "configuration")
        selects(configuration.managed_jobs_namespace_selector or {}, {})  # Raises on a malformed selector.
    except (yaml.YAMLError, SpecError, AttributeError, KeyError, TypeError, ValueError):
        return None
    return configuration
