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

PrintLine = Callable[[str, str, str], None]  # takes the time, the outcome or "", and the text


async def show(client: AsyncClient, run: Run) -> Run:
    """Returns the run once it has ended."""
    tally = Tally(run)
    with contextlib.ExitStack() as stack:
        print_line: PrintLine = _print_plain_line
        if is_live := sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from proctor.cli.output.live import live_display  # only a terminal needs rich

            print_line = stack.enter_context(live_display(tally))
        async for event in client.watch(run.id):
            tally.add(event)
            outcome, words = _describe_event(event, tally)
            if words and not (is_live and event.HasField("step_progressed")):
                elapsed = clock(event.time.seconds - run.create_time.seconds)
                print_line(
                    f"{elapsed:>6}  ",
                    outcome_name(outcome) if outcome else "",
                    one_line(words, 500),
                )
    return tally.run


def _print_plain_line(time: str, outcome: str, words: str) -> None:
    sys.stderr.write(f"{time}{outcome}{' ' if outcome else ''}{words}\n")


def _describe_event(event: RunEvent, tally: Tally) -> tuple[Outcome.ValueType | None, str]:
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
            finished = event.attempt_finished
            return finished.attempt.outcome, f"{finished.title}: {_points(finished.attempt)}"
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
