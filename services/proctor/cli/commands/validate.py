"""`proctor validate`"""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import options
from proctor.cli.options import TESTING, Choices, taking
from proctor.display import plural
from proctor.errors import BadInput
from proctor.kinds import kind_named

if TYPE_CHECKING:
    from proctor.kinds.commands import Outline
    from proctor.v1.benchmark_pb2 import Benchmark


@taking(*TESTING, "repeat", "concurrency", "budget", "prices", "encoding")
def validate(
    chosen: Choices,
    benchmark: options.Benchmark,
    files_only: Annotated[bool, typer.Option("--files-only", help="Run nothing.")] = False,
) -> None:
    """Check a benchmark's files, and prove a challenge's tests on its stored programs.

    It says what looks misread in a file of cases. In a challenge,
    the references must pass, every feature test must fail without the feature, and each planted bug
    must be caught. With --tester, that model takes the place of the scripts, and is measured.

    \b
    proctor validate cases.xlsx --json    # shows how each case was read
    proctor validate room-booking
    proctor validate room-booking --tester anthropic:claude-haiku-5-5
    """
    from proctor.cli.submission import Submission
    from proctor.messages import as_json

    chosen = dataclasses.replace(chosen, server=None) if files_only else chosen
    submission = Submission(benchmark, chosen, mode="validate")
    loaded, tester = submission.inputs.loaded, chosen.tester
    if files_only and tester:
        raise BadInput("--files-only runs nothing, so it does not go with --tester")
    if loaded and not tester:
        outline = kind_named(loaded.kind_name).commands().outline(loaded)
        if files_only or not outline.has_programs_to_validate:
            print(as_json(loaded) if chosen.json else f"{_contents(loaded, outline)}\n", end="")
            return
    submission.execute()


def _contents(loaded: "Benchmark", outline: "Outline") -> str:
    counts = {**outline.counts, "reference": len(loaded.references)}
    parts = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    verdict = f"{loaded.name} is a valid {loaded.kind_name} benchmark: {parts}."
    notes = [f"Note: {warning}" for warning in loaded.warnings]
    return "\n".join([" ".join([verdict, *outline.remarks]), *notes])
