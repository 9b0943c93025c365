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
_IN_PYTHON = {
    "--attach": 'if_exists="attach"',
    "--rerun-failed": 'if_exists="rerun-failed"',
    "--rerun": 'if_exists="rerun"',
    "--replace": 'if_exists="replace"',
    "--name": "name",
    "--ttl": "ttl",
    "--schedule": "schedule",
    "--time-zone": "time_zone",
    "--load-spark-defaults": "load_spark_defaults",
    "--class, or a manifest with -f": "main_class, or a manifest that ends in .yaml, .yml or .json",
    "--deploy-mode cluster": "spark.submit.deployMode=cluster",
    "--master k8s://": "spark.master as k8s://",
    "--kubeconfig or --context": "the client's kubeconfig or context",
    "--kubeconfig and KUBECONFIG": "kubeconfig and KUBECONFIG",
    "--supervise or spark": "spark",
    "--wait (or spark.kubernetes.submission.waitAppCompletion) and --name take": "name takes",
    "--wait reports": "watch() reports",
    "belongs to --kill": "belongs to spark-submit",
    "-f waits for one": "follow=True waits for one",
    "but -n says": "but the argument namespace says",
    "Spark properties from flags": "Spark properties from arguments",
    "this command has": "this client has",
}
_PHRASE = re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, _IN_PYTHON))})(?![\w-])")


class JobFailedError(ClientError):
    """The job failed, or Kueue gave up on it. Only `Result.raise_for_failure` raises this."""


class WaitTimeoutError(ClientError, TimeoutError):
    """The timeout passed. Only the wait has ended: what it waited for goes on."""


def in_python(text: str) -> str:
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
