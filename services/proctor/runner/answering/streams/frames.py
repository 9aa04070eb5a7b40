"""Splits the body of a streamed reply, in SSE or NDJSON, into its events."""

import bisect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from proctor.display import one_line
from proctor.models.documents import parsed
from proctor.runner.answering.replies import Unreadable

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_SSE_FIELDS = b"data", b"event", b"id", b"retry", b""
_LIKE_SSE = re.compile(rb"(?:(?::|event:|id:|retry:)[^\n]*\n|\r?\n)*+data:")
_LIKE_NDJSON = re.compile(rb"\s*\{[^\n]*\}\s*\n\s*\{")
_LIKE_AN_EVENT = re.compile(
    rb'\s*\{[^\n]{0,200}?"(type|event|delta|token|chunk|text|content|output|choices|response)"'
)
_VERCEL_DATA = re.compile(rb'[0-9a-k]:["{\[][^\n]*\n[0-9a-k]:["{\[]')
_LIKE_AN_OBJECT = re.compile(r"""(?s)\s*\[?\s*\{\s*["'].*:.*[}\]]\s*""")
_NDJSON_TYPES = re.compile(r"ndjson|jsonl|json-lines|json-seq|stream\+json")


class Event(NamedTuple):
    seconds: float  # when it arrived
    data: Any  # a JSON object, or a piece of text
    name: str = ""


@dataclass
class Body:
    """A reply's bytes, and when they arrived."""

    data: bytearray = field(default_factory=bytearray)
    ends: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def add(self, chunk: bytes, seconds: float) -> None:
        self.data += chunk
        self.ends.append(len(self.data))
        self.seconds.append(seconds)

    def lines(self) -> Iterator[tuple[float, bytes]]:
        start = 3 if self.data.startswith(b"\xef\xbb\xbf") else 0
        for line in _LINE.finditer(bytes(self.data), start) if self.data else ():
            yield self.seconds[bisect.bisect_left(self.ends, line.end(1))], line[1]


def events_in(body: Body, content_type: str, has_length: bool) -> list[Event] | None:
    """Returns None if the body is not a stream. Many servers do not name the type of theirs."""
    if "event-stream" in content_type:
        return _server_sent(body)
    if _NDJSON_TYPES.search(content_type):
        return _json_lines(body)
    if _LIKE_SSE.match(body.data) and body.data.endswith((b"\n\n", b"\r\n\r\n", b"[DONE]\n")):
        return _server_sent(body)
    if has_length and "json" not in content_type:  # then lines of JSON are the answer itself
        return None
    if _VERCEL_DATA.match(body.data):
        raise Unreadable("it is a data stream of the AI SDK 4")
    is_event = _LIKE_AN_EVENT.match(body.data)
    if is_event and _is_run_together(_decoded(body.data)):
        raise Unreadable("its events are not on lines of their own")
    # As plain text, lines of JSON that look like no events are the answer.
    is_stream = _LIKE_NDJSON.match(body.data) and (is_event or "text/" not in content_type)
    return _json_lines(body) if is_stream else None


def _is_run_together(text: str) -> bool:
    try:
        return text[json.JSONDecoder().raw_decode(text)[1] :].startswith("{")
    except (ValueError, RecursionError):
        return False


def _json_lines(body: Body) -> list[Event]:
    events = []
    for seconds, line in body.lines():
        if (text := _decoded(line).strip("\x1e \t")) and text != "[DONE]":
            if not isinstance(data := parsed(text), dict | str):
                raise Unreadable(f"a line is not a JSON object: {one_line(text, 120)}")
            events.append(Event(seconds, data))
    return events


def _server_sent(body: Body) -> list[Event]:
    events: list[Event] = []
    name, data = "", list[bytes]()
    for seconds, line in [*body.lines(), (max(body.seconds, default=0), b"")]:
        key, _, value = line.partition(b":")
        if key not in _SSE_FIELDS:
            raise Unreadable(f"a line does not start with 'data:': {one_line(_decoded(line), 120)}")
        if key == b"data":
            data.append(value.removeprefix(b" "))
        elif key == b"event":
            name = _decoded(value).strip()
        elif not line:
            if data and data != [b"[DONE]"]:
                events.append(Event(seconds, _decoded(b"\n".join(data)), name))
            name, data = "", []
    return _with_json_read(events)


def _with_json_read(events: list[Event]) -> list[Event]:
    """Among pieces of plain text, one such as `30` or `"no"` is text too, and not JSON."""
    values = [parsed(event.data) for event in events]
    unnamed = (v for event, v in zip(events, values, strict=True) if event.name in ("", "message"))
    is_json = all(isinstance(value, dict | str) for value in unnamed)
    found = []
    for event, value in zip(events, values, strict=True):
        if (isinstance(value, dict) and (value or is_json)) or (is_json and isinstance(value, str)):
            found.append(event._replace(data=value))
        elif event.name and isinstance(value, list):
            found.append(event._replace(data={"data": value}))
        elif _LIKE_AN_OBJECT.fullmatch(event.data):
            raise Unreadable(f"an event is not a JSON object: {one_line(event.data, 120)}")
        else:
            found.append(event)
    return found


def _decoded(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")
