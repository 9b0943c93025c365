"""Runs a command's work on a connection to the cluster."""

import asyncio
from collections.abc import Awaitable, Callable

from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.terminal import warn
from spark_kueue.client.session import Session, connect
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.credentials import CredentialsError
from spark_kueue.models.base import SpecError


def in_session(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    work: Callable[[Session], Awaitable[None]],
) -> None:
    """Connects and runs `work` on a new event loop. Trouble with the cluster raises a `CommandError`."""

    async def run() -> None:
        async with connect(kubeconfig, context, namespace, warn) as session:
            await work(session)

    try:
        asyncio.run(run())
    except (CredentialsError, SpecError) as error:
        raise CommandError(str(error)) from None
    except ApiError as error:
        hint = "; log in to the cluster again" if error.code == 401 else ""
        raise CommandError(error.message + hint) from None
