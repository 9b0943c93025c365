"""Runs an exec credential plugin."""

import asyncio
import base64
import os
import shutil
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from typing import Annotated, Final, Literal

import orjson
from pydantic import AwareDatetime, Field, Strict

from spark_kueue.kube.kubeconfig.entries import Cluster, Entry, Exec
from spark_kueue.kube.kubeconfig.errors import CredentialsError
from spark_kueue.kube.kubeconfig.tls import Pem
from spark_kueue.models.base import Object

# A plugin may wait for a person to log in. The code of a device login is valid for up to this long.
_PLUGIN_SECONDS: Final = 900
_EXTENSION: Final = "client.authentication.k8s.io/exec"


class PluginCredential(Entry):
    token: str = ""
    certificate: str = Field("", alias="clientCertificateData")
    key: str = Field("", alias="clientKeyData")
    expires: Annotated[AwareDatetime, Strict(False)] | None = Field(None, alias="expirationTimestamp")


class _Reply(Entry):
    api_version: str = Field(alias="apiVersion")
    kind: Literal["ExecCredential"] = "ExecCredential"
    status: PluginCredential


async def run_plugin(plugin: Exec, cluster: Cluster, authority: Pem | None) -> PluginCredential:
    """Runs the plugin once. Errors quote neither its arguments nor its output, which hold credentials."""
    name = f"the exec plugin {plugin.command!r}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise CredentialsError(f"{name} has interactiveMode Always, but standard input is not a terminal")
    spec: Object = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    output = await _output(plugin, name, orjson.dumps(request).decode(), interactive)
    try:
        reply = _Reply.parse(orjson.loads(output), f"the output of {name}")
    except orjson.JSONDecodeError:
        raise CredentialsError(f"the output of {name} is not JSON") from None
    if reply.api_version != plugin.api_version:
        raise CredentialsError(f"{name} answered in another apiVersion than {plugin.api_version}")
    credential = reply.status
    if bool(credential.certificate) != bool(credential.key) or not (credential.token or credential.key):
        raise CredentialsError(f"{name} must return a token, or both a client certificate and its key")
    return credential


async def _output(plugin: Exec, name: str, request: str, interactive: bool) -> bytes:
    # As in kubectl, the command is sought on our own PATH, not on one that `env` sets.
    if not (program := shutil.which(plugin.command)):
        hint = "".join(each if each.isprintable() else " " for each in plugin.install_hint).strip()
        raise CredentialsError(f"{name} was not found, or is not executable. {hint}".strip())
    variables = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": request}
    try:
        # Standard error is not captured, since the plugin prints the login's URL and code there.
        process = await asyncio.create_subprocess_exec(
            program,
            *plugin.args,
            env=os.environ | variables,
            stdin=None if interactive else DEVNULL,
            stdout=PIPE,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "args or env holds a null character")
        raise CredentialsError(f"cannot start {name}: {cause}") from None
    try:
        async with asyncio.timeout(_PLUGIN_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise CredentialsError(f"{name} did not finish within {_PLUGIN_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise CredentialsError(f"{name} failed with exit code {process.returncode}")
    return output


def _cluster_info(cluster: Cluster, authority: Pem | None) -> Object:
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority and base64.b64encode(authority.text.encode()).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((each.extension for each in cluster.extensions if each.name == _EXTENSION), None)
    return {key: value for key, value in fields.items() if value} | {"config": config}
