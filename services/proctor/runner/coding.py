"""Runs a coding agent on a folder, and collects the program that it leaves."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from proctor.errors import BudgetSpent
from proctor.messages import describe_stop
from proctor.programs.cache import InstallCache
from proctor.programs.project import uses_python
from proctor.programs.sandboxes import ProgramSandboxes
from proctor.programs.virtualenv import Virtualenv
from proctor.rpc.steps import progress
from proctor.runner.answering.base import MAX_ANSWER_BYTES, TOO_LONG
from proctor.runner.context import RunnerContext
from proctor.runner.launches import agent_variables, launch_for
from proctor.runner.live import LiveSteps
from proctor.runner.preinstall import Preinstall, SandboxSpoilt, preinstall
from proctor.runner.runtimes import AgentRuntimes, RuntimeLost
from proctor.runner.sandboxed import AgentRuntime, InfrastructureFault, ending
from proctor.sandboxes.output import Execution, Output
from proctor.scratch import spool_files
from proctor.secrecy import Redactor
from proctor.tasks import together
from proctor.v1.benchmark_pb2 import App
from proctor.v1.model_pb2 import STOP_REASON_UNFINISHED
from proctor.v1.runner_pb2 import CheckImageRequest, RunAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, AgentResult
from proctor_supervisor import snapshot
from proctor_supervisor.archive import ArchiveError, Files


async def run_agent(request: RunAgentRequest, runner: RunnerContext) -> AgentResult:
    try:
        try:
            return await _run(request, runner)
        except SandboxSpoilt as spoilt:
            return await _run(request, runner, install_problem=str(spoilt))
    except RuntimeLost as lost:
        return lost.as_result(AgentResult)


async def check_image(request: CheckImageRequest, runner: RunnerContext) -> None:
    sandboxes, runtimes = await _sandboxes_for(request.app, runner)
    await sandboxes.check(request.app)
    await together(map(runtimes.prepare, request.agents))


async def _sandboxes_for(app: App, runner: RunnerContext) -> tuple[ProgramSandboxes, AgentRuntimes]:
    found = await ProgramSandboxes.of(app, runner.sandboxes, runner.artifacts.get_files)
    return found, AgentRuntimes(found.sandboxes.settings, found.sandboxes, runner.providers)


@contextlib.asynccontextmanager
async def _workspace(
    request: RunAgentRequest, runner: RunnerContext, files: Files, install_problem: str
) -> AsyncIterator[tuple[AgentRuntime, Preinstall]]:
    """Yields a sandbox that holds the program, installed unless there is an `install_problem`."""
    agent, is_agent = request.agent, request.HasField("agent")
    app = request.app if is_agent else App()  # a stored solution needs only to be copied
    sandboxes, runtimes = await _sandboxes_for(app, runner)
    if is_agent:
        await sandboxes.require_current_node()
    with_python = is_agent and request.HasField("app") and uses_python(app, files)
    install, _ = await runtimes.prepare(agent)
    for_install = await sandboxes.egress(with_python)
    for_agent = for_install.with_hosts(agent.script.allowed_hosts)
    async with sandboxes.start(for_agent, request.port, install) as (sandbox, proxy):
        virtualenv = await Virtualenv.activate(sandbox) if with_python else None
        # The install has the network that the tester gives it, and no way to a model.
        proxy.egress, cache = for_install, InstallCache(runner.settings.home)
        done = await preinstall(
            App() if install_problem else app, files, sandbox, virtualenv, cache
        )
        proxy.egress = for_agent
        proxy.forget()
        done.problems.extend(filter(None, [install_problem]))
        async with runtimes.metered((sandbox, proxy), agent, request.prices) as runtime:
            yield runtime, done


async def _run(
    request: RunAgentRequest, runner: RunnerContext, install_problem: str = ""
) -> AgentResult:
    artifacts = runner.artifacts
    launch = await launch_for(request, artifacts)
    before = await artifacts.get_files(request.workspace_digest)
    async with _workspace(request, runner, before, install_problem) as (runtime, installed):
        sandbox = runtime.sandbox
        notes = [f"the install failed before the agent started: {p}" for p in installed.problems]
        given = launch.files if request.HasField("stored_program") else before
        sandbox.keep(given)
        folder = await sandbox.share("agent", launch.files)
        variables = agent_variables(request.prompt, sandbox.workspace, folder)
        progress("working, though the install failed" if notes else "working")
        execution = Execution(Output(MAX_ANSWER_BYTES)) if request.prints_answer else Execution()
        LiveSteps().follow(runtime)
        await runtime.run(launch.argv(folder), variables, request.timeout_seconds, into=execution)
        trajectory = runtime.meter.trajectory()
        result = AgentResult(
            outcome=OUTCOME_PASSED,
            stdout=str(execution.stdout),
            stderr="".join(f"[Proctor: {note}]\n" for note in notes) + str(execution.stderr),
            exit_code=execution.exit_code,
            duration_seconds=runtime.own_seconds(execution),
            sandbox=runtime.backend,
            pod=sandbox.pod,
            spend=runtime.spend(),
            abandoned_cost_usd=runtime.abandoned().known_cost_usd,
            transcript_digest=await runtime.store_transcript(trajectory, artifacts),
            trajectory_digest=await runtime.store_trajectory(trajectory, artifacts),
        )
        try:
            after = await installed.agents_work(sandbox)
        except ArchiveError as error:
            result.outcome = OUTCOME_FAILED
            result.reason = execution.breach or f"left a folder that cannot be saved: {error}"
            if isinstance(stop := runtime.meter.call_error, BudgetSpent) and not execution.breach:
                result.outcome, result.reason = OUTCOME_UNSCORED, f"it was stopped: {stop}"
            return result
    if stop_reason := runtime.stop_reason(result.stdout.strip() if request.prints_answer else None):
        result.stop_reason = stop_reason
    after = await asyncio.to_thread(_redacted, after, before, runtime.censor)
    old, new = (snapshot.counted(files, given) for files in (before, after))
    result.changed = await asyncio.to_thread(lambda: old != new)
    result.workspace_digest = await artifacts.put_files(after)
    fault = await runtime.find_fault(execution, delivered=result.changed)
    if launch.is_stored and execution.exit_code != 0:
        reason = f"the stored solution does not apply here: it {ending(execution)}"
        fault = InfrastructureFault(reason, counts_as_zero=False)
    if fault:
        result.outcome = OUTCOME_UNSCORED
        result.reason, result.retryable = fault.reason, fault.retryable
        result.counts_as_zero = fault.counts_as_zero
        # Read again, since looking for the fault may have made a control call.
        result.abandoned_cost_usd = runtime.abandoned().known_cost_usd
    elif execution.exit_code != 0:
        result.outcome, result.reason = OUTCOME_FAILED, runtime.ending(execution)
    elif request.prints_answer and execution.stdout.dropped:
        result.outcome, result.reason = OUTCOME_FAILED, TOO_LONG
    elif request.prints_answer and stop_reason == STOP_REASON_UNFINISHED:
        result.outcome, result.reason = OUTCOME_UNSCORED, describe_stop(stop_reason)
        result.counts_as_zero = True  # the agent chose to stop there
    return result


def _redacted(after: Files, before: Files, censor: Redactor) -> Files:
    if not censor:
        return after
    return after | spool_files(
        (path, entry.kind, censor.in_chunks(entry.chunks()))
        for path, entry in after.items()
        if entry != before.get(path)
    )
