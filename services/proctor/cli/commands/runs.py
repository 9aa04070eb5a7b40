"""`proctor runs`"""

import time

from proctor.cli import options, process
from proctor.display import columns, one_line


def runs(server: options.Server = None, json: options.Json = False) -> None:
    """List the runs, newest first.

    \b
    proctor runs --server 127.0.0.1:50051
    """
    from proctor.cli.connection import connect
    from proctor.messages import as_json, state_name
    from proctor.v1.scheduler_pb2 import ListRunsResponse

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            found = [run async for run in client.runs()]
        rows = [
            [
                run.id,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(run.create_time.seconds)),
                state_name(run),
                f"{run.finished_trial_count}/{run.trial_count}",
                run.spec.benchmark.name,
                one_line(", ".join(agent.name for agent in run.spec.agents), limit=60),
            ]
            for run in found
        ]
        heading = ["RUN", "STARTED", "STATE", "TRIALS", "BENCHMARK", "AGENTS"]
        table = columns([heading, *rows]) if rows else "There are no runs yet.\n"
        print(as_json(ListRunsResponse(runs=found)) if json else table, end="")
        return process.DONE

    process.execute(command())
