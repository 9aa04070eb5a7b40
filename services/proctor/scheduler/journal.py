"""A pipeline's view of its run. It may ask for a step any number of times; the step counts once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from proctor.scheduler.store import Lease, Store
from proctor.scheduler.workers import StepResult, Tell, Workers
from proctor.v1.run_pb2 import AttemptEvent, Run, RunEvent, StepEvent
from proctor.v1.runner_pb2 import RunAgentRequest
from proctor.v1.scorer_pb2 import ScoreAttemptRequest
from proctor.v1.step_pb2 import StepId
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_UNSPECIFIED,
    AgentResult,
    Attempt,
    Outcome,
    TestReport,
    Trial,
)

Recorded = TypeVar("Recorded", AgentResult, TestReport, Attempt)


@dataclass(frozen=True)
class Subject:
    """The trial or attempt that a step belongs to."""

    trial: int
    path: str  # unique in the run
    title: str  # for people

    def event(
        self, step: str, message: str, outcome: Outcome.ValueType = OUTCOME_UNSPECIFIED
    ) -> StepEvent:
        name = f"{self.path}/{step}"
        return StepEvent(
            trial=self.trial, step=name, title=self.title, message=message, outcome=outcome
        )


class Journal:
    def __init__(self, run: Run, lease: Lease, store: Store, workers: Workers) -> None:
        self.run, self.workers = run, workers
        self._lease, self._store = lease, store
        self._places = asyncio.Semaphore(run.spec.concurrency)

    async def run_agent(self, subject: Subject, request: RunAgentRequest) -> AgentResult:
        async def call(step: StepId, tell: Tell) -> AgentResult:
            request.step.CopyFrom(step)
            return await self.workers.run_agent(request, tell)

        return await self._long_step(subject, "agent", AgentResult, call)

    async def test_program(self, subject: Subject, request: TestProgramRequest) -> TestReport:
        async def call(step: StepId, tell: Tell) -> TestReport:
            request.step.CopyFrom(step)
            return await self.workers.test_program(request, tell)

        return await self._long_step(subject, "tests", TestReport, call)

    async def score_attempt(self, subject: Subject, request: ScoreAttemptRequest) -> Attempt:
        def news(attempt: Attempt) -> RunEvent:
            event = AttemptEvent(trial=subject.trial, title=subject.title, attempt=attempt)
            _drop_details(event.attempt)
            return RunEvent(attempt_finished=event)

        name = f"{subject.path}/score"
        return await self._once(name, Attempt, lambda: self.workers.score_attempt(request), news)

    async def finish(self, trial: Trial) -> None:
        event = RunEvent(trial_finished=in_brief(trial))
        await self._store.record(self._lease, [event], trials=[trial])

    async def _long_step(
        self,
        subject: Subject,
        step: str,
        result_type: type[StepResult],
        call: Callable[[StepId, Tell], Awaitable[StepResult]],
    ) -> StepResult:
        name = f"{subject.path}/{step}"

        async def tell(message: str) -> None:
            event = RunEvent(step_progressed=subject.event(step, message))
            await self._store.record(self._lease, [event])

        async def work() -> StepResult:
            async with self._places:
                return await call(StepId(run_id=self.run.id, name=name), tell)

        def news(result: StepResult) -> RunEvent:
            message = result.reason or _success(result)
            return RunEvent(step_finished=subject.event(step, message, result.outcome))

        return await self._once(name, result_type, work, news)

    async def _once(
        self,
        name: str,
        result_type: type[Recorded],
        work: Callable[[], Awaitable[Recorded]],
        news: Callable[[Recorded], RunEvent],
    ) -> Recorded:
        if (recorded := await self._store.step(self.run.id, name)) is not None:
            return result_type.FromString(recorded)
        result = await work()
        await self._store.record(self._lease, [news(result)], steps={name: result})
        return result


def in_brief(trial: Trial) -> Trial:
    """A copy with the outcomes and figures, and without the logs."""
    brief = Trial()
    brief.CopyFrom(trial)
    brief.ClearField("answer")
    _drop_details(brief)
    for attempt in brief.attempts:
        _drop_details(attempt)
    return brief


def _drop_details(part: Trial | Attempt) -> None:
    part.ClearField("build")
    part.ClearField("tests")
    if isinstance(part, Attempt):
        part.ClearField("change")


def _success(result: AgentResult | TestReport) -> str:
    if isinstance(result, TestReport):
        return f"{len(result.results)} of {len(result.results)} tests passed"
    return f"done in {result.duration_seconds:.1f} s"
