"""`proctor retry`"""

from proctor.cli import options, process
from proctor.cli.options import RunOptions, with_options


@with_options("judge", "user", "tester", "budget", "fail_under", "detach")
def retry(run_options: RunOptions, run: options.RunId) -> None:
    """Repeat only what is UNSCORED or unfinished, as a new run that reuses the rest.

    A run has only one judge, so with a different --judge, all the answers are judged again.

    \b
    proctor retry latest --budget 5
    """
    from proctor.cli.connection import connect, embedded_settings, services_for
    from proctor.cli.follow import check_options, follow_and_report
    from proctor.labels import parse_labels
    from proctor.loader.agents import model
    from proctor.v1.scheduler_pb2 import RetryRunRequest

    server, settings = run_options.server, embedded_settings(run_options)
    check_options(run_options)
    request = RetryRunRequest(
        judge=model(run_options.judge) if run_options.judge else None,
        user=model(run_options.user) if run_options.user else None,
        tester=model(run_options.tester) if run_options.tester else None,
        budget_usd=run_options.budget or 0,
        labels=parse_labels(run_options.labels or []),
    )

    async def command() -> int:
        async with connect(server, ["scheduler"], settings) as client:
            source = await client.get_run(run)
        request.run_id = source.id
        async with connect(server, services_for(source.kind), settings) as client:
            return await follow_and_report(client, client.retry_run(request), run_options)

    process.execute(command())
