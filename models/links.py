"""Checks the addresses that are shown as links, or opened in a browser."""

import re

# It has no user name, which could disguise the host, and no space, quote or backslash.
_WEB_LINK = re.compile(
    r"https?://(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?(?:[/?#][\w.~:/?#@!$&()*+,;=%-]*)?", re.ASCII
)


def is_web_link(text: str) -> bool:
    """Whether the text is a plain `http:` or `https:` URL."""
    return _WEB_LINK.fullmatch(text) is not None
