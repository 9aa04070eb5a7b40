"""A worker's side of a run's account: it reserves money before a call, and settles afterwards."""

import asyncio
import contextlib
import contextvars
import enum
import math
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

from proctor.errors import BudgetSpent, ProctorError, Unavailable
from proctor.tasks import TaskSet, uninterrupted
from proctor.v1.account_pb2 import DrawRequest, DrawResponse
from proctor.v1.model_pb2 import Spend

Draw = Callable[[DrawRequest], Awaitable[DrawResponse]]
Estimate = Callable[[int], float]  # dollars to reserve, given how many similar calls have finished
_POLL_SECONDS = 0.1  # while calls wait for money that other workers hold
_REPORT_SECONDS = 2
_IDLE_SECONDS = 60


class Ending(enum.Enum):
    """Whether the caller saw a call's reply, which decides how its cost is counted."""

    SEEN = enum.auto()
    STOPPED = enum.auto()  # cancelled, or its stream was closed, before any of the reply came
    ABANDONED = enum.auto()  # also no reply, but the provider may still generate all of it


@dataclass
class _Payee:
    finished: int = 0
    max_cost: float = 0


@dataclass(eq=False)
class Reservation:
    estimate: Estimate = lambda _: 0
    payee: _Payee = field(default_factory=_Payee)
    usd: float = 0
    # The caller fills these in.
    spends: list[Spend] = field(default_factory=list)
    ending: Ending = Ending.SEEN
    is_answered: bool = False  # a call that failed does not show what such calls cost

    @property
    def known_usd(self) -> float:
        return math.fsum(spend.known_cost_usd for spend in self.spends)

    def update_estimate(self) -> float:
        self.usd = max(self.estimate(self.payee.finished), self.payee.max_cost)
        return self.usd

    def settle(self) -> float:
        """Returns the charge. Unknown costs are estimated, or they would evade the budget."""
        known = self.known_usd
        if self.ending != Ending.SEEN:
            reserved = self.usd if self.ending == Ending.ABANDONED else 0
            return max(known, self.payee.max_cost, reserved)
        self.payee.finished += self.is_answered
        self.payee.max_cost = max(known, self.payee.max_cost)
        is_known = all(spend.HasField("cost_usd") for spend in self.spends)
        return known if is_known else max(known, self.usd)


class Account:
    """Reserves money for calls. Without a budget no call waits, and spend is only reported."""

    def __init__(self, run_id: str, has_budget: bool, draw: Draw, tasks: TaskSet) -> None:
        self.has_budget = has_budget
        self._run_id, self._holder, self._draw = run_id, secrets.token_hex(8), draw
        self._spent = 0.0
        self._reported = 0.0, 0.0  # spent and reserved, as the scheduler last recorded them
        self._payees: dict[str, _Payee] = defaultdict(_Payee)
        self._in_flight: set[Reservation] = set()
        self._waiting: dict[Reservation, asyncio.Future[None]] = {}
        self._tasks, self._is_reporting = tasks, False
        self._changed, self._drawing = asyncio.Event(), asyncio.Lock()

    @contextlib.asynccontextmanager
    async def reserve(self, payee: str, estimate: Estimate) -> AsyncIterator[Reservation]:
        """Waits until the money is set aside. Raises BudgetSpent."""
        reservation = Reservation(estimate, self._payees[payee])
        try:
            if self.has_budget:
                granted = self._waiting[reservation] = asyncio.get_running_loop().create_future()
                self._report_soon()
                await granted
            self._in_flight.add(reservation)
            yield reservation
        finally:
            self._waiting.pop(reservation, None)
            self._in_flight.discard(reservation)
            self._spent += (cost := reservation.settle())
            if cost or self.has_budget:
                self._report_soon()
            # No result records this estimate, and the run may end at once, so report it now.
            if cost > reservation.known_usd:
                await uninterrupted(self._report_now())

    async def flush(self) -> None:
        """Reports what has been spent, once the calls that were just stopped have settled."""
        while self._in_flight:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        await self._report()

    async def _report_now(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REPORT_SECONDS):
                await self._report()

    def _report_soon(self) -> None:
        if self.has_budget:
            self._changed.set()
        if not self._is_reporting:
            self._is_reporting = True
            self._tasks.start(self._keep_reporting())

    async def _keep_reporting(self) -> None:
        """Sends one request at a time. Changes made meanwhile are batched into the next."""
        busy_at = time.monotonic()
        while time.monotonic() - busy_at < _IDLE_SECONDS:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if self._waiting else _REPORT_SECONDS):
                    await self._changed.wait()
            self._changed.clear()
            await self._report()
            if self._is_due():
                busy_at = time.monotonic()
        self._is_reporting = False

    def _is_due(self) -> bool:
        holds_money = self.has_budget and (self._waiting or self._in_flight)
        return bool(holds_money) or self._reported != (self._spent, 0)

    async def _report(self) -> None:
        async with self._drawing:
            if not self._is_due():
                return
            asking = list(self._waiting)
            request = DrawRequest(
                run_id=self._run_id,
                holder=self._holder,
                spent_usd=self._spent,
                reserved_usd=math.fsum(each.usd for each in self._in_flight),
                wanted_usd=[each.update_estimate() for each in asking],
            )
            try:
                response = await self._draw(request)
            except Unavailable:
                return  # the calls wait for the scheduler
            except ProctorError as error:
                self._reported = request.spent_usd, 0
                self._answer(asking, error)
                return
            granted = math.fsum(request.wanted_usd[: response.granted])
            self._reported = request.spent_usd, request.reserved_usd + granted
            self._answer(asking[: response.granted])
            if response.refusal:
                self._answer(asking, BudgetSpent(response.refusal))

    def _answer(self, asking: list[Reservation], error: ProctorError | None = None) -> None:
        for reservation in asking:
            if not (granted := self._waiting.pop(reservation, None)) or granted.done():
                continue
            if error:
                granted.set_exception(type(error)(str(error)))
            else:
                self._in_flight.add(reservation)  # so that the next request counts it
                granted.set_result(None)


# The account of the run that the current step belongs to.
current: contextvars.ContextVar[Account | None] = contextvars.ContextVar("account", default=None)


def has_budget() -> bool:
    return bool((account := current.get()) and account.has_budget)


def reserve(payee: str, estimate: Estimate) -> contextlib.AbstractAsyncContextManager[Reservation]:
    """Reserves money on the current account. Outside a run, it does nothing."""
    account = current.get()
    return account.reserve(payee, estimate) if account else contextlib.nullcontext(Reservation())
