"""One run's calls to the workers. A call that keeps failing gives an UNSCORED result."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Protocol, TypeVar

import structlog

from proctor import tracing
from proctor.errors import (
    BadInput,
    BudgetSpent,
    Full,
    Misconfigured,
    NoSpace,
    NotReady,
    ProctorError,
    Unavailable,
)
from proctor.models.spend import known_cost_of
from proctor.rpc.retrying import retry_unavailable
from proctor.rpc.status import calling
from proctor.scheduler.dispatch.placement import Placement
from proctor.scheduler.dispatch.workers import Workers, ask_any
from proctor.scheduler.spending.ledger import StepLedger
from proctor.specs import is_long_step
from proctor.tasks import together
from proctor.v1.runner_pb2 import (
    AskAgentRequest,
    AskAgentsRequest,
    AskInSandboxRequest,
    RunAgentRequest,
    RunChecksRequest,
    RunTaskRequest,
    TaskRun,
)
from proctor.v1.scorer_pb2 import (
    ScoreAnswerRequest,
    ScoreAnswersRequest,
    ScoreAttemptRequest,
)
from proctor.v1.step_pb2 import StepId
from proctor.v1.suite_pb2 import CheckResults
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    AgentResult,
    Answer,
    Attempt,
    TestReport,
    Trial,
)

Retried = TypeVar("Retried", AgentResult, TestReport, Answer, TaskRun)
Scored = TypeVar("Scored", Attempt, Trial)
TRIES = 3
MAX_LOST_WORKERS = 5  # the step itself may be crashing the workers
log = structlog.get_logger()


class TrialRequest(Protocol):
    @property
    def trial(self) -> Trial: ...


class _GivenUp(ProctorError):
    pass


class Calls:
    def __init__(self, workers: Workers, run_id: str, has_budget: bool) -> None:
        self._run_id, self._has_budget = run_id, has_budget
        self._workers, self._retry_seconds = workers, workers.retry_seconds
        pools = workers.runners, workers.testers, workers.scorers
        self._placements = [Placement(pool, run_id) for pool in pools]
        self._runners, self._testers, self._scorers = self._placements

    def step_id(self, name: str, trial: int) -> StepId:
        return StepId(run_id=self._run_id, name=name, trial=trial, has_budget=self._has_budget)

    async def recover_steps(self) -> None:
        await together(
            placement.recover_steps(self._retry_seconds) for placement in self._placements
        )

    async def run_agent(self, request: RunAgentRequest, ledger: StepLedger) -> AgentResult:
        async def call() -> Any:
            return await self._follow(self._runners, "RunAgent", request, ledger)

        return await _with_tries(call, request, AgentResult, ledger)

    async def run_task(self, request: RunTaskRequest, ledger: StepLedger) -> TaskRun:
        async def call() -> Any:
            return await self._follow(self._runners, "RunTask", request, ledger)

        return await _with_tries(call, request, TaskRun, ledger)

    async def test_program(self, request: TestProgramRequest, ledger: StepLedger) -> TestReport:
        async def call() -> Any:
            report = await self._follow(self._testers, "TestProgram", request, ledger)
            add_recordings(request, report)  # another try need not pay for these again
            return report

        return await _with_tries(call, request, TestReport, ledger)

    async def ask_agent(self, request: AskAgentRequest, ledger: StepLedger) -> Answer:
        async def call() -> Any:
            with _not_ready_as_misconfigured():
                if is_long_step(request):
                    long = AskInSandboxRequest(ask=request)
                    return await self._follow(self._runners, "AskInSandbox", long, ledger)
                return await retry_unavailable(
                    lambda: self._runners.short_step(AskAgentsRequest, request), self._retry_seconds
                )

        return await _with_tries(call, request, Answer, ledger)

    async def run_checks(self, request: RunChecksRequest, ledger: StepLedger) -> CheckResults:
        """Raises the last error if no try gave the results."""
        while True:
            request.step.try_number += 1
            try:
                with _not_ready_as_misconfigured(), tracing.step_try(request.step.try_number):
                    found: CheckResults = await self._follow(
                        self._runners, "RunChecks", request, ledger
                    )
                return found
            except ProctorError as error:
                if isinstance(error, Misconfigured | NoSpace) or request.step.try_number == TRIES:
                    raise

    async def score_answer(self, request: ScoreAnswerRequest) -> Trial:
        return await self._score(
            lambda: self._scorers.short_step(ScoreAnswersRequest, request), request.trial
        )

    async def score_attempt(self, request: ScoreAttemptRequest) -> Attempt:
        return await self._by_any_scorer("ScoreAttempt", request, request.attempt)

    async def score_trial(self, method: str, request: TrialRequest) -> Trial:
        """Calls a method of ScorerService that fills in the request's trial."""
        with tracing.step("score", f"trial-{request.trial.number}/score") as span:
            return span.result(await self._by_any_scorer(method, request, request.trial))

    async def aclose(self) -> None:
        await together(placement.aclose() for placement in self._placements)

    async def _follow(
        self, placement: Placement, method: str, request: object, ledger: StepLedger
    ) -> Any:
        last_message = ""
        lost_starts: set[str] = set()  # ids of the starts whose worker was lost

        async def report_if_new(message: str) -> None:
            nonlocal last_message
            if message != last_message:
                await ledger.report_progress(last_message := message)

        async def attach(stub: Any) -> Any:
            call = getattr(stub, method)(request)
            try:
                with calling(placement.name):
                    async for update in call:
                        if update.HasField("result"):
                            return update.result
                        if update.HasField("charge"):
                            await ledger.charge(update.charge.start_id, update.charge.spent_usd)
                        elif update.WhichOneof("update") == "live":  # not every method has it
                            await ledger.report_live(update.live)
                        else:
                            await report_if_new(update.progress)
                raise Unavailable(f"{placement.name} hung up")
            finally:
                call.cancel()

        async def place() -> Any:
            try:
                async with placement.long_step(ledger.step, report_if_new) as stub:
                    return await attach(stub)
            except Unavailable as error:
                lost_starts.update(filter(None, [ledger.latest_start]))
                if len(lost_starts) >= MAX_LOST_WORKERS:
                    times = f"{placement.name} was lost {MAX_LOST_WORKERS} times during this step"
                    raise _GivenUp(times) from error
                await report_if_new(f"waiting for {placement.name}, which does not answer")
                raise

        while True:
            with contextlib.suppress(Full):
                return await retry_unavailable(place, self._retry_seconds)

    async def _by_any_scorer(self, method: str, request: object, unscored: Scored) -> Scored:
        return await self._score(lambda: ask_any(self._workers.scorers, method, request), unscored)

    async def _score(self, call: Callable[[], Awaitable[Scored]], unscored: Scored) -> Scored:
        for number in range(1, TRIES + 1):
            try:
                with tracing.step_try(number) as span:
                    return span.result(await retry_unavailable(call, self._retry_seconds))
            except (Misconfigured, NoSpace):
                raise
            except ProctorError as error:
                reason = str(error)
        unscored.outcome, unscored.reason = OUTCOME_UNSCORED, reason
        if isinstance(unscored, Trial):
            unscored.score_if_unscored_were_zero = 0
        return unscored


def add_recordings(request: TestProgramRequest, report: TestReport) -> None:
    for result in report.results:
        if result.outcome == OUTCOME_PASSED and result.HasField("recording"):
            request.recordings[result.name].CopyFrom(result.recording)
    if report.discovered:
        del request.discovered[:]
        request.discovered.extend(report.discovered)


@contextlib.contextmanager
def _not_ready_as_misconfigured() -> Iterator[None]:
    """Stops the run on NotReady, because every other question would fail in the same way."""
    try:
        yield
    except NotReady as error:
        raise Misconfigured(str(error)) from error


async def _with_tries(
    call: Callable[[], Awaitable[Any]],
    request: RunAgentRequest | TestProgramRequest | AskAgentRequest | RunTaskRequest,
    result_type: type[Retried],
    ledger: StepLedger,
) -> Retried:
    budget = request.budget_usd
    for number in range(1, TRIES + 1):
        request.step.try_number, ledger.latest_start = number, ""
        try:
            with tracing.step_try(number) as span:
                result: Retried = span.result(await call())
        except (BudgetSpent, Misconfigured, NoSpace):
            raise
        except ProctorError as error:
            ledger.latest_start = ""
            is_permanent = isinstance(error, BadInput | NotReady | _GivenUp)
            result = result_type(
                outcome=OUTCOME_UNSCORED, reason=str(error), retryable=not is_permanent
            )
        start, cost = ledger.latest_start, known_cost_of(result)
        before = sum(usd for each, usd in ledger.recorded.items() if each != start)
        result.abandoned_cost_usd += before
        if not result.retryable or number == TRIES or (budget and budget <= before + cost):
            break
        await ledger.charge(start or f"try-{secrets.token_hex(8)}", cost)
        request.budget_usd = budget and budget - ledger.total
        log.info("trying again", step=ledger.step, reason=result.reason)
        await ledger.report_progress(f"trying again: {result.reason}")
        await asyncio.sleep(number)
    return result
