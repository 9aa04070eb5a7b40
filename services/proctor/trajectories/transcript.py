"""Renders a trajectory of model calls as readable text."""

import textwrap
from collections.abc import Iterator

from proctor.display import printable
from proctor.messages import describe_usage, dollars
from proctor.trajectories.texts import without_middle
from proctor.v1.model_pb2 import Spend
from proctor.v1.trajectory_pb2 import Trajectory

_MAX_PART_CHARACTERS = 20_000
_MAX_CHARACTERS = 4 << 20


def transcript(trajectory: Trajectory) -> str:
    # The texts are indented so that they cannot be mistaken for headings.
    whole = "\n".join(
        f"{heading}\n{textwrap.indent(without_middle(text, _MAX_PART_CHARACTERS), '  ')}".strip()
        + "\n"
        for heading, text in _parts(trajectory)
    )
    is_cut = trajectory.shortened or len(whole) > _MAX_CHARACTERS
    return printable(whole[:_MAX_CHARACTERS]) + ("\n[The rest is left out.]\n" if is_cut else "")


def _parts(trajectory: Trajectory) -> Iterator[tuple[str, str]]:
    sent: list[tuple[str, str]] = []  # what the next call adds to the conversation
    calls = 0
    for step in trajectory.steps:
        if not step.HasField("spend"):
            sent.append((f"--- {step.role}", step.text.strip()))
            continue
        calls += 1
        yield f"=== Call {calls}: {', '.join(step.spend.models)}{_figures(step.spend)} ===", ""
        yield from sent
        made = [f"[{call.name}] {call.arguments_json}" for call in step.tool_calls]
        if reply := "\n".join(filter(None, (step.reasoning, step.text, *made))).strip():
            yield "--- assistant", reply
        if step.error:
            yield "--- failed", step.error
        sent = [("--- tool", call.result.strip()) for call in step.tool_calls if call.result]


def _figures(spend: Spend) -> str:
    if not spend.HasField("usage"):
        return ""
    cost = dollars(spend.cost_usd) if spend.HasField("cost_usd") else "cost unknown"
    return f", {describe_usage(spend.usage)}, {cost}"
