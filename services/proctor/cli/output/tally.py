"""Counts a run's progress from its events."""

import time
from collections import Counter

from proctor.v1.run_pb2 import Run, RunEvent, StepEvent
from proctor.v1.trial_pb2 import Outcome


class Tally:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.outcomes: Counter[Outcome.ValueType] = Counter()
        self.finished = 0
        self.spent = 0.0
        self.has_unknown_costs = False
        self.running_steps: dict[str, StepEvent] = {}
        # When the latest trial ended, by the scheduler's clock and by the local monotonic clock.
        self._latest_end, self._received_at = run.create_time, 0.0

    def add(self, event: RunEvent) -> None:
        self.spent = event.spent_usd
        match event.WhichOneof("kind"):
            case "step_progressed":
                self.running_steps[event.step_progressed.step] = event.step_progressed
            case "step_finished":
                self.running_steps.pop(event.step_finished.step, None)
            case "trial_finished":
                trial = event.trial_finished
                self.finished += 1
                self.outcomes[trial.outcome] += 1
                self.has_unknown_costs |= not trial.HasField("cost_usd")
                self._latest_end, self._received_at = event.time, time.monotonic()
                if self.running_steps:  # a step that gets an answer sends no step_finished event
                    self.running_steps = {
                        name: s for name, s in self.running_steps.items() if s.trial != trial.number
                    }
            case "run_ended":
                self.run = event.run_ended

    @property
    def seconds_left(self) -> float | None:
        """An estimate from the pace so far, or None until a trial has ended."""
        if not self.finished:
            return None
        seconds = (self._latest_end.ToMilliseconds() - self.run.create_time.ToMilliseconds()) / 1000
        at_that_time = seconds / self.finished * (self.run.trial_count - self.finished)
        return max(0, at_that_time - (time.monotonic() - self._received_at))


def clock(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes}:{rest:02}"
