import asyncio
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from spark_kueue.controller.config.template_files import read_template
from spark_kueue.controller.config.template_parsing import MOST_BYTES, parse_template
from spark_kueue.controller.runtime.writer import Unavailable
from spark_kueue.models.base import SpecError
from spark_kueue.models.settings import Settings

TEXT = "kind: Pod\nmetadata:\n  labels: {day: 2027-01-02}\n"
POD = {"kind": "Pod", "metadata": {"labels": {"day": "2027-01-02"}}}


@pytest.fixture
def folder(tmp_path):
    for name in ("allowed", "allowed-not"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "pod.yaml").write_text(TEXT)
    return tmp_path / "allowed"


def read_file(folder, location):
    return read_template(str(location), Settings(template_folders=(str(folder),)))


@pytest.mark.parametrize("scheme", ["", "file:", "file://", "local://"])
async def test_a_file_is_read_through_the_links_of_a_mounted_config_map(folder, scheme):
    (folder / "..data").symlink_to(folder)
    (folder / "link.yaml").symlink_to("..data/pod.yaml")
    assert await read_file(folder, f"{scheme}{folder}/link.yaml") == POD


@pytest.mark.parametrize(
    ("location", "problem"),
    [
        ("{}-not/pod.yaml", "allowedFolders"),
        ("{}-not/absent.yaml", "allowedFolders"),
        ("{}/outside/pod.yaml", "allowedFolders"),
        ("{}/../allowed/pod.yaml", r"\.\."),
        ("file://{}/%2e%2e/allowed-not/pod.yaml", r"\.\."),
        ("{}/absent.yaml", "No such file"),
        ("{}/pipe", "regular file"),
        ("{}", "regular file"),
        ("{}/nul\0", "absolute path"),
        ("{}/" + "x" * 300, "too long"),
        ("pod.yaml", "absolute path"),
        ("s3a://bucket/pod.yaml", "absolute path"),
    ],
)
async def test_any_other_file_is_refused(folder, location, problem):
    (folder / "outside").symlink_to(f"{folder}-not")
    os.mkfifo(folder / "pipe")
    with pytest.raises(SpecError, match=problem):
        await read_file(folder, location.format(folder))


async def test_nothing_is_allowed_by_default(folder):
    with pytest.raises(SpecError, match="allowedFolders"):
        await read_template(f"{folder}/pod.yaml", Settings())


async def test_a_path_past_the_limit_is_refused_before_it_is_followed(folder):
    with pytest.raises(SpecError, match="8,192 characters"):
        await read_file(folder, folder / ("a/" * 5000))


async def test_the_operator_reads_unquoted_words_as_spark_does(folder):
    (folder / "pod.yaml").write_text("metadata:\n  annotations: {at: 12:30, scrape: true}\n---\n")
    template = await read_file(folder, folder / "pod.yaml")
    assert template == {"metadata": {"annotations": {"at": "12:30", "scrape": "true"}}}


def test_volcanos_pod_group_is_a_template_too():
    assert parse_template(b"kind: PodGroup\nspec: {minMember: 1}")["spec"] == {"minMember": 1}


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("hostNetwork: yes", {"hostNetwork": True}),
        ("priority: 0x10", {"priority": 16}),
        ("containers: [{args: ~}]", {"containers": [{"args": None}]}),
        ("hostname: a, hostname: b", {"hostname": "b"}),
        ("hostname: a, <<: {hostname: b, subdomain: 1}", {"hostname": "a", "subdomain": "1"}),
        ("newField: {a: 1, b: True}", {"newField": {"a": 1, "b": True}}),
    ],
)
def test_what_spark_cannot_read_means_what_it_does_to_kubectl(text, spec):
    assert parse_template(f"spec: {{{text}}}".encode()) == {"spec": spec}


def doubling(form):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n}: &a{n} {form.replace('@', f'*a{n - 1}')}\n" for n in range(1, 60)
    )


BAD_CONTENT = {
    "large": ("#" * (MOST_BYTES + 1), "larger than"),
    "deep": ("- " * 100_000, "nested"),
    "aliases": (doubling("[@, @]"), "values"),
    "merges": (doubling("{<<: [@, @]}"), "values"),
    "long aliases": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "characters"),
    "long numbers": (f"a: &a {'1' * 100_000}x\nargs: [{'*a,' * 40_000}]", "characters"),
    "deep aliases": ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "nested"),
    "no anchor": ("a: *hunter2", "no anchor"),
    "broken JSON": ('{"a": "hunter2"\n"b": 1}', "at line 2"),
    "endless": ("a: &a [*a]", "nested"),
    "broken": ("a: b\nhunter2: [", "at line 3"),
    "two": ("a: 1\n---\nb: 2", "not one"),
    "tag": ("a: !!python/name:hunter2 ''", "tag has no meaning"),
    "binary": ("a: !!binary aGk=", "tag has no meaning"),
    "empty number": ("a: !!int ''", "does not fit"),
    "huge number": ("a: " + "1" * 5000, "64 bits"),
    "empty": ("# hunter2", "it is empty"),
    "text": ("hunter2", "not a mapping"),
    "other kind": ("kind: hunter2", "kind must be Pod"),
}


@pytest.mark.parametrize(("content", "problem"), BAD_CONTENT.values(), ids=BAD_CONTENT)
async def test_bad_content_is_refused_and_never_quoted(folder, content, problem):
    (folder / "pod.yaml").write_text(content)
    with pytest.raises(SpecError, match=problem) as refusal:
        await read_file(folder, folder / "pod.yaml")
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
async def fetch():
    """Both servers are the test's own. Only /team on the first is allowed."""
    strays = []

    async def answer(request):
        if request.url.port != allowed.port or not request.path.startswith("/team/"):
            strays.append(request.url)
        if target := request.query.get("to"):
            return web.Response(status=302, headers={"Location": target.format(other=other.port)})
        if request.path == "/team/circle":
            return web.Response(status=302, headers={"Location": "circle"})
        if request.path in ("/team/endless", "/team/slow"):
            await (response := web.StreamResponse()).prepare(request)
            while True:
                await response.write(b"#" * (65536 if request.path == "/team/endless" else 1))
                await asyncio.sleep(0.01)
        return web.Response(status=int(request.query.get("code", 200)), text=TEXT)

    async with RawTestServer(answer) as allowed, RawTestServer(answer) as other:
        root = f"http://127.0.0.1:{allowed.port}"

        def read(rest, seconds=30):
            settings = Settings(template_url_prefixes=(f"{root}/team",), template_timeout_seconds=seconds)
            return read_template(root + rest.replace("OTHER", str(other.port)), settings)

        yield read
    assert not strays


async def test_a_url_is_fetched_through_redirects_that_stay_inside(fetch):
    assert await fetch("/team/pod.yaml") == await fetch("/team/moved?to=pod.yaml") == POD


@pytest.mark.parametrize(
    ("rest", "problem"),
    [
        ("/team-b/pod.yaml", "allowedUrlPrefixes"),
        ("@127.0.0.1:OTHER/team/pod.yaml", "allowedUrlPrefixes"),
        ("/team/../pod.yaml", r"\.\."),
        ("/team/%252e%252e%2Fpod.yaml", r"\.\."),
        ("/team/..;/pod.yaml", r"\.\."),
        ("/team/moved?to=../pod.yaml", "redirects to an address outside"),
        ("/team/moved?to=http://127.0.0.1:{other}/team/pod.yaml", "redirects to an address outside"),
        ("/team/circle", "more than 3 times"),
        ("/team/pod.yaml?code=404", "404"),
        ("/team/endless", "larger than"),
    ],
)
async def test_any_other_url_is_refused(fetch, rest, problem):
    with pytest.raises(SpecError, match=problem):
        await fetch(rest)


async def test_an_ailing_or_slow_server_is_passing_trouble(fetch):
    with pytest.raises(Unavailable, match="503"):
        await fetch("/team/pod.yaml?code=503")
    with pytest.raises(Unavailable, match="within"):
        await fetch("/team/slow", seconds=0.2)
