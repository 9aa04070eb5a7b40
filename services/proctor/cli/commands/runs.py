"""`proctor runs`"""

from typing import Annotated

import typer

from proctor.cli import options, process


def runs(
    benchmark: Annotated[
        str, typer.Option(metavar="BENCHMARK", help="Only runs of this name, folder or file.")
    ] = "",
    agent: options.AgentName = "",
    labels: options.LabelFilter = None,
    state: Annotated[
        str, typer.Option(metavar="NAME", help="Such as running, completed or cancelled.")
    ] = "",
    since: options.Since = "",
    until: options.Until = "",
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the newest N. Default: all.")
    ] = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """List the runs with their scores, newest first.

    \b
    proctor runs --benchmark support-agent --since 7d
    proctor runs --label commit=3f9a1c2
    proctor runs --server 127.0.0.1:50051
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output.runs import as_table
    from proctor.client.filters import run_filter
    from proctor.errors import ProctorError
    from proctor.messages import as_json
    from proctor.v1.scheduler_pb2 import ListRunsResponse

    if benchmark:
        from proctor.client.inputs import version_of

        benchmark = version_of(benchmark).name
    wanted = run_filter(benchmark, agent, labels or [], state, since, until)

    async def command() -> int:
        found = ListRunsResponse()
        async with connect(server, REPORT_SERVICES) as client:
            async for run in client.runs(wanted):
                found.runs.append(run)
                if len(found.runs) == limit:
                    break
            try:
                found.scores.extend(await client.scores([run.id for run in found.runs]))
            except ProctorError as error:
                process.print_stderr(f"the scores are missing: {error}")
        nothing = (
            "No run fits these filters.\n" if wanted.ListFields() else "There are no runs yet.\n"
        )
        print(as_json(found) if json else as_table(found) if found.runs else nothing, end="")
        return process.DONE

    process.execute(command())
