"""Makes a client from one of Airflow's Kubernetes connections, and reads it as Airflow's own hook does."""

import asyncio
import json
import os
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowException, AirflowNotFoundException

import spark_kueue

DEFAULT_CONNECTION = "kubernetes_default"  # It need not exist.
_SOURCES = {"in_cluster": "in_cluster", "kube_config_path": "kubeconfig", "kube_config": "kubeconfig_content"}

# A client closes its sockets when the last trigger drops it.
_shared: "WeakValueDictionary[str, spark_kueue.AsyncClient]" = WeakValueDictionary()


def client_options(connection_id: str) -> dict[str, Any]:
    """Returns the arguments for a client."""
    extra = {}
    with _unless_default_is_missing(connection_id):
        extra = BaseHook.get_connection(connection_id).extra_dejson
    return _options(connection_id, extra)


async def shared_client(connection_id: str) -> "spark_kueue.AsyncClient":
    """Returns the client that a triggerer's tasks share. An edit of the connection gives a new one."""
    extra = {}
    with _unless_default_is_missing(connection_id):
        extra = await (await BaseHook.aget_connection(connection_id)).aextra_dejson()
    options = _options(connection_id, extra)
    client_type = await asyncio.to_thread(lambda: spark_kueue.AsyncClient)  # The first use imports it.
    return _shared.setdefault(json.dumps(options), client_type(**options))


def _unless_default_is_missing(connection_id: str) -> suppress:
    return suppress(*[AirflowNotFoundException] if connection_id == DEFAULT_CONNECTION else [])


def _options(connection_id: str, extra: dict[str, Any]) -> dict[str, Any]:
    def field(name: str) -> Any:
        return extra.get(name, extra.get(f"extra__kubernetes__{name}")) or None

    def is_on(name: str) -> bool:
        return str(field(name)).strip().lower() == "true"

    given = {name: field(name) for name in _SOURCES} | {"in_cluster": is_on("in_cluster")}
    options = {_SOURCES[name]: value for name, value in given.items() if value}
    if len(options) > 1:
        raise AirflowException(f"connection {connection_id}: set only one of {', '.join(_SOURCES)}")
    if not options and _has_service_account():  # Unlike kubectl, Airflow prefers it to a kubeconfig.
        options = {"in_cluster": True}
    if "in_cluster" not in options:
        options["context"] = field("cluster_context")
    return options | {"namespace": field("namespace"), "verify_tls": not is_on("disable_verify_ssl")}


def _has_service_account() -> bool:
    from spark_kueue.kube.kubeconfig import pod

    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and (pod.SERVICE_ACCOUNT / "token").is_file()
