"""Turns the errors and warnings of the layers below into those that the library's users get."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from spark_kueue.client.errors import ClientError, ClusterError, InvalidJobError, SubmitTimeoutError
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.credentials import CredentialsError
from spark_kueue.models.base import SpecError

log = logging.getLogger("spark_kueue")

# The layers below word their messages for the command line. These are the same words for Python.
# A message may quote a driver, a credential plugin or a user's value, so a flag alone is never replaced.
_IN_PYTHON = {
    "--attach to take its result": 'if_exists="attach" to take its result',
    "--rerun-failed or --rerun to run": 'if_exists="rerun-failed" or if_exists="rerun" to run',
    "--rerun to run it again": 'if_exists="rerun" to run it again',
    "--replace to stop and replace": 'if_exists="replace" to stop and replace',
    "another --name": "another name",
    "and takes no --ttl": "and takes no ttl",
    "--schedule takes an application": "schedule takes an application",
    "--load-spark-defaults finds no": "load_spark_defaults finds no",
    "--class, or a manifest with -f": "main_class, or a manifest that ends in .yaml, .yml or .json",
    "--deploy-mode cluster": "spark.submit.deployMode=cluster",
    "--master k8s://": "spark.master as k8s://",
    "--kubeconfig or --context": "the client's kubeconfig or context",
    "--kubeconfig and KUBECONFIG": "kubeconfig and KUBECONFIG",
    "--supervise or spark.driver": "spark.driver",
    "--wait (or spark.kubernetes.submission.waitAppCompletion) and --name take": "name takes",
    "--wait reports": "watch() reports",
    "belongs to --kill": "belongs to spark-submit",
    "-f waits for one": "follow=True waits for one",
    "but -n says": "but the argument namespace says",
    "Spark properties from flags": "Spark properties from arguments",
    "this command has": "this client has",
}
_PHRASE = re.compile("|".join(map(re.escape, _IN_PYTHON)))
_AT_THE_START = re.compile("^--(schedule|time-zone):")


class JobFailedError(ClientError):
    """The job failed, or Kueue gave up on it. Only `Result.raise_for_failure` raises this."""


class WaitTimeoutError(ClientError, TimeoutError):
    """The timeout passed. Only the wait has ended: what it waited for goes on."""


def in_python(text: str) -> str:
    text = _AT_THE_START.sub(lambda found: f"{found[1].replace('-', '_')}:", text)
    return _PHRASE.sub(lambda found: _IN_PYTHON[found[0]], text)


def warn(text: str) -> None:
    log.warning("%s", in_python(text))


@contextmanager
def public_errors() -> Iterator[None]:
    """Lets no internal exception out of the block."""
    try:
        yield
    except ApiError as error:
        if error.code in (413, 422) or "strict decoding error" in error.message:
            raise InvalidJobError(error.message) from None
        raise ClusterError(error.message, code=error.code or None, transient=error.transient) from None
    except CredentialsError as error:
        raise ClusterError(in_python(str(error))) from None
    except SpecError as error:
        raise InvalidJobError(str(error)) from None
    except SubmitTimeoutError as error:
        raise WaitTimeoutError(*error.problems) from None
    except ClientError as error:
        error.problems = tuple(map(in_python, error.problems))
        error.args = ("; ".join(error.problems),)
        raise
