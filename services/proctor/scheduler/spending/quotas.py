"""An access token's limits: which runs it may change, and how much it may queue and spend."""

import math
import time

import sqlalchemy as sa

from proctor.errors import Forbidden, OverLimit
from proctor.messages import dollars
from proctor.rpc.access import Tokens, caller
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.tables import spending
from proctor.settings import Settings
from proctor.v1.run_pb2 import RunSpec


def this_month() -> str:
    return time.strftime("%Y-%m", time.gmtime())


def spent_this_month(connection: sa.Connection, name: str) -> float:
    query = sa.select(spending.c.usd).filter_by(submitter=name, month=this_month())
    return float(connection.scalar(query) or 0)


def out_of_money(name: str, spent: float, limit: float) -> str:
    return f"the token '{name}' has spent {dollars(spent)} of its {dollars(limit)} this month"


class Quotas:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._tokens, self._database = Tokens(settings), database
        self.max_runs = math.inf if settings.embedded else settings.runs_per_token

    async def cap_budget(self, spec: RunSpec) -> None:
        """Caps a new run's budget at what its submitter has left this month."""
        name = caller.get().name
        if (left := await self.left(name)) == math.inf:
            return
        if spec.prices:
            raise Forbidden("a token with a spending limit cannot set prices", field="spec.prices")
        if not spec.budget_usd or spec.budget_usd > left:
            spec.budget_usd = min(left, 1e9)

    async def left(self, name: str) -> float:
        """Returns the dollars that the token has left this month. Raises OverLimit if none."""
        if (limit := self._tokens.monthly_usd(name)) == math.inf:
            return limit
        spent = await self._database.read(lambda connection: spent_this_month(connection, name))
        if spent >= limit:
            raise OverLimit(out_of_money(name, spent, limit))
        return limit - spent
