"""An agent that is one model call."""

from proctor.display import storable
from proctor.models.calls import complete, request_for
from proctor.models.spend import total
from proctor.runner.answering.base import Ask, Resources, answered, messages
from proctor.v1.agent_pb2 import Agent
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Answer


async def prepare(agent: Agent, resources: Resources) -> Ask:
    provider = resources.providers[agent.model.provider]
    await provider.sdk()

    async def ask(request: AskAgentRequest) -> Answer:
        body = request_for(agent.model, agent.system_prompt, messages(request.question))
        done = await complete(provider, body, request.prices, request.timeout_seconds)
        if done.failure:
            reason = storable(done.failure)
            return Answer(outcome=OUTCOME_UNSCORED, reason=reason, spend=total(done.abandoned))
        answer = answered(done.text, done.seconds, done.spend)
        if done.cut_off:
            answer.reason = answer.reason or "the answer was cut off at its token limit"
        answer.abandoned_cost_usd = sum(each.known_cost_usd for each in done.abandoned)
        return answer

    return ask
