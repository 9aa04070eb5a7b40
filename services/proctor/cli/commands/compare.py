"""`proctor compare`"""

from typing import Annotated

import typer

from proctor.cli import options, process


def compare(
    first: Annotated[
        str,
        typer.Argument(metavar="RUN_OR_FILE", help="The baseline: a run, or a --json file."),
    ],
    second: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN_OR_FILE",
            help="The run to compare with it. If omitted, the first run's other agents are "
            "compared with its first agent.",
        ),
    ] = None,
    layout: options.LayoutOption = options.Layout.text,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Say whether the second run is better or worse than the first, and which cases flipped.

    \b
    proctor compare 3f9a latest
    proctor compare main.json branch.json --format markdown
    proctor compare latest    # the agents of one run
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output.results import text_width
    from proctor.messages import as_json

    before, after = (None, first) if second is None else (first, second)

    async def command() -> int:
        async with connect(server, REPORT_SERVICES) as client:
            found = await client.compare(
                before, after, None if json else layout.value, text_width()
            )
        print(as_json(found) if json else found.rendered, end="")
        return process.INCOMPLETE if found.incomplete else process.DONE

    process.execute(command())
