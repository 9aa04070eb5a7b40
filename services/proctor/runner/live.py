"""Sends a coding agent's steps to the scheduler while the agent works."""

import functools

from proctor.rpc.steps import report_live
from proctor.runner.sandboxed import AgentRuntime
from proctor.trajectories import texts
from proctor.v1.trajectory_pb2 import LiveStep, Trajectory, TrajectoryStep

# Each one is stored as an event, so a looping agent must not send them for ever.
_MAX_SENT = 1000
_MAX_BYTES = 16_000
_MAX_TOOL_CALLS = 50
_TEXT_LIMITS = 2000, 500, 100


class LiveSteps:
    """Serves one RunAgent or RunTask. A step has the position that it will be stored at."""

    def __init__(self) -> None:
        self._runtime: AgentRuntime | None = None
        self._earlier_steps = self._sent = 0
        self._results_sent: dict[int, int] = {}  # how many tool results, by position

    def follow(self, runtime: AgentRuntime) -> None:
        """Starts on the agent's next turn, whose steps come after those of the last one."""
        if self._runtime:
            self._earlier_steps += len(self._runtime.meter.recorder.steps)
        self._runtime, runtime.meter.on_recorded = runtime, self._send_changes

    def _send_changes(self) -> None:
        runtime = self._runtime
        assert runtime
        for position, step in enumerate(runtime.meter.recorder.steps, self._earlier_steps):
            if self._sent >= _MAX_SENT:
                return
            results = sum(call.HasField("result") for call in step.tool_calls)
            if step.role != "system" and self._results_sent.get(position) != results:
                self._results_sent[position] = results
                self._sent += 1
                report_live(LiveStep(position=position, step=_short_copy(step, runtime)))


def _short_copy(step: TrajectoryStep, runtime: AgentRuntime) -> TrajectoryStep:
    trajectory = Trajectory(steps=[step])
    (copy,) = trajectory.steps
    del copy.tool_calls[_MAX_TOOL_CALLS:]
    # Secrets are hidden first, since a cut through one would leave a part that nothing matches.
    runtime.meter.hide_keys(trajectory)
    texts.rewrite(trajectory, runtime.censor)
    for limit in _TEXT_LIMITS:
        texts.rewrite(trajectory, functools.partial(texts.without_middle, limit=limit))
        if copy.ByteSize() <= _MAX_BYTES:
            break
    while copy.tool_calls and copy.ByteSize() > _MAX_BYTES:
        del copy.tool_calls[-1]
    return copy
