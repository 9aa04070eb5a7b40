"""`proctor rescore`"""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.cli.options import Choices, taking
from proctor.kinds import kind_named


@taking("judge", "budget", "fail_under", "detach", "encoding")
def rescore(
    chosen: Choices,
    run: options.RunId,
    benchmark: Annotated[
        str | None,
        typer.Argument(
            metavar="BENCHMARK", help="The edited benchmark. Default: the run's, as it is now."
        ),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A rubric's scoring sheet, filled in.")
    ] = None,
) -> None:
    """Score a suite's or a rubric's stored answers again, as a new run that calls no agent.

    \b
    proctor rescore latest
    proctor rescore latest --sheet sheet.yaml
    proctor rescore latest cases.csv --judge anthropic:claude-haiku-5-5
    """
    from proctor.cli.connection import connect, own_settings, services_for
    from proctor.cli.following import check, see_through
    from proctor.cli.submission import reading_files
    from proctor.client.inputs import Inputs
    from proctor.kinds.rubric.load import sheets
    from proctor.loader.agents import model
    from proctor.v1.scheduler_pb2 import RescoreRunRequest

    server, settings, inputs = chosen.server, own_settings(chosen), Inputs()
    check(chosen)
    with reading_files(chosen.encoding):
        request = RescoreRunRequest(
            judge=model(chosen.judge) if chosen.judge else None,
            sheet=sheets.load(sheet) if sheet else None,
            budget_usd=chosen.budget or 0,
        )

    async def command() -> int:
        async with connect(server, ["scheduler"], settings) as client:
            source = await client.get_run(run)
        async with connect(server, services_for(source.kind), settings) as client:
            request.run_id, path = source.id, source.spec.benchmark.path
            # On a server, the path is someone else's word, and we upload nothing on that.
            edited = benchmark or (path if path and not server and Path(path).exists() else "")
            encoding = chosen.encoding or source.spec.benchmark.encoding
            request.benchmark.CopyFrom(source.spec.benchmark)
            request.benchmark.encoding = encoding
            if edited:
                read = inputs.benchmark(edited, has_server=bool(server), encoding=encoding)
                request.benchmark.CopyFrom(read)
                await inputs.upload(client.artifacts)
            what = "cases" if kind_named(source.kind).has_cases else "benchmark"
            process.complain(
                f"using the {what} in {edited or 'the run; name a file to use another'}"
            )
            return await see_through(client, client.rescore_run(request), chosen)

    process.execute(command())
