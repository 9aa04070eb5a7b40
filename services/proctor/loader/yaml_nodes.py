"""Parses YAML into nodes."""

import functools
import itertools
import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from proctor.errors import BadInput
from proctor.loader import limits
from proctor.loader.encoding import decode
from proctor.loader.nodes import Node, Raw


@functools.lru_cache(maxsize=2)  # the same text is parsed to read, check and run it
def _compose(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # a reused anchor is valid, but causes a warning
        # The default round-trip loader would insert its own markers into folded text.
        return YAML(typ="safe", pure=True).compose(text)


def read(path: Path, what: str) -> Node:
    try:
        return parse(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"cannot read the {what} {path}: {error.strerror}") from error


def parse(data: bytes, file: str) -> Node:
    limits.check_size(len(data), file, limits.MAX_YAML_BYTES)
    text = decode(data, file)
    try:
        root = _compose(text)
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
    _check_size(root, file)
    return Node(_raw(root), file, "the file")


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


def _check_size(root: Any, file: str) -> None:
    """Limits the size with aliases expanded, because they can make a small file endless."""
    known: dict[tuple[int, int], tuple[int, int]] = {}

    def measure(node: Any, depth: int) -> tuple[int, int]:
        """Returns the number of values and the number of characters under `node`."""
        if node.id == "scalar":
            return 1, len(node.value)
        if (key := (id(node), depth)) not in known:
            location = f"{file}:{node.start_mark.line + 1}: with its aliases spelled out"
            if depth >= limits.MAX_DEPTH:
                raise BadInput(f"{location}, the file is over {limits.MAX_DEPTH} levels deep")
            parts = node.value if node.id == "sequence" else itertools.chain(*node.value)
            sizes = [measure(part, depth + 1) for part in parts]
            known[key] = 1 + sum(size[0] for size in sizes), sum(size[1] for size in sizes)
            limits.check_count(known[key][0], location)
            limits.check_size(known[key][1], location)
        return known[key]

    measure(root, 0)


def _raw(node: Any, line: int = 0) -> Raw:
    """`line` is the line of the node's key. It is used for an empty value, which has no line."""
    own_line = node.start_mark.line + 1
    if node.id == "mapping":
        pairs = [(_raw(key), _raw(value, key.start_mark.line + 1)) for key, value in node.value]
        return Raw("mapping", pairs, own_line)
    if node.id == "sequence":
        return Raw.sequence([_raw(item) for item in node.value], own_line)
    return Raw("scalar", node.value, own_line if node.value else line or own_line, not node.style)
