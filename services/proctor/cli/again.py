"""The commands that start a run from an earlier one."""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options, process


def retry(
    run: options.RunId,
    judge: options.Judge = None,
    tester: options.Tester = None,
    budget: options.Budget = None,
    fail_under: options.FailUnder = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Repeat only what is UNSCORED or unfinished, as a new run that reuses the rest.

    A run has one judge, so another --judge judges all the answers again.

    \b
    proctor retry latest --budget 5
    """
    from proctor.cli.connection import connect, own_settings, services_for
    from proctor.cli.following import Ending, see_through
    from proctor.loader.agents import model
    from proctor.v1.scheduler_pb2 import RetryRunRequest

    settings, ending = own_settings(server, sandbox), Ending(json, fail_under, detach=detach)
    ending.check(server)
    request = RetryRunRequest(
        judge=model(judge) if judge else None,
        tester=model(tester) if tester else None,
        budget_usd=budget or 0,
    )

    async def command() -> int:
        async with connect(server, ["scheduler"], settings) as client:
            source = await client.get_run(run)
        request.run_id = source.id
        async with connect(server, services_for(source.kind), settings) as client:
            return await see_through(client, client.retry_run(request), ending)

    process.execute(command())


def rescore(
    run: options.RunId,
    benchmark: Annotated[
        str | None,
        typer.Argument(
            metavar="BENCHMARK", help="The edited benchmark. Default: the run's, as it is now."
        ),
    ] = None,
    judge: options.Judge = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A rubric's scoring sheet, filled in.")
    ] = None,
    sandbox: options.Sandbox = None,
    budget: options.Budget = None,
    fail_under: options.FailUnder = None,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Score a suite's or a rubric's stored answers again, as a new run that calls no agent.

    \b
    proctor rescore latest
    proctor rescore latest --sheet sheet.yaml
    proctor rescore latest cases.csv --judge anthropic:claude-haiku-4-5
    """
    from proctor.cli.connection import connect, own_settings, services_for
    from proctor.cli.following import Ending, see_through
    from proctor.cli.inputs import Inputs
    from proctor.loader import sheets
    from proctor.loader.agents import model
    from proctor.v1.scheduler_pb2 import RescoreRunRequest

    ending, inputs = Ending(json, fail_under, detach=detach), Inputs()
    ending.check(server)
    settings = own_settings(server, sandbox)
    request = RescoreRunRequest(
        judge=model(judge) if judge else None,
        sheet=sheets.load(sheet) if sheet else None,
        budget_usd=budget or 0,
    )

    async def command() -> int:
        async with connect(server, ["scheduler"], settings) as client:
            source = await client.get_run(run)
        async with connect(server, services_for(source.kind), settings) as client:
            request.run_id, path = source.id, source.spec.benchmark.path
            # On a server, the path is someone else's word, and we upload nothing on that.
            chosen = benchmark or (path if path and not server and Path(path).exists() else "")
            if chosen:
                request.benchmark.CopyFrom(inputs.benchmark(chosen, has_server=bool(server)))
                await inputs.upload(client)
            what = "cases" if source.kind == "suite" else "benchmark"
            process.complain(
                f"using the {what} in {chosen or 'the run; name a file to use another'}"
            )
            return await see_through(client, client.rescore_run(request), ending)

    process.execute(command())
