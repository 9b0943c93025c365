"""Finds the page that Spark's history server gives an attempt."""

from collections.abc import Mapping
from urllib.parse import quote

from spark_kueue.models.settings import Settings

# With these masters Spark ignores `spark.app.id`, and chooses an ID that only its log tells.
_MASTERS_WITH_OWN_IDS = ("local", "spark://", "yarn")


def history_url(
    settings: Settings, namespace: str, conf: Mapping[str, str], app_id: str | None
) -> str | None:
    """Returns the address, or None if no server is set or the attempt writes no event log under this ID."""
    logs = conf.get("spark.eventLog.enabled", "").strip().lower() == "true"
    if not (settings.history_server_url and app_id and logs):
        return None
    if conf.get("spark.master", "").strip().startswith(_MASTERS_WITH_OWN_IDS):
        return None
    server = settings.history_server_url.replace("{namespace}", namespace)
    return f"{server}/history/{quote(app_id, safe='')}/jobs/"
