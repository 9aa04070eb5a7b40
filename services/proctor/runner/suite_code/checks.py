"""Calls a case's Python checks on a trajectory."""

from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json, parsed
from proctor.runner.answering.base import Resources
from proctor.runner.suite_code import process
from proctor.trajectories import turns
from proctor.v1.runner_pb2 import RunChecksRequest
from proctor.v1.suite_pb2 import CheckResult, CheckResults
from proctor.v1.trajectory_pb2 import ToolCall, Trajectory

_VERDICTS = "True or False, a score from 0 to 1, or one of those and a reason"


async def run_checks(request: RunChecksRequest, resources: Resources) -> CheckResults:
    files = await resources.artifacts.get_files(request.code.files_digest)
    trajectory = turns.of_answer(request.case.question.input, request.answer)
    found = CheckResults()
    due = [(n, each) for n, each in enumerate(request.case.expectations) if each.python]
    while due := [(n, each) for n, each in due if n not in found.results]:
        async with process.start(files, resources.settings, resources.sandboxes) as host:
            for index, expectation in due:
                file, _, function = expectation.python.rpartition(":")
                given = _as_json(trajectory, expectation.turn, request.answer.shows_tool_calls)
                try:
                    response = await process.ask(
                        host, "check", file=file, function=function, trajectory=given
                    )
                except process.SuiteCodeFailed as error:
                    found.results[index].reason = one_line(f"the check {error}", 500)
                    break  # its process may be of no further use
                found.results[index].CopyFrom(_result(response))
    return found


def _result(response: Json) -> CheckResult:
    if response.get("lacks_tool_calls"):
        return CheckResult(lacks_tool_calls=True)
    score = verdict = response.get("verdict")
    reason: Any = ""
    if isinstance(verdict, list) and len(verdict) == 2:
        score, reason = verdict
    elif isinstance(verdict, dict):
        score, reason = verdict.get("score"), verdict.get("reason")
    if not (isinstance(score, int | float) and 0 <= score <= 1 and isinstance(reason or "", str)):
        returned = one_line(repr(verdict), 80)
        return CheckResult(reason=f"the check returned {returned}, and not {_VERDICTS}")
    return CheckResult(score=float(score), reason=one_line(reason or "", 1000))


def _as_json(trajectory: Trajectory, turn: int, shows_calls: bool) -> Json:
    """What a check gets: the whole trajectory, or one turn of it."""
    steps = [step for step in trajectory.steps if not turn or step.turn == turn]
    covered = trajectory.turns[turn - 1 : turn] if turn else trajectory.turns
    last = (covered or trajectory.turns)[-1]

    def calls(of: list[ToolCall]) -> list[Json] | None:
        return list(map(_call_as_json, of)) if shows_calls else None

    return {
        "input": (covered or [last])[0].input,
        "output": last.answer,
        "turns": [{"input": each.input, "output": each.answer} for each in covered],
        "messages": [
            {"role": step.role, "content": step.text, "tool_calls": calls([*step.tool_calls])}
            for step in steps
        ],
        "tool_calls": calls([call for step in steps for call in step.tool_calls]),
        "context": [text for step in steps for text in step.context],
        "session_id": trajectory.session_id,
        # If the state is unknown, reading it must fail and not give a verdict.
        **({"state": parsed(last.state_json)} if last.state_json else {}),
    }


def _call_as_json(call: ToolCall) -> Json:
    result = parsed(call.result)
    if not isinstance(result, dict | list):
        result = call.result if call.HasField("result") else None
    return {
        "name": call.name,
        "arguments": parsed(call.arguments_json),
        "result": result,
        "failed": call.failed,
    }
