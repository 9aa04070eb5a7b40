"""`proctor retry`"""

from proctor.cli import options, process
from proctor.cli.options import Choices, taking


@taking("judge", "tester", "budget", "fail_under", "detach")
def retry(chosen: Choices, run: options.RunId) -> None:
    """Repeat only what is UNSCORED or unfinished, as a new run that reuses the rest.

    A run has one judge, so another --judge judges all the answers again.

    \b
    proctor retry latest --budget 5
    """
    from proctor.cli.connection import connect, own_settings, services_for
    from proctor.cli.following import check, see_through
    from proctor.loader.agents import model
    from proctor.v1.scheduler_pb2 import RetryRunRequest

    server, settings = chosen.server, own_settings(chosen)
    check(chosen)
    request = RetryRunRequest(
        judge=model(chosen.judge) if chosen.judge else None,
        tester=model(chosen.tester) if chosen.tester else None,
        budget_usd=chosen.budget or 0,
    )

    async def command() -> int:
        async with connect(server, ["scheduler"], settings) as client:
            source = await client.get_run(run)
        request.run_id = source.id
        async with connect(server, services_for(source.kind), settings) as client:
            return await see_through(client, client.retry_run(request), chosen)

    process.execute(command())
