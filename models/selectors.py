"""Parses label selectors such as `a=b,c notin (d)`, and matches them against cached labels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

_KEY = r"(?P<key>[\w./-]+)"
_TERMS = [
    re.compile(rf"(?P<operator>!?)\s*{_KEY}(?P<values>)", re.ASCII),
    re.compile(rf"{_KEY}\s*(?P<operator>==|=|!=)\s*(?P<values>[\w.-]*)", re.ASCII),
    re.compile(rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[\w.,\s-]*)\)", re.ASCII),
]
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


@dataclass(frozen=True, slots=True)
class _Term:
    key: str
    values: frozenset[str] | None  # None accepts any value.
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


@dataclass(frozen=True, slots=True)
class Selector:
    terms: tuple[_Term, ...]

    @staticmethod
    @lru_cache(maxsize=16)
    def parse(text: str) -> "Selector":
        parts = _COMMA_OUTSIDE_BRACKETS.split(text) if text.strip() else []
        return Selector(tuple(_parse_term(part.strip()) for part in parts))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(term.matches(labels) for term in self.terms)


def _parse_term(text: str) -> _Term:
    for pattern in _TERMS:
        if found := pattern.fullmatch(text):
            operator = found["operator"]
            values = frozenset(value.strip() for value in found["values"].split(","))
            negated = operator in ("!", "!=", "notin")
            return _Term(found["key"], None if operator in ("", "!") else values, negated)
    raise ValueError(f"{text!r} is not a label selector such as a=b, a!=b, a in (b,c), a or !a")
