"""The commands that set runs against each other."""

import enum
from typing import Annotated

import typer

from proctor.cli import options, process


class Layout(enum.StrEnum):
    text = "text"
    markdown = "markdown"


LayoutOption = Annotated[Layout, typer.Option("--format", help="How to print it.")]


def compare(
    first: Annotated[
        str,
        typer.Argument(
            metavar="RUN_OR_FILE", help="What to measure from: a run, or a --json file."
        ),
    ],
    second: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN_OR_FILE", help="Default: compare the first run's agents with its first."
        ),
    ] = None,
    layout: LayoutOption = Layout.text,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Say whether the second run is better or worse than the first, and which cases flipped.

    \b
    proctor compare 3f9a latest
    proctor compare main.json branch.json --format markdown
    proctor compare latest    # the agents of one run
    """
    from proctor.cli.connection import FOR_REPORTS, connect
    from proctor.cli.results import text_width
    from proctor.messages import as_json

    before, after = (None, first) if second is None else (first, second)

    async def command() -> int:
        async with connect(server, FOR_REPORTS) as client:
            found = await client.compare(
                before, after, None if json else layout.value, text_width()
            )
        print(as_json(found) if json else found.rendered, end="")
        return process.INCOMPLETE if found.incomplete else process.DONE

    process.execute(command())


def leaderboard(
    benchmark: options.Benchmark,
    layout: LayoutOption = Layout.text,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Rank the agents of all stored runs of a benchmark, or of a folder of them.

    \b
    proctor leaderboard support-agent
    proctor leaderboard evolvability --format markdown
    """
    from proctor.cli.connection import FOR_REPORTS, connect
    from proctor.cli.results import text_width
    from proctor.messages import as_json

    async def command() -> int:
        async with connect(server, FOR_REPORTS) as client:
            found = await client.leaderboard(benchmark, format=layout.value, width=text_width())
        print(as_json(found.leaderboard) if json else found.rendered, end="")
        return process.DONE

    process.execute(command())
