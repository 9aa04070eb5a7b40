"""`proctor list`"""

from proctor.cli import options, process
from proctor.display import columns, one_line


def list_(server: options.Server = None, json: options.Json = False) -> None:
    """List the bundled benchmarks.

    \b
    proctor list
    """
    from proctor.cli.connection import connect
    from proctor.messages import as_json
    from proctor.v1.scheduler_pb2 import ListBenchmarksResponse

    async def command() -> int:
        async with connect(server, ["scheduler"]) as client:
            found = [benchmark async for benchmark in client.benchmarks()]
        rows = [
            [each.name, each.kind, one_line(", ".join(each.references), 40), each.description]
            for each in found
        ]
        table = columns([["NAME", "KIND", "REFERENCES", "DESCRIPTION"], *rows])
        print(as_json(ListBenchmarksResponse(benchmarks=found)) if json else table, end="")
        return process.DONE

    process.execute(command())
