"""One trial of a task: set up its sandbox, and for each step let the agent work, then verify."""

import contextlib
import dataclasses
import math
from collections.abc import AsyncIterator

from proctor.errors import Full
from proctor.kinds.task.run import blame, downloads, handover, permissions
from proctor.kinds.task.run.blame import Control, NoVerdict
from proctor.kinds.task.run.turns import Turns
from proctor.kinds.task.run.verifier import Verification, verify
from proctor.kinds.task.run.workplace import VERIFIER_LOGS, SetupFailed, Workplace
from proctor.kinds.task.selection import is_solved
from proctor.models.spend import total
from proctor.rpc.steps import progress
from proctor.runner.context import RunnerContext
from proctor.runner.runtimes import RuntimeLost
from proctor.runner.sandboxed import AgentRuntime, InfrastructureFault
from proctor.sandboxes.sandbox import (
    MAY_BE_SELF_INFLICTED,
    OutOfMemory,
    SandboxLost,
    Unwritable,
)
from proctor.v1.agent_pb2 import Agent
from proctor.v1.runner_pb2 import RunTaskRequest, TaskRun
from proctor.v1.task_pb2 import Environment, TaskStep
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, TaskStepResult
from proctor_supervisor.archive import ArchiveError, Entry

_SECOND_SANDBOX_SECONDS = 600  # trials that each hold one sandbox must not wait for ever
_MAX_KEPT_BYTES = 16 << 20


class _Forfeit(Exception):
    """The agent did something for which this step, and every later one, gets 0."""


class TaskTrial:
    def __init__(
        self, runner: RunnerContext, request: RunTaskRequest, parent: "TaskTrial | None" = None
    ) -> None:
        """A trial with a `parent` is that trial's control."""
        self._runner, self._request, self._task = runner, request, request.task
        self._parent, self._turns = parent, Turns(runner, request)
        self._run = TaskRun(outcome=OUTCOME_PASSED)
        self._place: Workplace | None = None
        self._verifier_runtimes: list[AgentRuntime] = parent._verifier_runtimes if parent else []
        self._verification = Verification()  # the latest

    async def run(self) -> TaskRun:
        runner, run = self._runner, self._run
        permissions.check(self._task, runner.settings, await runner.sandboxes.egress())
        try:
            await self._take_steps()
        except _Forfeit as forfeit:
            reason = permissions.redactor(runner.settings)(str(forfeit))
            run.result.steps[-1].MergeFrom(TaskStepResult(score=0, forfeit=reason))
        except (NoVerdict, SetupFailed, SandboxLost) as error:
            self._record_fault(self._as_fault(error))
        run.build.CopyFrom(await self._turns.together(self._place))
        if self._verifier_runtimes:
            calls = (call for each in self._verifier_runtimes for call in each.meter.calls)
            run.verifier_spend.CopyFrom(total(calls))
        run.spend.known_cost_usd = (
            run.build.spend.known_cost_usd + run.verifier_spend.known_cost_usd
        )
        run.abandoned_cost_usd = max(0, self._spent_usd - run.spend.known_cost_usd)
        return run

    async def _take_steps(self) -> None:
        async with self._open(self._task.environment, self._request.agent) as place:
            self._place, result = place, self._run.result
            result.image = place.sandbox.image.name if place.sandbox.image else ""
            for step in self._task.steps:
                if result.steps:
                    await place.put_tests([])
                await self._take(place, step, done := result.steps.add(name=step.name))
                minimums = {} if self._parent else step.min_rewards
                if any(
                    done.rewards.get(name, least - 1) < least for name, least in minimums.items()
                ):
                    return

    async def _take(self, place: Workplace, step: TaskStep, result: TaskStepResult) -> None:
        agent, fault, label = self._request.agent, None, f" ({step.name})" if step.name else ""
        with place.phase(step.agent, agent.script.allowed_hosts):
            await self._prepare(place, step)
            if agent.HasField("script"):
                self._progress(f"working{label}")
                turn, fault = await self._turns.by_agent(place, step, self._spent_usd)
                result.agent.CopyFrom(turn)
            elif agent.HasField("reference"):
                result.agent.CopyFrom(await self._turns.by_solution(place, step))
                fault = await self._fault_of_solution(place)
        if self._turns.execution.breach or isinstance(place.sandbox.loss, OutOfMemory):
            raise _Forfeit(f"the agent {self._turns.execution.ending}")
        if fault and not fault.counts_as_zero:
            raise NoVerdict(fault.reason, retryable=fault.retryable)
        self._progress(f"verifying{label}")
        found = await self._verified(place, step, result)
        if found.is_forged:
            raise _Forfeit("a process that the agent left running wrote a reward")
        # The agent may have caused this fault, so it is not tried again, and may still pass.
        if fault and not found.is_full and not self._parent:
            raise NoVerdict(fault.reason, counts_as_zero=True)
        result.MergeFrom(TaskStepResult(rewards=found.rewards, score=found.score))
        names, failed = self._run.result.scored_rewards, self._run.failed_downloads
        names.extend(name for name in found.scored_names if name not in names)
        failed.extend(sorted(found.failures.difference(failed)) if found.is_full else ())

    async def _prepare(self, place: Workplace, step: TaskStep) -> None:
        """A later step builds on the agent's work, so the agent may be why it cannot be set up."""
        try:
            return await place.prepare(step)
        except SetupFailed as error:
            if len(self._run.result.steps) == 1 or self._request.agent.HasField("reference"):
                raise
            if self._parent or not (await self._control()).is_solved:
                raise NoVerdict(str(error), counts_as_zero=True) from error
        place.proxy.forget()
        try:
            await place.prepare(step)  # the first failure may have been an outage
        except SetupFailed as error:
            if await downloads.failures(place.proxy, str(error)):
                raise NoVerdict(str(error), counts_as_zero=True) from error
            raise _Forfeit(f"{error}, though it succeeds after the task's solution") from error

    async def _fault_of_solution(self, place: Workplace) -> InfrastructureFault | None:
        done = self._turns.execution
        failures = await downloads.failures(place.proxy, f"{done.stdout}\n{done.stderr}")
        reason = f"a download of the solution failed ({', '.join(sorted(failures))})"
        return InfrastructureFault(reason) if failures else None

    async def _verified(
        self, place: Workplace, step: TaskStep, result: TaskStepResult
    ) -> Verification:
        try:
            collected = await handover.collect(place, step)
        except ArchiveError as error:
            if not self._turns.has_agent_begun:
                raise NoVerdict(str(error)) from error
            is_agents = (await self._control()).is_solved
            raise (
                _Forfeit(str(error)) if is_agents else NoVerdict(str(error), counts_as_zero=True)
            ) from error

        async def verify_and_record() -> Verification:
            self._verification = found = await self._verify(place, step, collected)
            if not self._parent:
                await self._record(found, collected, result)
            return found

        if not blame.is_doubtful(found := await verify_and_record()) or self._parent:
            return found
        if not self._request.agent.HasField("reference"):
            return await blame.settle(found, await self._control(), verify_and_record)
        if found.fell_short_in_trouble:
            raise NoVerdict(blame.describe(found, found.failures))
        return found

    async def _verify(
        self, place: Workplace, step: TaskStep, collected: handover.Collected
    ) -> Verification:
        verifier, settings = step.verifier, self._runner.settings
        tests = [await self._runner.artifacts.get_files(each) for each in verifier.tests_digests]
        async with contextlib.AsyncExitStack() as stack:
            if verifier.HasField("environment"):
                opening = self._open(verifier.environment, Agent(), has_tests=not tests)
                place = await stack.enter_async_context(opening)
                await handover.deliver(collected, place)
            stack.enter_context(place.phase(verifier.phase))
            variables, runtime = {**place.environment.variables, **verifier.phase.variables}, None
            if permissions.calls_models(variables):
                metering = place.runtimes.metered(
                    (place.sandbox, place.proxy), Agent(), self._request.prices, self._spent_usd
                )
                self._verifier_runtimes.append(runtime := await stack.enter_async_context(metering))
            variables = permissions.resolve(variables, settings, place.sandbox.environment)
            found = await verify(place, verifier, tests, variables, self._task)
        if runtime and (error := runtime.meter.call_error) and not found.is_full:
            found.failure_messages.add(f"its model gave no answer: {type(error).__name__}")
        return found

    async def _control(self) -> Control:
        """Takes the steps so far in a fresh sandbox. Raises NoVerdict if that goes wrong."""
        self._progress("checking the verifier in a fresh sandbox")
        request = RunTaskRequest(task=self._task, prices=self._request.prices)
        del request.task.steps[len(self._run.result.steps) :]
        if has_solution := is_solved(request.task):
            request.agent.reference.SetInParent()
        control = TaskTrial(self._runner, request, parent=self)
        try:
            await control._take_steps()
        except (NoVerdict, SetupFailed, SandboxLost, _Forfeit) as error:
            is_unproven = isinstance(error, _Forfeit) or getattr(error, "counts_as_zero", False)
            is_unproven |= not control._turns.all_ended_well and isinstance(error, SetupFailed)
            reason = f"the task does not work in a fresh sandbox either: {error}"
            raise NoVerdict(reason, counts_as_zero=is_unproven) from error
        return Control(control._verification, has_solution and control._turns.all_ended_well)

    @contextlib.asynccontextmanager
    async def _open(
        self, environment: Environment, agent: Agent, has_tests: bool = False
    ) -> AsyncIterator[Workplace]:
        is_second = bool(self._place or self._parent)
        wait = _SECOND_SANDBOX_SECONDS if is_second else math.inf
        try:
            async with Workplace.open(self._runner, environment, agent, wait, has_tests) as place:
                if image := place.sandbox.image:
                    self._run.result.image_aliases.update(image.aliases)
                yield place
        except Full as error:
            reason = f"there was no room for a second sandbox: {error}"
            raise NoVerdict(reason, counts_as_zero=bool(self._parent)) from error

    async def _record(
        self, found: Verification, collected: handover.Collected, result: TaskStepResult
    ) -> None:
        censor = permissions.redactor(self._runner.settings)
        found.problem = censor(found.problem)
        result.verifier_output, result.verifier_seconds = censor(found.output), found.seconds
        result.verifier_out_of_memory = found.out_of_memory
        files = handover.as_files(collected | {VERIFIER_LOGS: found.logs})
        is_news = any(not name.endswith(("/test-stdout.txt", "/reward.txt")) for name in files)
        if is_news and sum(entry.size for entry in files.values()) <= _MAX_KEPT_BYTES:
            files = {name: Entry(censor(entry.data), entry.kind) for name, entry in files.items()}
            result.files_digest = await self._runner.artifacts.put_files(files)

    def _record_fault(self, fault: NoVerdict) -> None:
        run, steps = self._run, self._run.result.steps
        run.ClearField("failed_downloads")
        run.MergeFrom(TaskRun(outcome=OUTCOME_UNSCORED, **dataclasses.asdict(fault)))
        if steps and steps[-1].name:
            run.reason = f"in step {steps[-1].name}, {run.reason}"
        run.reason = permissions.redactor(self._runner.settings)(run.reason)
        run.counts_as_zero &= self._turns.has_agent_begun

    def _as_fault(self, error: Exception) -> NoVerdict:
        if isinstance(error, NoVerdict):
            return error
        if isinstance(error, SetupFailed):
            return NoVerdict(f"the task could not be set up: {error}")
        cause = error.__cause__ if isinstance(error, RuntimeLost) else error
        is_self_inflicted = isinstance(cause, (*MAY_BE_SELF_INFLICTED, Unwritable))
        may_be_agents = is_self_inflicted and self._turns.has_agent_begun
        return NoVerdict(str(error), counts_as_zero=may_be_agents, retryable=not may_be_agents)

    @property
    def _spent_usd(self) -> float:
        verifiers = sum(each.meter.spent_usd for each in self._verifier_runtimes)
        return (self._parent or self)._turns.spent_usd + verifiers

    def _progress(self, message: str) -> None:
        if not self._parent:
            progress(message)
