"""A run's live progress in a terminal: a line per event, above the steps that are running."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from proctor.cli.output.tally import Tally, clock
from proctor.display import one_line
from proctor.messages import dollars, outcome_name

_COLOURS = {"PASSED": "green", "FAILED": "red", "UNSCORED": "yellow"}
_STEPS_SHOWN = 8
_QUIET_FROM_TRIALS = 200  # from this many trials on, a PASSED result gets no line


@contextlib.contextmanager
def live_display(tally: Tally) -> Iterator[Callable[[str, str, str], None]]:
    console, spinner = Console(stderr=True, soft_wrap=True), Spinner("dots")
    pending: list[Text] = []

    def print_line(time: str, outcome: str, words: str) -> None:
        if outcome != "PASSED" or tally.run.trial_count < _QUIET_FROM_TRIALS:
            mark = (f"{outcome} ", f"bold {_COLOURS[outcome]}") if outcome else ""
            if not pending:  # each print redraws the display, so lines are batched
                asyncio.get_running_loop().call_later(0.1, flush)
            pending.append(Text.assemble((time, "dim"), mark, (words, "" if outcome else "dim")))

    def flush() -> None:
        if pending:
            console.print(Text("\n").join(pending))
            pending.clear()

    with Live(
        get_renderable=lambda: _status(tally, spinner),
        console=console,
        transient=True,
        redirect_stdout=False,
    ):
        try:
            yield print_line
        finally:
            flush()


def _status(tally: Tally, spinner: Spinner) -> RenderableType:
    steps = Table.grid(padding=(0, 1))
    steps.add_column(width=1)
    steps.add_column(no_wrap=True, overflow="ellipsis", max_width=70)
    for step in itertools.islice(list(tally.running_steps.values()), _STEPS_SHOWN):
        steps.add_row(spinner, Text(one_line(f"{step.title}: {step.message}"), "dim"))
    counts = [
        (f"{count:,} {outcome_name(outcome)}  ", _COLOURS[outcome_name(outcome)])
        for outcome, count in sorted(tally.outcomes.items())
    ]
    spent = f"{'over ' if tally.has_unknown_costs else ''}{dollars(tally.spent)} spent"
    if tally.has_unknown_costs and not tally.spent:
        spent = "cost unknown"
    left = "" if (seconds := tally.seconds_left) is None else f"  about {clock(seconds)} left"
    figures = Text.assemble(f"{tally.finished:,}/{tally.run.trial_count:,}  ", *counts, spent, left)
    line = Table.grid(padding=(0, 2))
    line.add_row(ProgressBar(tally.run.trial_count, tally.finished, width=16), figures)
    return Group(steps, line)
