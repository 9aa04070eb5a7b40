"""Reserves money for one turn of a web or Python agent, whose model calls Proctor does not see."""

import asyncio
from collections.abc import Awaitable, Callable

from proctor.models import account
from proctor.models.spend import known_cost_of
from proctor.v1.model_pb2 import Spend
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Answer

_FIRST_ANSWER_USD, _SECOND_ANSWER_USD = 10, 0.25


async def on_account(request: AskAgentRequest, ask: Callable[[], Awaitable[Answer]]) -> Answer:
    async with account.reserve(request.agent.name, _estimate) as reservation:
        try:
            answer = await ask()
        except asyncio.CancelledError:
            reservation.ending = account.Ending.STOPPED
            raise
        cost = known_cost_of(answer)
        reservation.spends.append(Spend(cost_usd=cost, known_cost_usd=cost))
        reservation.is_answered = answer.outcome == OUTCOME_PASSED or cost > 0
        if not reservation.is_answered and answer.latency_seconds >= request.timeout_seconds:
            # The agent keeps working, and spending, after the timeout.
            reservation.ending = account.Ending.STOPPED
        return answer


def _estimate(answers: int) -> float:
    """Such an agent's spend has no upper bound, so the estimate falls only gradually."""
    return _SECOND_ANSWER_USD / answers if answers else _FIRST_ANSWER_USD
