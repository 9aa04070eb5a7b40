"""Starts only as many trials as a run's budget is likely to cover.

The run's account enforces the limit. This module prevents the money from being spread over many
trials that are then all cut off half way.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from proctor.errors import BudgetSpent
from proctor.models.spend import all_spent_on
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial


class Budget:
    def __init__(self, limit: float, spent: float) -> None:
        """A `limit` of zero means no limit."""
        self._limit, self.spent = limit, spent
        # Whether the account has refused a call; it also knows the token's limit.
        self.is_refused = False
        self._highest_cost: dict[str, float] = {}  # each agent's costliest trial so far
        self._running: list[str] = []
        self._changed = asyncio.Condition()

    def left(self) -> float:
        """Returns the dollars left, or zero if there is no limit. Raises BudgetSpent."""
        if self._limit and (self.spent >= self._limit or self.is_refused):
            raise BudgetSpent("the run's budget is spent")
        return self._limit and self._limit - self.spent

    def admitting(self, agent: str, guess: float) -> contextlib.AbstractAsyncContextManager[None]:
        """Waits until the budget can cover another trial of this agent.

        `guess` is the assumed cost of a trial, until one of the agent's trials has ended.
        """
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
            self._highest_cost[trial.agent] = max(cost, self._highest_cost.get(trial.agent, 0))

    def _can_afford(self, agent: str, guess: float) -> bool:
        expected = sum(self._highest_cost.get(each, guess) for each in (*self._running, agent))
        return not self._running or expected <= self._limit - self.spent
