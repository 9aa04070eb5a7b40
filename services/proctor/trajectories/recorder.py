"""Records a trajectory from an agent's model calls.

An agent sends its whole history with each call, so only the new messages are read. A tool's result
is found in the request that follows its call.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from proctor.display import one_line, storable
from proctor.models.documents import Json, dig, objects
from proctor.trajectories.model_replies import read_model_reply
from proctor.trajectories.steps import StepReader, role_of, text_of
from proctor.v1.model_pb2 import Spend
from proctor.v1.trajectory_pb2 import Trajectory, TrajectoryStep
from proctor_supervisor import awake

_MAX_BYTES = 16 << 20


class Recorder:
    def __init__(self) -> None:
        self.has_seen_tools = False  # whether a request has offered the model a tool
        self.ended_at: list[float] = []  # for each step, when the model call that it is from ended
        self._reader = StepReader()
        self._seen: set[tuple[int, int]] = set()
        self._size = 0

    @property
    def steps(self) -> Sequence[TrajectoryStep]:
        """The steps so far. They are not copies, and their secrets are not hidden."""
        return self._reader.steps

    def add(
        self, request: Any, events: Sequence[Json], spend: Spend | None, fault: str, seconds: float
    ) -> None:
        """Records one model call, which has just ended after `seconds`."""
        if self._size > _MAX_BYTES:
            return
        reader, now = self._reader, awake.now()
        for position, message in enumerate(_inputs(request)):
            if role_of(message) != "assistant" and self._is_new(position, message):
                reader.read(message)
        self._time_tools(arrived_at=now - seconds)
        step = read_model_reply(reader, events)
        if fault:  # the agent cannot have acted on a reply that broke off
            step.error = storable(fault)
            del step.tool_calls[:]
        step.spend.CopyFrom(spend or Spend())
        if not step.spend.models:
            step.spend.models.append(one_line(str(dig(request, "model"))))
        step.duration_seconds = seconds
        self.has_seen_tools |= bool(step.tool_calls or _offers_tools(request))
        self.ended_at += [now] * (len(reader.steps) - len(self.ended_at))
        self._size += step.ByteSize()

    def trajectory(self) -> Trajectory:
        return Trajectory(steps=self._reader.steps, shortened=self._size > _MAX_BYTES)

    def _time_tools(self, arrived_at: float) -> None:
        """Gives the calls whose results have just come the time since their model call ended."""
        for step, ended_at in zip(self._reader.steps, self.ended_at, strict=False):
            for call in step.tool_calls:
                if call.HasField("result") and not call.HasField("duration_seconds"):
                    call.duration_seconds = max(0, arrived_at - ended_at)

    def _is_new(self, position: int, message: Json) -> bool:
        # A marker for the provider's cache moves with each request, so only the content counts.
        content = message.get("content") or message.get("output")
        results = [(b.get("tool_use_id"), text_of(b.get("content"))) for b in objects(content)]
        ids = message.get("tool_call_id"), message.get("call_id"), [r for r in results if r[0]]
        identity = f"{ids} {text_of(content)}"
        if (key := (position, hash(identity))) in self._seen:
            return False
        self._seen.add(key)
        self._size += len(identity)
        return True


def _inputs(request: Any) -> Iterator[Json]:
    yield {"role": "system", "content": dig(request, "system") or dig(request, "instructions")}
    given = dig(request, "messages") or dig(request, "input")
    yield from objects(given) if isinstance(given, list) else [{"role": "user", "content": given}]


def _offers_tools(request: Any) -> bool:
    return bool(dig(request, "tools") or dig(request, "input", 0, "tools"))
