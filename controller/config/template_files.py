"""Reads pod template files from the operator's disk or over HTTP.

A job's owner chooses the location, so only the folders and URLs that the administrator allowed are opened.
"""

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
# Resolving a path's symbolic links takes quadratic time and cannot be cancelled, so its length is limited.
_LONGEST_LOCATION: Final = 8192
_PERMANENT_ERRORS: Final = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)


async def read_template(location: str, settings: Settings) -> Object:
    """Returns the parsed template.

    Raises `SpecError` if the location is refused or the content is invalid, and `Unavailable` for a transient
    failure.
    """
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
        _refuse_parent_segments(location)
        return await asyncio.to_thread(_read_file, Path(url.path), settings.template_folders)
    except ValueError:  # The path has a NUL character, or a redirect names an invalid URL.
        raise refusal(NOT_A_LOCATION) from None


def _refuse_parent_segments(location: str) -> None:
    """Refuses a location with a `..` segment, however that is encoded.

    Servers differ in how often they decode a path, and in which characters separate its segments.
    """
    decoded = location.partition("?")[0]
    for _ in range(3):
        decoded = unquote(decoded)
    segments = decoded.replace("\\", "/").split("/")
    if unquote(decoded) != decoded or any(segment.partition(";")[0].strip() == ".." for segment in segments):
        raise refusal("must not contain ..")


def _read_file(path: Path, folders: tuple[str, ...]) -> bytes:
    # Symbolic links are resolved, not refused, because the files of a mounted ConfigMap are links.
    real = Path(os.path.realpath(path))
    if not any(real.is_relative_to(os.path.realpath(folder)) for folder in folders):
        raise refusal(f"is not in a folder that {PREFIX}podTemplates.allowedFolders allows")
    try:
        if not stat.S_ISREG(real.stat().st_mode):
            raise refusal("is not a regular file")
        with real.open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        if error.errno not in _PERMANENT_ERRORS:
            raise
        raise refusal(f"cannot be read on the operator's pod: {error.strerror}") from None


async def _fetch(url: URL, spelling: str, prefixes: tuple[str, ...]) -> bytes:
    subject = "is"
    # Responses are not decompressed, so a small one cannot expand past the size limit.
    async with aiohttp.ClientSession(
        headers={"Accept-Encoding": "identity"}, auto_decompress=False
    ) as session:
        for _ in range(_MOST_REDIRECTS + 1):
            _refuse_parent_segments(spelling)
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
    """Returns whether the URL starts with the prefix, in whole segments: `/team` does not allow `/team-b`."""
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
