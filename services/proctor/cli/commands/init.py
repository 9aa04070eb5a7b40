"""`proctor init`"""

import enum
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.display import printable
from proctor.errors import BadInput
from proctor.kinds import KINDS, kind_named

KindName = enum.StrEnum("KindName", sorted(KINDS))  # type: ignore[misc]


def init(
    kind: Annotated[
        KindName, typer.Argument(metavar="KIND", help=f"One of: {', '.join(sorted(KINDS))}.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    json: options.Json = False,
) -> None:
    """Write a small benchmark to start from.

    If DIR already holds a challenge's prompts, only its benchmark.yaml is written.

    \b
    proctor init suite my-suite
    proctor init evolvability my-challenge
    """
    import shlex
    from json import dumps

    commands = kind_named(kind).commands()
    starter = commands.starter_files(kind_named(kind).folder / "starter", folder)
    files = {folder / name: data for name, data in starter.items()}
    for path in filter(Path.exists, files):
        raise BadInput(f"{path} exists already, so nothing was written")
    for path, data in files.items():
        process.write_file(path, data)
    if json:
        print(dumps({"files": list(map(str, files))}, indent=2))
        return
    first = commands.first_command(folder, len(files))
    written = "".join(f"  {path}\n" for path in files)
    print(printable(f"Wrote\n{written}Try it:\n  {shlex.join(['proctor', *first])}"))
