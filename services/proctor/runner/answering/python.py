"""An agent that is the user's function, in Proctor's own process or in another interpreter."""

import asyncio
from collections.abc import Awaitable, Callable

from proctor import shortages
from proctor.display import one_line
from proctor.errors import Misconfigured, NotReady
from proctor.models.documents import Json
from proctor.models.prices import load_price_list
from proctor.models.providers.failures import is_account_limit
from proctor.runner.answering.base import (
    PAUSED,
    Resources,
    TurnRequest,
    failed,
    unscored,
    with_traceback,
)
from proctor.runner.answering.conversation import Ask, Conversation
from proctor.runner.answering.interpreter import Blocked, Interpreter
from proctor.runner.answering.lock import SharedExclusiveLock
from proctor.runner.answering.replies import Unreadable, read_reply
from proctor.runner.answering.streams.frames import Event
from proctor.runner.answering.streams.reader import read_stream
from proctor.runner.answering.threads import Shortage, ThreadCall
from proctor.runner.hosts import HostEnded
from proctor.runner.python_host.functions import CannotCall, Function
from proctor.runner.python_host.values import AWAITS_APPROVAL, crash
from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Answer
from proctor_supervisor import awake

# Takes a turn and the function's optional arguments. Its result has `seconds`, and what `Function`
# gives or what `crash` describes. Raises TimeoutError, Blocked, Shortage or HostEnded.
Call = Callable[[TurnRequest, Json], Awaitable[Json]]
_BLOCKED = "another call blocks the async agent's event loop; make it a plain `def`"
_FILES_PER_CALL = 4  # a connection, and an event loop of its own


async def prepare(agent: Agent, resources: Resources) -> Ask:
    if not resources.settings.embedded:
        raise NotReady("a server runs no Python agents, since they have no sandbox; drop --server")
    if agent.python.interpreter:
        interpreter = Interpreter(agent, resources.closing)
        await interpreter.ready()
        call: Call = interpreter.call
    else:
        call = await _in_this_process(agent)
    await asyncio.to_thread(load_price_list)
    lock = SharedExclusiveLock()

    async def ask(conversation: Conversation) -> Answer:
        # Try again alone: another call may have held the missing resource, or ended the process.
        for acquire in (lock.shared, lock.exclusive, lock.exclusive):
            try:
                async with acquire():
                    return await conversation.run(take_turn)
            except Shortage as shortage:
                # The agent has no sandbox, so it could fake a shortage.
                reason = f"this machine seems to have run out of a resource: the agent {shortage}"
                answer = unscored(reason, counts_as_zero=True, retryable=True)
            except HostEnded as ended:
                answer = with_traceback(failed(str(ended), 0), ended.output)
                answer.ClearField("latency_seconds")
        return answer

    async def take_turn(turn: TurnRequest) -> Answer:
        async with shortages.reserve_call_files(_FILES_PER_CALL):
            watch = awake.Stopwatch()
            answer = await _ask_once(agent.name, call, turn)
        if answer.outcome == OUTCOME_PASSED or not watch.was_interrupted:
            return answer
        return unscored(f"{PAUSED} ({answer.reason})", counts_as_zero=True, retryable=True)

    return ask


async def _ask_once(name: str, call: Call, turn: TurnRequest) -> Answer:
    limit, prices = turn.request.timeout_seconds, turn.request.prices
    given = {"history": turn.history, "messages": turn.messages, "system": turn.system}
    try:
        result = await call(turn, {**given, "session_id": turn.session.id})
    except TimeoutError:
        return failed(f"gave no answer in {limit:g} s", limit)
    except Blocked as blocked:
        return unscored(_BLOCKED, counts_as_zero=not blocked.by_another_agent)
    seconds = result["seconds"]
    if "crash" in result:
        how = one_line(f"raised {result['crash']}")
        answer = failed(how, seconds)
        if result["is_outage"]:  # the agent has no sandbox, so it could fake that
            reason = f"the agent could not reach its model: it {how}"
            answer = unscored(reason, counts_as_zero=True, retryable=True)
        return with_traceback(answer, result["traceback"])
    if "events" in result:
        try:
            reply = read_stream([Event(*_checked(each)) for each in result["events"]])
        except Unreadable as error:
            raise Misconfigured(f"{name} yields what Proctor cannot read: {error}") from error
        return reply.as_answer(seconds, prices)
    fields = result.get("reply", {})
    reply = read_reply(fields, fields.get("output"), prices, turn.question.input)
    reply.awaits_approval = AWAITS_APPROVAL in fields
    if reply.output is None and not reply.awaits_approval:
        returned = one_line(result.get("unusable") or repr(fields), 80)
        return failed(f"returned {returned}, not text or an 'output'", seconds)
    return reply.as_answer(seconds, prices)


def _checked(event: tuple[float, object]) -> tuple[float, object]:
    seconds, data = event
    if not isinstance(data, str | dict | None):
        raise Unreadable(f"{one_line(repr(data), 120)} is neither text nor a dict")
    return seconds, data or ""


async def _in_this_process(agent: Agent) -> Call:
    try:
        function = await asyncio.to_thread(Function, agent.python.module, agent.python.function)
    except CannotCall as error:
        raise NotReady(str(error)) from error

    async def call(turn: TurnRequest, given: Json) -> Json:
        limit = turn.request.timeout_seconds
        running = ThreadCall(function.bind(turn.question.input, given, limit), agent.name)
        try:
            if not await running.has_started(limit):
                raise Blocked(running.is_blocked_by_another_agent)
            async with awake.timeout(limit):
                result, error, seconds = await asyncio.wrap_future(running.future)
        except TimeoutError:
            if running.is_blocked_by_another_agent:
                raise Blocked(by_another_agent=True) from None
            raise
        finally:
            running.future.cancel()
        if error is not None:
            how = one_line(f"raised {type(error).__name__}: {error}")
            if is_account_limit(error):
                raise Misconfigured(f"{agent.name} {how}")
            if shortages.is_shortage(error):
                raise Shortage(how)
            result = crash(error)
        return {**result, "seconds": seconds}

    return call
