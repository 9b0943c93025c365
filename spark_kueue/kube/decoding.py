"""Decodes JSON from the API server, which stores objects nested ten times deeper than orjson can read."""

import re
from typing import Any, Final

import orjson

_KEPT_LEVELS: Final = 100
_STRING_OR_BRACKET: Final = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')


def decode(data: bytes) -> Any:
    """Parses JSON. If it is too deep, its deepest levels are dropped, so one object cannot break a list."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return orjson.loads(_shallow(data))


def _shallow(data: bytes) -> bytes:
    """Returns the JSON with every array and object at the depth `_KEPT_LEVELS` emptied."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[1]:
            depth += 1
            if depth == _KEPT_LEVELS:
                kept.append(data[start : token.end()])
        elif token[2]:
            if depth == _KEPT_LEVELS:
                start = token.start()
            depth -= 1
    return b"".join((*kept, data[start:]))
