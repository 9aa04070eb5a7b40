"""`proctor trend`"""

from typing import Annotated

import typer

from proctor.cli import options, process


def trend(
    benchmark: options.Benchmark,
    agent: options.AgentName = "",
    labels: options.LabelFilter = None,
    since: options.Since = "",
    until: options.Until = "",
    last: Annotated[int, typer.Option(min=1, max=200, metavar="N", help="The newest N runs.")] = 30,
    layout: options.LayoutOption = options.Layout.text,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Show how the scores on a benchmark moved from run to run, and at which commit they fell.

    \b
    proctor trend support-agent
    proctor trend cases.csv --label branch=main --since 4w
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output.results import text_width
    from proctor.client.filters import run_filter
    from proctor.messages import as_json

    wanted = run_filter(agent=agent, labels=labels or [], since=since, until=until)

    async def command() -> int:
        async with connect(server, REPORT_SERVICES) as client:
            found = await client.trend(benchmark, wanted, last, layout.value, text_width())
        print(as_json(found.trend) if json else found.rendered, end="")
        return process.DONE

    process.execute(command())
