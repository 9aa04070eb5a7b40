"""One model call on its way from a sandbox to its provider, and the reply on its way back."""

import contextlib
import json
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import aiohttp
from aiohttp import web

from proctor.display import one_line, with_cause
from proctor.models.providers import Provider
from proctor.models.replies import Reply, parsed
from proctor.models.retries import Outage
from proctor.models.usage import dig

# What shapes a call, and nothing that picks an account or a route.
_REQUEST_HEADERS = re.compile(
    r"content-type|accept|user-agent|anthropic-(version|beta)|openai-beta|originator|"
    r"(session|thread)[-_]id|x-(app|(openai|codex|claude|client)-.+)",
    re.I,
)
_REPLY_HEADERS = re.compile(
    r"content-type|retry-after(-ms)?|(x-)?request-id|openai-model|x-(codex|reasoning)-.+", re.I
)


class ModelCall:
    def __init__(self, provider: Provider, request: web.BaseRequest, body: bytes) -> None:
        self.provider, self._request, self._body = provider, request, body
        sent = parsed(body)
        self.sent: dict[str, Any] | None = sent if isinstance(sent, dict) else None
        self.reply: Reply | None = None  # set while the provider may be charging for it
        self.response: web.StreamResponse | None = None
        self.broke_off: Outage | None = None
        self.last_heard = time.monotonic()
        # Unasked, a Chat stream has no usage. So we ask, and keep that last chunk to ourselves.
        is_chat_stream = request.path.endswith("completions") and dig(sent, "stream")
        self._hides_usage = is_chat_stream and not dig(sent, "stream_options", "include_usage")
        if self._hides_usage:
            self._body = json.dumps({**sent, "stream_options": {"include_usage": True}}).encode()

    async def attempt(self, session: aiohttp.ClientSession) -> None:
        provider, request = self.provider, self._request
        headers = _only(_REQUEST_HEADERS, request.headers)
        path = request.path_qs
        if provider.name == "anthropic":
            headers["x-api-key"] = provider.key
        else:
            headers["authorization"], path = f"Bearer {provider.key}", path.removeprefix("/v1")
        reply = self.reply = Reply(provider.name, self.sent)
        self.response, self.last_heard = None, time.monotonic()
        with self._or_outage():
            async with session.post(
                provider.base_url + path,
                data=self._body,
                headers=headers,
                allow_redirects=False,
                proxy=provider.proxy,
            ) as answer:
                passed = _only(_REPLY_HEADERS, answer.headers)
                if answer.status == 200:
                    return await self._relay(answer, reply, web.StreamResponse(headers=passed))
                self.reply, body = None, provider.without_key(await answer.read())
                passed["x-should-retry"] = "false"  # if the agent sees it, we have done that
                self.response = web.Response(status=answer.status, body=body, headers=passed)
                raise provider.failure(answer.status, answer.headers, body, self.sent)

    async def _relay(
        self, answer: aiohttp.ClientResponse, reply: Reply, response: web.StreamResponse
    ) -> None:
        self.response = response
        reply.is_stream = answer.content_type == "text/event-stream"
        with contextlib.suppress(ConnectionError):  # the agent hung up; what it got still costs
            await response.prepare(self._request)
            while data := await _next_bytes(answer):
                self.last_heard = time.monotonic()
                passed = [raw for raw, event in reply.feed(data) if not self._is_ours(event)]
                await response.write(b"".join(passed))
            rest = reply.finish()
            if reply.fault:
                self.broke_off = Outage(f"{self.provider.name}: {one_line(reply.fault)}")
            await response.write(rest)
            if data is None and self._request.transport:
                self._request.transport.close()  # a clean end would pass for a whole reply

    def _is_ours(self, event: Any) -> bool:
        return bool(self._hides_usage and dig(event, "usage") and not dig(event, "choices"))

    @contextlib.contextmanager
    def _or_outage(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            self.reply = None
            cause = one_line(str(error))
            raise Outage(with_cause(f"cannot reach {self.provider.name}", cause)) from error


def _only(names: re.Pattern[str], headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if names.fullmatch(name)}


async def _next_bytes(answer: aiohttp.ClientResponse) -> bytes | None:
    """None if the connection broke."""
    try:
        return await answer.content.readany()
    except aiohttp.ClientError:
        return None
