"""Rewrites the texts of a trajectory: to hide secrets, or to keep it within a size."""

import functools
from collections.abc import Callable

from proctor.v1.trajectory_pb2 import Trajectory

_MAX_BYTES = 2 << 20  # many clients refuse a message over 4 MiB
_TEXT_LIMITS = 200_000, 20_000, 2000


def rewrite(trajectory: Trajectory, change: Callable[[str], str]) -> None:
    for step in trajectory.steps:
        step.text, step.reasoning, step.error = map(change, (step.text, step.reasoning, step.error))
        step.context[:] = list(map(change, step.context))
        for call in step.tool_calls:
            call.name, call.arguments_json = change(call.name), change(call.arguments_json)
            call.id = change(call.id)
            if call.HasField("result"):
                call.result = change(call.result)


def fit(trajectory: Trajectory, max_bytes: int = _MAX_BYTES) -> None:
    """Cuts the middle out of long texts, and then drops the last steps, until the steps fit."""
    for limit in _TEXT_LIMITS:
        if sum(step.ByteSize() for step in trajectory.steps) <= max_bytes:
            return
        trajectory.shortened = True
        rewrite(trajectory, functools.partial(without_middle, limit=limit))
    for count, step in enumerate(trajectory.steps):
        if (max_bytes := max_bytes - step.ByteSize()) < 0:
            del trajectory.steps[count:]
            return


def without_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[... the middle is left out ...]\n{text[-(limit // 2) :]}"
