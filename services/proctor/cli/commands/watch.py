"""`proctor watch`"""

from proctor.cli import options, process


def watch(run: options.RunId, server: options.Server = None, json: options.Json = False) -> None:
    """Follow a run, and print its result. Ctrl-C leaves it running.

    \b
    proctor watch latest
    """
    from proctor.cli.connection import REPORT_SERVICES, connect
    from proctor.cli.output import progress, results

    async def command() -> int:
        async with connect(server, REPORT_SERVICES) as client:
            ended = await progress.show(client, await client.get_run(run))
            return await results.print_result(client, ended, options.RunOptions(json=json))

    process.execute(command())
