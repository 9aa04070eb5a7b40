"""YAML in which every value knows its line, and every scalar is the text that was typed."""

import codecs
import math
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from proctor.display import one_line, suggestion
from proctor.errors import BadInput

_MAX_VALUES = 1_000_000  # with aliases spelled out
_MAX_DEPTH = 40
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


def decode(data: bytes, file: str) -> str:
    """Text as editors save it: UTF-8, UTF-16 with a mark, or Windows-1252; any line ending."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        # Beside real UTF-8, a stray byte is damage, and not a sign of another encoding.
        if is_utf16 or not data.decode(errors="ignore").isascii():
            line = data.count(b"\n", 0, error.start) + 1
            raise BadInput(f"{file}:{line}: this is not valid text; save it as UTF-8") from error
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(f"{file}:{line}: there is a NUL character; save the file as UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(data: bytes, file: str) -> "Node":
    text = decode(data, file)
    try:
        with warnings.catch_warnings(action="ignore"):  # of an anchor used twice, which is valid
            root = YAML(pure=True).compose(text)
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from error
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadInput(f"{file}:{line}: YAML allows no control characters") from error
    except RecursionError as error:
        raise BadInput(f"{file}:1: values are nested too deeply") from error
    except (AssertionError, OverflowError, ValueError) as error:  # a %YAML line, or an escape
        raise BadInput(f"{file}: not valid YAML: {error}") from error
    if root is None:
        raise BadInput(f"{file}:1: the file is empty")
    node = Node(root, file, "the file")
    node.check_size()
    return node


def _syntax_error(error: Any, text: str, file: str) -> BadInput:
    line = (error.problem_mark or error.context_mark).line
    cause = error.problem
    if "\t" in "".join(text.split("\n")[line : line + 1])[: error.problem_mark.column + 1]:
        cause = "indent with spaces, not tabs"
    elif error.context and error.context_mark:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    elif "mapping values" in cause:
        cause += "; check the indentation, and put text that holds ': ' in quotes"
    return BadInput(f"{file}:{line + 1}: not valid YAML: {cause}")


@dataclass(frozen=True)
class Node:
    raw: Any
    file: str
    name: str  # what to call it in a message

    def error(self, message: str) -> BadInput:
        return BadInput(f"{self.file}:{self.raw.start_mark.line + 1}: {message}")

    @property
    def is_list(self) -> bool:
        return bool(self.raw.id == "sequence")

    def text(self, *, may_be_empty: bool = False) -> str:
        if self.raw.id != "scalar":
            raise self.error(f"{self.name} must be text; if it is, put it in quotes")
        value: str = self.raw.value
        if not may_be_empty and not value.strip():
            raise self.error(f"{self.name} is empty")
        if "\0" in value or value != value.encode(errors="replace").decode():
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

    def seconds(self) -> float:
        try:
            seconds = float(self.text())
        except ValueError:
            seconds = math.nan
        if not 0 < seconds <= 86_400:
            raise self.error(f"{self.name} must be a number of seconds, above 0 and up to 86400")
        return seconds

    def items(self) -> list["Node"]:
        if not self.is_list:
            raise self.error(f"{self.name} must be a list, each item after a '- '")
        return [Node(item, self.file, f"an item of {self.name}") for item in self.raw.value]

    def fields(self, known: Collection[str] | None, required: Collection[str] = ()) -> "Fields":
        """`known` is None where the keys cannot be judged yet."""
        found = dict(self._entries(known))
        for key in required:
            if key not in found:
                raise self.error(f"'{key}' is missing from {self.name}")
        return found

    def check_size(self) -> None:
        """Aliases can make a small file endless."""
        pending, seen = [(self.raw, 0)], 0
        while pending:
            raw, depth = pending.pop()
            seen += 1
            if depth > _MAX_DEPTH or seen > _MAX_VALUES:
                raise Node(raw, self.file, "").error(
                    f"with its aliases spelled out, the file is over {_MAX_DEPTH} levels deep "
                    f"or over {_MAX_VALUES:,} values long"
                )
            if raw.id == "mapping":
                pending += [(part, depth + 1) for pair in raw.value for part in pair]
            elif raw.id == "sequence":
                pending += [(item, depth + 1) for item in raw.value]

    def _entries(self, known: Collection[str] | None) -> Iterator[tuple[str, "Node"]]:
        """Merged entries come first, so that a mapping's own win."""
        if self.raw.id != "mapping":
            raise self.error(f"{self.name} must be a set of 'key: value' lines")
        own: Fields = {}
        for raw_key, raw_value in self.raw.value:
            place = Node(raw_key, self.file, "a key")
            key = place.text()
            value = Node(raw_value, self.file, f"'{key}'")
            if key == "<<":
                for merged in reversed(value.items() if value.is_list else [value]):
                    yield from merged._entries(known)
            elif key in own:
                raise place.error(f"'{key}' is given twice")
            elif known is not None and key not in known:
                raise place.error(f"unknown key '{one_line(key)}'; {suggestion(key, known)}")
            else:
                if raw_value.id == "scalar" and not raw_value.value:
                    raw_value.start_mark = raw_key.start_mark  # nothing has no line of its own
                own[key] = value
        yield from own.items()


Fields = dict[str, Node]
