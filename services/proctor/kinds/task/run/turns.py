"""An agent's turn at one step of a task, or the turn of the task's stored solution."""

from collections.abc import Callable
from pathlib import PurePosixPath

from proctor.gateway.outages import is_listed
from proctor.kinds.task.run import permissions
from proctor.kinds.task.run.workplace import SOLUTION, Workplace
from proctor.models.spend import total
from proctor.runner.context import RunnerContext
from proctor.runner.launches import agent_variables, launch_for
from proctor.runner.live import LiveSteps
from proctor.runner.sandboxed import AgentRuntime, InfrastructureFault, ending
from proctor.sandboxes.output import Execution
from proctor.v1.model_pb2 import Spend
from proctor.v1.runner_pb2 import RunAgentRequest, RunTaskRequest
from proctor.v1.task_pb2 import TaskStep
from proctor.v1.trajectory_pb2 import Trajectory
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, AgentResult

_DEFAULT_SECONDS = 1800


class Turns:
    def __init__(self, runner: RunnerContext, request: RunTaskRequest) -> None:
        self._runner, self._request = runner, request
        self._results: list[AgentResult] = []
        self._runtimes: list[AgentRuntime] = []
        self._spends: list[Spend] = []
        self._live = LiveSteps()
        self._folder: PurePosixPath | None = None
        self.execution = Execution()  # of the latest turn

    @property
    def has_agent_begun(self) -> bool:
        return bool(self._runtimes)

    @property
    def spent_usd(self) -> float:
        return sum(runtime.meter.spent_usd for runtime in self._runtimes)

    @property
    def all_ended_well(self) -> bool:
        return all(each.outcome == OUTCOME_PASSED for each in self._results)

    async def by_solution(self, place: Workplace, step: TaskStep) -> AgentResult:
        sandbox, files = place.sandbox, await self._runner.artifacts.get_files(step.solution_digest)
        await sandbox.write(SOLUTION, files, replace=True)
        sandbox.environment["DEBIAN_FRONTEND"] = "noninteractive"
        sandbox.environment |= permissions.resolve(
            step.solution_variables, self._runner.settings, {}
        )
        self.execution = done = await place.bash(f"{SOLUTION}/solve.sh", self._seconds(step))
        return self._record(place, done.seconds, ending)

    async def by_agent(
        self, place: Workplace, step: TaskStep, spent_usd: float
    ) -> tuple[AgentResult, InfrastructureFault | None]:
        agent, sandbox, proxy = self._request.agent, place.sandbox, place.proxy
        request = RunAgentRequest(agent=agent, prompt=step.instruction)
        launch = await launch_for(request, self._runner.artifacts)
        self._folder = self._folder or await sandbox.share("agent", launch.files)
        variables = agent_variables(step.instruction, sandbox.folder, self._folder)
        lent = permissions.lent_variables(self._runner.settings).values()
        async with place.runtimes.metered(
            (sandbox, proxy), agent, self._request.prices, spent_usd, lent
        ) as runtime:
            self._runtimes.append(runtime)
            self._live.follow(runtime)
            done = await runtime.run(launch.argv(self._folder), variables, self._seconds(step))
        self.execution, dead_hosts = done, ", ".join(sorted(proxy.unreachable))
        listed = set(filter(proxy.egress.allows, proxy.reached))
        if runtime.meter.calls:  # then what it fetched from the task's hosts was no model call
            proxy.reached = listed
        self._spends.append(runtime.spend())
        # On an open network it is usual to try a host that is not there, so that is no outage.
        proxy.reached = listed
        proxy.unreachable = {host for host in proxy.unreachable if is_listed(host, proxy.egress)}
        has_worked = done.exit_code == 0 or bool(runtime.meter.last_answer)
        fault = await runtime.find_fault(done, delivered=has_worked)
        result = self._record(place, runtime.own_seconds(done), runtime.ending)
        result.spend.CopyFrom(self._spends[-1])
        if dead_hosts:
            result.reason = ", and ".join(
                filter(None, [result.reason, f"could not reach {dead_hosts}"])
            )
        if stop_reason := runtime.stop_reason():
            result.stop_reason = stop_reason
        return result, fault

    async def together(self, place: Workplace | None) -> AgentResult:
        """Joins the turns, with the spend and the calls of one that was cut short."""
        cut_short = [runtime.spend() for runtime in self._runtimes[len(self._spends) :]]
        whole = AgentResult(spend=total([*self._spends, *cut_short]))
        if place:
            whole.MergeFrom(AgentResult(sandbox=place.runtimes.backend, pod=place.sandbox.pod))
        if self._results:
            last = self._results[-1]
            whole.outcome, whole.reason = last.outcome, last.reason
            whole.duration_seconds = sum(each.duration_seconds for each in self._results)
            if last.HasField("stop_reason"):
                whole.stop_reason = last.stop_reason
        trajectory = Trajectory()
        for runtime in self._runtimes:
            trajectory.MergeFrom(runtime.meter.trajectory())
        if trajectory.steps:
            runtime, artifacts = self._runtimes[-1], self._runner.artifacts
            whole.transcript_digest = await runtime.store_transcript(trajectory, artifacts)
            whole.trajectory_digest = await runtime.store_trajectory(trajectory, artifacts)
        elif self._results:
            whole.stdout = self._results[-1].stdout
        return whole

    def _seconds(self, step: TaskStep) -> float:
        return self._request.timeout_seconds or step.agent.timeout_seconds or _DEFAULT_SECONDS

    def _record(
        self, place: Workplace, seconds: float, describe: Callable[[Execution], str]
    ) -> AgentResult:
        done = self.execution
        for output in (done.stdout, done.stderr):
            output.rewrite(permissions.redactor(self._runner.settings))
        result = AgentResult(
            outcome=OUTCOME_PASSED if done.exit_code == 0 else OUTCOME_FAILED,
            reason="" if done.exit_code == 0 else describe(done),
            stdout=str(done.stdout),
            stderr=str(done.stderr),
            exit_code=done.exit_code,
            duration_seconds=seconds,
        )
        if done.out_of_memory and not result.reason:
            result.reason = "had a process killed for lack of memory"
        self._results.append(result)
        return result
