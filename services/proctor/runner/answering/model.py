"""An agent that is a model. In a suite with tools, it is called until it has an answer."""

from proctor.display import storable
from proctor.errors import BudgetSpent
from proctor.messages import describe_stop
from proctor.models.calls import Completion, Request, complete, request_for
from proctor.models.conversation import Conversation as ToolChat
from proctor.models.providers.api import ToolResult
from proctor.models.providers.failures import Filtered
from proctor.models.providers.provider import Provider
from proctor.models.spend import total
from proctor.runner.answering.base import (
    Resources,
    TurnRequest,
    answered,
    failed,
    unscored,
    with_traceback,
)
from proctor.runner.answering.conversation import Ask, Conversation
from proctor.runner.suite_code.process import SuiteCodeFailed
from proctor.trajectories.model_replies import is_only_text, read_model_reply
from proctor.trajectories.steps import StepReader
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import STOP_REASON_CUT_OFF, STOP_REASON_FILTERED
from proctor.v1.trajectory_pb2 import ToolCall, TrajectoryStep
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Answer

_MAX_CALLS = 30  # of the model, in one turn


async def prepare(agent: Agent, resources: Resources) -> Ask:
    provider = resources.providers[agent.model.provider]
    await provider.ready()

    async def take_turn(turn: TurnRequest) -> Answer:
        answer = await (_use_tools if turn.session.tools else _ask_once)(provider, turn)
        answer.shows_tool_calls = True
        return answer

    async def ask(conversation: Conversation) -> Answer:
        return await conversation.run(take_turn)

    return ask


async def _ask_once(provider: Provider, turn: TurnRequest) -> Answer:
    request = request_for(provider, turn.request.agent.model, turn.system, turn.messages)
    done = await _complete(request, turn)
    answer = _answer(done, request)
    if turn.session.is_recorded or not is_only_text(done.events):
        step = _step(done)
        if turn.session.is_recorded or step.tool_calls or step.reasoning:
            answer.trajectory.steps.append(step)
    if done.first_token_seconds is not None:
        answer.trajectory.turns.add(first_token_seconds=done.first_token_seconds)
    return answer


async def _use_tools(provider: Provider, turn: TurnRequest) -> Answer:
    tools, memory, limit = turn.session.tools, turn.session.memory, turn.request.timeout_seconds
    assert tools
    tools.is_used = True
    if "chat" not in memory:
        model = turn.request.agent.model
        memory["chat"] = ToolChat(provider, model, turn.system, tools.described, turn.history)
    chat: ToolChat = memory["chat"]
    chat.add_user_message(turn.question.input if turn.question.input.strip() else "[empty message]")
    steps: list[TrajectoryStep] = []
    seconds = abandoned_usd = 0.0
    while True:
        done = await _complete(chat.request, turn)
        answer = _answer(done, chat.request)
        steps.append(step := _step(done))
        seconds, abandoned_usd = seconds + done.seconds, abandoned_usd + answer.abandoned_cost_usd
        if answer.outcome == OUTCOME_UNSCORED or not (calls := chat.add_reply(done)):
            break
        # The step may also have calls of the provider's own tools.
        recorded, results = iter(step.tool_calls), []
        try:
            for call in calls:
                nameless = ToolCall()  # the suite refuses it
                made = next((each for each in recorded if each.name == call.name), nameless)
                await tools.call(made)
                seconds += made.duration_seconds
                text = f"Error: {made.result}" if made.failed else made.result
                results.append(ToolResult(call, text or "(nothing)"))
        except SuiteCodeFailed as error:
            # The model's arguments may have caused that.
            answer = with_traceback(unscored(str(error), counts_as_zero=True), error.traceback)
            break
        chat.add_tool_results(results)
        if len(steps) == _MAX_CALLS or seconds > limit:
            after = f"{limit:g} s" if seconds > limit else f"{_MAX_CALLS} calls of its model"
            answer = failed(f"was still calling tools after {after}", seconds)
            break
    if answer.HasField("latency_seconds"):
        answer.latency_seconds = seconds
    answer.spend.CopyFrom(total(step.spend for step in steps))
    answer.abandoned_cost_usd = abandoned_usd
    answer.trajectory.steps.extend(steps)
    return answer


async def _complete(request: Request, turn: TurnRequest) -> Completion:
    done = await complete(request, turn.request.prices, turn.request.timeout_seconds)
    if isinstance(done.failure, BudgetSpent):
        raise done.failure  # the question was never asked, so it gets no result
    return done


def _step(done: Completion) -> TrajectoryStep:
    step = read_model_reply(StepReader(), done.events)
    step.spend.CopyFrom(done.all_spend if done.failure else done.spend)
    step.duration_seconds, step.error = done.seconds, storable(str(done.failure or ""))
    return step


def _answer(done: Completion, request: Request) -> Answer:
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
