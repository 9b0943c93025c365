"""Parses users' YAML and JSON files into trees of nodes, with line numbers and within size limits.

A node keeps a value as it is spelt, because kubectl and Spark disagree on what an unquoted word means.
`as_kubectl_reads` gives kubectl's meaning, and `template_parsing` gives Spark's. Errors do not quote the
file, because the operator reads files that a job's owner may have no right to see. The one exception is the
error for a duplicate key, which only the client asks for.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Final, TypeAlias

import orjson
import yaml

_TRUE: Final = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
TAG: Final = "tag:yaml.org,2002:"
# The unquoted words that kubectl does not read as text. Unlike PyYAML, it reads y and n as booleans, 1e3 as a
# number, and dates and times as text.
UNQUOTED: Final = {
    name: re.compile(f"(?:{pattern})$")
    for name, pattern in {
        "null": "~|null|Null|NULL|",
        "bool": f"{_TRUE}|n|N|no|No|NO|false|False|FALSE|off|Off|OFF",
        "int": "[-+]?(?:0b[01][01_]*|0o?[0-7][0-7_]*|0|[1-9][0-9_]*|0x[0-9a-fA-F][0-9a-fA-F_]*)",
        "float": r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?",
    }.items()
}
_DEEPEST: Final = 100
_MOST_CHARACTERS: Final = 8 * 2**20  # In one document, with its aliases expanded.
_LONGEST_INTEGER: Final = 100  # In characters. Python refuses to convert thousands of digits.
_NO_COMMENTS: Final = "JSON has no comments; remove this one"
# Matches a // or /* comment. YAML reads it as text, so an entry that was commented out would be submitted.
_COMMENT: Final = re.compile(r'/[/*].*[\s"]')
_HINTS: Final = {
    " // ": _NO_COMMENTS,
    "\t": "indent with spaces, not tabs",
    "\N{NO-BREAK SPACE}": "there is a no-break space on this line or the one before",
    "```": "remove the Markdown fence",
}
_NOT_BLANK: Final = re.compile(r"[^ \t\r\n]")
_JSON_TOKEN: Final = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}\n]|[^][{}\s,:]+')


class ReadError(Exception):
    """A file is not valid YAML or JSON, or exceeds a limit."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line, self.problem = line, problem


class Style(Enum):
    """How a value is written in the file."""

    BLOCK = auto()  # A collection that is set out by indentation.
    FLOW = auto()  # A collection in brackets.
    QUOTED = auto()
    UNQUOTED = auto()
    JSON_LITERAL = auto()  # A number, true, false or null in a JSON file.


@dataclass(slots=True, eq=False)
class Node:
    """A value in a document.

    A YAML alias shares the node of its anchor. `size` (the number of values), `characters` and `depth` are
    counted as if aliases were expanded.
    """

    value: "str | list[Node] | dict[str, Node]"
    style: Style
    line: int
    size: int = 1
    characters: int = 0
    depth: int = 0
    key_lines: dict[str, int] = field(default_factory=dict)


# What a parser yields: a new node and its anchor, an alias and its line, or None when a collection ends.
_Step: TypeAlias = tuple[Node, str | None] | tuple[str, int] | None


def read_nodes(content: bytes, most_values: int, *, unique_keys: bool) -> list[Node]:
    """Returns the root node of each document that is not empty.

    With `unique_keys`, a duplicate key is an error. Without it, the last value wins.
    """
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ReadError(line, "is not text in UTF-8 or UTF-16") from None
    if text.lstrip().startswith(("//", "/*")):
        raise ReadError(1, _NO_COMMENTS)
    json_error = _json_error(text)
    try:
        steps = _yaml_steps(text) if json_error else _json_steps(text)
        roots = _Composer(most_values, unique_keys).documents(steps)
        return [root for root in roots if _type_of(root) != "null"]
    except yaml.YAMLError as error:
        if json_error and re.match(r'\s*{\s*"', text):
            raise json_error from None
        raise _yaml_error(error, text) from None


def as_kubectl_reads(node: Node) -> Any:
    """Returns a node's value as Python data, with the types that kubectl gives to unquoted words."""
    if isinstance(node.value, dict):
        return {key: as_kubectl_reads(each) for key, each in node.value.items()}
    if isinstance(node.value, list):
        return [as_kubectl_reads(each) for each in node.value]
    match _type_of(node):
        case "null":
            return None
        case "bool":
            return bool(re.fullmatch(_TRUE, node.value))
        case "int":
            return integer(node, 8 if re.match(r"[-+]?0[0-7]", node.value) else 0)
        case "float":
            return float(node.value)
    return node.value


def integer(node: Node, base: int) -> int:
    """Returns a node's text as a 64-bit integer. Base 0 takes the base from a prefix such as `0x`."""
    digits = str(node.value).replace("_", "")
    if len(digits) > _LONGEST_INTEGER or not -(2**63) <= (number := int(digits, base)) < 2**63:
        raise ReadError(node.line, "this number needs more than 64 bits; quote it if it is text")
    return number


def _type_of(node: Node) -> str | None:
    """Returns kubectl's type for an unquoted word, or None for text and for collections."""
    if not isinstance(node.value, str) or node.style == Style.QUOTED:
        return None
    return next((name for name, pattern in UNQUOTED.items() if pattern.match(node.value)), None)


def _json_error(text: str) -> ReadError | None:
    """Returns why the text is not a series of JSON objects, or None if it is one."""
    decoder, position = json.JSONDecoder(parse_int=str), 0
    try:
        while first := _NOT_BLANK.search(text, position):
            if first[0] != "{":
                raise json.JSONDecodeError("Expecting an object", text, first.start())
            _, position = decoder.raw_decode(text, first.start())
    except json.JSONDecodeError as error:
        comment = text.startswith(("//", "/*"), error.pos)
        problem = f"is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        return ReadError(error.lineno, _NO_COMMENTS if comment else problem)
    except RecursionError:
        return ReadError(1, "is nested too deeply")
    return None


def _json_steps(text: str) -> Iterator[_Step]:
    """Yields the tokens of valid JSON with their line numbers, which JSON parsers do not report."""
    line = 1
    for found in _JSON_TOKEN.finditer(text):
        match token := found[0]:
            case "\n":
                line += 1
            case "{" | "[":
                yield Node({} if token == "{" else [], Style.FLOW, line), None
            case "}" | "]":
                yield None
            case _ if token.startswith('"'):
                try:
                    yield Node(orjson.loads(token), Style.QUOTED, line), None
                except orjson.JSONDecodeError:
                    raise ReadError(line, "a \\u escape gives only half of a character") from None
            case _:
                yield Node(token, Style.JSON_LITERAL, line), None


def _yaml_steps(text: str) -> Iterator[_Step]:
    for event in yaml.parse(text, yaml.CSafeLoader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            yield Node(event.value, _scalar_style(event, line), line), event.anchor
        elif isinstance(event, yaml.CollectionStartEvent):
            if event.tag not in (None, "!", f"{TAG}map", f"{TAG}seq"):
                raise ReadError(line, "this tag has no meaning to Kubernetes")
            style = Style.FLOW if event.flow_style else Style.BLOCK
            yield Node({} if isinstance(event, yaml.MappingStartEvent) else [], style, line), event.anchor
        elif isinstance(event, yaml.CollectionEndEvent):
            yield None
        elif isinstance(event, yaml.AliasEvent):
            yield str(event.anchor), line


def _scalar_style(event: yaml.ScalarEvent, line: int) -> Style:
    if event.tag is None:
        return Style.QUOTED if event.style else Style.UNQUOTED
    if event.tag in ("!", f"{TAG}str"):
        return Style.QUOTED
    if (pattern := UNQUOTED.get(event.tag.removeprefix(TAG))) is None:
        raise ReadError(line, "this tag has no meaning to Kubernetes")
    if not pattern.fullmatch(event.value):
        raise ReadError(line, "this value does not fit its tag")
    return Style.UNQUOTED


def _yaml_error(error: yaml.YAMLError, text: str) -> ReadError:
    """Converts PyYAML's error, and adds a hint about a likely cause such as a tab.

    The previous line is searched too, because the parser may notice the mistake one line late.
    """
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        line = text.encode().count(b"\n", 0, getattr(error, "position", 0)) + 1
        return ReadError(line, "is not text in UTF-8 or UTF-16: it has a control character")
    line = error.problem_mark.line + 1
    near = "".join(text.split("\n")[max(line - 2, 0) : line])
    hint = next((f"({words})" for mark, words in _HINTS.items() if mark in near), "")
    return ReadError(line, " ".join(filter(None, [error.problem, error.context, hint])))


@dataclass(slots=True)
class _Open:
    """A list or mapping that is still being read."""

    node: Node
    key: Node | None = None  # In a mapping, the key that waits for its value.


class _Composer:
    """Builds trees without recursion, and stops at the limits before any alias is expanded."""

    def __init__(self, most_values: int, unique_keys: bool) -> None:
        self._most_values, self._unique_keys = most_values, unique_keys
        self._open: list[_Open] = []
        self._anchors: dict[str, Node] = {}
        self._values = self._characters = 0

    def documents(self, steps: Iterator[_Step]) -> Iterator[Node]:
        for step in steps:
            match step:
                case (Node() as node, anchor):
                    node.characters = len(node.value)
                    self._count(node, node.line)
                    if isinstance(anchor, str):
                        self._anchors[anchor] = node
                    if not isinstance(node.value, str):
                        self._open.append(_Open(node))
                        continue
                case (str() as alias, int() as line):
                    node = self._anchored(alias, line)
                    self._count(node, line)
                case _:
                    node = self._open.pop().node
            if self._open:
                self._add(self._open[-1], node)
            else:
                self._anchors, self._values, self._characters = {}, 0, 0
                yield node

    def _anchored(self, alias: str, line: int) -> Node:
        if (node := self._anchors.get(alias)) is None:
            raise ReadError(line, "this alias has no anchor; quote a value that starts with *")
        if any(each.node is node for each in self._open):
            outcome = f"which gives more than {self._most_values:,} values"
            raise ReadError(line, f"this alias is nested in its own anchor, {outcome}")
        return node

    def _count(self, node: Node, line: int) -> None:
        parent = self._open[-1] if self._open else None
        is_key = parent and isinstance(parent.node.value, dict) and parent.key is None
        self._values += 0 if is_key else node.size
        if self._values > self._most_values:
            raise ReadError(line, f"this document has more than {self._most_values:,} values")
        self._characters += node.characters
        if self._characters > _MOST_CHARACTERS:
            raise ReadError(line, f"this document has more than {_MOST_CHARACTERS:,} characters")
        if len(self._open) + node.depth > _DEEPEST:
            raise ReadError(line, "is nested too deeply")

    def _add(self, parent: _Open, node: Node) -> None:
        collection = parent.node
        collection.characters += node.characters
        in_brackets = collection.style == Style.FLOW and parent.key is None
        if in_brackets and node.style == Style.UNQUOTED and _COMMENT.match(str(node.value)):
            raise ReadError(node.line, _NO_COMMENTS)
        if isinstance(collection.value, list):
            collection.value.append(node)
        elif parent.key:
            self._set(collection, parent.key, node)
            parent.key = None
        elif isinstance(node.value, str):
            parent.key = node
            return
        else:
            raise ReadError(
                node.line, "a key must be text; is this a template's {{ }} that was not filled in?"
            )
        collection.size += node.size
        collection.depth = max(collection.depth, node.depth + 1)

    def _set(self, mapping: Node, key: Node, value: Node) -> None:
        assert isinstance(mapping.value, dict)
        name = str(key.value)
        if name == "<<" and key.style == Style.UNQUOTED:
            for source in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(source.value, dict):
                    raise ReadError(key.line, "<< takes a mapping, or a list of mappings")
                for each, merged in source.value.items():
                    mapping.value.setdefault(each, merged)
            return
        if self._unique_keys and name in mapping.key_lines:
            raise ReadError(key.line, f"{name} is given twice, first on line {mapping.key_lines[name]}")
        mapping.value[name], mapping.key_lines[name] = value, key.line
