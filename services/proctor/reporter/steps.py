"""Puts a trajectory's steps into words."""

import itertools
from collections.abc import Iterator

from proctor.display import one_line
from proctor.messages import describe_usage, dollars
from proctor.reporter.tables import seconds, shortened
from proctor.trajectories.calls import describe_call
from proctor.v1.trajectory_pb2 import ToolCall, Trajectory, TrajectoryStep, TurnResult

_MAX_CALLS = 20  # of one turn; the HTML report has them all


def turn_lines(trajectory: Trajectory, number: int) -> Iterator[str]:
    """Yields a line for each call and each retrieved text of a turn."""
    steps = [step for step in trajectory.steps if step.turn == number]
    calls = [call for step in steps for call in step.tool_calls]
    for text in [text for step in steps for text in step.context][:_MAX_CALLS]:
        yield f"Retrieved: {one_line(text, 160)}"
    for call in calls[:_MAX_CALLS]:
        result = f"{'error: ' if call.failed else ''}{one_line(call.result, 160) or '(empty)'}"
        outcome = f" -> {result}" if call.HasField("result") else ""
        yield f"Call: {describe_call(call)}{outcome}{_in_brackets(call_figures(call))}"
    if calls[_MAX_CALLS:]:
        yield f"And {len(calls) - _MAX_CALLS:,} more calls."


def conversation_lines(trajectory: Trajectory) -> Iterator[str]:
    for number, steps in itertools.groupby(trajectory.steps, lambda step: step.turn):
        if number:
            yield f"User: {shortened(next(steps).text)}"
            yield from turn_lines(trajectory, number)
            for turn in trajectory.turns[number - 1 : number]:
                yield f"Agent: {shortened(turn.answer)}{_in_brackets(turn_figures(turn))}"


def call_figures(call: ToolCall) -> str:
    return seconds(call.duration_seconds) if call.HasField("duration_seconds") else ""


def step_figures(step: TrajectoryStep) -> str:
    parts = list(step.spend.models)
    if step.HasField("duration_seconds"):
        parts.append(seconds(step.duration_seconds))
    if step.spend.HasField("usage"):
        parts.append(describe_usage(step.spend.usage))
    if step.spend.HasField("cost_usd"):
        parts.append(dollars(step.spend.cost_usd))
    return ", ".join(parts)


def turn_figures(turn: TurnResult) -> str:
    parts = [seconds(turn.latency_seconds)] if turn.HasField("latency_seconds") else []
    if turn.HasField("first_token_seconds"):
        parts.append(f"first token after {seconds(turn.first_token_seconds)}")
    if turn.spend.cost_usd:
        parts.append(dollars(turn.spend.cost_usd))
    return ", ".join(parts)


def _in_brackets(figures: str) -> str:
    return f" ({figures})" if figures else ""
