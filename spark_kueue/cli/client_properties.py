"""The Spark properties that configure the submitting client. None of them is stored in a job."""

from collections.abc import Mapping
from dataclasses import dataclass

from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.submit_options import SUPERVISE
from spark_kueue.cli.terminal import note
from spark_kueue.controller.spark.conf import K8S, Conf
from spark_kueue.models.base import SpecError

WAIT = f"{K8S}submission.waitAppCompletion"
_STANDALONE_WAIT = "spark.standalone.submit.waitAppCompletion"
_CONTEXT = f"{K8S}context"
_CREDENTIALS = f"{K8S}authenticate.submission."
_CLIENT_MODE = ("oauthToken", "oauthTokenFile", "caCertFile", "clientKeyFile", "clientCertFile")
# Why each has no effect. A key that ends in a dot stands for all that start with it.
_WITHOUT_EFFECT = {
    f"{K8S}submission.": "this command has its own timeouts",
    f"{K8S}report.interval": "--wait reports each change as it happens",
    f"{K8S}appKillPodDeletionGracePeriod": "it belongs to --kill",
    f"{K8S}file.upload.path": "nothing is uploaded",
    **{f"{K8S}authenticate.{name}": "it is for client mode" for name in _CLIENT_MODE},
    "spark.launcher.": "it is for Spark's launcher library",
    "spark.submit.proxyUser.allowCustomClasspathInClusterMode": "a proxy user's class path is always kept",
    SUPERVISE: "to restart a driver, give a manifest spec.applicationTolerations.restartConfig.restartPolicy",
}
_REMOTE = "spark.remote"
_ALL = (WAIT, _STANDALONE_WAIT, _CONTEXT, _CREDENTIALS, *_WITHOUT_EFFECT)


@dataclass(frozen=True, slots=True)
class ClientSettings:
    wait: bool
    context: str | None


def client_settings(conf: Mapping[str, str]) -> ClientSettings:
    """What the client's properties ask for. Each other one is refused, or named as having no effect."""
    if credentials := [key for key in conf if key.startswith(_CREDENTIALS)]:
        # Going on without them would submit the job as another user.
        raise CommandError(
            f"{credentials[0]} cannot be used: put the server and its credentials in a kubeconfig, "
            "and choose it with --kubeconfig or --context"
        )
    if _REMOTE in conf:
        raise CommandError(f"{_REMOTE} cannot be used: it runs a Spark Connect client on this machine")
    for key in conf:
        why = next((why for pattern, why in _WITHOUT_EFFECT.items() if _matches(key, pattern)), None)
        if why and key != WAIT:
            note(f"{'--supervise or ' if key == SUPERVISE else ''}{key} has no effect: {why}", "warn")
    standalone = conf.get("spark.master", "").startswith("spark://")
    wait = _is_true(conf, WAIT) or (standalone and _is_true(conf, _STANDALONE_WAIT))
    return ClientSettings(wait, conf.get(_CONTEXT) or None)


def for_the_job(conf: Mapping[str, str]) -> dict[str, str]:
    """The properties without the client's."""
    return {key: value for key, value in conf.items() if not any(_matches(key, each) for each in _ALL)}


def _matches(key: str, pattern: str) -> bool:
    return key.startswith(pattern) if pattern.endswith(".") else key == pattern


def _is_true(conf: Mapping[str, str], key: str) -> bool:
    try:
        return Conf(dict(conf)).flag(key)
    except SpecError as error:
        raise CommandError(f"{key}: {error.problem}") from None
