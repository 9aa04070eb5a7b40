"""`proctor init`"""

import enum
import os
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options
from proctor.display import printable
from proctor.errors import BadInput
from proctor.kinds import KINDS, kind_named

KindName = enum.StrEnum("KindName", sorted(KINDS))  # type: ignore[misc]


def init(
    kind: Annotated[
        KindName, typer.Argument(metavar="KIND", help=f"One of: {', '.join(sorted(KINDS))}.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    commits: Annotated[
        list[str] | None,
        typer.Option(
            "--from-commit",
            metavar="REV",
            help="Make a task of this fix in the current repository; may be repeated.",
        ),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="BASE", help="With --from-commit, write a Dockerfile on this image."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a small benchmark to start from.

    If DIR already holds a challenge's prompts, only its benchmark.yaml is written.

    \b
    proctor init suite my-suite
    proctor init evolvability my-challenge
    proctor init task ../tasks --from-commit 3f9a2c1 --from-commit HEAD~4
    """
    import shlex
    from json import dumps

    from proctor_supervisor import archive

    commands, remarks = kind_named(kind).commands(), list[str]()
    if commits:
        files, remarks = commands.files_from_commits(commits, image or "")
    elif image:
        raise BadInput("--image goes with --from-commit")
    else:
        starter = commands.starter_files(kind_named(kind).folder / "starter", folder)
        files = {name: archive.Entry(data) for name, data in starter.items()}
    paths = [folder / name for name in files]
    for path in filter(os.path.lexists, paths):
        raise BadInput(f"{path} exists already, so nothing was written")
    try:
        archive.write_folder(files, folder)
    except OSError as error:
        raise BadInput(f"cannot write {error.filename}: {error.strerror}") from error
    if json:
        print(dumps({"files": list(map(str, paths)), "remarks": remarks}, indent=2))
        return
    # A repository's files would drown the rest, so only the names at the top are listed.
    shown = dict.fromkeys(folder / Path(name).parts[0] for name in files) if commits else paths
    first = shlex.join(["proctor", *commands.first_command(folder, len(files))])
    lines = ["Wrote", *(f"  {path}" for path in shown), *remarks, "Try it:", f"  {first}"]
    print(printable("\n".join(lines)))
