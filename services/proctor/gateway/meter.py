"""Forwards a sandbox's model calls with the real key, and meters them."""

import asyncio
import contextlib
import hmac
import secrets
import socket
from collections.abc import Callable, Sequence

from aiohttp import web

from proctor import tracing
from proctor.errors import BudgetSpent, Misconfigured, ProctorError
from proctor.gateway.model_call import ModelCall
from proctor.gateway.routes import PATHS, find_route
from proctor.models.account import Reservation
from proctor.models.documents import Json, dig
from proctor.models.prices import Prices
from proctor.models.providers import Providers
from proctor.models.providers.failures import AccountLimit, OptionRefused, Rejected
from proctor.models.replies import Reply
from proctor.models.reservations import ending_of, reserve_call
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.models.tracing import model_span, record_spend
from proctor.tasks import TaskSet, uninterrupted
from proctor.trajectories import texts
from proctor.trajectories.recorder import Recorder
from proctor.v1.model_pb2 import Spend
from proctor.v1.trajectory_pb2 import Trajectory
from proctor_supervisor import awake
from proctor_supervisor.pipes import Pipe, socket_pipe, splice

_MAX_REQUEST_BYTES = 64 << 20
_MAX_IDLE_CONNECTIONS = 32
_BRIEF_WAIT_SECONDS = 0.5  # a reservation takes a moment, even when the budget has room


class BudgetWaitAbandoned(Exception):
    """The agent gave up a call that had waited for budget, since its own timeouts keep running."""


class Meter:
    """Serves one step's model calls. Its token is valid nowhere else."""

    def __init__(
        self,
        providers: Providers,
        prices: Prices,
        on_spend: Callable[[float], None] = lambda _: None,
        own_provider: str = "",
    ) -> None:
        """`on_spend` gets the total after each call. `own_provider` is the agent's, if any."""
        self._on_spend, self._own_provider = on_spend, own_provider
        self._providers, self._prices = providers, prices
        self.token = f"proctor-{secrets.token_hex(16)}"
        self.calls: list[Spend] = []
        self.abandoned: list[Spend] = []  # tries that the provider broke off
        # The error that kept the latest call from its model. The agent may still exit with 0.
        self.call_error: Exception | None = None
        # The same for each model, since a side call to a small model may succeed in between.
        self.errors_by_model: dict[str, Exception | None] = {}
        self.rejection: Rejected | None = None  # why the provider rejected the latest call
        self.last_answer: Reply | None = None
        self._last_ended = 0.0  # when a call last ended without being cut off
        self._last_arrived = self._failed_at = 0.0
        self._failure: Exception | None = None
        self.recorder = Recorder()
        self.on_recorded: Callable[[], None] | None = None  # runs soon after each call is recorded
        self.silent_seconds = 0.0  # the longest that an unfinished call had received nothing
        self.budget_wait_seconds = 0.0  # the total time that calls waited for budget
        self._waited = self._waited_until = 0.0
        self._waiting: dict[ModelCall, float] = {}  # when each call began to wait
        self._tasks, self._connections = TaskSet(), 0
        self._is_cancelled = False
        self._server = web.Server(
            lambda request: self._tasks.start(self._respond(request)), access_log=None
        )

    @property
    def spent_usd(self) -> float:
        return sum(each.known_cost_usd for each in (*self.calls, *self.abandoned))

    @property
    def waited_seconds(self) -> float:
        """The time spent waiting on retries, rate limits and budget. Overlaps count once."""
        now = awake.now()
        since = max(min(self._waiting.values(), default=now), self._waited_until)
        return self._waited + now - since

    @property
    def final_failure(self) -> Exception | None:
        """The last failure, if the agent made no new call after it. Earlier calls may succeed."""
        return self._failure if self._failed_at > self._last_arrived else None

    def trajectory(self) -> Trajectory:
        self.hide_keys(trajectory := self.recorder.trajectory())
        return trajectory

    def hide_keys(self, trajectory: Trajectory) -> None:
        for provider in self._providers:
            texts.rewrite(trajectory, provider.without_key)

    def variables(self, port: int) -> dict[str, str]:
        url = f"http://127.0.0.1:{port}"
        return {
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), self.token),
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
            "ANTHROPIC_BASE_URL": url,
        }

    async def serve(self, client: Pipe) -> None:
        try:
            near, far = socket.socketpair()
        except OSError as error:
            self.errors_by_model[""] = Outage(f"the gateway failed: {error}")
            client.close()
            return
        await asyncio.get_running_loop().connect_accepted_socket(self._server, far)
        self._connections += 1
        try:
            await splice(client, socket_pipe(*await asyncio.open_connection(sock=near)))
        finally:
            self._connections -= 1

    async def aclose(self) -> None:
        self._is_cancelled = bool((step := asyncio.current_task()) and step.cancelling())
        await self._tasks.aclose()

    @property
    def _has_many_connections(self) -> bool:
        """A sandbox's connections are limited, and idle ones must not keep new ones waiting."""
        return self._connections > _MAX_IDLE_CONNECTIONS

    async def _respond(self, request: web.BaseRequest) -> web.StreamResponse:
        response = await self._handle(request)
        if self._has_many_connections:
            response.force_close()
        return response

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
        try:
            body = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        except ConnectionError:
            return _refusal(400, "the request broke off")
        call = ModelCall(route, request, body, closes=self._has_many_connections)
        if call.sent is None or dig(call.sent, "background"):
            return _refusal(
                400, "send a JSON object, and no background job: it could not be metered"
            )
        with model_span(route.provider, call.sent) if route.is_billed else tracing.NO_SPAN as span:
            failure = await self._pay_for(call)
            if error := failure or call.late_failure:
                span.fail(error)
        if call.response is not None:
            return call.response
        if isinstance(failure, BudgetSpent):
            return _refusal(402, str(failure))
        return _refusal(502 if isinstance(failure, Outage) else 401, str(failure))

    async def _pay_for(self, call: ModelCall) -> Exception | None:
        """Reserves money, forwards the call and settles its cost. Returns the failure, if any."""
        route, reservation = call.route, Reservation()
        failure: Exception | None = None
        async with contextlib.AsyncExitStack() as stack:
            self._waiting[call] = awake.now()
            try:
                await route.provider.ready()
                if route.is_billed:
                    reservation = await self._reserve(call, stack)
                if not (call.has_hung_up and _waited_for_budget(call)):
                    await self._forward(call)
            except (Outage, Misconfigured, Rejected, BudgetSpent) as error:
                failure = error
            except Exception as error:  # a fault of ours must not look like the agent's
                failure = Outage(f"the gateway failed: {error!r}")
            except asyncio.CancelledError:
                call.is_cut_off = True
                self.silent_seconds = max(self.silent_seconds, awake.now() - call.last_received)
                for reply in call.replies[-1:]:
                    reservation.ending = ending_of(reply, call.sent or {}, self._is_cancelled)
                raise
            finally:
                self._stop_waiting(call)
                if not (failure or call.has_reached_agent) and _waited_for_budget(call):
                    failure = BudgetWaitAbandoned(
                        "it gave up a call that had waited for room in the budget"
                    )
                if route.is_billed:
                    settling = self._settle(call, failure or call.late_failure, reservation)
                    await uninterrupted(settling)
        return failure

    async def _reserve(self, call: ModelCall, stack: contextlib.AsyncExitStack) -> Reservation:
        reserving = reserve_call(call.route.provider, call.route.api, call.sent or {}, self._prices)
        watch = awake.Stopwatch()
        try:
            return await stack.enter_async_context(reserving)
        except BudgetSpent:
            raise
        except ProctorError as error:
            raise Outage(f"the run's account cannot be used: {error}") from error
        finally:
            call.budget_wait_seconds = watch.seconds
            self.budget_wait_seconds += call.budget_wait_seconds

    async def _settle(
        self, call: ModelCall, failure: Exception | None, reservation: Reservation
    ) -> None:
        error, rejection = failure, None
        if isinstance(failure, OptionRefused):  # no preflight checks a script agent's options
            error = Misconfigured(str(failure))
        elif isinstance(failure, Rejected):  # the agent may recover from this
            error, rejection = None, failure
        self._record_error(call, error)
        self._last_arrived = max(self._last_arrived, call.arrived)
        if failure:  # an error in a stream reaches the agent before the stream is closed
            self._failure = failure
            self._failed_at = call.last_received if call.late_failure else awake.now()
        # If the agent left this call unfinished, it acted on any call that ended in the meantime.
        is_latest = not call.is_cut_off or call.arrived >= self._last_ended
        if is_latest:
            self.rejection = rejection
        if not call.is_cut_off:
            self._last_ended = awake.now()
        fault, seconds = str(failure or ""), awake.now() - call.arrived
        if not call.replies:
            self._record(call, [], None, fault, seconds)
            return
        reply = call.replies[-1]
        if is_latest and (reply.content.has_output or not failure):
            self.last_answer = reply
        elif reply.content.has_output:
            self.last_answer = self.last_answer or reply
        *earlier, last = spends = [await each.spend(self._prices) for each in call.replies]
        reservation.spends, reservation.is_answered = spends, not (failure or reply.content.error)
        self.abandoned += earlier
        (self.abandoned if failure or reply.content.error else self.calls).append(last)
        self._on_spend(self.spent_usd)
        record_spend(tracing.current.get(), last)
        self._record(call, reply.events, total(spends), fault, seconds)

    def _record(
        self,
        call: ModelCall,
        events: Sequence[Json],
        spend: Spend | None,
        fault: str,
        seconds: float,
    ) -> None:
        self.recorder.add(call.sent, events, spend, fault, seconds)
        if self.on_recorded:  # on its own, so that a fault in it cannot fail the agent's call
            asyncio.get_running_loop().call_soon(self.on_recorded)

    def _record_error(self, call: ModelCall, error: Exception | None) -> None:
        model = str(dig(call.sent, "model"))
        # An unfinished call does not show that an earlier error is over.
        if call.is_cut_off and not error:
            self.errors_by_model.setdefault(model, None)
            return
        self.errors_by_model[model] = error
        # An exhausted account or budget stays exhausted, even if another call succeeds later.
        if not isinstance(self.call_error, AccountLimit | BudgetSpent):
            self.call_error = error

    async def _forward(self, call: ModelCall) -> None:
        asked_at = self._waiting[call]

        async def attempt() -> None:
            self._stop_waiting(call)
            try:
                await call.attempt()
            except Outage:
                self._waiting[call] = asked_at  # the failed try counts as waiting too
                raise

        await call.route.provider.limit.call(attempt)

    def _stop_waiting(self, call: ModelCall) -> None:
        if call in self._waiting:
            self._waited, self._waited_until = self.waited_seconds, awake.now()
            del self._waiting[call]


def _waited_for_budget(call: ModelCall) -> bool:
    return call.budget_wait_seconds > max(_BRIEF_WAIT_SECONDS, (awake.now() - call.arrived) / 10)


def _refusal(status: int, message: str) -> web.Response:
    error = {"type": "proctor_gateway_error", "message": f"Proctor's gateway: {message}"}
    return web.json_response(
        {"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"}
    )
