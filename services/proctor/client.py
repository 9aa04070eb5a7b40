"""Proctor's API for Python programs. It raises the errors of `proctor.errors`."""

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import grpc

from proctor.errors import Unavailable
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.patience import Patience, patiently
from proctor.rpc.status import calling
from proctor.v1 import scheduler_pb2 as pb
from proctor.v1.reporter_pb2 import RenderReportRequest, ReportFormat
from proctor.v1.reporter_pb2_grpc import ReporterServiceStub
from proctor.v1.run_pb2 import Run, RunEvent, RunSpec
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub
from proctor.v1.trial_pb2 import Summary, Trial

T = TypeVar("T")


class AsyncClient:
    """Once it has reached the server, it waits `patience` seconds for one that goes away."""

    def __init__(
        self, channel: grpc.aio.Channel, *, name: str = "the server", patience: float = 120
    ) -> None:
        self._scheduler = SchedulerServiceStub(channel)
        self._reporter = ReporterServiceStub(channel)
        self._name, self._full_patience = name, patience
        self._patience = 0.0
        self.artifacts = Artifacts(channel, name=name)

    async def create_run(self, spec: RunSpec, request_id: str = "") -> Run:
        request = pb.CreateRunRequest(spec=spec, request_id=request_id or str(uuid.uuid4()))
        return await self._call(lambda: self._scheduler.CreateRun(request))

    async def retry_run(self, request: pb.RetryRunRequest) -> Run:
        request.request_id = request.request_id or str(uuid.uuid4())
        return await self._call(lambda: self._scheduler.RetryRun(request))

    async def rescore_run(self, request: pb.RescoreRunRequest) -> Run:
        request.request_id = request.request_id or str(uuid.uuid4())
        return await self._call(lambda: self._scheduler.RescoreRun(request))

    async def get_run(self, run_id: str) -> Run:
        return await self._call(lambda: self._scheduler.GetRun(pb.GetRunRequest(run_id=run_id)))

    async def cancel_run(self, run_id: str) -> Run:
        request = pb.CancelRunRequest(run_id=run_id)
        return await self._call(lambda: self._scheduler.CancelRun(request))

    async def summaries(self, run_id: str) -> list[Summary]:
        request = pb.SummarizeRunRequest(run_id=run_id)
        return list((await self._call(lambda: self._scheduler.SummarizeRun(request))).summaries)

    def runs(self) -> AsyncIterator[Run]:
        return self._pages(self._scheduler.ListRuns, pb.ListRunsRequest(), "runs")

    def trials(self, run_id: str) -> AsyncIterator[Trial]:
        request = pb.ListTrialsRequest(run_id=run_id, page_size=1000)
        return self._pages(self._scheduler.ListTrials, request, "trials")

    def benchmarks(self) -> AsyncIterator[pb.BenchmarkInfo]:
        return self._pages(self._scheduler.ListBenchmarks, pb.ListBenchmarksRequest(), "benchmarks")

    async def watch(self, run_id: str, after_sequence: int = 0) -> AsyncIterator[RunEvent]:
        """Yields each event once, in order, until the run ends. Reconnects by itself."""
        run = await self.get_run(run_id)
        request = pb.WatchRunRequest(run_id=run.id, after_sequence=after_sequence)
        patience = Patience(self._patience)
        while True:
            call = self._scheduler.WatchRun(request)
            try:
                with calling(self._name):
                    async for event in call:
                        request.after_sequence = event.sequence
                        patience = Patience(self._patience)
                        yield event
                return
            except Unavailable as error:
                await patience.wait_or_raise(error)
            finally:
                call.cancel()

    async def report(self, run_id: str, format: ReportFormat.ValueType, width: int = 0) -> str:
        request = RenderReportRequest(run_id=run_id, format=format, width=width)

        async def render() -> str:
            parts = [part.chunk async for part in self._reporter.RenderReport(request)]
            return b"".join(parts).decode()

        return await self._call(render)

    async def _pages(self, method: Any, request: Any, field: str) -> AsyncIterator[Any]:
        while True:
            page = await self._call(lambda: method(request))
            for item in getattr(page, field):
                yield item
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def _call(self, call: Callable[[], Awaitable[T]]) -> T:
        async def once() -> T:
            with calling(self._name):
                return await call()

        answer = await patiently(once, self._patience)
        self._patience = self._full_patience
        return answer
