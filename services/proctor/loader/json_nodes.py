"""Parses JSON and JSON Lines into nodes. Numbers stay text, and objects keep their line number."""

import bisect
import itertools
import json
import json.scanner
import re
from collections.abc import Iterator
from typing import Any

from proctor.errors import BadInput
from proctor.loader import limits
from proctor.loader.encoding import decode
from proctor.loader.nodes import Node, Raw

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_CONSTANTS = {None: "", True: "true", False: "false"}


class _Number(str):
    pass


def parse(data: bytes, file: str) -> Node:
    """Returns the list of cases, or the object that holds it."""
    return _whole(list(_documents(data, file)), file)


def parse_lazily(data: bytes, file: str) -> Node | Iterator[Node]:
    """As `parse`, but yields the cases of JSON Lines one at a time."""
    documents = _documents(data, file)
    if len(first := list(itertools.islice(documents, 2))) < 2:
        return _whole(first, file)
    return (Node(raw, file, "an item of the file") for raw in itertools.chain(first, documents))


def parse_one(data: bytes, file: str) -> Node:
    if len(documents := list(_documents(data, file))) != 1:
        raise BadInput(f"{file}:1: this must hold one JSON value")
    return Node(documents[0], file, "the file")


def _whole(documents: list[Raw], file: str) -> Node:
    if len(documents) == 1:
        only = Node(documents[0], file, "the file")
        if only.is_list or (only.is_mapping and "cases" in only.fields(None)):
            return only
    return Node(Raw.sequence(documents, 1), file, "the file")


def _documents(data: bytes, file: str) -> Iterator[Raw]:
    text = decode(data, file)
    if sum(map(text.count, ",:[\n")) > limits.MAX_VALUES:  # recount, ignoring strings
        limits.check_count(sum(map(_STRING.sub("", text).count, ",:[\n")), file)
    breaks = [found.start() for found in re.finditer("\n", text)]
    decoder: Any = json.JSONDecoder(
        object_pairs_hook=list, parse_int=_Number, parse_float=_Number, parse_constant=str
    )
    parse_object = decoder.parse_object

    def parse_with_line(text_and_offset: tuple[str, int], *rest: object) -> tuple[Raw, int]:
        pairs, end = parse_object(text_and_offset, *rest)
        line = bisect.bisect_left(breaks, text_and_offset[1]) + 1
        return Raw.mapping([(key, _raw(value, line)) for key, value in pairs], line), end

    decoder.parse_object = parse_with_line
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    count = position = 0
    try:
        while start := re.compile(r"\S").search(text, position):
            if (count := count + 1) > limits.MAX_CASES:
                raise limits.too_many_cases(file)
            document, position = decoder.raw_decode(text, start.start())
            yield _raw(document, bisect.bisect_left(breaks, start.start()) + 1)
    except json.JSONDecodeError as error:
        raise BadInput(f"{file}:{error.lineno}: not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise BadInput(f"{file}:1: values are nested too deeply") from error


def _raw(value: Any, line: int) -> Raw:
    if isinstance(value, Raw):
        return value
    if isinstance(value, list):
        return Raw.sequence([_raw(item, line) for item in value], line)
    text = str(value) if isinstance(value, str) else _CONSTANTS[value]
    return Raw("scalar", text, line, is_json_literal=type(value) is not str)
