"""Forwards a sandbox's model calls with the real key, and meters them."""

import asyncio
import hmac
import secrets
import socket
import time
from collections.abc import Callable

from aiohttp import web

from proctor.errors import Misconfigured
from proctor.gateway.model_call import ModelCall
from proctor.gateway.routes import PATHS, find_route
from proctor.models.documents import dig
from proctor.models.prices import Prices, missing_price
from proctor.models.providers import Providers
from proctor.models.providers.failures import AccountLimit, OptionRefused, Rejected
from proctor.models.replies import Reply
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.models.transcript import Transcript
from proctor.tasks import Swarm, uninterrupted
from proctor.v1.model_pb2 import Spend
from proctor_supervisor.pipes import Pipe, socket_pipe, splice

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
        own_provider: str = "",
    ) -> None:
        """`on_spend` is told the total after each call. `own_provider` is the agent's, if any."""
        self._on_spend, self._own_provider = on_spend, own_provider
        self._providers, self._prices, self._budget = providers, prices, budget_usd
        self.token = f"proctor-{secrets.token_hex(16)}"
        self.calls: list[Spend] = []
        self.abandoned: list[Spend] = []  # tries that the provider broke off
        # What kept the latest call from its model. An agent may exit 0 after that, all the same.
        self.trouble: Exception | None = None
        # The same by model, since a side call to a small one may succeed in between.
        self.troubles: dict[str, Exception | None] = {}
        self.rejection: Rejected | None = None  # of the latest call
        self.last_answer: Reply | None = None
        self._transcript = Transcript()
        self.silent_seconds = 0.0  # how long a call that never finished had heard nothing
        self._waited = self._waited_until = 0.0
        self._waiting: dict[ModelCall, float] = {}  # since when
        self._swarm = Swarm()
        self._server = web.Server(
            lambda request: self._swarm.start(self._handle(request)), access_log=None
        )

    @property
    def spent_usd(self) -> float:
        return sum(each.known_cost_usd for each in (*self.calls, *self.abandoned))

    @property
    def waited_seconds(self) -> float:
        """On retries and rate limits. Calls that wait side by side count once."""
        now = time.monotonic()
        since = max(min(self._waiting.values(), default=now), self._waited_until)
        return self._waited + now - since

    def transcript(self) -> bytes:
        text = str(self._transcript).encode()
        for provider in self._providers:
            text = provider.without_key(text)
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

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        given = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        given = given.removeprefix("Bearer ")
        if not hmac.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return _refusal(401, "use the key that is in the environment")
        if "upgrade" in request.headers:
            return _refusal(426, "use HTTP, not a WebSocket")
        query = request.rel_url.raw_query_string
        route = find_route(self._providers, self._own_provider, request.path, query)
        if request.method != "POST" or not route:
            return _refusal(404, f"only these are forwarded: POST {', '.join(PATHS)}")
        if self._budget and self.spent_usd >= self._budget:
            self.trouble = BudgetSpent("the run's budget is spent")
            return _refusal(402, str(self.trouble))
        body = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        call = ModelCall(route, request, body)
        if call.sent is None or dig(call.sent, "background"):
            return _refusal(
                400, "send a JSON object, and no background job: it could not be metered"
            )
        failure: Exception | None = None
        try:
            await self._forward(call)
        except (Outage, Misconfigured, Rejected) as error:
            failure = error
        except Exception as error:  # a fault of ours must not look like the agent's
            failure = Outage(f"the gateway failed: {error!r}")
        finally:
            if route.is_billed:
                await uninterrupted(self._settle(call, failure or call.late_failure))
        if call.response is not None:
            return call.response
        return _refusal(502 if isinstance(failure, Outage) else 401, str(failure))

    async def _settle(self, call: ModelCall, failure: Exception | None) -> None:
        trouble, self.rejection = failure, None
        if isinstance(failure, OptionRefused):  # no preflight has tried a script's options
            trouble = Misconfigured(str(failure))
        elif isinstance(failure, Rejected):  # the agent may deal with that
            trouble, self.rejection = None, failure
        self.troubles[str(dig(call.sent, "model"))] = trouble
        if not isinstance(self.trouble, AccountLimit):  # a call that ends later does not lift it
            self.trouble = trouble
        if not call.replies:
            self._transcript.add(call.sent, [], None, str(failure or ""))
            return
        reply = call.replies[-1]
        if reply.content.has_output or not failure:
            self.last_answer = reply
        *earlier, last = spends = [await each.spend(self._prices) for each in call.replies]
        self.abandoned += earlier
        (self.abandoned if failure or reply.content.error else self.calls).append(last)
        self._on_spend(self.spent_usd)
        self._transcript.add(call.sent, reply.events, total(spends), str(failure or ""))

    async def _forward(self, call: ModelCall) -> None:
        provider = call.route.provider
        asked_at = self._waiting[call] = time.monotonic()

        async def attempt() -> None:
            self._stop_waiting(call)
            try:
                await call.attempt()
            except Outage:
                self._waiting[call] = asked_at  # the try that failed was waiting too
                raise

        try:
            await provider.ready()
            seller = provider.endpoint.seller
            if self._budget and (lack := missing_price(seller, call.sent, self._prices)):
                raise Misconfigured(lack)
            await provider.limit.call(attempt)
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
