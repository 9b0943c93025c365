"""Object names and label values: Apache's operator's where those are valid, else derived with a hash."""

import re
from hashlib import sha256

from spark_kueue.models.names import LABEL_LIMIT, SUBDOMAIN_LIMIT, is_dns_label, is_service_name, is_subdomain

# A StatefulSet's pods carry the label `<name>-<revision hash of up to 10 characters>`.
_STATEFUL_SET_LIMIT = 52
_APPLICATION_ID_LIMIT = 46
_HASH_LENGTH = 12
_BASE_36 = "0123456789abcdefghijklmnopqrstuvwxyz"


def shortened(name: str, limit: int) -> str:
    """The name if it fits, else its start and a hash of the whole."""
    return name if len(name) <= limit else _derived(name, limit)


def label_value(name: str) -> str:
    """What stands for a resource's name in labels."""
    return shortened(name, LABEL_LIMIT)


def object_name(stem: str, suffix: str) -> str:
    name = stem + suffix
    return name if is_subdomain(name) else _derived(stem, SUBDOMAIN_LIMIT - len(suffix)) + suffix


def service_name(stem: str, suffix: str) -> str:
    name = stem + suffix
    return name if is_service_name(name) else _derived(stem, LABEL_LIMIT - len(suffix)) + suffix


def volume_name(secret_name: str) -> str:
    name = f"{secret_name}-volume"
    return name if is_dns_label(name) else _derived(name, LABEL_LIMIT)


def stateful_set_name(cluster_name: str, role: str) -> str:
    name = f"{cluster_name}-{role}"
    if len(name) <= _STATEFUL_SET_LIMIT and is_dns_label(name):
        return name
    return f"{_derived(cluster_name, _STATEFUL_SET_LIMIT - len(role) - 1)}-{role}"


def cluster_service_name(cluster_name: str, role: str) -> str:
    return service_name(cluster_name, f"-{role}-svc")


def autoscaler_name(cluster_name: str) -> str:
    return object_name(cluster_name, "-worker-hpa")


def disruption_budget_name(cluster_name: str) -> str:
    return object_name(cluster_name, "-worker-pdb")


def run_id(name: str, attempt: int, uid: str) -> str:
    """An attempt's `spark.app.id`, unless its conf has one.

    Event logs, persisted driver logs and remote shuffle data are stored under this ID and outlive the
    resource, so it includes a hash of the resource's UID. It stays short because Spark builds names from it.
    """
    readable = f"{name}-{attempt}"[: _APPLICATION_ID_LIMIT - _HASH_LENGTH - 1].rstrip("-.")
    return f"{readable}-{sha256(f'{uid}/{attempt}'.encode()).hexdigest()[:_HASH_LENGTH]}"


def application_id(name: str, namespace: str, attempt: int) -> str:
    """The ID that Apache's operator gives an attempt. It starts the names of the attempt's objects."""
    preferred = f"{name}-{attempt}"
    if len(preferred) <= _APPLICATION_ID_LIMIT:
        return preferred
    number = int.from_bytes(sha256(f"{namespace}/{name}/{attempt}".encode()).digest())
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = _BASE_36[digit] + digits
    return f"{preferred[:9].rstrip('.')}-{digits[:36]}"


def app_name_label(app_name: str) -> str:
    """The `spark-app-name` label, as Spark derives it."""
    return re.sub(r"[^a-z0-9]+", "-", app_name.lower())[:LABEL_LIMIT].strip("-")


def _derived(name: str, limit: int) -> str:
    """Valid for every kind of name: letters, digits and dashes, starting with a letter."""
    readable = re.sub(r"[^a-z0-9]", "-", name.lower())
    if not readable[:1].isalpha():
        readable = "s" + readable
    digest = sha256(name.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{readable[: limit - _HASH_LENGTH - 1].rstrip('-')}-{digest}"
