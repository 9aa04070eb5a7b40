"""Reads a reply as it arrives, streamed or not, and works out what it cost."""

import asyncio
import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any

from proctor import metrics
from proctor.display import one_line
from proctor.models import tokens
from proctor.models.documents import Json, dig, parsed
from proctor.models.prices import Prices, billed, priced, tier_of
from proctor.models.providers.api import Api, Content
from proctor.models.providers.provider import Provider
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.models.usage import Counts, read_usage
from proctor.v1.model_pb2 import Spend

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n")
_TEXT_KEYS = {
    *("text", "content", "system", "instructions", "input", "output", "refusal", "description"),
    *("thinking", "reasoning_content", "arguments", "partial_json", "delta"),
}


class Reply:
    def __init__(self, provider: Provider, api: Api, request: Any) -> None:
        self._provider, self._api, self._request = provider, api, request
        self._unread = b""
        self.content = Content(token_limit=dig(request, api.LIMITS[0]))
        self.events: list[Json] = []  # a reply that is not streamed is a single event
        self.is_stream = False

    @property
    def text(self) -> str:
        return "".join(self.content.answer)

    def failure(self) -> Exception | None:
        """Returns Misconfigured, Outage or Rejected if the reply failed despite its status 200."""
        if self.content.error:
            return self._provider.failure_in_reply(self.content.error, self._request)
        if self.content.complete:
            return None
        how = "the stream broke off" if self.is_stream else "the reply is cut off or unreadable"
        return Outage(f"{self._provider.name}:{dig(self._request, 'model')}: {how}")

    def feed(self, data: bytes) -> list[tuple[bytes, Any]]:
        """Returns the events that `data` completes, each as raw bytes and as parsed JSON."""
        self._unread += data
        events = []
        while self.is_stream and (end := _EVENT_END.search(self._unread)):
            raw, self._unread = self._unread[: end.end()], self._unread[end.end() :]
            events.append((raw, self._read_event(raw)))
        return events

    def finish(self) -> bytes:
        """Reads and returns the remaining bytes, which `feed` has not returned."""
        rest, self._unread = self._unread, b""
        if self.is_stream:
            self._read_event(rest)
        elif isinstance(whole := parsed(rest), dict):
            self.events.append(whole)
            self._api.read_whole(whole, self.content)
        return rest

    async def spend(self, prices: Prices) -> Spend:
        content, seller = self.content, self._provider.endpoint.seller
        if content.error and not (content.usage or content.has_output):
            return total([])  # a refused request costs nothing, as with an error status
        counts = read_usage(content.usage)
        estimated = not content.usage or content.is_usage_partial
        if not content.usage or (counts and estimated):
            counts = await asyncio.to_thread(self._estimate, counts)
        names = content.model, str(dig(self._request, "model") or "")
        if not counts:
            return Spend(models=[one_line(content.model or names[1])])
        if content.web_searches:
            counts = dataclasses.replace(counts, web_searches=content.web_searches)
        if content.has_uncounted_work:
            counts = dataclasses.replace(counts, is_partial=True)
        tier = tier_of({"service_tier": content.service_tier}, content.usage, self._request)
        spend = priced(counts, seller, names, prices, tier, billed(seller, content.usage))
        spend.estimated = estimated
        for kind in ("input", "cache_read", "cache_write", "output"):
            metrics.add("tokens", kind, amount=getattr(counts, kind))
        return spend

    def _estimate(self, reported: Counts | None) -> Counts | None:
        output = tokens.count("".join(_texts(self.content.generated, False)))
        if reported:
            return dataclasses.replace(reported, output=max(reported.output, output or 0))
        given = tokens.count("\n".join(_texts(self._request, False)))
        return None if given is None or output is None else Counts(given, output)

    def _read_event(self, raw: bytes) -> Any:
        data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
        event = parsed(data)
        if data.strip() == b"[DONE]":
            self.content.complete = True
        elif isinstance(event, dict):
            self.events.append(event)
            self._api.read_event(event, self.content)
        return event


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
