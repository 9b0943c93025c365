"""The oidc auth provider against a mock issuer, side by side with kubectl."""

import base64
import json
import time
import traceback

import pytest
import yaml
from aiohttp import web

from spark_kueue.kube.credentials import Credentials, CredentialsError
from tests.kube.kubeconfig.certificates import ROOT, encoded


def id_token(seconds):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds}).encode())
    return f"e30.{claims.decode().rstrip('=')}.s3cr3t"


class Issuer:
    def __init__(self, world):
        self._world = world
        self.asked = []
        self.takes_header = True
        self.status, self.reply = (
            200,
            {"access_token": "a", "id_token": id_token(3600), "refresh_token": "next"},
        )

    async def answer(self, request):
        if request.path == "/realm/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": f"{self.url}token"})
        self.asked.append((request.headers.get("Authorization"), dict(await request.post())))
        if "Authorization" in request.headers and not self.takes_header:
            return web.json_response({"error": "invalid_client"}, status=401)
        return web.json_response(self.reply, status=self.status)

    def log_in(self, token, fields=None):
        config = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority-data": encoded(ROOT.pem),
            "client-id": "kube/cli",
            "id-token": token,
            "refresh-token": "s3cr3t-refresh",
        }
        user = {"auth-provider": {"name": "oidc", "config": config | (fields or {})}}
        self._world.write(user)

    def stored(self):
        return yaml.safe_load(self._world.file.read_text())["users"][0]["user"]["auth-provider"]["config"]


@pytest.fixture
async def issuer(world):
    made = Issuer(world)
    made.url = f"https://127.0.0.1:{await world.listen(made.answer)}/realm/"
    return made


async def test_a_token_is_used_until_it_has_almost_expired(world, issuer):
    issuer.log_in(token := id_token(200))
    assert (await world.both())["authorization"] == [f"Bearer {token}"]
    assert not issuer.asked


@pytest.mark.parametrize("takes_header", [True, False])
@pytest.mark.parametrize("fields", [{}, {"client-secret": "a:b +"}])
async def test_a_token_is_refreshed_and_stored_as_kubectl_does_it(world, issuer, takes_header, fields):
    issuer.takes_header = takes_header
    results = []
    for run in (world.kubectl, world.ours):
        issuer.log_in(id_token(5), fields)
        issuer.asked = []
        results.append((await run(), issuer.asked, issuer.stored()))
    assert results[0] == results[1]
    assert issuer.stored()["refresh-token"] == "next"


async def test_kubectl_can_use_the_file_that_we_have_rewritten(world, issuer):
    issuer.reply["refresh_token"] = "1e3"  # A number to kubectl, unless it is quoted.
    issuer.log_in("")
    world.file.chmod(0o600)
    assert await world.ours() == await world.kubectl()
    assert len(issuer.asked) == 1
    assert world.file.stat().st_mode & 0o777 == 0o600
    assert not world.file.with_name("config.lock").exists()


@pytest.mark.parametrize(
    ("fields", "status", "reply", "named"),
    [
        ({}, 400, {"error": "invalid_grant", "error_description": "s3cr3t-refresh"}, "invalid_grant"),
        ({}, 500, {"error": "s3cr3t-refresh"}, "HTTP 500"),
        ({}, 200, {"access_token": "s3cr3t"}, "no id_token"),
        ({"refresh-token": ""}, 200, {}, "no refresh-token"),
        ({"id-token": "s3cr3t"}, 200, {}, "not a JSON Web Token"),
        ({"idp-certificate-authority-data": ""}, 200, {}, "certificate verify failed"),
    ],
)
async def test_a_refresh_that_fails_prints_no_token(world, issuer, fields, status, reply, named):
    issuer.status, issuer.reply = status, reply
    issuer.log_in(id_token(-60), fields)
    assert not await world.kubectl()
    with pytest.raises(CredentialsError, match=named) as failure:
        await Credentials.load()
    assert "s3cr3t" not in "".join(traceback.format_exception(failure.value))
