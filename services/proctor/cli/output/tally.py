"""How far a run has come, going by its events."""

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
        self.busy: dict[str, StepEvent] = {}
        self._latest_end, self._heard_at = run.create_time, 0.0  # of a trial

    def add(self, event: RunEvent) -> None:
        self.spent = event.spent_usd
        match event.WhichOneof("kind"):
            case "step_progressed":
                self.busy[event.step_progressed.step] = event.step_progressed
            case "step_finished":
                self.busy.pop(event.step_finished.step, None)
            case "trial_finished":
                trial = event.trial_finished
                self.finished += 1
                self.outcomes[trial.outcome] += 1
                self.has_unknown_costs |= not trial.HasField("cost_usd")
                self._latest_end, self._heard_at = event.time, time.monotonic()
                if self.busy:  # an answer has no event
                    self.busy = {
                        name: s for name, s in self.busy.items() if s.trial != trial.number
                    }
            case "run_ended":
                self.run = event.run_ended

    @property
    def seconds_left(self) -> float | None:
        """At the pace so far. None until a trial has ended."""
        if not self.finished:
            return None
        seconds = (self._latest_end.ToMilliseconds() - self.run.create_time.ToMilliseconds()) / 1000
        at_that_time = seconds / self.finished * (self.run.trial_count - self.finished)
        return max(0, at_that_time - (time.monotonic() - self._heard_at))


def clock(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes}:{rest:02}"
