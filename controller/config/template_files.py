"""Pod template files. A tenant names the location, so only what an administrator allowed is ever opened."""

import asyncio
import errno
import os
import stat
from pathlib import Path
from typing import Final
from urllib.parse import unquote

import aiohttp
from yarl import URL

from spark_kueue.controller.config.template_parsing import (
    MOST_BYTES,
    NOT_A_LOCATION,
    parse_location,
    parse_template,
    refusal,
)
from spark_kueue.controller.runtime.writer import Unavailable
from spark_kueue.models.base import Object
from spark_kueue.models.settings import PREFIX, Settings

_MOST_REDIRECTS: Final = 3
_LONGEST_LOCATION: Final = 8192  # Following a path's links takes quadratic time, and cannot be cancelled.
_LASTING_ERRORS: Final = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)


async def read_template(location: str, settings: Settings) -> Object:
    """Raises SpecError for a refusal or bad content, and Unavailable for passing trouble."""
    seconds = settings.template_timeout_seconds
    try:
        async with asyncio.timeout(seconds):
            content = await _read(location, settings)
    except TimeoutError:
        raise Unavailable(f"the pod template was not read within {seconds:g} s") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"the pod template cannot be read: {type(error).__name__}") from None
    return await asyncio.to_thread(parse_template, content)


async def _read(location: str, settings: Settings) -> bytes:
    if len(location) > _LONGEST_LOCATION:
        raise refusal(f"is longer than {_LONGEST_LOCATION:,} characters")
    if (url := parse_location(location)) is None:
        raise refusal(NOT_A_LOCATION)
    try:
        if url.scheme:
            return await _fetch(url, location, settings.template_url_prefixes)
        _refuse_climbing(location)
        return await asyncio.to_thread(_read_file, Path(url.path), settings.template_folders)
    except ValueError:  # A NUL in a path, or a redirect to what is no URL.
        raise refusal(NOT_A_LOCATION) from None


def _refuse_climbing(location: str) -> None:
    """Servers differ in how often they decode a path, and in what they take for a separator."""
    decoded = location.partition("?")[0]
    for _ in range(3):
        decoded = unquote(decoded)
    parts = decoded.replace("\\", "/").split("/")
    if unquote(decoded) != decoded or any(part.partition(";")[0].strip() == ".." for part in parts):
        raise refusal("must not contain ..")


def _read_file(path: Path, folders: tuple[str, ...]) -> bytes:
    # Links are followed first: a mounted ConfigMap is made of them, and they all stay inside it.
    real = Path(os.path.realpath(path))
    if not any(real.is_relative_to(os.path.realpath(folder)) for folder in folders):
        raise refusal(f"is not in a folder that {PREFIX}podTemplates.allowedFolders allows")
    try:
        if not stat.S_ISREG(real.stat().st_mode):
            raise refusal("is not a regular file")
        with real.open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        if error.errno not in _LASTING_ERRORS:
            raise
        raise refusal(f"cannot be read on the operator's pod: {error.strerror}") from None


async def _fetch(url: URL, spelling: str, prefixes: tuple[str, ...]) -> bytes:
    subject = "is"
    # Not decompressed, so that the limit on size is also one on work.
    async with aiohttp.ClientSession(
        headers={"Accept-Encoding": "identity"}, auto_decompress=False
    ) as session:
        for _ in range(_MOST_REDIRECTS + 1):
            _refuse_climbing(spelling)
            if not any(_is_under(url, URL(prefix)) for prefix in prefixes):
                raise refusal(
                    f"{subject} outside the URLs that {PREFIX}podTemplates.allowedUrlPrefixes allows"
                )
            async with session.get(url, allow_redirects=False) as response:
                if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                    url, subject = url.join(URL(response.headers["Location"])), "redirects to an address"
                    spelling = str(url)
                    continue
                return await _body(response)
    raise refusal(f"redirects more than {_MOST_REDIRECTS} times")


def _is_under(url: URL, prefix: URL) -> bool:
    """By whole segments: `/team` does not allow `/team-b`."""
    same_server = (url.scheme, url.host, url.port) == (prefix.scheme, prefix.host, prefix.port)
    return same_server and f"{url.raw_path}/".startswith(prefix.raw_path.rstrip("/") + "/")


async def _body(response: aiohttp.ClientResponse) -> bytes:
    if response.status in (408, 429) or response.status >= 500:
        raise Unavailable(f"the pod template's server answered {response.status}")
    if response.status != 200:
        raise refusal(f"cannot be fetched: the server answered {response.status}")
    try:
        return await response.content.readexactly(MOST_BYTES + 1)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
