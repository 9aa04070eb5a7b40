"""Shows a run's events on standard error: live in a terminal, and as plain lines otherwise."""

import contextlib
import os
import sys
from collections.abc import Callable

from proctor.cli.output.tally import Tally, clock
from proctor.client import AsyncClient
from proctor.display import one_line, plural
from proctor.kinds import kind_named
from proctor.messages import describe_charge, dollars, outcome_name
from proctor.v1.run_pb2 import Run, RunEvent, StepEvent
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, Outcome

Say = Callable[[str, str, str], None]  # the time, an outcome if there is one, and the words


async def show(client: AsyncClient, run: Run) -> Run:
    """Returns the run once it has ended."""
    tally = Tally(run)
    with contextlib.ExitStack() as stack:
        say: Say = _say_plainly
        if is_live := sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from proctor.cli.output.live import live_display  # with rich, which a pipe spares

            say = stack.enter_context(live_display(tally))
        async for event in client.watch(run.id):
            tally.add(event)
            outcome, words = _news(event, tally)
            if words and not (is_live and event.HasField("step_progressed")):
                elapsed = clock(event.time.seconds - run.create_time.seconds)
                say(
                    f"{elapsed:>6}  ",
                    outcome_name(outcome) if outcome else "",
                    one_line(words, 500),
                )
    return tally.run


def _say_plainly(time: str, outcome: str, words: str) -> None:
    sys.stderr.write(f"{time}{outcome}{' ' * bool(outcome)}{words}\n")


def _news(event: RunEvent, tally: Tally) -> tuple[Outcome.ValueType | None, str]:
    run = tally.run
    match kind := event.WhichOneof("kind"):
        case "run_started":
            return (
                None,
                f"Run {run.id}: {run.spec.benchmark.name}, {plural(run.trial_count, 'trial')}",
            )
        case "step_progressed" | "step_finished":
            return None, _step(getattr(event, kind))
        case "attempt_finished":
            news = event.attempt_finished
            return news.attempt.outcome, f"{news.title}: {_points(news.attempt)}"
        case "trial_finished":
            spent = f", {dollars(tally.spent)} spent" if tally.spent else ""
            count = f"({tally.finished} of {plural(run.trial_count, 'trial')}{spent})"
            result = kind_named(run.kind).commands().progress_line(event.trial_finished)
            return event.trial_finished.outcome, f"{result} {count}"
    return None, ""


def _step(step: StepEvent) -> str:
    return one_line(f"{step.title}: {step.message}", limit=500)


def _points(attempt: Attempt) -> str:
    if not attempt.HasField("points"):
        return one_line(attempt.reason)
    points = plural(attempt.points, "point")
    if attempt.outcome != OUTCOME_PASSED:
        return points
    return f"{plural(attempt.lines_changed, 'line')} changed{describe_charge(attempt)}, {points}"
