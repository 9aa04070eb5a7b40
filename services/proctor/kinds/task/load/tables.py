"""Reads the values of task.toml, and names the file and the key of a wrong one."""

import math
import re
import tomllib
from collections.abc import Collection, Iterator
from typing import Any

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.loader.encoding import decode

_MIB = {"K": 1 / 1024, "M": 1, "G": 1024}


class Table:
    def __init__(self, values: dict[str, Any], file: str, name: str = "") -> None:
        self._values, self._file, self._name = values, file, name
        self._known: set[str] = set()
        self._children: dict[str, Table] = {}

    @classmethod
    def parse(cls, data: bytes, file: str) -> "Table":
        try:
            return cls(tomllib.loads(decode(data, file)), file)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise BadInput(f"{file}: not valid TOML: {error}") from error

    def __contains__(self, key: str) -> bool:
        self._known.add(key)
        return key in self._values

    def raw(self, key: str) -> Any:
        return self._values[key] if key in self else None

    def error(self, key: str, problem: str) -> BadInput:
        return BadInput(f"{self._file}: '{one_line(self._name + key)}' {problem}")

    def accept(self, *keys: str) -> None:
        """Marks keys that have no bearing on a run."""
        self._known.update(keys)

    def unknown_keys(self) -> Iterator[str]:
        for key in self._values.keys() - self._known:
            hint = suggestion(key, self._known)
            yield f"'{self._name}{key}' ({hint})" if "did you" in hint else f"'{self._name}{key}'"
        for child in self._children.values():
            yield from child.unknown_keys()

    def table(self, key: str) -> "Table":
        values = self._typed(key, dict, "a table", {})
        return self._child(key, values)

    def tables(self, key: str, shorthand: str = "") -> list["Table"]:
        """In a list of tables, a text stands for a table with only the key `shorthand`."""
        items = self._typed(key, list, "a list", [])
        items = [{shorthand: i} if shorthand and isinstance(i, str) else i for i in items]
        if not all(isinstance(item, dict) for item in items):
            raise self.error(key, "must be a list of tables")
        return [self._child(f"{key}[{index}]", item) for index, item in enumerate(items)]

    def text(self, key: str, *, required: bool = False) -> str:
        text: str = self._typed(key, str, "text in quotes", "")
        if "\0" in text or (required and not text.strip()):
            raise self.error(key, "holds a NUL character" if "\0" in text else "is missing")
        return text

    def texts(self, key: str) -> list[str]:
        items: list[str] = self._typed(key, list, "a list of texts", [])
        if not all(isinstance(item, str) for item in items):
            raise self.error(key, "must be a list of texts")
        return items

    def choice(self, key: str, choices: Collection[str]) -> str:
        if (word := self.text(key).lower()) not in choices and key in self:
            raise self.error(key, f"cannot be '{one_line(word)}'; {suggestion(word, choices)}")
        return word

    def flag(self, key: str, default: bool) -> bool:
        return bool(self._typed(key, bool, "true or false", default))

    def number(self, key: str, default: float = 0, least: float = 0, most: float = 1e7) -> float:
        value = self._values[key] if key in self else default
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if key in self and not least <= number <= most:
            limits = f"from {least:g} to {most:,.0f}"
            raise self.error(key, f"must be a number {limits}, not '{one_line(str(value))}'")
        return number

    def seconds(self, key: str, default: float) -> float:
        return self.number(key, default, least=0.001)

    def mebibytes(self, key: str) -> int:
        """Reads KEY_mb, or the older KEY = "2G"."""
        size = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([KMG])", self.text(key).strip().upper())
        if key in self and not size:
            raise self.error(key, "must be a size such as '2G' or '512M'")
        older = min(float(size[1]) * _MIB[size[2]], 1e7) if size else 0
        return math.ceil(self.number(f"{key}_mb", older))

    def user(self) -> str:
        return str(self.raw("user")) if type(self.raw("user")) is int else self.text("user")

    def variables(self) -> dict[str, str]:
        table = self.table("env")
        for name in table.names():
            if not re.fullmatch(r"[^=\0]+", name):
                raise table.error(name, "cannot be the name of a variable")
        return {name: table.text(name) for name in table.names()}

    def names(self) -> list[str]:
        return list(self._values)

    def _child(self, key: str, values: dict[str, Any]) -> "Table":
        return self._children.setdefault(key, Table(values, self._file, f"{self._name}{key}."))

    def _typed(self, key: str, kind: type, wanted: str, default: Any) -> Any:
        if key in self and not isinstance(self._values[key], kind):
            raise self.error(key, f"must be {wanted}, not {one_line(repr(self._values[key]))}")
        return self._values.get(key, default)
