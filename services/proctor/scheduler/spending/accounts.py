"""AccountService. Balances are in the database, so all schedulers and workers share them."""

import math
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from proctor.errors import BadInput, NotFound
from proctor.rpc.access import Tokens
from proctor.rpc.server import Context
from proctor.scheduler.spending.quotas import out_of_money, spent_this_month, this_month
from proctor.scheduler.storage.database import NOW, Database, add_dollars, check_key
from proctor.scheduler.storage.tables import holders, runs, spending
from proctor.scheduler.storage.writes import charge_token, spent_by
from proctor.v1.account_pb2 import DrawRequest, DrawResponse
from proctor.v1.account_pb2_grpc import AccountServiceServicer
from proctor.v1.run_pb2 import Run

_RESERVATION_SECONDS = 60  # so that a lost worker's reservations do not block a run for ever
_RUN = runs.c.run, runs.c.ended, runs.c.submitter, runs.c.spent_usd, runs.c.settled_usd
# Every call of a run waits for a draw, and draws take turns on the run's row. Building a statement
# takes longer than running it, so they are built here.
_RUN_ID, _HOLDER = sa.bindparam("of_run", type_=sa.Text), sa.bindparam("holder", type_=sa.Text)
_SETTLE = (
    runs.update()
    .where(runs.c.id == _RUN_ID)
    .values(settled_usd=runs.c.settled_usd + sa.bindparam("usd"))
    .returning(*_RUN)
)
_IS_OWN = (holders.c.run_id == _RUN_ID) & (holders.c.id == _HOLDER)
_OWN_SPEND = sa.select(holders.c.spent_usd).where(_IS_OWN)
_TOTALS = {
    "spent_usd": sa.bindparam("spent"),
    "reserved_usd": sa.bindparam("reserved"),
    "expiry": NOW + sa.bindparam("seconds"),
}
_ADD_HOLDER = holders.insert().values(run_id=_RUN_ID, id=_HOLDER, **_TOTALS)
_UPDATE_HOLDER = holders.update().where(_IS_OWN).values(**_TOTALS)
_RESERVED_BY_OTHERS = (
    sa.select(sa.func.sum(holders.c.reserved_usd))
    .join_from(holders, runs)
    .where(~runs.c.ended, holders.c.expiry > NOW, ~_IS_OWN)
)
_RESERVED_OF_RUN = _RESERVED_BY_OTHERS.where(runs.c.id == _RUN_ID)
_RESERVED_OF_TOKEN = _RESERVED_BY_OTHERS.where(runs.c.submitter == sa.bindparam("name"))


@dataclass
class _Balance:
    left: float
    reserved: float
    refusal: str  # the message to give when nothing is left

    def covers(self, usd: float) -> bool:
        """Allows a call that may cost more than is left only if nothing else is reserved.

        At most one call can therefore exceed the limit.
        """
        return self.left > 0 and (not self.reserved or self.reserved + usd <= self.left)


class AccountService(AccountServiceServicer):
    def __init__(self, tokens: Tokens, database: Database) -> None:
        self._tokens, self._database = tokens, database

    async def Draw(self, request: DrawRequest, context: Context) -> DrawResponse:
        check_key(request.run_id, "run_id")
        check_key(request.holder, "holder")
        amounts = request.spent_usd, request.reserved_usd, *request.wanted_usd
        if not all(0 <= usd < math.inf for usd in amounts):
            raise BadInput("an amount must be a number of dollars, and not negative")
        return await self._database.write(lambda connection: self._draw(connection, request))

    async def is_empty(self, run_id: str) -> bool:
        """Whether the run, or its submitter's token, has nothing left."""

        def work(connection: sa.Connection) -> str:
            run = connection.execute(sa.select(*_RUN).filter_by(id=run_id)).one()
            return _refusal(self._balances(connection, DrawRequest(run_id=run_id), run))

        return bool(await self._database.read(work))

    def _draw(self, connection: sa.Connection, request: DrawRequest) -> DrawResponse:
        key = _key(request)
        # Adding nothing locks the run's row until the transaction ends.
        if not (run := connection.execute(_SETTLE, {**key, "usd": 0}).first()):
            raise NotFound(f"there is no run '{request.run_id}'", field="run_id")
        earlier = connection.scalar(_OWN_SPEND, key)
        if (more := request.spent_usd - (earlier or 0)) > 0:
            before, run = spent_by(run), connection.execute(_SETTLE, {**key, "usd": more}).one()
            charge_token(connection, run.submitter, spent_by(run) - before)
        response = self._grant(connection, request, run) if request.wanted_usd else DrawResponse()
        totals = {
            "spent": max(request.spent_usd, earlier or 0),
            "reserved": request.reserved_usd + math.fsum(request.wanted_usd[: response.granted]),
            "seconds": _RESERVATION_SECONDS,
        }
        connection.execute(_ADD_HOLDER if earlier is None else _UPDATE_HOLDER, {**key, **totals})
        return response

    def _grant(self, connection: sa.Connection, request: DrawRequest, run: Any) -> DrawResponse:
        if run.ended:
            return DrawResponse(refusal="the run has ended")
        if self._tokens.monthly_usd(run.submitter) < math.inf:
            # This locks the token's row, so that its runs take turns.
            add_dollars(connection, spending, 0, submitter=run.submitter, month=this_month())
        balances, granted = self._balances(connection, request, run), 0
        for usd in request.wanted_usd:
            if not all(balance.covers(usd) for balance in balances):
                break
            granted += 1
            for balance in balances:
                balance.reserved += usd
        return DrawResponse(granted=granted, refusal=_refusal(balances))

    def _balances(
        self, connection: sa.Connection, request: DrawRequest, run: Any
    ) -> list[_Balance]:
        def reserved(by_others: sa.Select[Any]) -> float:
            others = connection.scalar(by_others, {**_key(request), "name": run.submitter})
            return request.reserved_usd + (others or 0)

        balances = []
        if (limit := self._tokens.monthly_usd(name := run.submitter)) < math.inf:
            spent, held = spent_this_month(connection, name), reserved(_RESERVED_OF_TOKEN)
            balances.append(_Balance(limit - spent, held, out_of_money(name, spent, limit)))
        if limit := Run.FromString(run.run).spec.budget_usd:
            left, held = limit - spent_by(run), reserved(_RESERVED_OF_RUN)
            balances.append(_Balance(left, held, "the run's budget is spent"))
        return balances


def _key(request: DrawRequest) -> dict[str, str]:
    return {"of_run": request.run_id, "holder": request.holder}


def _refusal(balances: list[_Balance]) -> str:
    return next((balance.refusal for balance in balances if balance.left <= 0), "")
