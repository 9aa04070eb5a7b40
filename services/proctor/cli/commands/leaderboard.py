"""`proctor leaderboard`"""

from proctor.cli import options, process


def leaderboard(
    benchmark: options.Benchmark,
    labels: options.LabelFilter = None,
    layout: options.LayoutOption = options.Layout.text,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Rank the agents on a benchmark, or on a folder of them, each at its newest commit.

    \b
    proctor leaderboard support-agent
    proctor leaderboard evolvability --format markdown
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output.results import text_width
    from proctor.client.filters import run_filter
    from proctor.errors import NotFound
    from proctor.messages import as_json

    wanted = run_filter(labels=labels or []).labels

    async def command() -> int:
        async with connect(server, REPORT_SERVICES) as client:
            try:
                found = await client.leaderboard(
                    benchmark, labels=wanted, format=layout.value, width=text_width()
                )
            except NotFound as error:
                if wanted:
                    raise NotFound(f"among the runs with these labels, {error}") from error
                raise
        print(as_json(found.leaderboard) if json else found.rendered, end="")
        return process.DONE

    process.execute(command())
