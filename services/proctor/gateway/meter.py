"""Forwards a sandbox's model calls with the real key, and meters them."""

import asyncio
import contextlib
import hmac
import json
import secrets
import socket
import time
from collections.abc import Iterator
from typing import Any

import aiohttp
from aiohttp import web

from proctor.display import one_line, with_cause
from proctor.errors import Misconfigured
from proctor.models.providers import Provider, Providers, Rejected
from proctor.models.replies import Reply, parsed
from proctor.models.retries import Outage
from proctor.models.spend import Prices, total
from proctor.models.usage import dig
from proctor.tasks import Swarm, uninterrupted
from proctor.v1.model_pb2 import Spend
from proctor_supervisor.pipes import Pipe, socket_pipe, splice

# Each path's provider, and whether it is billed. The key opens nothing else, such as stored files.
_ROUTES = {
    "/v1/messages": ("anthropic", True),
    "/v1/messages/count_tokens": ("anthropic", False),
    "/v1/chat/completions": ("openai", True),
    "/v1/responses": ("openai", True),
    "/v1/responses/compact": ("openai", True),
}
_REQUEST_HEADERS = "content-type", "accept", "anthropic-version", "anthropic-beta", "openai-beta"
_REPLY_HEADERS = "content-type", "retry-after", "retry-after-ms", "request-id", "x-request-id"
_MAX_REQUEST_BYTES = 64 << 20


class BudgetSpent(Exception):
    pass


class Meter:
    """For one step. Its token is worth nothing anywhere else."""

    def __init__(self, providers: Providers, prices: Prices, budget_usd: float) -> None:
        self._providers, self._prices, self._budget = providers, prices, budget_usd
        self.token = f"proctor-{secrets.token_hex(16)}"
        self.calls: list[Spend] = []
        # What kept the latest call from its model. An agent may exit 0 after that, all the same.
        self.trouble: Exception | None = None
        self.waited_seconds = 0.0  # on retries and rate limits
        self._waited_until = 0.0
        self._swarm = Swarm()
        self._session: aiohttp.ClientSession | None = None
        self._server = web.Server(
            lambda request: self._swarm.start(self._handle(request)), access_log=None
        )

    def variables(self, port: int) -> dict[str, str]:
        url = f"http://127.0.0.1:{port}"
        return {
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), self.token),
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
            "ANTHROPIC_BASE_URL": url,
        }

    async def serve(self, client: Pipe) -> None:
        near, far = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(self._server, far)
        await splice(client, socket_pipe(*await asyncio.open_connection(sock=near)))

    async def aclose(self) -> None:
        await self._swarm.aclose()
        if self._session:
            await self._session.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        given = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        given = given.removeprefix("Bearer ")
        if not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return _refusal(401, "use the key that is in the environment")
        if "upgrade" in request.headers:
            return _refusal(426, "use HTTP, not a WebSocket")
        if request.method != "POST" or request.path not in _ROUTES:
            return _refusal(404, f"only these are forwarded: POST {', '.join(_ROUTES)}")
        name, billed = _ROUTES[request.path]
        if self._budget and total(self.calls).known_cost_usd >= self._budget:
            self.trouble = BudgetSpent("the run's budget is spent")
            return _refusal(402, str(self.trouble))
        body = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        call = _Call(self._providers[name], request, body)
        if call.sent is None or dig(call.sent, "background"):
            return _refusal(
                400, "send a JSON object, and no background job: it could not be metered"
            )
        self._session = self._session or aiohttp.ClientSession(
            trust_env=True, timeout=aiohttp.ClientTimeout(sock_connect=30)
        )
        trouble: Exception | None = None
        try:
            await self._forward(call, self._session)
        except (Outage, Misconfigured) as error:
            trouble = error
        except Rejected:
            pass  # the agent's own request was wrong
        finally:
            if billed:
                self.trouble = trouble or call.broke_off
                await uninterrupted(self._bill(call))
        return call.response or _refusal(502 if isinstance(trouble, Outage) else 401, str(trouble))

    async def _bill(self, call: "_Call") -> None:
        if call.reply:
            self.calls.append(await call.reply.spend(self._prices))

    async def _forward(self, call: "_Call", session: aiohttp.ClientSession) -> None:
        asked_at = time.monotonic()

        async def attempt() -> None:
            self._note_wait(asked_at)
            await call.attempt(session)

        try:
            await call.provider.limit.call(attempt)
        except asyncio.CancelledError:
            if not call.reply:
                self._note_wait(asked_at)
            raise

    def _note_wait(self, since: float) -> None:
        """Calls that wait side by side count once."""
        now = time.monotonic()
        self.waited_seconds += now - max(since, self._waited_until)
        self._waited_until = now


class _Call:
    def __init__(self, provider: Provider, request: web.BaseRequest, body: bytes) -> None:
        self.provider, self._request, self._body = provider, request, body
        sent = parsed(body)
        self.sent: dict[str, Any] | None = sent if isinstance(sent, dict) else None
        self.reply: Reply | None = None  # set while the provider may be charging for it
        self.response: web.StreamResponse | None = None
        self.broke_off: Outage | None = None
        # Unasked, a Chat stream has no usage. So we ask, and keep that last chunk to ourselves.
        is_chat_stream = request.path.endswith("completions") and dig(sent, "stream")
        self._hides_usage = is_chat_stream and not dig(sent, "stream_options", "include_usage")
        if self._hides_usage:
            self._body = json.dumps({**sent, "stream_options": {"include_usage": True}}).encode()

    async def attempt(self, session: aiohttp.ClientSession) -> None:
        provider, request = self.provider, self._request
        headers = {
            name: request.headers[name] for name in _REQUEST_HEADERS if name in request.headers
        }
        path = request.path_qs
        if provider.name == "anthropic":
            headers["x-api-key"] = provider.key
        else:
            headers["authorization"], path = f"Bearer {provider.key}", path.removeprefix("/v1")
        reply = self.reply = Reply(provider.name, self.sent)
        self.response = None
        with self._or_outage():
            async with session.post(
                provider.base_url + path, data=self._body, headers=headers, allow_redirects=False
            ) as answer:
                passed = {
                    name: answer.headers[name] for name in _REPLY_HEADERS if name in answer.headers
                }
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
                for raw, event in reply.feed(data):
                    if not (
                        self._hides_usage and dig(event, "usage") and not dig(event, "choices")
                    ):
                        await response.write(raw)
            rest = reply.finish()
            if reply.fault:
                self.broke_off = Outage(f"{self.provider.name}: {one_line(reply.fault)}")
            await response.write(rest)
            if data is None and self._request.transport:
                self._request.transport.close()  # a clean end would pass for a whole reply

    @contextlib.contextmanager
    def _or_outage(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            self.reply = None
            cause = one_line(str(error))
            raise Outage(with_cause(f"cannot reach {self.provider.name}", cause)) from error


async def _next_bytes(answer: aiohttp.ClientResponse) -> bytes | None:
    """None if the connection broke."""
    try:
        return await answer.content.readany()
    except aiohttp.ClientError:
        return None


def _refusal(status: int, message: str) -> web.Response:
    error = {"type": "proctor_gateway_error", "message": f"Proctor's gateway: {message}"}
    return web.json_response(
        {"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"}
    )
