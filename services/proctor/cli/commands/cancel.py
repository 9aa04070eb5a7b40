"""`proctor cancel`"""

from proctor.cli import options, process
from proctor.display import plural


def cancel(run: options.RunId, server: options.Server = None, json: options.Json = False) -> None:
    """Stop a run. Its finished trials are kept.

    \b
    proctor cancel latest
    """
    from proctor.cli.connection import connect
    from proctor.messages import as_json, state_name
    from proctor.v1.reporter_pb2 import Report

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            ended = await client.cancel_run(run)
        counts = f"{ended.finished_trial_count} of {plural(ended.trial_count, 'trial')} finished"
        words = f"Run {ended.id} is {state_name(ended)}, with {counts}.\n"
        print(as_json(Report(run=ended)) if json else words, end="")
        return process.DONE

    process.execute(command())
