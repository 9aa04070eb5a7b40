"""Shows a run's events on standard error: live in a terminal, and as plain lines otherwise."""

import contextlib

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from proctor.client import AsyncClient
from proctor.display import one_line, plural
from proctor.messages import figure, outcome_name, percent
from proctor.v1.run_pb2 import Run, RunEvent, StepEvent
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, Outcome, Trial

_COLOURS = {"PASSED": "green", "FAILED": "red", "UNSCORED": "yellow"}


async def show(client: AsyncClient, run_id: str) -> None:
    display = _Display(await client.get_run(run_id))
    with display.live or contextlib.nullcontext():
        async for event in client.watch(run_id):
            display.add(event)


class _Display:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._console = Console(stderr=True, soft_wrap=True)
        self._busy: dict[str, Spinner] = {}
        self._finished = 0
        self.live = None
        if self._console.is_interactive:
            self.live = Live(console=self._console, transient=True, redirect_stdout=False)

    def add(self, event: RunEvent) -> None:
        match event.WhichOneof("kind"):
            case "run_started":
                trials = plural(self._run.trial_count, "trial")
                self._say(event, f"Run {self._run.id}: {self._run.spec.benchmark.name}, {trials}")
            case "step_progressed" if self.live:
                step = event.step_progressed
                self._busy[step.step] = Spinner("dots", Text(_step(step), "dim", no_wrap=True))
            case "step_progressed":
                self._say(event, _step(event.step_progressed))
            case "step_finished":
                self._busy.pop(event.step_finished.step, None)
                self._say(event, _step(event.step_finished), style="dim")
            case "attempt_finished":
                news = event.attempt_finished
                self._say(event, f"{news.title}: {_points(news.attempt)}", news.attempt.outcome)
            case "trial_finished":
                self._finished += 1
                count = f"({self._finished} of {plural(self._run.trial_count, 'trial')})"
                trial = event.trial_finished
                for name in [s for s in self._busy if s.startswith(f"trial-{trial.number}/")]:
                    del self._busy[name]  # an answer has no event
                self._say(event, f"{_result(trial)} {count}", trial.outcome)
        if self.live:
            self.live.update(Group(*self._busy.values()))

    def _say(
        self, event: RunEvent, words: str, outcome: Outcome.ValueType | None = None, style: str = ""
    ) -> None:
        minutes, seconds = divmod(max(0, event.time.seconds - self._run.create_time.seconds), 60)
        line = Text.assemble((f"{minutes:3}:{seconds:02}  ", "dim"))
        if outcome:
            name = outcome_name(outcome)
            line.append(f"{name} ", f"bold {_COLOURS[name]}")
        self._console.print(line.append(one_line(words, limit=500), style))


def _step(step: StepEvent) -> str:
    return one_line(f"{step.title}: {step.message}", limit=500)


def _points(attempt: Attempt) -> str:
    if not attempt.HasField("points"):
        return one_line(attempt.reason)
    points = plural(attempt.points, "point")
    if attempt.outcome != OUTCOME_PASSED:
        return points
    return f"{plural(attempt.lines_changed, 'line')} changed, {points}"


def _result(trial: Trial) -> str:
    if trial.HasField("rubric"):
        words = f"score {trial.score:g}" if trial.HasField("score") else trial.reason
        return f"{trial.agent}: {words}"
    if trial.specimen:
        return f"{trial.agent}, {trial.case_id}: {trial.reason or 'as it should be'}"
    if trial.case_number:
        words = f"accuracy {percent(trial.score)}" if trial.HasField("score") else trial.reason
        return f"{trial.agent}, {trial.case_id}: {words}"
    return f"{trial.agent}: score {figure(trial.score)}" if trial.HasField("score") else trial.agent
