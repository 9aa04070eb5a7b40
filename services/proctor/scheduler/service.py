"""SchedulerService."""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import AsyncGenerator, AsyncIterator

from proctor import loader
from proctor.errors import Aborted, BadInput, NotReady
from proctor.kinds import kind_named
from proctor.labels import check_labels
from proctor.rpc.access import caller, check_owner
from proctor.rpc.server import Context
from proctor.scheduler.dispatch.workers import Workers
from proctor.scheduler.paging import page_of
from proctor.scheduler.runs import baseline, preflight
from proctor.scheduler.runs.abridging import abridged
from proctor.scheduler.runs.engine import Engine
from proctor.scheduler.runs.feeds import Feeds
from proctor.scheduler.runs.journal import without_details
from proctor.scheduler.runs.specs import Draft, draft, earlier_models
from proctor.scheduler.spending import estimates
from proctor.scheduler.spending.quotas import Quotas
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.scheduler.storage.grants import Grants, digests_in
from proctor.scheduler.storage.janitor import Janitor
from proctor.scheduler.storage.store import LogPage, Store
from proctor.specs import control_of
from proctor.tasks import uninterrupted
from proctor.v1 import scheduler_pb2 as pb
from proctor.v1.run_pb2 import (
    RUN_MODE_EVALUATE,
    RUN_MODE_RESCORE,
    RUN_STATE_RUNNING,
    Run,
    RunEvent,
    RunSpec,
)
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceServicer
from proctor.v1.scorer_pb2 import SummarizeRequest

StartRequest = pb.CreateRunRequest | pb.RetryRunRequest | pb.RescoreRunRequest
WatchRequest = pb.WatchRunRequest | pb.WatchRunInBatchesRequest
_MAX_RUN_BYTES = 60 << 20  # a message has at most 64 MiB


class Scheduler(SchedulerServiceServicer):
    def __init__(
        self,
        store: Store,
        artifacts: ArtifactStore,
        workers: Workers,
        engine: Engine,
        quotas: Quotas,
        janitor: Janitor,
        grants: Grants,
    ) -> None:
        self._store, self._artifacts, self._workers = store, artifacts, workers
        self._engine, self._quotas, self._janitor = engine, quotas, janitor
        self._feeds, self._grants = Feeds(store), grants

    async def CreateRun(self, request: pb.CreateRunRequest, context: Context) -> Run:
        new = await self._draft(request.spec)
        await self._workers.check(new.pipeline.runner_checks(), new.spec)
        return await self._start(new, request)

    async def PlanRun(self, request: pb.PlanRunRequest, context: Context) -> pb.RunPlan:
        new = await self._draft(request.spec)
        # Drafting stores bundled files and the baseline, and the caller may submit the plan's spec.
        await self._grants.add(*digests_in(new.run.spec))
        return await estimates.plan(new, self._store)

    async def RetryRun(self, request: pb.RetryRunRequest, context: Context) -> Run:
        source, spec = await self._source(request)
        if spec.mode == RUN_MODE_RESCORE:
            spec.mode = RUN_MODE_EVALUATE
        if request.HasField("user"):
            spec.user.CopyFrom(request.user)
        if request.HasField("tester"):
            spec.testing.tester.CopyFrom(request.tester)
        return await self._start_from(source, spec, request)

    async def RescoreRun(self, request: pb.RescoreRunRequest, context: Context) -> Run:
        source, spec = await self._source(request)
        spec.mode = RUN_MODE_RESCORE
        if request.HasField("benchmark"):
            await self._grants.check(request.benchmark, "benchmark")
            spec.benchmark.CopyFrom(request.benchmark)
        if request.HasField("sheet"):
            trials = await self._store.trials(source.id, source.trial_count)
            kind_named(source.kind).pipeline(spec.mode).check_sheet(
                request.sheet, source.id, trials
            )
            spec.sheet.CopyFrom(request.sheet)
        return await self._start_from(source, spec, request)

    async def GetRun(self, request: pb.GetRunRequest, context: Context) -> Run:
        return abridged(await self._store.find_visible(request.run_id), _MAX_RUN_BYTES)

    async def ListRuns(self, request: pb.ListRunsRequest, context: Context) -> pb.ListRunsResponse:
        size, position = page_of(request)
        wanted = request.filter
        if wanted.related_to:
            wanted.related_to = (await self._store.find_visible(wanted.related_to)).id
        check_labels(wanted.labels, "filter.labels")
        found, has_more = await self._store.select_runs(
            size, position, wanted, caller.get().project
        )
        return pb.ListRunsResponse(
            runs=[run for _, run in found], next_page_token=str(found[-1][0]) if has_more else ""
        )

    async def WatchRun(
        self, request: pb.WatchRunRequest, context: Context
    ) -> AsyncIterator[RunEvent]:
        async with contextlib.aclosing(self._log(request)) as pages:
            async for page in pages:
                for event in page.events:
                    await self._feeds.throttle(page.run.id)
                    yield event

    async def WatchRunInBatches(
        self, request: pb.WatchRunInBatchesRequest, context: Context
    ) -> AsyncIterator[pb.RunEvents]:
        async with contextlib.aclosing(self._log(request)) as pages:
            async for page in pages:
                yield page.batch

    async def CancelRun(self, request: pb.CancelRunRequest, context: Context) -> Run:
        check_owner(run := await self._store.find_visible(request.run_id))
        return await self._engine.cancel(run.id)

    async def DeleteRun(
        self, request: pb.DeleteRunRequest, context: Context
    ) -> pb.DeleteRunResponse:
        return await uninterrupted(
            self._janitor.delete(await self._store.find_visible(request.run_id))
        )

    async def ListTrials(
        self, request: pb.ListTrialsRequest, context: Context
    ) -> pb.ListTrialsResponse:
        size, position = page_of(request)
        run = await self._store.find_visible(request.run_id)
        start = position or request.after_number
        found, has_more = await self._store.select_trials(run, request, size, start)
        return pb.ListTrialsResponse(
            trials=found, next_page_token=str(found[-1].number) if has_more else ""
        )

    async def SummarizeRun(
        self, request: pb.SummarizeRunRequest, context: Context
    ) -> pb.SummarizeRunResponse:
        run = await self._store.find_visible(request.run_id)
        # Read all trials first, because an error inside a request iterator would show only as a
        # cancelled call.
        agents, control = [each.name for each in run.spec.agents], control_of(run.spec)
        parts = [
            SummarizeRequest(agents=agents, control=control, max_score=run.max_score, kind=run.kind)
        ]
        kind, after = kind_named(run.kind), 0
        while trials := await self._store.trials(run.id, 500, after):
            parts.append(SummarizeRequest(trials=(without_details(kind, each) for each in trials)))
            after = trials[-1].number
        return pb.SummarizeRunResponse(summaries=await self._workers.summarize(parts))

    async def ListBenchmarks(
        self, request: pb.ListBenchmarksRequest, context: Context
    ) -> pb.ListBenchmarksResponse:
        size, position = page_of(request)
        names = list(loader.bundled())[position:]
        return pb.ListBenchmarksResponse(
            benchmarks=[await asyncio.to_thread(_describe, name) for name in names[:size]],
            next_page_token=str(position + size) if names[size:] else "",
        )

    async def _log(self, request: WatchRequest) -> AsyncGenerator[LogPage, None]:
        run_id = (await self._store.find_visible(request.run_id)).id
        async with contextlib.aclosing(self._feeds.pages(run_id, request.after_sequence)) as pages:
            async for page in pages:
                if page.events:
                    yield page
                elif fault := self._engine.faults.get(run_id):
                    raise Aborted(
                        f"run {run_id} has stopped: {fault}. Fix this, then run "
                        f"`proctor retry {run_id}`. Stored results are kept and reused."
                    )
                elif page.run.interrupted and not self._engine.will_finish(run_id):
                    raise NotReady(
                        f"run {run_id} was interrupted, and nothing is working on it. "
                        f"`proctor serve` will finish it, and so will `proctor retry {run_id}`."
                    )

    async def _draft(self, asked: RunSpec) -> Draft:
        if asked.mode == RUN_MODE_RESCORE or asked.HasField("sheet"):
            raise BadInput("to rescore, call RescoreRun", field="spec.mode")
        await self._grants.check(asked, "spec")
        spec = RunSpec()
        spec.CopyFrom(asked)
        await self._quotas.cap_budget(spec)
        if spec.HasField("baseline"):
            await baseline.store_copy(spec.baseline, self._store, self._artifacts)
        return await asyncio.to_thread(draft, spec, self._artifacts, self._store.id)

    async def _source(
        self, request: pb.RetryRunRequest | pb.RescoreRunRequest
    ) -> tuple[Run, RunSpec]:
        check_owner(run := await self._store.find_visible(request.run_id))
        # The lease of a scheduler that has just been killed takes a moment to run out.
        deadline = time.monotonic() + self._store.lease_seconds
        while run.state == RUN_STATE_RUNNING and not run.interrupted:
            if self._engine.will_finish(run.id) or time.monotonic() > deadline:
                break
            await asyncio.sleep(0.25)
            run = await self._store.find(run.id)
        if run.state == RUN_STATE_RUNNING and not run.interrupted:
            raise NotReady(f"run {run.id} is still going on; wait for it, or cancel it")
        spec = await self._store.spec(run.id)
        spec.labels.update(request.labels)
        spec.budget_usd = request.budget_usd or spec.budget_usd
        if request.HasField("judge"):
            spec.judge.CopyFrom(request.judge)
        return run, spec

    async def _start_from(self, source: Run, spec: RunSpec, request: StartRequest) -> Run:
        await self._quotas.cap_budget(spec)
        new = await asyncio.to_thread(draft, spec, self._artifacts, self._store.id)
        new.run.source_run_id, new.run.project = source.id, source.project
        new.run.warnings.extend(earlier_models(source, spec))
        preflight.inherit(source, new.run)
        if source.interrupted:
            # Otherwise a server would also finish it, and pay twice.
            await self._engine.cancel(source.id)
        return await self._start(new, request)

    async def _start(self, new: Draft, request: StartRequest) -> Run:
        asked = hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest()

        async def create() -> Run:
            run, lease = await self._store.create(
                new.run, new.spec, request.request_id, asked, self._quotas.max_runs
            )
            if lease:
                self._engine.start(lease, new)
            return run

        return await uninterrupted(create())


def _describe(name: str) -> pb.BenchmarkInfo:
    benchmark = loader.load(loader.read_bundled(name))
    return pb.BenchmarkInfo(
        name=name,
        group=next((group for group, names in loader.groups().items() if name in names), ""),
        kind=benchmark.kind_name,
        description=benchmark.description,
        references=[reference.name for reference in benchmark.references],
    )
