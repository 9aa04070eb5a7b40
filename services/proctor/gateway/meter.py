"""Forwards a sandbox's model calls with the real key, and meters them."""

import asyncio
import hmac
import secrets
import socket
import time
from collections.abc import Callable

import aiohttp
from aiohttp import web

from proctor.errors import Misconfigured
from proctor.gateway.model_call import ModelCall
from proctor.models.providers import BASE_URLS, Providers, Rejected
from proctor.models.retries import Outage
from proctor.models.spend import Prices, missing_price, total
from proctor.models.transcript import Transcript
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
_MAX_REQUEST_BYTES = 64 << 20


class BudgetSpent(Exception):
    pass


class Meter:
    """For one step. Its token is worth nothing anywhere else."""

    def __init__(
        self,
        providers: Providers,
        prices: Prices,
        budget_usd: float,
        on_spend: Callable[[float], None] = lambda _: None,
    ) -> None:
        """`on_spend` is told the total after each call."""
        self._on_spend = on_spend
        self._providers, self._prices, self._budget = providers, prices, budget_usd
        self.token = f"proctor-{secrets.token_hex(16)}"
        self.calls: list[Spend] = []
        # What kept the latest call from its model. An agent may exit 0 after that, all the same.
        self.trouble: Exception | None = None
        # The same by model, since a side call to a small one may succeed in between.
        self.troubles: dict[str, Exception | None] = {}
        self.rejection = ""  # the latest
        self._transcript = Transcript()
        self.silent_seconds = 0.0  # how long a call that never finished had heard nothing
        self._waited = self._waited_until = 0.0
        self._waiting: dict[ModelCall, float] = {}  # since when
        self._swarm = Swarm()
        self._session: aiohttp.ClientSession | None = None
        self._server = web.Server(
            lambda request: self._swarm.start(self._handle(request)), access_log=None
        )

    @property
    def waited_seconds(self) -> float:
        """On retries and rate limits. Calls that wait side by side count once."""
        now = time.monotonic()
        since = max(min(self._waiting.values(), default=now), self._waited_until)
        return self._waited + now - since

    def transcript(self) -> bytes:
        text = str(self._transcript).encode()
        for name in BASE_URLS:
            text = self._providers[name].without_key(text)
        return text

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
        call = ModelCall(self._providers[name], request, body)
        if call.sent is None or dig(call.sent, "background"):
            return _refusal(
                400, "send a JSON object, and no background job: it could not be metered"
            )
        self._session = self._session or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(sock_connect=30)
        )
        trouble: Exception | None = None
        rejection = ""
        try:
            await self._forward(call, self._session)
        except (Outage, Misconfigured) as error:
            trouble = error
        except Rejected as error:  # the agent's own request was wrong
            self.rejection = rejection = str(error)
        finally:
            if billed:
                self.trouble = trouble or call.broke_off
                self.troubles[str(dig(call.sent, "model"))] = self.trouble
                await uninterrupted(self._bill(call, str(self.trouble or rejection)))
        return call.response or _refusal(502 if isinstance(trouble, Outage) else 401, str(trouble))

    async def _bill(self, call: ModelCall, fault: str) -> None:
        if not call.reply:
            self._transcript.add(call.sent, [], None, fault)
            return
        self.calls.append(spend := await call.reply.spend(self._prices))
        self._on_spend(sum(each.known_cost_usd for each in self.calls))
        self._transcript.add(call.sent, call.reply.events, spend, fault)

    async def _forward(self, call: ModelCall, session: aiohttp.ClientSession) -> None:
        model = dig(call.sent, "model")
        if self._budget and (lack := missing_price(call.provider.name, model, self._prices)):
            raise Misconfigured(lack)
        asked_at = self._waiting[call] = time.monotonic()

        async def attempt() -> None:
            self._stop_waiting(call)
            try:
                await call.attempt(session)
            except Outage:
                self._waiting[call] = asked_at  # the try that failed was waiting too
                raise

        try:
            await call.provider.limit.call(attempt)
        except asyncio.CancelledError:
            self.silent_seconds = max(self.silent_seconds, time.monotonic() - call.last_heard)
            raise
        finally:
            self._stop_waiting(call)

    def _stop_waiting(self, call: ModelCall) -> None:
        if call in self._waiting:
            self._waited, self._waited_until = self.waited_seconds, time.monotonic()
            del self._waiting[call]


def _refusal(status: int, message: str) -> web.Response:
    error = {"type": "proctor_gateway_error", "message": f"Proctor's gateway: {message}"}
    return web.json_response(
        {"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"}
    )
