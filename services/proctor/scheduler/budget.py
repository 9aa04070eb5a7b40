"""Keeps a run within its budget, give or take one trial."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator

from proctor.models.spend import all_spent_on
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial


class BudgetSpent(Exception):
    pass


class Budget:
    def __init__(self, limit: float, spent: float) -> None:
        """A limit of zero is none."""
        self._limit, self.spent = limit, spent
        self.share = math.inf  # of what its submitter has left
        self._dearest: dict[str, float] = {}  # each agent's dearest trial so far
        self._running: list[str] = []
        self._changed = asyncio.Condition()

    def left(self) -> float:
        """Zero for no limit. Raises BudgetSpent."""
        if self._limit and (self.spent >= self._limit or not self.share):
            raise BudgetSpent
        return self._limit and min(self._limit - self.spent, self.share)

    def admitting(self, agent: str) -> contextlib.AbstractAsyncContextManager[None]:
        """Trials run side by side only while it looks as if all of them can be paid for."""
        return self._admitting(agent) if self._limit else contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def _admitting(self, agent: str) -> AsyncIterator[None]:
        async with self._changed:
            await self._changed.wait_for(lambda: self._can_afford(agent))
            self.left()
            self._running.append(agent)
        try:
            yield
        finally:
            self._running.remove(agent)
            async with self._changed:
                self._changed.notify_all()

    def learn_from(self, trial: Trial) -> None:
        if not self._limit:
            return
        cost = all_spent_on(trial).known_cost_usd
        # A trial that failed before it spent anything does not show that its agent is free.
        if cost or trial.outcome == OUTCOME_PASSED:
            self._dearest[trial.agent] = max(cost, self._dearest.get(trial.agent, 0))

    def _can_afford(self, agent: str) -> bool:
        if not self._running:
            return True
        expected = sum(self._dearest.get(each, math.inf) for each in (*self._running, agent))
        return expected <= min(self._limit - self.spent, self.share)
