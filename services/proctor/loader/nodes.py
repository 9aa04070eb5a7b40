"""Parsed values that keep their line number for errors. Scalars stay the text that was typed."""

import contextlib
import json
import math
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import regex

from proctor.display import one_line, storable, suggestion
from proctor.errors import BadInput
from proctor.loader import limits

_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(slots=True)
class Raw:
    """A parsed value, in the same form for every file format."""

    id: str
    value: Any
    line: int
    unquoted: bool = False
    is_json_literal: bool = False  # a number, true, false or null in a JSON file

    @classmethod
    def scalar(cls, text: str, line: int) -> "Raw":
        return cls("scalar", text, line)

    @classmethod
    def sequence(cls, items: list["Raw"], line: int) -> "Raw":
        return cls("sequence", items, line)

    @classmethod
    def mapping(cls, pairs: list[tuple[str, "Raw"]], line: int) -> "Raw":
        return cls("mapping", [(cls.scalar(key, line), value) for key, value in pairs], line)


@dataclass(slots=True)
class Node:
    raw: Raw
    file: str
    name: str  # the value's name in error messages

    def error(self, message: str) -> BadInput:
        return BadInput(f"{self.file}:{self.line}: {message}")

    @property
    def is_list(self) -> bool:
        return self.raw.id == "sequence"

    @property
    def is_mapping(self) -> bool:
        return self.raw.id == "mapping"

    @property
    def is_text(self) -> bool:
        return self.raw.id == "scalar" and not self.is_empty

    @property
    def is_empty(self) -> bool:
        return not self.raw.value

    @property
    def line(self) -> int:
        return self.raw.line

    def with_text(self, text: str, name: str) -> "Node":
        """Returns a node for `text` at this node's line, so that a part can be validated alone."""
        return Node(Raw.scalar(text, self.line), self.file, name)

    def with_items(self, items: list["Node"]) -> "Node":
        return Node(Raw.sequence([item.raw for item in items], self.line), self.file, self.name)

    def text(self, *, may_be_empty: bool = False) -> str:
        if self.raw.id != "scalar":
            raise self.error(f"{self.name} must be text; if it is meant as text, put it in quotes")
        value: str = self.raw.value
        if not may_be_empty and not value.strip().strip("\u200b\u00ad\ufeff"):
            raise self.error(f"{self.name} is empty")
        if "\0" in value or not (value.isascii() or value == storable(value)):
            raise self.error(f"{self.name} holds an escape that is not a character")
        return value

    def choice(self, choices: Collection[str]) -> str:
        if (word := self.text().strip().lower()) not in choices:
            raise self.error(
                f"{self.name} cannot be '{one_line(word)}'; {suggestion(word, choices)}"
            )
        return word

    def flag(self) -> bool:
        return _FLAGS[self.choice(_FLAGS)]

    def whole_number(self, least: int = 0, most: int = 1_000_000) -> int:
        text = self.text().strip()
        if not (
            text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most
        ):
            raise self.error(
                f"{self.name} must be a whole number from {least} to {most:,}, "
                f"not '{one_line(text)}'"
            )
        return int(text)

    def number(
        self, *, least: float = -math.inf, above: float = -math.inf, most: float, unit: str = ""
    ) -> float:
        text, number = self.text().strip(), math.nan
        with contextlib.suppress(ValueError):
            number = float(text.strip(unit)) if "_" not in text else math.nan
        if not (math.isfinite(number) and least <= number <= most and number > above):
            lower = f"above {above:g}" if above > least else f"from {least:g}"
            upper = f" up to {most:g}" if most < math.inf else ""
            raise self.error(
                f"{self.name} must be a number {lower}{upper}, with a point for decimals, "
                f"not '{one_line(text)}'"
            )
        return number

    def seconds(self) -> float:
        return self.number(above=0, most=86_400, unit="s")

    def share(self) -> float:
        if self.text().strip().endswith("%"):
            return self.number(least=0, most=100, unit="%") / 100
        return self.number(least=0, most=1)

    def pattern(self) -> str:
        pattern = self.text().rstrip("\n")
        try:
            if "\b" in pattern:
                raise regex.error("in double quotes, \\b is a backspace; use single quotes")
            if limits.expanded_length(pattern) > limits.MAX_REPEATS:
                raise regex.error(f"its counts multiply to over {limits.MAX_REPEATS:,}")
            regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            raise self.error(f"'{one_line(pattern)}' is not a valid regex: {error}") from error
        return pattern

    def path(self) -> str:
        path = posixpath.normpath(self.text().strip().replace("\\", "/"))
        if path.startswith(("/", "../")):
            raise self.error(f"{self.name} must name a file inside the benchmark's folder")
        return path

    def data(self) -> Any:
        """Converts to JSON data. Only here do unquoted numbers, booleans and null get types."""
        if self.is_mapping:
            return {key: value.data() for key, value in self.fields(None).items()}
        if self.is_list:
            return [item.data() for item in self.items()]
        text = self.text(may_be_empty=True)
        if self.raw.unquoted:
            with contextlib.suppress(ValueError):
                is_word = text.lower() in ("true", "false", "null")
                return json.loads(text.lower() if is_word else text, parse_constant=str)
        return text

    def items(self) -> list["Node"]:
        if not self.is_list:
            raise self.error(f"{self.name} must be a list, each item after a '- '")
        return [Node(item, self.file, f"an item of {self.name}") for item in self.raw.value]

    def fields(self, known: Collection[str] | None, required: Collection[str] = ()) -> "Fields":
        """Returns a mapping's entries. A key outside `known` is an error, unless that is None."""
        found = dict(self._entries(known))
        for key in required:
            if key not in found:
                raise self.error(f"'{key}' is missing from {self.name}")
        return found

    def _entries(self, known: Collection[str] | None) -> Iterator[tuple[str, "Node"]]:
        """Yields entries merged with `<<` first, so that the mapping's own entries win."""
        if self.raw.id != "mapping":
            raise self.error(f"{self.name} must be a set of 'key: value' lines")
        own: Fields = {}
        for raw_key, raw_value in self.raw.value:
            key_node = Node(raw_key, self.file, "a key")
            key = key_node.text()
            value = Node(raw_value, self.file, f"'{key}'")
            if key == "<<":
                for merged in reversed(value.items() if value.is_list else [value]):
                    yield from merged._entries(known)
            elif key in own:
                raise key_node.error(f"'{key}' is given twice")
            elif known is not None and key not in known:
                raise key_node.error(f"unknown key '{one_line(key)}'; {suggestion(key, known)}")
            else:
                own[key] = value
        yield from own.items()


Fields = dict[str, Node]


def each(node: Node | None) -> Iterator[Node]:
    """Yields a list's items, or a lone value as if it were a list of one."""
    if node and not node.is_empty:
        yield from node.items() if node.is_list else [node]
