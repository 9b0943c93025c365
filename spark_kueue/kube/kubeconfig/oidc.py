"""The `oidc` auth provider: an ID token that is refreshed at its issuer when it expires."""

import base64
import re
import time
from typing import Any, Final
from urllib.parse import quote_plus

import aiohttp
import orjson

from spark_kueue.kube.kubeconfig.connections import basic_authorization, open_session, send
from spark_kueue.kube.kubeconfig.entries import Oidc, Selection
from spark_kueue.kube.kubeconfig.errors import CredentialsError
from spark_kueue.kube.kubeconfig.route import route_to, web_url
from spark_kueue.kube.kubeconfig.storage import save_tokens
from spark_kueue.kube.kubeconfig.tls import TlsSettings, read_pem, tls_context
from spark_kueue.models.base import Object

_EARLY_SECONDS: Final = 10  # As in kubectl, a token is renewed this long before it expires.
_ISSUER_SECONDS: Final = 30
# Matches OAuth's error codes, such as `invalid_grant`. Errors quote only these, because the rest of an
# issuer's answer may repeat the token.
_ERROR_CODE: Final = re.compile(r"(?:invalid|unauthorized|unsupported|access)_[a-z_]{1,20}")


async def id_token(config: Oidc, selection: Selection) -> tuple[str, float]:
    """Returns a valid ID token, and the Unix time at which to ask again."""
    token = config.id_token
    if not token or _expiry(token) <= time.time():
        # Most issuers accept a refresh token only once, so the new one must be saved.
        if selection.user_file is None:
            raise CredentialsError("the OIDC id-token has expired, and only one in a file can be renewed")
        tokens = await _refresh(config)
        save_tokens(selection.user_file, selection.user_name, tokens)
        token = tokens["id-token"]
    return token, _expiry(token)


def _expiry(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        return float(orjson.loads(base64.urlsafe_b64decode(claims + "==")).get("exp", 0)) - _EARLY_SECONDS
    except (ValueError, TypeError, AttributeError):
        raise CredentialsError("the OIDC id-token is not a JSON Web Token") from None


async def _refresh(config: Oidc) -> dict[str, str]:
    """Returns the fields of the provider's `config` that have changed."""
    if not config.refresh_token:
        raise CredentialsError("the OIDC id-token has expired and there is no refresh-token; log in again")
    discovery = f"{config.idp_issuer_url.removesuffix('/')}/.well-known/openid-configuration"
    status, metadata = await _ask(config, "GET", discovery, "idp-issuer-url", {})
    if not isinstance(endpoint := metadata.get("token_endpoint"), str):
        raise CredentialsError(f"idp-issuer-url answered with HTTP {status} and names no token_endpoint")

    # Issuers want the client's ID and secret either in a header or in the form. Like kubectl, we try the
    # header first.
    form = {"grant_type": "refresh_token", "refresh_token": config.refresh_token}
    header = basic_authorization(quote_plus(config.client_id), quote_plus(config.client_secret))
    client = {"client_id": config.client_id}
    if config.client_secret:
        client["client_secret"] = config.client_secret
    for headers, data in (({"Authorization": header}, form), ({}, form | client)):
        status, reply = await _ask(config, "POST", endpoint, "the issuer's token_endpoint", headers, data)
        if status < 300 and "error" not in reply:
            break
    else:
        cause = code if _ERROR_CODE.fullmatch(code := str(reply.get("error"))) else f"HTTP {status}"
        raise CredentialsError(f"the OIDC issuer refused the refresh-token ({cause}); log in again")

    fields = {"id-token": reply.get("id_token"), "refresh-token": reply.get("refresh_token")}
    tokens = {key: value for key, value in fields.items() if value and isinstance(value, str)}
    if "id-token" not in tokens:
        raise CredentialsError("the OIDC issuer returned no id_token; log in again with the scope openid")
    return tokens


async def _ask(
    config: Oidc,
    method: str,
    url: str,
    field: str,
    headers: dict[str, str],
    form: dict[str, str] | None = None,
) -> tuple[int, Object]:
    """Returns the status and the JSON object of the answer, which is empty if the body is something else."""
    route = route_to(web_url(url, field))
    authority = read_pem(
        "idp-certificate-authority", config.idp_certificate_authority, config.idp_certificate_authority_data
    )
    options: dict[str, Any] = {
        "ssl": tls_context(TlsSettings(authority)),
        "allow_redirects": form is None,
        "timeout": aiohttp.ClientTimeout(_ISSUER_SECONDS),
    }
    try:
        async with open_session(route) as session:
            response = await send(session, route, method, route.url, [*headers.items()], data=form, **options)
            body = await response.read()
    except (aiohttp.ClientError, OSError) as error:
        raise CredentialsError(f"no answer from {field}: {str(error) or 'timed out'}") from None
    try:
        reply = orjson.loads(body)
    except orjson.JSONDecodeError:
        reply = None
    return response.status, reply if isinstance(reply, dict) else {}
