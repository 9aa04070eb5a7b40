"""Carries out the runs that this scheduler holds a lease on."""

import asyncio
import contextlib
from collections.abc import Generator

import structlog

from proctor import metrics, tracing
from proctor.errors import (
    Aborted,
    BudgetSpent,
    Misconfigured,
    NoSpace,
    OverLimit,
    ProctorError,
    Unavailable,
)
from proctor.messages import dollars
from proctor.scheduler.dispatch.calls import Calls
from proctor.scheduler.dispatch.workers import Workers
from proctor.scheduler.runs.baseline import guarded_cases, run_with_rechecks
from proctor.scheduler.runs.journal import Journal
from proctor.scheduler.runs.pipeline import Pipeline
from proctor.scheduler.runs.preflight import Preflight
from proctor.scheduler.runs.specs import Draft, pipeline_of
from proctor.scheduler.spending.accounts import AccountService
from proctor.scheduler.spending.budget import Budget
from proctor.scheduler.spending.quotas import Quotas
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.scheduler.storage.recorder import NotRecorded
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Lease, LeaseLost
from proctor.tasks import TaskSet, background, together
from proctor.v1.run_pb2 import (
    RUN_STATE_ABORTED,
    RUN_STATE_BUDGET_SPENT,
    RUN_STATE_CANCELLED,
    RUN_STATE_COMPLETED,
    RUN_STATE_MISCONFIGURED,
    RUN_STATE_RUNNING,
    Run,
    RunState,
)
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Trial

# A run that crashes every scheduler that owns it must not be taken over for ever.
MAX_IDLE_TAKEOVERS = 10
_STORE_FAULTS = Unavailable, NoSpace, NotRecorded

log = structlog.get_logger()


class Engine:
    def __init__(
        self,
        store: Store,
        artifacts: ArtifactStore,
        workers: Workers,
        quotas: Quotas,
        accounts: AccountService,
        takes_over: bool,
    ) -> None:
        """`takes_over` is given now, since watchers may call before `start_takeovers` has run."""
        self._store, self._artifacts, self._workers = store, artifacts, workers
        self._quotas, self._accounts, self._preflight = quotas, accounts, Preflight(store, workers)
        # By run id, why a run was abandoned, if this scheduler will not take it over.
        self.faults: dict[str, str] = {}
        self._tasks = TaskSet()
        self._wakeups: dict[str, asyncio.Event] = {}  # each makes its run check its lease at once
        self._takes_over = takes_over

    def start(self, lease: Lease, draft: Draft | None = None) -> None:
        """Starts carrying out a run. Without `draft`, the benchmark is loaded again."""
        self._tasks.start(self._own(lease, draft))

    async def start_takeovers(self) -> None:
        """From now on, takes over every run whose scheduler has gone."""

        async def take_over() -> None:
            while True:
                with contextlib.suppress(*_STORE_FAULTS):
                    for lease in await self._store.claim():
                        log.info("taking over", run=lease.run_id)
                        metrics.add("takeovers")
                        self.start(lease)
                await asyncio.sleep(min(1, self._store.lease_seconds / 4))

        self._tasks.start(take_over())

    def will_finish(self, run_id: str) -> bool:
        return self._takes_over or run_id in self._wakeups

    async def cancel(self, run_id: str) -> Run:
        await self._store.request_cancel(run_id)
        if wakeup := self._wakeups.get(run_id):
            wakeup.set()
        while (run := await self._store.find(run_id)).state == RUN_STATE_RUNNING:
            for lease in await self._store.claim(run_id):
                self.start(lease)
            await asyncio.sleep(0.05)
        return run

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _own(self, lease: Lease, draft: Draft | None) -> None:
        structlog.contextvars.bind_contextvars(run=lease.run_id)
        try:
            with metrics.counting("runs_owned"), tracing.run(lease.run_id, lease.epoch) as span:
                state, reason = await self._outcome(lease, draft)
                span.run_ended(state)
            if state != RUN_STATE_COMPLETED:
                # If the lease is lost, this raises: the steps then belong to the next owner.
                await self._store.renew(lease, self._store.lease_seconds)
                await self._workers.cancel(lease.run_id)
            await self._store.end(lease, state, reason)
            log.info("run ended", state=RunState.Name(state), reason=reason)
            metrics.add("runs", RunState.Name(state).removeprefix("RUN_STATE_").lower())
        except LeaseLost:
            log.warning("another scheduler has taken this run over")
        except _STORE_FAULTS as error:
            if self._takes_over:
                log.error("the run is left for a takeover", cause=str(error))
            else:
                self.faults[lease.run_id] = str(error)
        except asyncio.CancelledError:
            # The scheduler is stopping. The workers keep the run's steps for its next owner.
            with contextlib.suppress(LeaseLost, *_STORE_FAULTS):
                await self._store.renew(lease, seconds=0)
            raise

    async def _outcome(self, lease: Lease, draft: Draft | None) -> tuple[RunState.ValueType, str]:
        cancelled = RUN_STATE_CANCELLED, "cancelled on request"
        wakeup = self._wakeups[lease.run_id] = asyncio.Event()
        try:
            if await self._store.renew(lease, self._store.lease_seconds):
                return cancelled
            if lease.idle_takeovers > MAX_IDLE_TAKEOVERS:
                raise Aborted(f"{MAX_IDLE_TAKEOVERS} schedulers in a row were lost on this run")
            run = await self._store.find(lease.run_id)
            async with background(self._run_trials(run, lease, draft)) as work:
                work.add_done_callback(lambda _: wakeup.set())
                while not work.done():
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(self._store.lease_seconds / 5):
                            await wakeup.wait()
                    wakeup.clear()
                    if await self._store.renew(lease, self._store.lease_seconds):
                        return cancelled
                    if not (run.spec.budget_usd or work.done()):
                        # The token may have been given a limit since the run began.
                        await self._quotas.left(run.submitter)
                return RUN_STATE_COMPLETED, work.result()
        except (LeaseLost, *_STORE_FAULTS):
            raise
        except (BudgetSpent, OverLimit) as error:
            return RUN_STATE_BUDGET_SPENT, str(error)
        except Misconfigured as error:
            return RUN_STATE_MISCONFIGURED, str(error)
        except ProctorError as error:
            return RUN_STATE_ABORTED, str(error)
        except Exception as error:
            log.exception("run aborted")
            return RUN_STATE_ABORTED, f"internal error: {error!r}"
        finally:
            if self._wakeups.get(lease.run_id) is wakeup:
                del self._wakeups[lease.run_id]

    async def _run_trials(self, run: Run, lease: Lease, draft: Draft | None) -> str:
        """Runs the unfinished trials. Returns a reason if the budget cut any short, or else ""."""
        if draft:
            spec, pipeline = draft.spec, draft.pipeline
        else:
            spec = await self._store.spec(run.id)
            pipeline = await asyncio.to_thread(pipeline_of, spec, self._artifacts)
        recorded = await self._store.step_names(run.id)
        await self._preflight.run(run, lease, spec, pipeline.agents_to_check(), bool(recorded))
        calls = Calls(self._workers, run.id, bool(spec.budget_usd))
        budget = Budget(run.spec.budget_usd, await self._store.recorded_usd(run.id))
        charges = await self._store.charges(run.id)
        journal = Journal(run, lease, self._store, calls, recorded, charges, budget)
        finished = await self._store.finished_trials(run.id)
        waiting = _queue(pipeline, finished, run.trial_count - len(finished))

        guarded = await asyncio.to_thread(guarded_cases, run, pipeline.trials(), self._artifacts)

        async def result_of(trial: Trial) -> Trial:
            if trial.repeat == 1 and (trial.agent, trial.case_id) in guarded:
                return await run_with_rechecks(trial, pipeline, journal)
            return await pipeline.run(trial, journal)

        async def lane() -> bool:
            """Runs trials one at a time. Returns False if the budget ran out.

            The other lanes then still finish the trials that they have started.
            """
            try:
                for trial in waiting:
                    structlog.contextvars.bind_contextvars(trial=trial.number)
                    async with journal.budget.admitting(trial.agent, pipeline.trial_usd):
                        with tracing.trial(run.id, trial) as span:
                            await journal.finish(result := span.result(await result_of(trial)))
                        if spec.budget_usd and _has_unscored(result):
                            journal.budget.is_refused |= await self._accounts.is_empty(run.id)
            except BudgetSpent:
                journal.budget.is_refused = True
                return False
            return True

        async with contextlib.aclosing(journal):
            if lease.epoch > 1:
                await calls.recover_steps()
            with contextlib.closing(waiting):
                within_budget = await together(
                    lane() for _ in range(min(spec.concurrency, run.trial_count))
                )
        if not journal.budget.is_refused:
            return ""
        reason = await self._out_of_budget_reason(run.id, journal.budget.spent)
        if not all(within_budget):
            raise BudgetSpent(reason)
        return reason

    async def _out_of_budget_reason(self, run_id: str, seen_usd: float) -> str:
        run = await self._store.find(run_id)
        try:
            await self._quotas.left(run.submitter)
        except OverLimit as error:
            return str(error)
        spent = f"{dollars(run.spent_usd)} of {dollars(run.spec.budget_usd)} is spent"
        if (unseen := run.spent_usd - seen_usd) > run.spent_usd / 100:
            spent += (
                f", of which {dollars(unseen)} is an estimate for calls whose cost was not seen"
            )
        return f"{spent}; run `proctor retry` to continue"


def _has_unscored(trial: Trial) -> bool:
    return OUTCOME_UNSCORED in (trial.outcome, *(attempt.outcome for attempt in trial.attempts))


def _queue(pipeline: Pipeline, finished: set[int], count: int) -> Generator[Trial, None, None]:
    """Yields the `count` trials that are not finished."""
    metrics.add("trials_queued", amount=count)
    try:
        for trial in pipeline.trials():
            if trial.number not in finished:
                count -= 1
                metrics.add("trials_queued", amount=-1)
                yield trial
    finally:
        metrics.add("trials_queued", amount=-count)
