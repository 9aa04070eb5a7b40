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
_RESERVED = (
    sa.select(sa.func.sum(holders.c.reserved_usd))
    .join_from(holders, runs)
    .where(~runs.c.ended, holders.c.expiry > NOW)
)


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
            return _refusal(self._balances(connection, run_id, run))

        return bool(await self._database.read(work))

    def _draw(self, connection: sa.Connection, request: DrawRequest) -> DrawResponse:
        run = _store_totals(connection, request)
        if not request.wanted_usd:
            return DrawResponse()
        if run.ended:
            return DrawResponse(refusal="the run has ended")
        if self._tokens.monthly_usd(run.submitter) < math.inf:
            # This locks the token's row, so that its runs take turns.
            add_dollars(connection, spending, 0, submitter=run.submitter, month=this_month())
        balances, granted = self._balances(connection, request.run_id, run), list[float]()
        for usd in request.wanted_usd:
            if not all(balance.covers(usd) for balance in balances):
                break
            granted.append(usd)
            for balance in balances:
                balance.reserved += usd
        if granted:
            own = holders.update().filter_by(run_id=request.run_id, id=request.holder)
            connection.execute(own.values(reserved_usd=request.reserved_usd + math.fsum(granted)))
        return DrawResponse(granted=len(granted), refusal=_refusal(balances))

    def _balances(self, connection: sa.Connection, run_id: str, run: Any) -> list[_Balance]:
        def reserved(whose: sa.ColumnElement[bool]) -> float:
            return connection.scalar(_RESERVED.where(whose)) or 0

        balances = []
        if (limit := self._tokens.monthly_usd(name := run.submitter)) < math.inf:
            spent, held = spent_this_month(connection, name), reserved(runs.c.submitter == name)
            balances.append(_Balance(limit - spent, held, out_of_money(name, spent, limit)))
        if limit := Run.FromString(run.run).spec.budget_usd:
            left, held = limit - spent_by(run), reserved(runs.c.id == run_id)
            balances.append(_Balance(left, held, "the run's budget is spent"))
        return balances


def _refusal(balances: list[_Balance]) -> str:
    return next((balance.refusal for balance in balances if balance.left <= 0), "")


def _store_totals(connection: sa.Connection, request: DrawRequest) -> Any:
    """Stores the worker's totals. Returns the run's row, locked until the transaction ends."""

    def add(usd: float) -> Any:
        change = runs.update().filter_by(id=request.run_id).returning(*_RUN)
        return connection.execute(change.values(settled_usd=runs.c.settled_usd + usd)).first()

    if not (run := add(0)):
        raise NotFound(f"there is no run '{request.run_id}'", field="run_id")
    key = {"run_id": request.run_id, "id": request.holder}
    earlier = connection.scalar(sa.select(holders.c.spent_usd).filter_by(**key))
    write = holders.insert().values(**key) if earlier is None else holders.update().filter_by(**key)
    connection.execute(
        write.values(
            spent_usd=max(request.spent_usd, earlier or 0),
            reserved_usd=request.reserved_usd,
            expiry=NOW + _RESERVATION_SECONDS,
        )
    )
    if (more := request.spent_usd - (earlier or 0)) > 0:
        before, run = spent_by(run), add(more)
        charge_token(connection, run.submitter, spent_by(run) - before)
    return run
