"""Decides the expectations that need no judge."""

import asyncio
import functools
import json
import math

from proctor.kinds.suite.score.checks import Finding, check_text
from proctor.kinds.suite.score.tools import check_tool
from proctor.kinds.suite.score.values import MISSING, check_schema, check_value, json_in
from proctor.messages import dollars
from proctor.trajectories import turns
from proctor.v1.scorer_pb2 import ScoreAnswerRequest
from proctor.v1.suite_pb2 import Expectation
from proctor.v1.trajectory_pb2 import Trajectory, TurnResult

NO_COST = "its cost is unknown"
NO_LATENCY = "its latency is unknown"
NO_TOOL_CALLS = "Proctor cannot see this agent's tool calls; have it report `tool_calls`"
NO_STATE = "the state is unknown: give the suite `tools`, or have the agent report `state`"
TOO_LARGE = "its trajectory is too large to be kept whole"
_LONG_ANSWER = 10_000


class Measurer:
    def __init__(self, request: ScoreAnswerRequest) -> None:
        self._request, self._answer = request, request.answer

    @functools.cached_property
    def trajectory(self) -> Trajectory:
        return turns.of_answer(self._request.case.question.input, self._answer)

    async def measure(self, index: int, expectation: Expectation) -> Finding:
        match expectation.WhichOneof("kind"):
            case "max_latency_seconds":
                return self._latency(expectation)
            case "max_cost_usd":
                return self._cost(expectation)
            case "tool":
                return self.obstacle() or check_tool(expectation, self.trajectory)
            case "state":
                return self._state(expectation)
            case "json" | "json_schema":
                return await asyncio.to_thread(self._json, expectation)
            case "python":
                return self._python(index)
        return await self._text(expectation)

    def obstacle(self) -> Finding | None:
        """Says why nothing can be decided about the tool calls, if that is so."""
        if not self._answer.shows_tool_calls:
            return Finding(None, NO_TOOL_CALLS)
        return Finding(None, TOO_LARGE) if self._answer.trajectory.shortened else None

    def _turns(self, expectation: Expectation) -> list[TurnResult]:
        results = self.trajectory.turns
        return [results[expectation.turn - 1]] if expectation.turn else list(results)

    async def _text(self, expectation: Expectation) -> Finding:
        if not self._answer.HasField("trajectory"):
            return await _in_text(expectation, self._answer.text, self._request.case.question.input)
        said = [(turn.answer, turn.input) for turn in self._turns(expectation)]
        # A text may be in any answer of a conversation. A result must be in the last.
        if expectation.WhichOneof("kind") not in ("contains", "regex"):
            said = said[-1:]
        elif expectation.contains.all:
            said = [("\n\n".join(text for text, _ in said), said[-1][1])]
        findings = [await _in_text(expectation, *each) for each in said]
        return max(findings, key=lambda each: (bool(each.holds), each.holds is None))

    def _latency(self, expectation: Expectation) -> Finding:
        results = self._turns(expectation)
        if not all(turn.HasField("latency_seconds") for turn in results):
            return Finding(None, NO_LATENCY)
        seconds = max(turn.latency_seconds for turn in results)
        what = "its slowest turn" if results[1:] else "it"
        return Finding(seconds <= expectation.max_latency_seconds, f"{what} took {seconds:.2f} s")

    def _cost(self, expectation: Expectation) -> Finding:
        spend = self._turns(expectation)[0].spend if expectation.turn else self._answer.spend
        cost, limit = spend.known_cost_usd, expectation.max_cost_usd
        within = cost <= limit or math.isclose(cost, limit)
        if within and not spend.HasField("cost_usd"):
            return Finding(None, NO_COST)
        return Finding(within, f"it cost {dollars(cost)}")

    def _state(self, expectation: Expectation) -> Finding:
        turn = self._turns(expectation)[-1]
        if turn.state_json:
            return check_value(expectation.state, json.loads(turn.state_json))
        if turn.state_problem:
            return Finding(None, f"the state is unknown: {turn.state_problem}")
        return self.obstacle() or Finding(None, NO_STATE)

    def _json(self, expectation: Expectation) -> Finding:
        number = expectation.turn or len(self.trajectory.turns)
        value = json_in(self._turns(expectation)[-1].answer)
        # A streamed answer also has what the agent said before it called its tools.
        own = [s for s in self.trajectory.steps if (s.turn, s.role) == (number, "assistant")]
        if value is MISSING and own[1:]:
            value = json_in(own[-1].text)
        if value is MISSING:
            return Finding(False, "the answer is not JSON")
        if expectation.HasField("json"):
            return check_value(expectation.json, value)
        return check_schema(expectation.json_schema, value)

    def _python(self, index: int) -> Finding:
        if index not in (results := self._request.checks.results):
            return Finding(None, "the check was not called")
        result = results[index]
        if result.lacks_tool_calls:
            return Finding(None, NO_TOOL_CALLS)
        if self._answer.trajectory.shortened:
            return Finding(None, TOO_LARGE)
        if not result.HasField("score"):
            return Finding(None, result.reason)
        is_met = result.score > 0 and result.score >= self._request.case.pass_threshold
        partial = result.score if 0 < result.score < 1 else None
        return Finding(is_met, result.reason, score=partial)


async def _in_text(expectation: Expectation, text: str, question: str) -> Finding:
    # A thread costs more than most checks, but a slow check must not hold up the other answers.
    if expectation.regex or len(text) > _LONG_ANSWER:
        return await asyncio.to_thread(check_text, expectation, text, question)
    return check_text(expectation, text, question)
