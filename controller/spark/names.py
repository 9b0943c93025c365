"""Chooses object names and label values.

They are the same as those of Apache's operator. Where Apache's would be invalid, they are made valid with a
hash.
"""

import re
from hashlib import sha256

from spark_kueue.models.names import LABEL_LIMIT, SUBDOMAIN_LIMIT, is_dns_label, is_service_name, is_subdomain

# A StatefulSet's name, a dash and a hash of 10 characters must fit into a label on its pods.
_STATEFUL_SET_LIMIT = 52
_APPLICATION_ID_LIMIT = 46
_HASH_LENGTH = 12
_BASE_36 = "0123456789abcdefghijklmnopqrstuvwxyz"


def shortened(name: str, limit: int) -> str:
    """Returns the name if it fits the limit, and otherwise its start followed by a hash of it."""
    return name if len(name) <= limit else _hashed(name, limit)


def label_value(name: str) -> str:
    """Returns a resource's name as a label value, which has at most 63 characters."""
    return shortened(name, LABEL_LIMIT)


def object_name(stem: str, suffix: str) -> str:
    """Returns `stem + suffix`, changed if necessary to be a valid name for most kinds."""
    name = stem + suffix
    return name if is_subdomain(name) else _hashed(stem, SUBDOMAIN_LIMIT - len(suffix)) + suffix


def service_name(stem: str, suffix: str) -> str:
    """Returns `stem + suffix`, changed if necessary to be a valid name for a Service."""
    name = stem + suffix
    return name if is_service_name(name) else _hashed(stem, LABEL_LIMIT - len(suffix)) + suffix


def volume_name(secret_name: str) -> str:
    name = f"{secret_name}-volume"
    return name if is_dns_label(name) else _hashed(name, LABEL_LIMIT)


def stateful_set_name(cluster_name: str, role: str) -> str:
    name = f"{cluster_name}-{role}"
    if len(name) <= _STATEFUL_SET_LIMIT and is_dns_label(name):
        return name
    return f"{_hashed(cluster_name, _STATEFUL_SET_LIMIT - len(role) - 1)}-{role}"


def run_id(name: str, attempt: int, uid: str) -> str:
    """Returns the default `spark.app.id` of an attempt.

    Event logs, persisted driver logs and remote shuffle data are stored under this ID and outlive the
    resource, so it includes a hash of the resource's UID. It stays short because Spark builds names from it.
    """
    readable = f"{name}-{attempt}"[: _APPLICATION_ID_LIMIT - _HASH_LENGTH - 1].rstrip("-.")
    return f"{readable}-{sha256(f'{uid}/{attempt}'.encode()).hexdigest()[:_HASH_LENGTH]}"


def application_id(name: str, namespace: str, attempt: int) -> str:
    """Returns the ID that Apache's operator gives an attempt. The attempt's object names start with it."""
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
    """Returns the value of the `spark-app-name` label, as Spark derives it."""
    return re.sub(r"[^a-z0-9]+", "-", app_name.lower())[:LABEL_LIMIT].strip("-")


def _hashed(name: str, limit: int) -> str:
    """Returns a name that is valid for every kind: a cleaned start of `name`, followed by a hash of it."""
    readable = re.sub(r"[^a-z0-9]", "-", name.lower())
    if not readable[:1].isalpha():
        readable = "s" + readable
    digest = sha256(name.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{readable[: limit - _HASH_LENGTH - 1].rstrip('-')}-{digest}"
