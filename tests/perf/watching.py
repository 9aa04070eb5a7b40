"""What a crowd of watchers costs a run on a server."""

import asyncio
import contextlib
import statistics
import tempfile
from pathlib import Path

from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from proctor.v1.scheduler_pb2 import WatchRunInBatchesRequest, WatchRunRequest
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub
from tests.perf.measuring import environment, write_cases
from tests.support.command import Proctor

CASES = 5000


async def seconds_with(address, cases, crowd, method):
    async def watch():
        stub = SchedulerServiceStub(channel)
        if method == "WatchRun":  # these fall behind, and catch up once the run has ended
            async for _ in stub.WatchRun(WatchRunRequest(run_id=run.id)):
                pass
        call = stub.WatchRunInBatches(WatchRunInBatchesRequest(run_id=run.id))
        assert sum([len(batch.events) async for batch in call]) == CASES + 2

    async with AsyncClient(address) as client, open_channel(address) as channel:
        run = await client.start(cases, ["openai:gpt-6-luna"], concurrency=64)
        watchers = asyncio.gather(*(watch() for _ in range(crowd)))
        ended = [event async for event in client.watch(run.id)][-1].run_ended
        if method == "WatchRun":
            watchers.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await watchers
    return (ended.end_time.ToMilliseconds() - ended.create_time.ToMilliseconds()) / 1000


def slowdown(port):
    with (
        tempfile.TemporaryDirectory() as folder,
        Proctor(Path(folder)) as proctor,
        asyncio.Runner() as loop,
    ):
        write_cases(folder, CASES)
        address = proctor.serve(**environment(folder, port)).address
        setups = (0, ""), (200, "WatchRunInBatches"), (200, "WatchRun")
        turns = [
            [loop.run(seconds_with(address, f"{folder}/cases.csv", *each)) for each in setups]
            for _ in range(3)
        ]
    alone, batched, single = map(statistics.median, zip(*turns, strict=True))
    more = f"{batched / alone - 1:+.0%} in batches, {single / alone - 1:+.0%} by WatchRun"
    return f"{alone:.1f} s alone; {more}"
