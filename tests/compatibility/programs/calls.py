"""Calls each method of the client, and prints what it returned or raised."""

import asyncio
import json
from functools import partial

from google.protobuf.json_format import MessageToDict

from proctor.client import AsyncClient, Client
from proctor.errors import ProctorError
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.scheduler_pb2 import RescoreRunRequest, RetryRunRequest


def error_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except ProctorError as error:
        return {"raised": type(error).__name__, "field": error.field}
    raise AssertionError(f"{call.__name__}{arguments} raised nothing")


async def asynchronously(run):
    async with AsyncClient(patience=5) as client:
        return [await client.get_run(run.id), [trial async for trial in client.trials(run.id)]]


with Client(patience=5) as client:

    def finished(run):
        *_, last = client.watch(run.id, after_sequence=1)
        return [last, client.result(run.id)]

    source = client.upload("cases.csv")
    run = client.start(source, "bot.yaml", repeats=2)
    returned = {
        "upload": source,
        "start": finished(run),
        "plan_run": client.plan_run(run.spec),
        "create_run": finished(client.create_run(run.spec, request_id=run.id)),
        "retry_run": finished(client.retry_run(RetryRunRequest(run_id=run.id))),
        "rescore_run": finished(client.rescore_run(RescoreRunRequest(run_id=run.id))),
        "get_run": client.get_run(run.id),
        "cancel_run": client.cancel_run(run.id),
        "summaries": client.summaries(run.id),
        "trials": list(client.trials(run.id)),
        "runs": list(client.runs()),
        "benchmarks": list(client.benchmarks()),
        "report": json.loads(client.report(run.id, "json")),
        "report_chunks": json.loads(b"".join(client.report_chunks(run.id, "json"))),
        "compare": client.compare(run.id, "latest", "markdown"),
        "leaderboard": client.leaderboard("cases.csv"),
        "AsyncClient": asyncio.run(asynchronously(run)),
        "delete_run": client.delete_run("latest"),
        "errors": [
            error_of(client.get_run, "0" * 12),
            error_of(client.start, "no-such-benchmark", "bot.yaml"),
            error_of(client.start, source, "bot.yaml", repeats=10**6),
            error_of(client.create_run, RunSpec()),
        ],
    }
print(json.dumps(returned, default=partial(MessageToDict, preserving_proto_field_name=True)))
