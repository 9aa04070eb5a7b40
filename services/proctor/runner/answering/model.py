"""An agent that is one model call."""

from proctor.display import storable
from proctor.errors import BudgetSpent
from proctor.messages import describe_stop
from proctor.models.calls import complete, request_for
from proctor.models.providers.failures import Filtered
from proctor.runner.answering.base import Ask, Resources, answered, messages, system_prompt
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import STOP_REASON_CUT_OFF, STOP_REASON_FILTERED
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Answer


async def prepare(agent: Agent, resources: Resources) -> Ask:
    provider = resources.providers[agent.model.provider]
    await provider.ready()

    async def ask(asked: AskAgentRequest) -> Answer:
        system = system_prompt(agent, asked.question)
        request = request_for(provider, agent.model, system, messages(asked.question))
        done = await complete(request, asked.prices, asked.timeout_seconds)
        if isinstance(done.failure, BudgetSpent):
            raise done.failure  # the question was never asked, so it gets no result
        if done.failure:
            reason = storable(str(done.failure))
            answer = Answer(outcome=OUTCOME_UNSCORED, reason=reason, spend=done.all_spend)
            if isinstance(done.failure, Filtered):
                answer.stop_reason = STOP_REASON_FILTERED
            return answer
        answer = answered(done.text, done.seconds, done.spend, done.stop_reason)
        answer.abandoned_cost_usd = sum(each.known_cost_usd for each in done.abandoned)
        if done.stop_reason == STOP_REASON_CUT_OFF and request.own_limit:
            answer.outcome = OUTCOME_UNSCORED
            answer.reason = (
                f"{describe_stop(done.stop_reason)}, which Proctor chose ({request.own_limit:,}). "
                f"Set {request.api.LIMITS[0]} in the options of an agent file."
            )
        return answer

    return ask
