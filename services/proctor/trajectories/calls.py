"""Lists and describes the tool calls of a trajectory."""

import json

from proctor.display import one_line
from proctor.models.documents import parsed
from proctor.v1.trajectory_pb2 import ToolCall, Trajectory


def calls_in(trajectory: Trajectory) -> list[ToolCall]:
    return [call for step in trajectory.steps for call in step.tool_calls]


def describe_call(call: ToolCall, limit: int = 300) -> str:
    """Describes a call as in `issue_refund(amount=42, order_id="A100")`."""
    return one_line(f"{call.name or '?'}({describe_arguments(call.arguments_json)})", limit)


def describe_arguments(arguments_json: str) -> str:
    """Sorts the arguments, so that equal calls look alike."""
    if not isinstance(arguments := parsed(arguments_json), dict):
        return arguments_json or "..."
    return ", ".join(
        f"{name}={json.dumps(_plain(value), ensure_ascii=False, sort_keys=True)}"
        for name, value in sorted(arguments.items())
    )


def _plain(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value
