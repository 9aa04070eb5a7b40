"""A pipeline's view of its run. It may ask for a step any number of times; the step counts once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from proctor import metrics
from proctor.errors import BudgetSpent
from proctor.kinds import kind_named
from proctor.kinds.base import Kind
from proctor.messages import outcome_name
from proctor.scheduler.dispatch.calls import Calls
from proctor.scheduler.dispatch.placement import Tell
from proctor.scheduler.spending.budget import Budget
from proctor.scheduler.spending.ledger import Tab
from proctor.scheduler.storage.recorder import Recorder
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Lease, Record
from proctor.v1.run_pb2 import AttemptEvent, Run, RunEvent, RunSpec, StepEvent
from proctor.v1.runner_pb2 import AskAgentRequest, RunAgentRequest
from proctor.v1.scorer_pb2 import ScoreAnswerRequest, ScoreAttemptRequest
from proctor.v1.tester_pb2 import TestProgramRequest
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

Recorded = TypeVar("Recorded", AgentResult, TestReport, Attempt, Answer)
StepResult = TypeVar("StepResult", AgentResult, TestReport)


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
        self.run, self.calls = run, calls  # what is cheap to repeat needs no record
        self.budget = budget
        self._store, self._recorded, self._recorder = store, recorded, Recorder(store, lease)
        self._charges = charges
        self._places = asyncio.Semaphore(run.spec.concurrency)

    def has(self, step: str) -> bool:
        return step in self._recorded

    async def ask_agent(self, subject: Subject, step: str, request: AskAgentRequest) -> Answer:
        async def work(tab: Tab) -> Answer:
            request.budget_usd = self.budget.left()
            request.step.CopyFrom(self.calls.step_id(step, subject.trial))
            return await self.calls.ask_agent(request, tab)

        return await self._once(subject, "answer", step, Answer, work, news=None)

    async def score_answer(self, request: ScoreAnswerRequest) -> Trial:
        """This needs no record of its own: the trial is one, and verdicts are cached."""
        name = f"trial-{request.trial.number}{recheck_path(request.trial)}/score"
        request.step.CopyFrom(self.calls.step_id(name, request.trial.number))
        with metrics.timing("step_seconds", "score"):
            return await self.calls.score_answer(request)

    async def run_agent(self, subject: Subject, request: RunAgentRequest) -> AgentResult:
        async def call(tab: Tab) -> AgentResult:
            request.step.CopyFrom(self.calls.step_id(tab.step, subject.trial))
            try:
                request.budget_usd = self.budget.left()
            except BudgetSpent:  # other attempts of its trial may be running, and are paid for
                reason = "the run's budget is spent"
                return AgentResult(
                    outcome=OUTCOME_UNSCORED, reason=reason, abandoned_cost_usd=tab.total
                )
            return await self.calls.run_agent(request, tab)

        def success(result: AgentResult) -> str:
            return f"done in {result.duration_seconds:.1f} s"

        return await self._long_step(subject, "agent", AgentResult, call, success)

    async def test_program(self, subject: Subject, request: TestProgramRequest) -> TestReport:
        async def call(tab: Tab) -> TestReport:
            request.step.CopyFrom(self.calls.step_id(tab.step, subject.trial))
            request.prices.MergeFrom(self.run.spec.prices)
            try:
                request.budget_usd = self.budget.left()
            except BudgetSpent:  # scripts, replays and commands cost nothing
                request.out_of_budget = True
            return await self.calls.test_program(request, tab)

        def success(report: TestReport) -> str:
            count = len(report.results)
            return "probed" if request.plan.is_probe else f"{count} of {count} tests passed"

        return await self._long_step(subject, "tests", TestReport, call, success)

    async def score_attempt(self, subject: Subject, request: ScoreAttemptRequest) -> Attempt:
        def news(attempt: Attempt) -> RunEvent:
            event = AttemptEvent(trial=subject.trial, title=subject.title, attempt=attempt)
            _drop_details(event.attempt)
            return RunEvent(attempt_finished=event)

        name = f"{subject.path}/score"
        return await self._once(
            subject, "score", name, Attempt, lambda _: self.calls.score_attempt(request), news
        )

    async def finish(self, trial: Trial) -> None:
        event = RunEvent(trial_finished=in_brief(kind_named(self.run.kind), trial))
        self.budget.learn_from(trial)
        judged = sum(each.judge_spend.known_cost_usd for each in (trial, *trial.rechecks))
        await self._write(Record([event], trials=[trial], spent_usd=judged))
        metrics.add("trials", self.run.kind, outcome_name(trial.outcome).lower())

    async def aclose(self) -> None:
        await self._recorder.aclose()
        await self.calls.aclose()

    def _teller(self, subject: Subject, step: str) -> Tell:
        return lambda news: self._write(
            Record([RunEvent(step_progressed=subject.event(step, news))])
        )

    async def _write(self, record: Record) -> None:
        self.budget.spent += record.spent_usd
        await self._recorder.write(record)
        metrics.add("dollars", amount=record.spent_usd)

    async def _long_step(
        self,
        subject: Subject,
        step: str,
        result_type: type[StepResult],
        call: Callable[[Tab], Awaitable[StepResult]],
        success: Callable[[StepResult], str],
    ) -> StepResult:
        name = f"{subject.path}/{step}"

        async def work(tab: Tab) -> StepResult:
            async with self._places:
                return await call(tab)

        def news(result: StepResult) -> RunEvent:
            message = result.reason or success(result)
            return RunEvent(step_finished=subject.event(step, message, result.outcome))

        return await self._once(subject, step, name, result_type, work, news)

    async def _once(
        self,
        subject: Subject,
        kind: str,
        name: str,
        result_type: type[Recorded],
        work: Callable[[Tab], Awaitable[Recorded]],
        news: Callable[[Recorded], RunEvent] | None,
    ) -> Recorded:
        if self.has(name) and (recorded := await self._store.step(self.run.id, name)) is not None:
            return result_type.FromString(recorded)
        tab = Tab(name, self._teller(subject, kind), self._write, self._charges.pop(name, {}))
        with metrics.timing("step_seconds", kind):
            result = await work(tab)
        record = Record([news(result)] if news else [], steps={name: result})
        if isinstance(result, AgentResult | Answer | TestReport):
            cost = result.spend.known_cost_usd + result.abandoned_cost_usd
            record.spent_usd = max(0, cost - tab.total)
        await self._write(record)
        return result


def recheck_path(trial: Trial) -> str:
    return f"/recheck-{trial.recheck}" if trial.recheck else ""


def in_brief(kind: Kind, trial: Trial) -> Trial:
    """A copy with the outcomes and figures, and without the logs."""
    brief = Trial()
    brief.CopyFrom(trial)
    for details in ("answer", "reasoning", "input", "expectations", "pod"):
        brief.ClearField(details)
    kind.drop_details(brief)
    _drop_details(brief)
    for attempt in brief.attempts:
        _drop_details(attempt)
    for recheck in brief.rechecks:
        recheck.CopyFrom(in_brief(kind, recheck))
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
