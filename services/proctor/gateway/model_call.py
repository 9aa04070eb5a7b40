"""One model call on its way from a sandbox to its provider, and the reply on its way back."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from aiohttp import web

from proctor.gateway.routes import Route
from proctor.models.documents import Json, dig, parsed
from proctor.models.providers.provider import chunks
from proctor.models.replies import Reply
from proctor_supervisor import awake

if TYPE_CHECKING:
    import httpx2

# What shapes a call, and nothing that picks an account or a route.
_REQUEST_HEADERS = re.compile(
    r"accept|user-agent|anthropic-(version|beta)|openai-beta|originator|"
    r"(session|thread)[-_]id|x-(app|(openai|codex|claude|client)-.+)",
    re.I,
)
_REPLY_HEADERS = re.compile(
    r"content-type|retry-after(-ms)?|(x-)?request-id|openai-model|x-(codex|reasoning)-.+", re.I
)


class ModelCall:
    def __init__(self, route: Route, request: web.BaseRequest, body: bytes, closes: bool) -> None:
        """With `closes`, the reply ends its connection."""
        self.route, self._request, self._body, self._closes = route, request, body, closes
        sent = parsed(body)
        self.sent: Json | None = sent if isinstance(sent, dict) else None
        self.replies: list[Reply] = []  # one for each try that the provider may be charging for
        self.response: web.StreamResponse | None = None
        self.late_failure: Exception | None = None  # it came when the agent had part of the reply
        self.arrived = self.last_heard = awake.now()
        self.unfunded_seconds = 0.0  # how long it waited for money
        self.has_reached_agent = False  # whether any of the reply was passed on
        self.is_cut_off = False  # whether its step ended first
        # Unasked, a Chat stream has no usage. So we ask, and keep that last chunk to ourselves.
        asking = route.api.stream_options(sent) if dig(sent, "stream") else {}
        self._hides_usage = bool(asking)
        if asking:
            self._body = json.dumps(sent | asking).encode()

    @property
    def has_hung_up(self) -> bool:
        return not self._request.transport or self._request.transport.is_closing()

    async def attempt(self) -> None:
        """Raises Outage, Misconfigured or Rejected, but only while nothing has been passed on."""
        provider = self.route.provider
        headers = _only(_REQUEST_HEADERS, self._request.headers)
        self.response, self.last_heard = None, awake.now()
        self.replies.append(reply := Reply(provider, self.route.api, self.sent))
        try:
            answer = await provider.post(self.route.path, self._body, headers)
        except Exception:
            self.replies.pop()
            raise
        async with contextlib.aclosing(answer):
            if not answer.is_success:
                self.replies.pop()
                self._hold_failure(answer, answer.content)
                raise provider.refusal(answer, self.sent)
            with contextlib.suppress(ConnectionError):  # the agent hung up; what it got still costs
                await self._relay(answer, reply)

    async def _relay(self, answer: "httpx2.Response", reply: Reply) -> None:
        """A stream is held back until the model has begun to write. Until then, an error in it can
        be retried like any other."""
        reply.is_stream = "event-stream" in answer.headers.get("content-type", "")
        unsent, is_broken = b"", False
        async for data in chunks(answer):
            self.last_heard, is_broken = awake.now(), data is None
            unsent += b"".join(raw for raw, e in reply.feed(data or b"") if not self._is_ours(e))
            if reply.content.has_output:
                await self._send(answer, unsent)
                unsent = b""
        unsent += reply.finish()
        failure = reply.failure() if self.route.is_billed else None
        if failure and self.response is None:
            if reply.content.error:
                self._hold_failure(answer, unsent)
            raise failure
        self.late_failure = failure
        await self._send(answer, unsent)
        if is_broken and self._request.transport:
            self._request.transport.close()  # a clean end would pass for a whole reply

    async def _send(self, answer: "httpx2.Response", data: bytes) -> None:
        if self.response is None:
            self.response = web.StreamResponse(headers=_only(_REPLY_HEADERS, answer.headers))
            if self._closes:
                self.response.force_close()
            await self.response.prepare(self._request)
        await self.response.write(data)
        self.has_reached_agent = True

    def _hold_failure(self, answer: "httpx2.Response", body: bytes) -> None:
        """The agent gets it as it came, if no later try does better."""
        headers = _only(_REPLY_HEADERS, answer.headers)
        headers["x-should-retry"] = "false"  # we have done that
        body = self.route.provider.without_key(body)
        self.response = web.Response(status=answer.status_code, body=body, headers=headers)

    def _is_ours(self, event: Any) -> bool:
        return bool(self._hides_usage and dig(event, "usage") and not dig(event, "choices"))


def _only(names: re.Pattern[str], headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name.lower(): value
        for name, value in headers.items()
        if names.fullmatch(name) and value.isascii()
    }
