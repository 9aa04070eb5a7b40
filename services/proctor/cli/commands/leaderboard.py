"""`proctor leaderboard`"""

from proctor.cli import options, process


def leaderboard(
    benchmark: options.Benchmark,
    layout: options.LayoutOption = options.Layout.text,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Rank the agents of all stored runs of a benchmark, or of a folder of them.

    \b
    proctor leaderboard support-agent
    proctor leaderboard evolvability --format markdown
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output.results import text_width
    from proctor.messages import as_json

    async def command() -> int:
        async with connect(server, REPORT_SERVICES) as client:
            found = await client.leaderboard(benchmark, format=layout.value, width=text_width())
        print(as_json(found.leaderboard) if json else found.rendered, end="")
        return process.DONE

    process.execute(command())
