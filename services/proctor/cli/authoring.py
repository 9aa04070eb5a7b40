"""The commands for writing a benchmark."""

import dataclasses
import enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli import options, process
from proctor.cli.options import TESTING, Choices, taking
from proctor.display import plural, printable
from proctor.errors import BadInput

if TYPE_CHECKING:
    from proctor.v1.benchmark_pb2 import Benchmark


Kind = enum.StrEnum(  # type: ignore[misc]
    "Kind", sorted(starter.name for starter in Path(__file__).with_name("starters").iterdir())
)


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
    can_prove = not loaded or bool(loaded.references or loaded.evolvability.premade_digest)
    if files_only and tester:
        raise BadInput("--files-only runs nothing, so it does not go with --tester")
    if (
        loaded
        and not tester
        and (files_only or not (loaded.HasField("evolvability") and can_prove))
    ):
        print(as_json(loaded) if chosen.json else f"{_contents(loaded, can_prove)}\n", end="")
        return
    submission.execute()


def list_tests(
    benchmark: Annotated[
        str | None, typer.Argument(metavar="BENCHMARK", help="Default: every bundled challenge.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Show a benchmark's tests, and how each will run.

    \b
    proctor list-tests room-booking
    """
    from json import dumps

    from proctor import loader
    from proctor.cli import listing
    from proctor.client.inputs import Inputs

    loaded = []
    for name in [benchmark] if benchmark else loader.bundled():
        (inputs := Inputs()).benchmark(name, has_server=False)
        if inputs.loaded and (benchmark or inputs.loaded.HasField("evolvability")):
            loaded.append(inputs.loaded)
    tests = [test for each in loaded for test in listing.tests_of(each)]
    print(dumps({"tests": tests}, indent=2) if json else listing.as_text(tests))


def init(
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help="suite, rubric or evolvability")],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    json: options.Json = False,
) -> None:
    """Write a small benchmark to start from. Beside a challenge's prompts, only its benchmark.yaml.

    \b
    proctor init suite my-suite
    proctor init evolvability my-challenge
    """
    import shlex
    from json import dumps

    from proctor.cli import starting

    files = {folder / name: data for name, data in starting.files(kind, folder).items()}
    for path in filter(Path.exists, files):
        raise BadInput(f"{path} exists already, so nothing was written")
    for path, data in files.items():
        process.write_file(path, data)
    if json:
        print(dumps({"files": list(map(str, files))}, indent=2))
        return
    first = ["validate" if len(files) > 1 else "list-tests", str(folder)]
    if kind == "suite":
        first = ["run", str(folder), "--agent", str(folder / "agent.sh")]
    if kind == "rubric":
        first = ["run", str(folder), "--agent", "reference"]
    written = "".join(f"  {path}\n" for path in files)
    print(printable(f"Wrote\n{written}Try it:\n  {shlex.join(['proctor', *first])}"))


def _contents(loaded: "Benchmark", can_prove: bool) -> str:
    expectations = [each for case in loaded.suite.cases for each in case.expectations]
    counts = {
        "case": len(loaded.suite.cases),
        "expectation": len(expectations),
        "dimension": len(loaded.rubric.dimensions),
        "test": len(loaded.evolvability.test_plan.tests),
        "reference": len(loaded.references),
    }
    parts = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    words = f"{loaded.name} is a valid {loaded.WhichOneof('kind')} benchmark: {parts}."
    if loaded.HasField("evolvability") and not can_prove:
        words += " It stores no program, so its tests are not proven."
    if any(each.HasField("judge") for each in expectations):
        words += " It needs --judge."
    return "\n".join([words, *(f"Note: {warning}" for warning in loaded.warnings)])
