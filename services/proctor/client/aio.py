"""The asynchronous client."""

import asyncio
import functools
import os
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, get_args

import grpc

from proctor.display import suggestion
from proctor.errors import BadInput, Unavailable
from proctor.labels import with_git_labels
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import open_channel
from proctor.rpc.retrying import RetryDeadline, retry_unavailable
from proctor.rpc.status import calling
from proctor.settings import DEFAULT_ADDRESS, Settings
from proctor.v1 import browse_pb2 as browse
from proctor.v1 import scheduler_pb2 as pb
from proctor.v1.browse_pb2_grpc import BrowseServiceStub
from proctor.v1.history_pb2 import RunFilter, RunScores
from proctor.v1.reporter_pb2 import (
    CompareRunsRequest,
    CompareRunsResponse,
    GetAgreementRequest,
    GetAgreementResponse,
    GetReportRequest,
    GetScoresRequest,
    GetTrendRequest,
    GetTrendResponse,
    RankAgentsRequest,
    RankAgentsResponse,
    RenderReportRequest,
    Report,
    ReportFormat,
)
from proctor.v1.reporter_pb2_grpc import ReporterServiceStub
from proctor.v1.review_pb2 import ListReviewsRequest, PutReviewsRequest, PutReviewsResponse, Review
from proctor.v1.review_pb2_grpc import ReviewServiceStub
from proctor.v1.rubric_pb2 import Sheet
from proctor.v1.run_pb2 import BenchmarkSource, Results, Run, RunEvent, RunSpec
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub
from proctor.v1.trial_pb2 import Summary, Trial

T = TypeVar("T")
_BATCH = 1000  # the most ids or numbers that one call takes

FormatName = Literal["text", "markdown", "html", "json", "csv", "junit", "sheet", "atif"]
StrPath = str | os.PathLike[str]


class AsyncClient:
    """An asynchronous client of a Proctor server.

    After its first successful call, it retries for `patience` seconds if the server is unavailable.
    """

    def __init__(
        self,
        server: str | grpc.aio.Channel = "",
        *,
        token: str | None = None,
        name: str = "the server",
        patience: float = 120,
    ) -> None:
        """`server` defaults to PROCTOR_SERVER or 127.0.0.1:50051, and `token` to PROCTOR_TOKEN."""
        if isinstance(server, str):
            address = server or os.environ.get("PROCTOR_SERVER") or DEFAULT_ADDRESS
            settings = Settings()
            server = open_channel(address, settings.token if token is None else token, settings.tls)
        self._channel = server
        self._scheduler = SchedulerServiceStub(server)
        self._reporter = ReporterServiceStub(server)
        self._browser, self._reviews = BrowseServiceStub(server), ReviewServiceStub(server)
        self._name, self._max_retry_seconds = name, patience
        self._retry_seconds, self._has_filters = 0.0, False
        self.artifacts = Artifacts(server, name=name)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._channel.close()

    async def upload(self, benchmark: StrPath, *, encoding: str = "") -> BenchmarkSource:
        """Uploads a benchmark's folder or file. For a bundled name, nothing is uploaded."""
        from proctor.client.inputs import Inputs  # spares services the loader's import

        inputs = Inputs()
        source = await asyncio.to_thread(
            inputs.benchmark, os.fspath(benchmark), has_server=True, encoding=encoding
        )
        await inputs.upload(self.artifacts)
        return source

    async def start(
        self,
        /,
        benchmark: StrPath | BenchmarkSource,
        agents: StrPath | Sequence[StrPath] = (),
        *,
        judge: str = "",
        user: str = "",
        baseline: StrPath = "",
        encoding: str = "",
        **settings: Any,
    ) -> Run:
        """Starts a run. Benchmarks, agents and models are named as on the command line.

        `settings` are further fields of RunSpec. The git commit and branch are added to `labels`.
        """
        from proctor.client.inputs import Inputs
        from proctor.loader.agents import model

        for name in settings.keys() - (known := RunSpec.DESCRIPTOR.fields_by_name.keys()):
            raise BadInput(f"a run has no setting '{name}'; {suggestion(name, known)}")
        inputs = Inputs()
        agents = [agents] if isinstance(agents, str | os.PathLike) else agents
        if not isinstance(benchmark, BenchmarkSource):
            benchmark = await self.upload(benchmark, encoding=encoding)
        settings["labels"] = await asyncio.to_thread(with_git_labels, settings.get("labels") or {})
        spec = RunSpec(
            benchmark=benchmark,
            agents=inputs.agents([os.fspath(agent) for agent in agents]),
            judge=model(judge) if judge else None,
            user=model(user) if user else None,
            baseline=inputs.results(os.fspath(baseline), benchmark.name) if baseline else None,
            **settings,
        )
        await inputs.upload(self.artifacts)
        return await self.create_run(spec)

    async def create_run(self, spec: RunSpec, request_id: str = "") -> Run:
        request = pb.CreateRunRequest(spec=spec, request_id=request_id or str(uuid.uuid4()))
        return await self._call(lambda: self._scheduler.CreateRun(request))

    async def plan_run(self, spec: RunSpec) -> pb.RunPlan:
        return await self._call(lambda: self._scheduler.PlanRun(pb.PlanRunRequest(spec=spec)))

    async def retry_run(self, request: pb.RetryRunRequest) -> Run:
        request.request_id = request.request_id or str(uuid.uuid4())
        return await self._call(lambda: self._scheduler.RetryRun(request))

    async def rescore_run(self, request: pb.RescoreRunRequest) -> Run:
        request.request_id = request.request_id or str(uuid.uuid4())
        return await self._call(lambda: self._scheduler.RescoreRun(request))

    async def get_run(self, run_id: str) -> Run:
        return await self._call(lambda: self._scheduler.GetRun(pb.GetRunRequest(run_id=run_id)))

    async def cancel_run(self, run_id: str) -> Run:
        request = pb.CancelRunRequest(run_id=(await self.get_run(run_id)).id)
        return await self._call(lambda: self._scheduler.CancelRun(request))

    async def delete_run(self, run_id: str) -> pb.DeleteRunResponse:
        # Resolve the id first. Otherwise a retried call for `latest` would delete a second run.
        request = pb.DeleteRunRequest(run_id=(await self.get_run(run_id)).id)
        return await self._call(lambda: self._scheduler.DeleteRun(request))

    async def summaries(self, run_id: str) -> list[Summary]:
        request = pb.SummarizeRunRequest(run_id=run_id)
        return list((await self._call(lambda: self._scheduler.SummarizeRun(request))).summaries)

    async def runs(self, filter: RunFilter | None = None) -> AsyncIterator[Run]:
        await self._require_filters(filter and filter.ListFields())
        request = pb.ListRunsRequest(filter=filter)
        async for run in self._pages(self._scheduler.ListRuns, request, "runs"):
            yield run

    async def trials(
        self,
        run_id: str,
        filter: browse.TrialFilter | None = None,
        numbers: Sequence[int] | None = None,
    ) -> AsyncIterator[Trial]:
        await self._require_filters(filter or numbers)
        for start in [0] if numbers is None else range(0, len(numbers), _BATCH):
            request = pb.ListTrialsRequest(run_id=run_id, page_size=_BATCH, filter=filter)
            request.numbers.extend((numbers or [])[start : start + _BATCH])
            async for trial in self._pages(self._scheduler.ListTrials, request, "trials"):
                yield trial

    def benchmarks(self) -> AsyncIterator[pb.BenchmarkInfo]:
        return self._pages(self._scheduler.ListBenchmarks, pb.ListBenchmarksRequest(), "benchmarks")

    async def watch(self, run_id: str, after_sequence: int = 0) -> AsyncIterator[RunEvent]:
        """Yields each event once, in order, until the run ends. Reconnects by itself."""
        run = await self.get_run(run_id)
        request = pb.WatchRunInBatchesRequest(run_id=run.id, after_sequence=after_sequence)
        deadline = RetryDeadline(self._retry_seconds)
        while True:
            call = self._scheduler.WatchRunInBatches(request)
            try:
                with calling(self._name):
                    async for batch in call:
                        request.after_sequence = batch.events[-1].sequence
                        deadline = RetryDeadline(self._retry_seconds)
                        for event in batch.events:
                            yield event
                return
            except Unavailable as error:
                await deadline.wait_or_raise(error)
            finally:
                call.cancel()

    async def result(self, run_id: str, *, with_trials: bool = True) -> Report:
        """Returns the run's results so far, without waiting for the run to end."""
        request = GetReportRequest(run_id=run_id, without_trials=not with_trials)

        async def gather() -> Report:
            report = Report()
            async for part in self._reporter.GetReport(request):
                report.MergeFrom(part)
            return report

        return await self._call(gather)

    async def report(self, run_id: str, format: FormatName = "text", width: int = 0) -> str:
        async def render() -> str:
            return b"".join([c async for c in self.report_chunks(run_id, format, width)]).decode()

        return await self._call(render)

    async def report_chunks(
        self, run_id: str, format: FormatName, width: int = 0
    ) -> AsyncIterator[bytes]:
        """Streams a report too large for memory. It cannot reconnect after the first chunk."""
        request = RenderReportRequest(run_id=run_id, format=format_named(format), width=width)

        async def begin() -> tuple[bytes, Any]:
            parts = aiter(self._reporter.RenderReport(request))
            return (await anext(parts)).chunk, parts

        first, rest = await self._call(begin)
        yield first
        with calling(self._name):
            async for part in rest:
                yield part.chunk

    async def compare(
        self,
        before: str | Results | None,
        after: str | Results,
        format: FormatName | None = None,
        width: int = 0,
    ) -> CompareRunsResponse:
        """Compares two runs, or the agents within `after` if `before` is None."""
        from proctor.client.inputs import Inputs

        inputs = Inputs()
        old, new = (inputs.results(one) if isinstance(one, str) else one for one in (before, after))
        await inputs.upload(self.artifacts)
        request = CompareRunsRequest(
            before=old, after=new, format=format_named(format), width=width
        )
        return await self._call(lambda: self._reporter.CompareRuns(request))

    async def leaderboard(
        self,
        *benchmarks: str | BenchmarkSource,
        run_ids: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        format: FormatName | None = None,
        width: int = 0,
    ) -> RankAgentsResponse:
        from proctor.client.inputs import members_of, version_of

        def versions(given: str | BenchmarkSource) -> list[BenchmarkSource]:
            if isinstance(given, BenchmarkSource):
                return [given]
            return [version_of(member) for member in members_of(given) or [given]]

        await self._require_filters(labels)
        request = RankAgentsRequest(
            benchmarks=[version for given in benchmarks for version in versions(given)],
            run_ids=run_ids,
            labels=labels,
            format=format_named(format),
            width=width,
        )
        return await self._call(lambda: self._reporter.RankAgents(request))

    async def scores(self, run_ids: Sequence[str]) -> list[RunScores]:
        """Returns the scores and the gate of each of the runs that has ended."""
        found: list[RunScores] = []
        for start in range(0, len(run_ids), _BATCH):
            request = GetScoresRequest(run_ids=run_ids[start : start + _BATCH])
            found += (await self._call(functools.partial(self._reporter.GetScores, request))).scores
        return found

    async def trend(
        self,
        benchmark: str | BenchmarkSource,
        filter: RunFilter | None = None,
        last: int = 0,
        format: FormatName | None = None,
        width: int = 0,
    ) -> GetTrendResponse:
        from proctor.client.inputs import version_of

        source = version_of(benchmark) if isinstance(benchmark, str) else benchmark
        request = GetTrendRequest(
            filter=filter, source=source, last=last, format=format_named(format), width=width
        )
        request.filter.benchmark = source.name
        return await self._call(lambda: self._reporter.GetTrend(request))

    async def put_reviews(
        self, run_id: str, reviews: Sequence[Review] = (), sheet: Sheet | None = None
    ) -> PutReviewsResponse:
        request = PutReviewsRequest(run_id=run_id, reviews=reviews, sheet=sheet)
        return await self._call(lambda: self._reviews.PutReviews(request))

    def reviews(self, run_id: str, trial: int = 0) -> AsyncIterator[Review]:
        request = ListReviewsRequest(run_id=run_id, trial=trial, page_size=_BATCH)
        return self._pages(self._reviews.ListReviews, request, "reviews")

    async def agreement(
        self, run_id: str, format: FormatName | None = None, width: int = 0
    ) -> GetAgreementResponse:
        request = GetAgreementRequest(run_id=run_id, format=format_named(format), width=width)
        return await self._call(lambda: self._reporter.GetAgreement(request))

    async def caller(self) -> browse.Caller:
        """Says who this client's token belongs to."""
        return await self._call(lambda: self._browser.GetCaller(browse.GetCallerRequest()))

    async def activity(self, run_id: str, trial: int = 0) -> list[RunEvent]:
        """Returns the latest events of one unfinished trial, or the last event of each."""
        request = browse.GetActivityRequest(run_id=run_id, trial=trial)
        return list((await self._call(lambda: self._browser.GetActivity(request))).events)

    async def _require_filters(self, filters: object) -> None:
        """An older server would ignore the filters, and return everything. It lacks GetCaller."""
        if filters and not self._has_filters:
            self._has_filters = bool(await self.caller())

    async def _pages(self, method: Any, request: Any, field: str) -> AsyncIterator[Any]:
        while True:
            page = await self._call(lambda: method(request))
            for item in getattr(page, field):
                yield item
            if not page.next_page_token:
                return
            # A caller who reads past the first page is likely to want them all.
            request.page_token, request.page_size = page.next_page_token, _BATCH

    async def _call(self, call: Callable[[], Awaitable[T]]) -> T:
        async def once() -> T:
            with calling(self._name):
                return await call()

        answer = await retry_unavailable(once, self._retry_seconds)
        self._retry_seconds = self._max_retry_seconds
        return answer


def format_named(name: FormatName | None) -> ReportFormat.ValueType:
    if name and name not in get_args(FormatName):
        raise BadInput(f"there is no format '{name}'; {suggestion(name, get_args(FormatName))}")
    return ReportFormat.Value(f"REPORT_FORMAT_{(name or 'unspecified').upper()}")
