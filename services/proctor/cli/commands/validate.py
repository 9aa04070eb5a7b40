"""`proctor validate`"""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import options
from proctor.cli.options import TASKS, TESTING, RunOptions, with_options
from proctor.display import plural
from proctor.errors import BadInput
from proctor.kinds import kind_named

if TYPE_CHECKING:
    from proctor.kinds.commands import Outline
    from proctor.v1.benchmark_pb2 import Benchmark


@with_options(*TESTING, *TASKS, "repeat", "concurrency", "budget", "prices", "encoding")
def validate(
    run_options: RunOptions,
    benchmark: options.Benchmark,
    files_only: Annotated[bool, typer.Option("--files-only", help="Run nothing.")] = False,
) -> None:
    """Check a benchmark's files, and prove its tests on its stored solutions.

    For a case file, it points out anything that may have been misread. In a challenge, the
    references must pass, every feature test must fail without the feature, and each planted bug
    must be caught. With --tester, that model replaces the browser scripts, and is measured. A task
    must score 0 untouched and 1 with its solution, every time.

    \b
    proctor validate cases.xlsx --json    # shows how each case was read
    proctor validate coding-tasks --repeat 3
    proctor validate room-booking
    proctor validate room-booking --tester anthropic:claude-haiku-5-5
    """
    from proctor.cli.submission import Submission
    from proctor.messages import as_json

    run_options = dataclasses.replace(run_options, server=None) if files_only else run_options
    submission = Submission(benchmark, run_options, mode="validate")
    loaded, tester = submission.inputs.loaded, run_options.tester
    if files_only and tester:
        raise BadInput("--files-only runs nothing, so it does not go with --tester")
    if loaded and not tester:
        outline = kind_named(loaded.kind_name).commands().outline(loaded)
        if files_only or not outline.has_programs_to_validate:
            print(
                as_json(loaded) if run_options.json else f"{_contents(loaded, outline)}\n", end=""
            )
            return
    submission.execute()


def _contents(loaded: "Benchmark", outline: "Outline") -> str:
    counts = {**outline.counts, "reference": len(loaded.references)}
    parts = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    verdict = f"{loaded.name} is a valid {loaded.kind_name} benchmark: {parts}."
    notes = [f"Note: {warning}" for warning in loaded.warnings]
    return "\n".join([" ".join([verdict, *outline.remarks]), *notes])
