"""Checks the tool calls of a trajectory against one expectation."""

import json

from proctor.display import one_line, plural
from proctor.kinds.suite.score.checks import Finding
from proctor.kinds.suite.score.values import same
from proctor.models.documents import parsed
from proctor.trajectories.calls import describe_call
from proctor.v1.suite_pb2 import Expectation
from proctor.v1.trajectory_pb2 import ToolCall, Trajectory

CALLED = "it called"


def check_tool(expectation: Expectation, trajectory: Trajectory) -> Finding:
    check = expectation.tool
    wanted = json.loads(check.arguments_json or "{}")
    in_scope: list[ToolCall] = []
    matches: list[tuple[ToolCall, bool]] = []  # each with whether it came after `check.after`
    has_preceded = False
    for step in trajectory.steps:
        # A call in the same step was made before the other's result was known.
        is_after = has_preceded
        for call in step.tool_calls:
            if expectation.turn in (0, step.turn):
                in_scope.append(call)
                if call.name == check.name and wanted and not call.arguments_json:
                    return Finding(None, f"the agent did not report the arguments of {call.name}")
                if call.name == check.name and _has(call, wanted):
                    matches.append((call, is_after or not check.after))
            if call.name == check.after:
                has_preceded = True
                is_after |= not call.HasField("result")  # then the list's order is all there is
    if expectation.negated:
        in_order = [call for call, is_after in matches if is_after]
        return Finding(bool(in_order), _called(in_order) if in_order else "")
    most = check.max_count if check.HasField("max_count") else len(matches)
    if not check.min_count <= len(matches) <= most:
        if matches:
            calls = [call for call, _ in matches]
            return Finding(False, f"{_called(calls)}, which is {plural(len(calls), 'call')}")
        return Finding(False, _called([c for c in in_scope if c.name == check.name] or in_scope))
    if early := [call for call, is_after in matches if not is_after]:
        return Finding(False, f"{_called(early)} with no result of {check.after} before it")
    return Finding(True)


def _has(call: ToolCall, wanted: dict[str, object]) -> bool:
    return not wanted or same(wanted, parsed(call.arguments_json), subset=True)


def _called(calls: list[ToolCall]) -> str:
    return one_line(f"{CALLED} {', '.join(map(describe_call, calls[:20])) or 'no tool'}", 400)
