"""Takes an agent through the turns of a case, in one session, and records its trajectory."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable

from proctor.display import storable
from proctor.models.spend import known_cost_of, total
from proctor.rpc.steps import charge
from proctor.runner.answering import user
from proctor.runner.answering.base import (
    MAX_ANSWER_BYTES,
    TOO_LONG,
    Resources,
    Session,
    TurnRequest,
    failed,
    unscored,
)
from proctor.runner.answering.reservations import on_account
from proctor.runner.suite_code import process
from proctor.runner.suite_code.tools import SuiteTools
from proctor.secrecy import Redactor, secrets_of
from proctor.specs import is_conversation
from proctor.trajectories import reasoning, texts
from proctor.trajectories.calls import calls_in
from proctor.v1.model_pb2 import Spend
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.suite_pb2 import Question, Turn
from proctor.v1.trajectory_pb2 import Trajectory, TurnResult
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Answer

TakeTurn = Callable[[TurnRequest], Awaitable[Answer]]
CheckSession = Callable[[list[Answer]], None]  # gets the answers so far, after each turn
Ask = Callable[["Conversation"], Awaitable[Answer]]
_UNMETERED_KINDS = "http", "python"


class Conversation:
    """A plain question is a conversation of one turn."""

    def __init__(self, request: AskAgentRequest, resources: Resources) -> None:
        self.request, self._resources = request, resources
        self._user_spends: list[Spend] = []
        self._answers: list[Answer] = []  # of the latest session
        self._abandoned_usd = 0.0  # what the agent spent in earlier sessions

    async def run(
        self, take_turn: TakeTurn, check_session: CheckSession = lambda _: None
    ) -> Answer:
        """Starts in a new session each time. What the two functions raise passes through."""
        self._abandoned_usd += sum(map(known_cost_of, self._answers))
        self._answers = []
        request, session = self.request, Session()
        question = request.question
        has_more = question.history or question.system or request.HasField("code")
        session.is_recorded = bool(
            has_more or is_conversation(question) or request.needs_trajectory
        )
        if not session.is_recorded:
            answer = await self._ask(take_turn, question, session)
            if answer.HasField("trajectory"):
                trajectory = Trajectory(session_id=session.id)
                _add_turn(trajectory, question.input, answer)
                texts.fit(trajectory)
                answer.trajectory.CopyFrom(trajectory)
                answer.shows_tool_calls &= _are_all_named(trajectory)
            return answer
        async with self._tools() as session.tools:
            answer = await self._converse(take_turn, check_session, session)
        if session.tools:  # they may have stored, or repeated, a secret that they were given
            _hide_secrets(answer, Redactor(secrets_of(request.agent)))
        return answer

    def add_other_costs(self, answer: Answer) -> None:
        """Adds what the simulated user cost, and the sessions that were given up."""
        answer.abandoned_cost_usd += self._abandoned_usd
        if not answer.HasField("trajectory") and is_conversation(self.request.question):
            answer.abandoned_cost_usd += sum(map(known_cost_of, self._answers))
        if self._user_spends:
            answer.user_spend.CopyFrom(total(self._user_spends))

    async def _converse(
        self, take_turn: TakeTurn, check_session: CheckSession, session: Session
    ) -> Answer:
        given, trajectory, whole = self.request.question, Trajectory(), Answer()
        chat = list(given.history)
        opening = [Turn(role="system", content=given.system)] if given.system else []
        for turn in (*opening, *chat):
            trajectory.steps.add(role=turn.role, text=turn.content)
        try:
            async with contextlib.aclosing(self._inputs(chat)) as inputs:
                async for text in inputs:
                    question = Question(input=text, history=chat, system=given.system)
                    whole.CopyFrom(answer := await self._ask(take_turn, question, session))
                    check_session(self._answers)
                    if not (turn_result := _add_turn(trajectory, text, answer)):
                        break
                    if sum(len(each.text) for each in self._answers) > MAX_ANSWER_BYTES:
                        whole = failed(TOO_LONG, 0)
                        break
                    await self._add_state(trajectory, session)
                    chat.append(Turn(role="user", content=text))
                    chat.append(Turn(role="assistant", content=turn_result.answer))
        except user.UserFailed as error:
            whole = unscored(str(error), counts_as_zero=error.may_be_the_agent)
        if whole.outcome != OUTCOME_PASSED and is_conversation(given):
            whole.reason = f"in turn {len(trajectory.turns) + 1}, {whole.reason}"
        trajectory.session_id = storable(session.id)
        texts.fit(trajectory)
        whole.trajectory.CopyFrom(trajectory)
        _add_up(whole, self._answers)
        return whole

    async def _ask(self, take_turn: TakeTurn, question: Question, session: Session) -> Answer:
        request = self.request
        spent = self._abandoned_usd + sum(map(known_cost_of, self._answers))
        spent += sum(each.known_cost_usd for each in self._user_spends)
        turn = TurnRequest(request, question, session, len(self._answers) + 1, spent)
        if request.agent.WhichOneof("kind") in _UNMETERED_KINDS:
            answer = await on_account(request, lambda: take_turn(turn))
        else:
            answer = await take_turn(turn)
        answer.shows_tool_calls |= request.agent.reports_tool_calls
        self._answers.append(answer)
        charge(spent + known_cost_of(answer))
        return answer

    async def _inputs(self, chat: list[Turn]) -> AsyncGenerator[str, None]:
        """Yields the user's messages. The caller adds each turn to `chat` before the next."""
        request, question = self.request, self.request.question
        for text in [] if question.user.opens else [question.input, *question.later_inputs]:
            yield text
        is_over = False
        while not is_over and len(self._answers) < question.user.max_turns:
            provider = self._resources.providers[request.user.provider]
            text, is_over = await user.next_message(
                provider, request.user, question.user.goal, chat, request.prices, self._user_spends
            )
            if text:  # even a last message is sent, since it may confirm an action
                yield text
        if not self._answers:
            raise user.UserFailed("ended the conversation before it began")

    async def _add_state(self, trajectory: Trajectory, session: Session) -> None:
        if session.tools:
            calls = calls_in(self._answers[-1].trajectory)
            await session.tools.add_state(trajectory.turns[-1], calls)

    @contextlib.asynccontextmanager
    async def _tools(self) -> AsyncIterator[SuiteTools | None]:
        if not self.request.HasField("code"):
            yield None
            return
        resources, code = self._resources, self.request.code
        files = await resources.artifacts.get_files(code.files_digest)
        async with process.start(files, resources.settings, resources.sandboxes) as host:
            yield await SuiteTools.load(host, code)


def _add_turn(trajectory: Trajectory, question: str, answer: Answer) -> TurnResult | None:
    """Adds the steps of one turn. If the agent answered, also adds and returns its result."""
    number, own = len(trajectory.turns) + 1, answer.trajectory
    trajectory.shortened |= own.shortened
    trajectory.steps.add(role="user", text=question, turn=number)
    said = []
    for step in own.steps:
        if step.role == "assistant":
            thoughts, step.text = reasoning.split(step.text)
            step.reasoning = step.reasoning or thoughts
            said.append(step.text)
        elif any((each.role, each.text) == (step.role, step.text) for each in trajectory.steps):
            continue  # a script sends the earlier turns to its model again
        trajectory.steps.add(turn=number).MergeFrom(step)
    if answer.outcome != OUTCOME_PASSED:
        return None
    thoughts, text = reasoning.split(answer.text)
    if not said or "".join(text.split()) not in "".join("".join(said).split()):
        trajectory.steps.add(role="assistant", text=text, reasoning=thoughts, turn=number)
    turn = trajectory.turns.add(input=question, answer=text, spend=answer.spend)
    turn.latency_seconds = answer.latency_seconds
    for part in own.turns:  # what only the agent's kind knows
        turn.MergeFrom(part)
    return turn


def _add_up(whole: Answer, answers: list[Answer]) -> None:
    whole.spend.CopyFrom(total(each.spend for each in answers))
    whole.abandoned_cost_usd = sum(each.abandoned_cost_usd for each in answers)
    # An agent that reports calls in one turn made none in a turn where it reports none.
    is_reported = any(each.shows_tool_calls for each in answers)
    whole.shows_tool_calls = is_reported and _are_all_named(whole.trajectory)
    for answer in answers:  # an earlier turn may have been cut off, for example
        whole.stop_reason = whole.stop_reason or answer.stop_reason
        whole.reason = whole.reason or answer.reason
    if whole.HasField("latency_seconds"):
        whole.latency_seconds = sum(each.latency_seconds for each in answers)
    for turn in whole.trajectory.turns:
        if turn.state_is_replayed and not whole.shows_tool_calls:
            turn.state_json, turn.state_is_replayed = "", False


def _are_all_named(trajectory: Trajectory) -> bool:
    """A call that has no name could be that of any tool."""
    return all(call.name for call in calls_in(trajectory))


def _hide_secrets(answer: Answer, censor: Redactor) -> None:
    answer.reason, answer.traceback = censor(answer.reason), censor(answer.traceback)
    for turn in answer.trajectory.turns:
        turn.state_json, turn.state_problem = censor(turn.state_json), censor(turn.state_problem)
