"""Runs and records a pipeline's steps. Asking again for a recorded step returns its result."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from proctor import metrics, tracing
from proctor.errors import BudgetSpent
from proctor.kinds import kind_named
from proctor.kinds.base import Kind
from proctor.messages import outcome_name
from proctor.models.spend import known_cost_of
from proctor.scheduler.dispatch.calls import Calls
from proctor.scheduler.spending.budget import Budget
from proctor.scheduler.spending.ledger import StepLedger
from proctor.scheduler.storage.recorder import Recorder
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Lease, Record
from proctor.v1.run_pb2 import AgentStepEvent, AttemptEvent, Run, RunEvent, RunSpec, StepEvent
from proctor.v1.runner_pb2 import (
    AskAgentRequest,
    RunAgentRequest,
    RunChecksRequest,
    RunTaskRequest,
    TaskRun,
)
from proctor.v1.scorer_pb2 import ScoreAnswerRequest, ScoreAttemptRequest
from proctor.v1.suite_pb2 import CheckResults
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trajectory_pb2 import LiveStep
from proctor.v1.trial_pb2 import (
    OUTCOME_UNSCORED,
    OUTCOME_UNSPECIFIED,
    AgentResult,
    Answer,
    Attempt,
    Outcome,
    TestReport,
    Trial,
)

Recorded = TypeVar("Recorded", AgentResult, TestReport, Attempt, Answer, TaskRun)
StepResult = TypeVar("StepResult", AgentResult, TestReport, TaskRun)


@dataclass(frozen=True)
class Subject:
    """The trial or attempt that a step belongs to."""

    trial: int
    path: str  # unique in the run
    title: str  # for people

    @classmethod
    def of(cls, trial: Trial, spec: RunSpec, *, with_case: bool = False) -> "Subject":
        title = f"{trial.agent} #{trial.repeat}" if spec.repeats > 1 else trial.agent
        if with_case:
            title += f", {trial.case_id}"
        if trial.recheck:
            title += f", recheck {trial.recheck}"
        return cls(trial.number, f"trial-{trial.number}{recheck_path(trial)}", title)

    def event(
        self, step: str, message: str, outcome: Outcome.ValueType = OUTCOME_UNSPECIFIED
    ) -> StepEvent:
        name = f"{self.path}/{step}"
        return StepEvent(
            trial=self.trial, step=name, title=self.title, message=message, outcome=outcome
        )


class Journal:
    def __init__(
        self,
        run: Run,
        lease: Lease,
        store: Store,
        calls: Calls,
        recorded: set[str],
        charges: dict[str, dict[str, float]],
        budget: Budget,
    ) -> None:
        # Pipelines use `calls` directly for work that is cheap to repeat.
        self.run, self.calls = run, calls
        self.budget = budget
        self._store, self._recorded, self._recorder = store, recorded, Recorder(store, lease)
        self._charges = charges
        self._slots = asyncio.Semaphore(run.spec.concurrency)

    def has(self, step: str) -> bool:
        return step in self._recorded

    async def ask_agent(self, subject: Subject, step: str, request: AskAgentRequest) -> Answer:
        async def work(ledger: StepLedger) -> Answer:
            request.budget_usd = self.budget.left()
            request.step.CopyFrom(self.calls.step_id(step, subject.trial))
            return await self.calls.ask_agent(request, ledger)

        return await self._once(subject, "answer", step, Answer, work, to_event=None)

    async def run_checks(self, subject: Subject, request: RunChecksRequest) -> CheckResults:
        """No step is recorded, so that `retry` and `rescore` call the checks again."""
        name = f"{subject.path}/checks"
        request.step.CopyFrom(self.calls.step_id(name, subject.trial))
        ledger = self._ledger(subject, "checks", name, {})
        with metrics.timing("step_seconds", "checks"), tracing.step("checks", name):
            return await self.calls.run_checks(request, ledger)

    async def score_answer(self, request: ScoreAnswerRequest) -> Trial:
        """Scores an answer. No step is recorded: the trial is stored, and verdicts are cached."""
        name = f"trial-{request.trial.number}{recheck_path(request.trial)}/score"
        request.step.CopyFrom(self.calls.step_id(name, request.trial.number))
        with metrics.timing("step_seconds", "score"), tracing.step("score", name) as span:
            return span.result(await self.calls.score_answer(request))

    async def run_agent(self, subject: Subject, request: RunAgentRequest) -> AgentResult:
        async def call(ledger: StepLedger) -> AgentResult:
            request.step.CopyFrom(self.calls.step_id(ledger.step, subject.trial))
            try:
                request.budget_usd = self.budget.left()
            # Not raised, because the trial's other attempts may be running and are already paid
            # for.
            except BudgetSpent:
                reason = "the run's budget is spent"
                return AgentResult(
                    outcome=OUTCOME_UNSCORED, reason=reason, abandoned_cost_usd=ledger.total
                )
            return await self.calls.run_agent(request, ledger)

        def success(result: AgentResult) -> str:
            return f"done in {result.duration_seconds:.1f} s"

        return await self._long_step(subject, "agent", AgentResult, call, success)

    async def run_task(self, subject: Subject, request: RunTaskRequest) -> TaskRun:
        async def call(ledger: StepLedger) -> TaskRun:
            request.step.CopyFrom(self.calls.step_id(ledger.step, subject.trial))
            request.budget_usd = self.budget.left()
            return await self.calls.run_task(request, ledger)

        return await self._long_step(subject, "task", TaskRun, call, lambda _: "verified")

    async def test_program(self, subject: Subject, request: TestProgramRequest) -> TestReport:
        async def call(ledger: StepLedger) -> TestReport:
            request.step.CopyFrom(self.calls.step_id(ledger.step, subject.trial))
            request.prices.MergeFrom(self.run.spec.prices)
            try:
                request.budget_usd = self.budget.left()
            except BudgetSpent:  # browser scripts, replays and commands are free
                request.out_of_budget = True
            return await self.calls.test_program(request, ledger)

        def success(report: TestReport) -> str:
            count = len(report.results)
            return "probed" if request.plan.is_probe else f"{count} of {count} tests passed"

        return await self._long_step(subject, "tests", TestReport, call, success)

    async def score_attempt(self, subject: Subject, request: ScoreAttemptRequest) -> Attempt:
        def to_event(attempt: Attempt) -> RunEvent:
            event = AttemptEvent(trial=subject.trial, title=subject.title, attempt=attempt)
            _drop_details(event.attempt)
            return RunEvent(attempt_finished=event)

        name = f"{subject.path}/score"
        return await self._once(
            subject, "score", name, Attempt, lambda _: self.calls.score_attempt(request), to_event
        )

    async def finish(self, trial: Trial) -> None:
        event = RunEvent(trial_finished=without_details(kind_named(self.run.kind), trial))
        self.budget.learn_from(trial)
        judged = sum(each.judge_spend.known_cost_usd for each in (trial, *trial.rechecks))
        await self._write(Record([event], trials=[trial], spent_usd=judged))
        metrics.add("trials", self.run.kind, outcome_name(trial.outcome).lower())

    async def aclose(self) -> None:
        await self._recorder.aclose()
        await self.calls.aclose()

    def _ledger(
        self, subject: Subject, kind: str, name: str, charges: dict[str, float]
    ) -> StepLedger:
        async def report_progress(message: str) -> None:
            await self._write(Record([RunEvent(step_progressed=subject.event(kind, message))]))

        async def report_live(live: LiveStep) -> None:
            event = AgentStepEvent(trial=subject.trial, step=name, title=subject.title, live=live)
            await self._write(Record([RunEvent(agent_stepped=event)]))

        return StepLedger(name, report_progress, report_live, self._write, charges)

    async def _write(self, record: Record) -> None:
        self.budget.spent += record.spent_usd
        await self._recorder.write(record)
        metrics.add("dollars", amount=record.spent_usd)

    async def _long_step(
        self,
        subject: Subject,
        step: str,
        result_type: type[StepResult],
        call: Callable[[StepLedger], Awaitable[StepResult]],
        success: Callable[[StepResult], str],
    ) -> StepResult:
        name = f"{subject.path}/{step}"

        async def work(ledger: StepLedger) -> StepResult:
            async with self._slots:
                return await call(ledger)

        def to_event(result: StepResult) -> RunEvent:
            message = result.reason or success(result)
            return RunEvent(step_finished=subject.event(step, message, result.outcome))

        return await self._once(subject, step, name, result_type, work, to_event)

    async def _once(
        self,
        subject: Subject,
        kind: str,
        name: str,
        result_type: type[Recorded],
        work: Callable[[StepLedger], Awaitable[Recorded]],
        to_event: Callable[[Recorded], RunEvent] | None,
    ) -> Recorded:
        if self.has(name) and (recorded := await self._store.step(self.run.id, name)) is not None:
            return result_type.FromString(recorded)
        ledger = self._ledger(subject, kind, name, self._charges.pop(name, {}))
        with metrics.timing("step_seconds", kind), tracing.step(kind, name) as span:
            result = span.result(await work(ledger))
        record = Record([to_event(result)] if to_event else [], steps={name: result})
        if isinstance(result, AgentResult | Answer | TestReport | TaskRun):
            record.spent_usd = max(0, known_cost_of(result) - ledger.total)
        await self._write(record)
        return result


def recheck_path(trial: Trial) -> str:
    return f"/recheck-{trial.recheck}" if trial.recheck else ""


def without_details(kind: Kind, trial: Trial) -> Trial:
    """A copy with the outcomes and figures, and without the logs."""
    brief = Trial()
    brief.CopyFrom(trial)
    for details in (
        "answer",
        "reasoning",
        "input",
        "expectations",
        "pod",
        "trajectory",
        "traceback",
    ):
        brief.ClearField(details)
    kind.drop_details(brief)
    _drop_details(brief)
    for attempt in brief.attempts:
        _drop_details(attempt)
    for recheck in brief.rechecks:
        recheck.CopyFrom(without_details(kind, recheck))
    return brief


def _drop_details(part: Trial | Attempt) -> None:
    if part.HasField("build"):
        part.build.CopyFrom(AgentResult(spend=part.build.spend))
    if part.HasField("tests"):
        kept = "spend", "model_calls", "model_calls_saved"
        for field, _ in part.tests.ListFields():
            if field.name not in kept:
                part.tests.ClearField(field.name)  # type: ignore[arg-type]
    if isinstance(part, Attempt):
        part.ClearField("change")
