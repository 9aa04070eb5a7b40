"""Reads a reply as it arrives: Messages, Chat Completions or Responses, streamed or not."""

import asyncio
import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any

from proctor import metrics
from proctor.models import tokens
from proctor.models.spend import Prices, priced
from proctor.models.usage import Counts, dig, read_usage
from proctor.v1.model_pb2 import Spend

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n")
_CUT_OFF = "length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"
_TEXT_KEYS = {
    *("text", "content", "system", "instructions", "input", "output", "refusal", "description"),
    *("thinking", "reasoning_content", "arguments", "partial_json", "delta"),
}


class Reply:
    def __init__(self, provider: str, request: Any) -> None:
        self._provider, self._request = provider, request
        self._unread = b""
        self._usage: dict[str, Any] = {}
        self._model = ""
        self._answer: list[str] = []
        self._generated: list[str] = []  # reasoning and tool calls too
        self.events: list[dict[str, Any]] = []  # or the whole reply, as the only one
        self.is_stream = False
        self.has_begun = self.complete = self.cut_off = False
        self.error = ""

    @property
    def text(self) -> str:
        return "".join(self._answer)

    @property
    def fault(self) -> str:
        """Why it is no answer, though its status was 200."""
        broke_off = (
            "the stream broke off" if self.is_stream else "the reply is cut off or unreadable"
        )
        return self.error or ("" if self.complete else broke_off)

    def feed(self, data: bytes) -> list[tuple[bytes, Any]]:
        """Returns the events that are now whole, as they came and as JSON."""
        self._unread += data
        self.has_begun = True
        events = []
        while self.is_stream and (end := _EVENT_END.search(self._unread)):
            raw, self._unread = self._unread[: end.end()], self._unread[end.end() :]
            events.append((raw, self._read_event(raw)))
        return events

    def finish(self) -> bytes:
        """Returns what `feed` has not."""
        rest, self._unread = self._unread, b""
        if self.is_stream:
            self._read_event(rest)
        elif isinstance(whole := parsed(rest), dict):
            self._read(whole)
            self._generated += _texts([whole.get(key) for key in ("content", "output")], True)
            self.complete = any(isinstance(whole.get(k), list) for k in ("content", "output"))
            self.complete |= isinstance(dig(whole, "choices", 0, "message"), dict)
        return rest

    async def spend(self, prices: Prices) -> Spend:
        counts = read_usage(self._usage)
        # Anthropic's first event has a count too, of the output that it has not yet written.
        is_partial = self._provider == "anthropic" and not self.complete
        estimated = counts is None or is_partial
        if estimated and not (counts := await asyncio.to_thread(self._estimate, counts)):
            return Spend()
        assert counts
        names = self._model, str(dig(self._request, "model") or "")
        spend = priced(counts, self._provider, names, prices)
        spend.estimated = estimated
        for kind in ("input", "cache_read", "cache_write", "output"):
            metrics.add("tokens", kind, amount=getattr(counts, kind))
        return spend

    def _estimate(self, reported: Counts | None) -> Counts | None:
        output = tokens.count("".join(self._generated))
        if reported:
            return dataclasses.replace(reported, output=max(reported.output, output or 0))
        given = tokens.count("\n".join(_texts(self._request, False)))
        return None if given is None or output is None else Counts(given, output)

    def _read_event(self, raw: bytes) -> Any:
        data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
        event = parsed(data)
        if data.strip() == b"[DONE]" or dig(event, "type") == "message_stop":
            self.complete = True
        elif isinstance(event, dict):
            self._read(event)
            self._generated += _texts(event.get("delta"), True)
            if event.get("type") in ("response.completed", "response.incomplete"):
                self.complete = True
        return event

    def _read(self, event: dict[str, Any]) -> None:
        self.events.append(event)
        body = dig(event, "message") if event.get("type") == "message_start" else event
        body = event.get("response") or body
        if isinstance(usage := dig(body, "usage"), dict):
            # Later figures are totals, so they replace earlier ones.
            self._usage |= {name: value for name, value in usage.items() if value is not None}
        self._model = str(dig(body, "model") or self._model)
        if error := dig(body, "error") or event.get("type") in ("error", "response.failed"):
            self.error = str(
                dig(error, "message") or dig(event, "message") or "the provider failed"
            )
        choice = dig(event, "choices", 0)
        said = dig(choice, "message") or dig(choice, "delta")
        self._generated += _texts(said, False)
        content = dig(said, "content") or dig(said, "refusal") or event.get("content")
        for part in [*(content if isinstance(content, list) else [content]), event.get("delta")]:
            text = part if part is content else dig(part, "text")
            self._answer += [text] if isinstance(text, str) else []
        ending = dig(choice, "finish_reason") or dig(event, "delta", "stop_reason")
        ending = ending or event.get("stop_reason") or dig(body, "incomplete_details", "reason")
        self.cut_off |= ending in _CUT_OFF
        if ending == "error":
            self.error = self.error or "the provider failed"
        elif dig(choice, "finish_reason"):
            self.complete = True


def parsed(data: bytes | str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def _texts(value: Any, is_text: bool) -> Iterator[str]:
    if isinstance(value, str) and is_text:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, is_text)
    elif isinstance(value, dict) and value.get("type") == "tool_use":
        yield json.dumps(value.get("input"))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, key in _TEXT_KEYS)
