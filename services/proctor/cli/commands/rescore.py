"""`proctor rescore`"""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process
from proctor.cli.options import RunOptions, with_options
from proctor.kinds import kind_named


@with_options("judge", "budget", "fail_under", "detach", "encoding")
def rescore(
    run_options: RunOptions,
    run: options.RunId,
    benchmark: Annotated[
        str | None,
        typer.Argument(
            metavar="BENCHMARK",
            help="The edited benchmark. Default: the run's benchmark, as it is now.",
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
    from proctor.cli.connection import connect, embedded_settings, services_for
    from proctor.cli.follow import check_options, follow_and_report
    from proctor.cli.reading import reading_files
    from proctor.client.inputs import Inputs
    from proctor.labels import parse_labels
    from proctor.loader.agents import model
    from proctor.v1.scheduler_pb2 import RescoreRunRequest

    server, settings, inputs = run_options.server, embedded_settings(run_options), Inputs()
    check_options(run_options)
    with reading_files(run_options.encoding):
        request = RescoreRunRequest(
            judge=model(run_options.judge) if run_options.judge else None,
            budget_usd=run_options.budget or 0,
            labels=parse_labels(run_options.labels or []),
        )

    async def command() -> int:
        async with connect(server, ["scheduler"], settings) as client:
            source = await client.get_run(run)
        kind = kind_named(source.kind)
        if sheet:
            with reading_files(run_options.encoding):
                request.sheet.CopyFrom(kind.commands().read_sheet(sheet))
        async with connect(server, services_for(source.kind), settings) as client:
            request.run_id, path = source.id, source.spec.benchmark.path
            # A path that comes from a server is untrusted, so it must not pick a file to upload.
            edited = benchmark or (path if path and not server and Path(path).exists() else "")
            encoding = run_options.encoding or source.spec.benchmark.encoding
            request.benchmark.CopyFrom(source.spec.benchmark)
            request.benchmark.encoding = encoding
            if edited:
                read = inputs.benchmark(edited, has_server=bool(server), encoding=encoding)
                request.benchmark.CopyFrom(read)
                await inputs.upload(client.artifacts)
            what = "cases" if kind.has_cases else "benchmark"
            process.print_stderr(
                f"using the {what} in {edited or 'the run; name a file to use another'}"
            )
            return await follow_and_report(client, client.rescore_run(request), run_options)

    process.execute(command())
