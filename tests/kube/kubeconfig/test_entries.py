"""Each field of a kubeconfig, side by side with kubectl."""

import json
import os
import ssl
import traceback

import pytest
import yaml
from aiohttp import web

from spark_kueue.kube import credentials
from spark_kueue.kube.api import ApiError
from spark_kueue.kube.credentials import Credentials, CredentialsError
from tests.kube.kubeconfig.certificates import CLIENT, ROOT, SERVER, encoded, issue

SECRET = "s3cr3t-s3cr3t-s3cr3t"
EMBEDDED = {"client-certificate-data": encoded(CLIENT.pem), "client-key-data": encoded(CLIENT.key())}
FAILING = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false"}
NO_AUTHORITY = {"certificate-authority-data": None}


async def refusal(*arguments):
    """Our error, which must not show a credential even in a traceback."""
    with pytest.raises(CredentialsError) as failure:
        await Credentials.load(*arguments)
    printed = "".join(traceback.format_exception(failure.value))
    assert "s3cr3t" not in printed and CLIENT.key().splitlines()[1] not in printed
    return str(failure.value)


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"token": "t", "as": "bob"}, {"authorization": ["Bearer t"], "impersonate-user": ["bob"]}),
        (
            {
                "token": "t",
                "as": "bjørn",
                "as-uid": "7",
                "as-groups": ["a", "b, c"],
                "as-user-extra": {"acme.com/cost centre%": ["x", "z"]},
            },
            {
                "authorization": ["Bearer t"],
                "impersonate-user": ["bjørn"],
                "impersonate-uid": ["7"],
                "impersonate-group": ["a", "b, c"],
                "impersonate-extra-acme.com%2fcost%20centre%25": ["x", "z"],
            },
        ),
        ({"username": "ann", "password": "p:ß"}, {"authorization": [f"Basic {encoded('ann:p:ß')}"]}),
        ({"tokenFile": "token"}, {"authorization": ["Bearer filed"]}),
        ({"tokenFile": "token", "token": "t"}, {"authorization": ["Bearer filed"]}),
        ({"tokenFile": "absent", "token": "t"}, {"authorization": ["Bearer t"]}),
        ({"token": "t", "token-file": "token", "As": "bob"}, {"authorization": ["Bearer t"]}),
        (EMBEDDED, {"certificate": "carol"}),
        ({"client-certificate": "c.pem", "client-key": "../.kube/c.key"}, {"certificate": "carol"}),
        (EMBEDDED | {"token": "t"}, {"certificate": "carol", "authorization": ["Bearer t"]}),
        (EMBEDDED | {"exec": FAILING}, {"certificate": "carol"}),
        ({"token": "t", "exec": FAILING}, {"authorization": ["Bearer t"]}),
    ],
)
async def test_the_server_sees_the_same_user(world, user, expected):
    for name, text in {"token": "filed\n", "c.pem": CLIENT.pem, "c.key": CLIENT.key()}.items():
        world.beside(name, text)
    world.write(user)
    assert await world.both() == {"path": "/api/v1/namespaces/default/pods", "compressed": True, **expected}


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_no_credential_is_sent_without_tls(world, scheme):
    await world.serve(identity=None)
    world.write({"token": "t", "as": "bob"}, {"server": f"{scheme}127.0.0.1:{world.port}"})
    assert (await world.both()).keys() == {"path", "compressed", "impersonate-user"}


async def test_a_path_in_the_server_and_disabled_compression_are_kept(world):
    world.write(cluster={"server": f"{world.server}/k8s/c-1/?a=b", "disable-compression": True})
    seen = await world.both()
    assert (seen["path"], seen["compressed"]) == ("/k8s/c-1/api/v1/namespaces/default/pods", False)


@pytest.mark.parametrize(("written", "meant"), [("", "default"), ("team", "team")])
async def test_an_empty_namespace_is_the_default_one(world, written, meant):
    world.write(context={"namespace": written})
    assert (await world.both())["path"] == f"/api/v1/namespaces/{meant}/pods"


async def test_an_authority_without_key_identifiers_is_trusted(world):
    """The default context of Python 3.13 refuses it. The flag is checked too, for runs on older versions."""
    world.write()
    assert await world.both()
    assert not (await Credentials.load()).latest.tls.verify_flags & ssl.VERIFY_X509_STRICT


async def test_an_authority_is_read_from_a_relative_file_with_comments(world):
    world.beside("ca.pem", f"# Zürich\n{ROOT.pem}")
    world.write(cluster=NO_AUTHORITY | {"certificate-authority": "ca.pem"})
    assert await world.both()


async def test_an_intermediate_authority_can_be_the_anchor(world):
    intermediate = issue("intermediate", ROOT, authority=True)
    await world.serve(issue("server", intermediate, addresses=["127.0.0.1"]))
    world.write(cluster={"certificate-authority-data": encoded(intermediate.pem)})
    assert await world.both()


@pytest.mark.parametrize(
    ("identity", "cure"),
    [
        (issue("server", ROOT, names=["kube.test"]), {"tls-server-name": "kube.test"}),
        (issue("localhost", ROOT), NO_AUTHORITY | {"insecure-skip-tls-verify": True}),
        (issue("stranger", names=["localhost"]), NO_AUTHORITY | {"insecure-skip-tls-verify": True}),
    ],
)
async def test_a_server_with_the_wrong_certificate_is_refused_unless_the_cluster_allows_it(
    world, identity, cure
):
    await world.serve(identity)
    server = {"server": f"https://localhost:{world.port}"}
    world.write(cluster=server)
    assert not await world.kubectl()
    with pytest.raises(ApiError, match="certificate verify failed"):
        await world.ours()
    world.write(cluster=server | cure)
    assert await world.both()


@pytest.mark.parametrize(
    ("user", "cluster", "named"),
    [
        ({"token": SECRET, "as-groups": ["a"]}, {}, "as-groups"),
        ({"token": SECRET, "as": "bob\r\nImpersonate-Group: system:masters"}, {}, "as holds a line break"),
        ({"token": f"{SECRET}\nmore"}, {}, "token holds a line break"),
        ({"token": [SECRET]}, {}, "user 'u': token"),
        ({"token": SECRET, "username": "ann", "password": SECRET}, {}, "token and password"),
        ({"tokenFile": SECRET}, {}, "cannot read tokenFile"),
        ({"auth-provider": {"name": "gcp", "config": {"access-token": SECRET}}}, {}, "'gcp'"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": SECRET}}}, {}, "idp-issuer-url"),
        ({"exec": FAILING | {"apiVersion": "client.authentication.k8s.io/v1alpha1"}}, {}, "exec.apiVersion"),
        (EMBEDDED | {"client-key-data": None}, {}, "client-key"),
        (EMBEDDED | {"client-key-data": CLIENT.key()}, {}, "client-key-data: is not base64"),
        (EMBEDDED | {"client-key-data": encoded(SERVER.key())}, {}, "client-key-data"),
        (EMBEDDED | {"client-key-data": encoded(CLIENT.key(b"locked"))}, {}, "unencrypted"),
        (EMBEDDED | {"client-key-data": None, "client-key": CLIENT.key()}, {}, "cannot read client-key"),
        (None, {"insecure-skip-tls-verify": True}, "insecure-skip-tls-verify"),
        (None, NO_AUTHORITY | {"insecure-skip-tls-verify": "false"}, "insecure-skip-tls-verify"),
        (None, {"certificate-authority": "config"}, "certificate-authority and"),
        (None, {"certificate-authority-data": encoded("none")}, "certificate-authority-data"),
        (None, {"proxy-url": f"ftp://ann:{SECRET}@localhost"}, "proxy-url"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_kubectl_refuses_is_refused_by_name(world, user, cluster, named):
    world.write(user, cluster)
    assert not await world.kubectl()
    assert named in await refusal()


@pytest.mark.parametrize(
    "line",
    [
        f'token: "{SECRET}',
        f"token: {SECRET}: x",
        f"password: *{SECRET}",
        f"password: !{SECRET} x",
        f"password: !!int {SECRET}",
        f"password: {SECRET}\x01",
        f"password: {{{{{SECRET}}}}}",
    ],
)
async def test_broken_yaml_is_placed_but_not_quoted(world, line):
    world.file.write_text(f"users:\n- name: u\n  user:\n    {line}")
    assert str(world.file) in await refusal()


@pytest.mark.parametrize(
    "spell", [yaml.safe_dump, json.dumps, lambda config: encoded(yaml.safe_dump(config))]
)
async def test_content_that_is_given_in_place_of_a_path_is_not_printed(world, monkeypatch, spell):
    monkeypatch.setenv("KUBECONFIG", spell(world.config({"token": SECRET})))
    assert (await refusal()).endswith("take the path of a kubeconfig, not its content")


async def test_what_is_missing_or_ambiguous_is_named(world):
    assert "there is no kubeconfig at" in await refusal()
    world.file.write_text("")
    assert "current-context is not set" in await refusal()
    for field in ("cluster", "user"):
        world.write(context={field: "typo"})
        assert f"there is no {field} 'typo'" in await refusal()
    assert "there is no context 'typo'" in await refusal(None, "typo")
    world.write(cluster={"server": world.server.replace("//", f"//ann:{SECRET}@")})
    assert "server must not hold" in await refusal()
    config = world.config({"token": SECRET})
    world.file.write_text(json.dumps(config | {"users": config["users"] * 2}))
    assert not await world.kubectl()
    assert "user 'u' is defined twice" in await refusal()


async def test_yaml_is_read_in_the_dialect_of_kubectl(world):
    text = yaml.safe_dump(world.config({"token": "TOKEN"}, context={"namespace": "DATE"}))
    world.file.write_text(text.replace("TOKEN", "12:30").replace("DATE", "2026-01-02") + "---\n")
    seen = await world.both()
    assert (seen["authorization"], seen["path"]) == (["Bearer 12:30"], "/api/v1/namespaces/2026-01-02/pods")


async def test_the_first_file_that_defines_a_name_supplies_its_whole_entry(world, monkeypatch):
    first = {
        "users": [{"name": "u", "user": {"tokenFile": "token"}}],
        "clusters": None,
        "current-context": "",
    }
    files = [
        world.beside("empty", ""),
        "",
        world.folder / "absent",
        world.beside("a/config", json.dumps(first)),
        world.beside("b/config", yaml.safe_dump(world.config({"token": "t", "as": "bob"}))),
        world.beside("last", "# Nothing else.\ncurrent-context: other"),
    ]
    world.beside("a/token", "first")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    seen = await world.both()
    assert seen["authorization"] == ["Bearer first"] and "impersonate-user" not in seen


async def test_new_credentials_are_followed_but_never_to_another_server(world, monkeypatch):
    world.write({"token": "first"})
    api = await world.client()
    monkeypatch.setattr(credentials, "_REFRESH_SECONDS", -1)
    world.write({"token": "second"})
    await api.request("GET", "/pods")
    await world.serve()
    world.write({"token": "for-another-cluster"})
    await api.request("GET", "/pods")
    world.file.unlink()
    await api.request("GET", "/pods")
    assert [seen["authorization"] for seen in world.requests] == [["Bearer second"]] * 3


async def test_a_token_is_in_no_refusal_and_no_repr(world):
    world.write({"token": SECRET})
    world.refuse = lambda request: web.Response(status=401, text=f"bad {request.headers['Authorization']}")
    with pytest.raises(ApiError, match=r"bad Bearer \[redacted\]"):
        await world.ours()
    assert SECRET not in repr(vars(await Credentials.load()))
