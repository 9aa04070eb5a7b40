"""Starts only as many trials as a run's budget looks able to finish.

The run's account is what keeps the limit. This keeps the money from going to many trials that are
all cut off half way.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from proctor.errors import BudgetSpent
from proctor.models.spend import all_spent_on
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial


class Budget:
    def __init__(self, limit: float, spent: float) -> None:
        """A limit of zero is none."""
        self._limit, self.spent = limit, spent
        self.is_refused = False  # by the account, which also knows what the run's token has left
        self._dearest: dict[str, float] = {}  # each agent's dearest trial so far
        self._running: list[str] = []
        self._changed = asyncio.Condition()

    def left(self) -> float:
        """Zero for no limit. Raises BudgetSpent."""
        if self._limit and (self.spent >= self._limit or self.is_refused):
            raise BudgetSpent("the run's budget is spent")
        return self._limit and self._limit - self.spent

    def admitting(self, agent: str, guess: float) -> contextlib.AbstractAsyncContextManager[None]:
        """`guess` is what a trial is taken to cost, until one of its agent's has ended."""
        return self._admitting(agent, guess) if self._limit else contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def _admitting(self, agent: str, guess: float) -> AsyncIterator[None]:
        async with self._changed:
            await self._changed.wait_for(lambda: self._can_afford(agent, guess))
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

    def _can_afford(self, agent: str, guess: float) -> bool:
        expected = sum(self._dearest.get(each, guess) for each in (*self._running, agent))
        return not self._running or expected <= self._limit - self.spent
