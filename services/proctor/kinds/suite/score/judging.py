"""What the judge is shown of a trajectory."""

import json
from collections.abc import Iterator

from proctor.kinds.suite.score.checks import Finding
from proctor.trajectories.calls import calls_in, describe_arguments
from proctor.v1.suite_pb2 import Question, Turn
from proctor.v1.trajectory_pb2 import Trajectory

GROUNDED = (
    "Every specific fact that the assistant states, such as a policy, a price, a date, a status or "
    "an action that it says it took, is supported by the background, the retrieved texts, the "
    "tools' results or the user's own messages, and contradicts none of them. Courtesies, "
    "questions and saying that it does not know need no support. General knowledge does not count "
    "as support for a fact about this business or this customer."
)


def missing_sources(trajectory: Trajectory, obstacle: Finding | None) -> Finding | None:
    """A claim may rest on a source that Proctor has not seen. Then no verdict would be safe."""
    has_context = any(step.context for step in trajectory.steps)
    if obstacle and (trajectory.shortened or not has_context):
        return obstacle
    for call in calls_in(trajectory):
        if not call.HasField("result"):
            return Finding(None, f"the agent did not report the result of {call.name}")
    return None


def exchange(given: Question, trajectory: Trajectory, turn: int) -> tuple[Question, str]:
    """Returns the question and the answer to judge: one turn, or with 0 the whole conversation."""
    turns = trajectory.turns
    earlier = turns[: max(turn - 1, 0)]
    question = Question(input=turns[len(earlier)].input, history=given.history, system=given.system)
    for each in earlier:
        question.history.append(Turn(role="user", content=each.input))
        question.history.append(Turn(role="assistant", content=each.answer))
    if turn or len(turns) == 1:
        return question, turns[len(earlier)].answer
    # As JSON, so that the agent cannot put words in the user's mouth.
    said = [
        {role: text} for t in turns for role, text in (("user", t.input), ("assistant", t.answer))
    ]
    lines = "\n".join(json.dumps(each, ensure_ascii=False) for each in said[1:])
    return question, f"(The rest of the conversation. Judge all the assistant's messages.)\n{lines}"


def actions(trajectory: Trajectory, turn: int) -> str:
    """Lists the tool calls and the retrieved texts, up to the given turn."""
    return "\n".join(json.dumps(each, ensure_ascii=False) for each in _actions(trajectory, turn))


def _actions(trajectory: Trajectory, turn: int) -> Iterator[dict[str, object]]:
    for step in trajectory.steps:
        if turn and step.turn > turn:
            return
        when = {"turn": step.turn} if trajectory.turns[1:] else {}
        yield from ({**when, "retrieved": text} for text in step.context)
        for call in step.tool_calls:
            result = {"error" if call.failed else "result": call.result}
            called = f"{call.name}({describe_arguments(call.arguments_json)})"
            yield {**when, "called": called, **(result if call.HasField("result") else {})}
