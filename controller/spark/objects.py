"""What every built object shares: its envelope, and valid labels."""

from collections.abc import Mapping

from spark_kueue.models import kinds
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.names import is_label_key, is_label_value, is_subdomain
from spark_kueue.models.spec import SparkSpec

VERSION_LABEL = "spark-version"
_CONFIG_MAP_BYTES = 1 << 20


def manifest(kind: kinds.Kind, name: str, metadata: Object | None = None, **body: object) -> Object:
    """Of a user's metadata only labels and annotations count: owners and the namespace are not theirs."""
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"name": name, **descriptive(metadata)} if metadata else {"name": name},
        **body,
    }


def descriptive(metadata: Object) -> Object:
    return {key: metadata[key] for key in ("labels", "annotations") if metadata.get(key)}


def config_map(name: str, data: Mapping[str, str], field: str, metadata: Object | None = None) -> Object:
    if sum(len(value.encode()) for value in data.values()) > _CONFIG_MAP_BYTES:
        raise SpecError(field, "does not fit into the 1 MiB of a ConfigMap")
    return manifest(kinds.CONFIG_MAP, name, metadata, data=data)


def stamp(built: Object, namespace: str, labels: Mapping[str, str]) -> Object:
    """Finishes, in place, what `manifest` began."""
    metadata = built["metadata"]
    metadata["namespace"] = namespace
    metadata["labels"] = {**metadata.get("labels", {}), **labels}
    return built


def check_labels(labels: Mapping[str, str], field: str) -> None:
    """`field` has `{}` where the label's key goes."""
    for key, value in labels.items():
        if not is_label_key(key):
            raise SpecError(field.replace("{}", key), "is not a valid label key")
        check_label_value(value, field.replace("{}", key))


def check_label_value(value: str, field: str) -> None:
    if not is_label_value(value):
        raise SpecError(
            field, "must be a label value: at most 63 letters and digits, with '-', '_' or '.' between them"
        )


def version_label(spec: SparkSpec) -> str:
    version = spec.runtime_versions.spark_version
    check_label_value(version, "spec.runtimeVersions.sparkVersion")
    return version


def check_name(name: str, field: str) -> None:
    """A name that a user chose ends up in the paths of the operator's requests."""
    if not is_subdomain(name):
        raise SpecError(
            field, "must be a name of lower-case letters and digits, with '-' or '.' between them"
        )
