"""Describes the application that is a Spark Connect server, and recognises one."""

import json
import math
import secrets
from pathlib import Path
from typing import NamedTuple

from spark_kueue.client.defaults import with_fallbacks
from spark_kueue.client.errors import InvalidJobError
from spark_kueue.client.spark_connect import connect_server
from spark_kueue.client.submission import IMAGE, NAMESPACE, Submission
from spark_kueue.controller.defaults.applying import version_in_tag
from spark_kueue.controller.spark.conf import K8S
from spark_kueue.controller.spark.names import app_name_label
from spark_kueue.models import keys
from spark_kueue.models.base import Object
from spark_kueue.models.defaults import FALLBACKS

PORT = 15002
TOKEN_KEY = "token"
WANTED_SECONDS = 1800  # An unnamed server waits in its queue for this long after the last sign of its client.
_IDLE_SECONDS = 1800
_LONGEST_IDLE_SECONDS = 365 * 86400
_FIRST_CLIENT_SECONDS = 120.0  # The owner of an unnamed server connects at once, unless it has been killed.
_UNNAMED_TTL_SECONDS = 600
_SPARKS_SESSION_SECONDS = 3600
_PROGRAM = Path(connect_server.__file__)
_USUAL_IMAGE = "apache/spark:{{SPARK_VERSION}}-python3"
_TOKEN_REFERENCE = f"{K8S}driver.secretKeyRef.{connect_server.TOKEN_VARIABLE}"
_TOKEN_KEYS = (
    "spark.connect.authenticate.token",
    f"{K8S}driverEnv.{connect_server.TOKEN_VARIABLE}",
    _TOKEN_REFERENCE,
)
# These are the job's own, so that no default can change them.
_FIXED = {"spark.connect.grpc.binding.port": str(PORT), "spark.api.mode": "classic"}
_FIXED_TOLERATIONS = {
    "restartConfig": {"restartPolicy": "Never"},  # `Always` would start an idle server again.
    "instanceConfig": {"initExecutors": 0},  # Clients connect once it is Running, and only then does it grow.
}


class ServerRequest(NamedTuple):
    """What a user asks for. A server without a `submission.name` belongs to one client."""

    submission: Submission  # As `properties.resolve` returns it, without a program.
    idle_seconds: float | None = None

    @property
    def has_options(self) -> bool:
        """Whether it says more than which server is meant."""
        options = self.submission._replace(name=None, namespace=None, context=None, keep_driver=False)
        return options != Submission() or self.idle_seconds is not None


def server_submission(request: ServerRequest) -> Submission:
    """Returns what to stage. The Secret that it names for the token does not exist yet."""
    given = request.submission
    idle = float(_IDLE_SECONDS if request.idle_seconds is None else request.idle_seconds)
    _check(given, idle)
    # Spark would otherwise drop an idle session, with its views, while the server still waits for it.
    session_seconds = max(math.ceil(idle), _SPARKS_SESSION_SECONDS)
    usual = {
        "spark.dynamicAllocation.enabled": "true",
        "spark.connect.session.manager.defaultSessionTimeout": f"{session_seconds}s",
    }
    secret = f"{app_name_label(given.name or '') or 'connect-server'}-token-{secrets.token_hex(5)}"
    return given._replace(
        resource=str(_PROGRAM),
        arguments=(str(idle), str(idle if given.name else min(idle, _FIRST_CLIENT_SECONDS))),
        conf={**usual, **given.conf, **_FIXED, _TOKEN_REFERENCE: f"{secret}:{TOKEN_KEY}"},
        labels={**given.labels, keys.CONNECT_SERVER: "named" if given.name else "unnamed"},
        ttl=None if given.name else _UNNAMED_TTL_SECONDS,
    )


def server_manifest(staged: Object) -> Object:
    """Adds what a `Submission` cannot say to the manifest that was staged from `server_submission`."""
    tolerations = staged["spec"].get("applicationTolerations", {}) | _FIXED_TOLERATIONS
    body = staged | {"spec": staged["spec"] | {"applicationTolerations": tolerations}}
    if not is_named_server(body):
        annotations = body["metadata"]["annotations"] | {keys.WANTED_SECONDS: str(WANTED_SECONDS)}
        body["metadata"] = body["metadata"] | {"annotations": annotations}
    assumed = json.loads(body["metadata"]["annotations"][FALLBACKS])["sparkConf"]
    return with_fallbacks(body, {"sparkConf": assumed | {IMAGE: _USUAL_IMAGE}})


def is_named_server(job: Object) -> bool:
    named = job["metadata"].get("labels", {}).get(keys.CONNECT_SERVER) == "named"
    return named and _TOKEN_REFERENCE in job["spec"].get("sparkConf", {})


def token_secret(job: Object) -> str:
    """Returns the name of the Secret with the server's token."""
    return str(job["spec"]["sparkConf"][_TOKEN_REFERENCE]).partition(":")[0]


def comparable(body: Object, job: Object) -> Object:
    """Returns the manifest with the token and the program of `job`, which no option of the user's decides."""
    spec, stored = body["spec"], job["spec"]
    files = [each for each in spec.get("localFiles", ()) if each["name"] != _PROGRAM.name]
    files += [each for each in stored.get("localFiles", ()) if each["name"] == _PROGRAM.name]
    conf = spec["sparkConf"] | {_TOKEN_REFERENCE: stored["sparkConf"][_TOKEN_REFERENCE]}
    return body | {"spec": spec | {"localFiles": files, "sparkConf": conf}}


def _check(given: Submission, idle_seconds: float) -> None:
    if given.name == "":
        raise InvalidJobError("the server's name is empty")
    if not 1 <= idle_seconds <= _LONGEST_IDLE_SECONDS:
        raise InvalidJobError(f"the idle timeout must be between a second and a year, not {idle_seconds:g} s")
    for key, value in given.conf.items():
        if key in _TOKEN_KEYS:
            raise InvalidJobError(f"{key} cannot be set: the server gets a random token in a Secret")
        if key in ("spark.app.name", NAMESPACE) or value != _FIXED.get(key, value):
            raise InvalidJobError(f"{key} cannot be set for a Spark Connect server")
    for version in filter(None, (given.spark_version, version_in_tag(given.conf.get(IMAGE, "")))):
        if version.startswith(("2.", "3.")):
            raise InvalidJobError(f"Spark {version} has no tokens for Spark Connect: use Spark 4.0 or later")
