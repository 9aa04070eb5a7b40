"""The commands for writing a benchmark."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.display import plural, printable
from proctor.errors import BadInput

_STARTERS = Path(__file__).with_name("starters")


class Kind(enum.StrEnum):
    suite = "suite"


def validate(benchmark: options.Benchmark, json: options.Json = False) -> None:
    """Check a benchmark's files, and run nothing.

    \b
    proctor validate cases.csv
    proctor validate cases.xlsx --json    # shows how each case was read
    """
    from proctor.cli.inputs import Inputs
    from proctor.messages import as_json

    inputs = Inputs()
    inputs.benchmark(benchmark, has_server=False)
    loaded = inputs.loaded
    assert loaded
    expectations = [each for case in loaded.suite.cases for each in case.expectations]
    counts = {
        "case": len(loaded.suite.cases),
        "expectation": len(expectations),
        "test": len(loaded.evolvability.test_plan.tests),
        "reference": len(loaded.references),
    }
    parts = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    words = f"{loaded.name} is a valid {loaded.WhichOneof('kind')} benchmark: {parts}."
    words += " It needs --judge." * any(each.HasField("judge") for each in expectations)
    print(as_json(loaded) if json else f"{words}\n", end="")


def init(
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help="suite")],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    json: options.Json = False,
) -> None:
    """Write a small benchmark to start from.

    \b
    proctor init suite my-suite
    """
    import shlex
    from json import dumps

    files = {folder / starter.name: starter for starter in sorted((_STARTERS / kind).iterdir())}
    for path in filter(Path.exists, files):
        raise BadInput(f"{path} exists already, so nothing was written")
    for path, starter in files.items():
        process.write_file(path, starter.read_bytes())
    if json:
        print(dumps({"files": list(map(str, files))}, indent=2))
        return
    first_run = shlex.join(["proctor", "run", str(folder), "--agent", str(folder / "agent.sh")])
    print(printable(f"Wrote {', '.join(map(str, files))}. Try it:\n  {first_run}"))
