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

# Forward the headers that affect a call, but none that selects an account or a route.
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
        """If `closes` is true, the connection is closed after the reply."""
        self.route, self._request, self._body, self._closes = route, request, body, closes
        sent = parsed(body)
        self.sent: Json | None = sent if isinstance(sent, dict) else None
        self.replies: list[Reply] = []  # one for each try that the provider may be charging for
        self.response: web.StreamResponse | None = None
        # A failure after the agent got part of the reply.
        self.late_failure: Exception | None = None
        self.arrived = self.last_received = awake.now()
        self.budget_wait_seconds = 0.0  # how long the call waited for budget
        self.has_reached_agent = False  # whether any of the reply was passed on
        self.is_cut_off = False  # whether the step ended before the call did
        # A Chat stream reports usage only on request. So we ask, and hide that chunk from the
        # agent.
        usage_options = route.api.stream_options(sent) if dig(sent, "stream") else {}
        self._hides_usage = bool(usage_options)
        if usage_options:
            self._body = json.dumps(sent | usage_options).encode()

    @property
    def has_hung_up(self) -> bool:
        return not self._request.transport or self._request.transport.is_closing()

    async def attempt(self) -> None:
        """Raises Outage, Misconfigured or Rejected, but only while nothing has been passed on."""
        provider = self.route.provider
        headers = _only(_REQUEST_HEADERS, self._request.headers)
        self.response, self.last_received = None, awake.now()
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
            # The agent hung up, but the partial reply is still billed.
            with contextlib.suppress(ConnectionError):
                await self._relay(answer, reply)

    async def _relay(self, answer: "httpx2.Response", reply: Reply) -> None:
        """Passes the reply on to the agent.

        A stream is held back until the model's first output, so that an error before then can be
        retried like any other.
        """
        reply.is_stream = "event-stream" in answer.headers.get("content-type", "")
        unsent, is_broken = b"", False
        async for data in chunks(answer):
            self.last_received, is_broken = awake.now(), data is None
            unsent += b"".join(
                raw for raw, e in reply.feed(data or b"") if not self._is_added_usage_event(e)
            )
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
            self._request.transport.close()  # a clean end would look like a complete reply

    async def _send(self, answer: "httpx2.Response", data: bytes) -> None:
        if self.response is None:
            self.response = web.StreamResponse(headers=_only(_REPLY_HEADERS, answer.headers))
            if self._closes:
                self.response.force_close()
            await self.response.prepare(self._request)
        await self.response.write(data)
        self.has_reached_agent = True

    def _hold_failure(self, answer: "httpx2.Response", body: bytes) -> None:
        """Keeps the provider's error response for the agent, in case no later try succeeds."""
        headers = _only(_REPLY_HEADERS, answer.headers)
        headers["x-should-retry"] = "false"  # the gateway does the retrying
        body = self.route.provider.without_key(body)
        self.response = web.Response(status=answer.status_code, body=body, headers=headers)

    def _is_added_usage_event(self, event: Any) -> bool:
        return bool(self._hides_usage and dig(event, "usage") and not dig(event, "choices"))


def _only(names: re.Pattern[str], headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name.lower(): value
        for name, value in headers.items()
        if names.fullmatch(name) and value.isascii()
    }
