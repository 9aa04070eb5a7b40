"""Runs a coding agent on a folder, and collects the program that it leaves."""

from proctor.errors import BudgetSpent
from proctor.messages import describe_stop
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.steps import progress
from proctor.runner.answering.base import MAX_ANSWER_BYTES, TOO_LONG
from proctor.runner.launches import launch_for
from proctor.runner.runtimes import AgentRuntimes, RuntimeLost
from proctor.runner.sandboxed import InfrastructureFault, ending
from proctor.sandboxes.base import Backend
from proctor.sandboxes.output import Execution, Output
from proctor.v1.model_pb2 import STOP_REASON_UNFINISHED
from proctor.v1.runner_pb2 import RunAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, AgentResult
from proctor_supervisor import snapshot
from proctor_supervisor.archive import ArchiveError, Entry


async def run_agent(
    request: RunAgentRequest, runtimes: AgentRuntimes, backend: Backend, artifacts: Artifacts
) -> AgentResult:
    try:
        return await _run(request, runtimes, backend, artifacts)
    except RuntimeLost as lost:
        return lost.as_result(AgentResult)


async def _run(
    request: RunAgentRequest, runtimes: AgentRuntimes, backend: Backend, artifacts: Artifacts
) -> AgentResult:
    launch = await launch_for(request, artifacts)
    if not launch.is_stored:
        await backend.require_current_node()
    before = await artifacts.get_files(request.workspace_digest)
    async with runtimes.open(request.agent, request.prices, request.port) as runtime:
        sandbox = runtime.sandbox
        await sandbox.upload(before)
        given = launch.files if request.HasField("stored_program") else before
        sandbox.keep(given)
        folder = await sandbox.share("agent", launch.files)
        variables = {
            "CODING_PROMPT": request.prompt,
            "CODING_FOLDER": str(sandbox.workspace),
            "AGENT_FILES": str(folder),
        }
        progress("working")
        execution = Execution(Output(MAX_ANSWER_BYTES)) if request.prints_answer else Execution()
        await runtime.run(launch.argv(folder), variables, request.timeout_seconds, into=execution)
        trajectory = runtime.meter.trajectory()
        result = AgentResult(
            outcome=OUTCOME_PASSED,
            stdout=str(execution.stdout),
            stderr=str(execution.stderr),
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
            after = await sandbox.snapshot()
        except ArchiveError as error:
            result.outcome = OUTCOME_FAILED
            result.reason = execution.breach or f"left a folder that cannot be saved: {error}"
            if isinstance(stop := runtime.meter.call_error, BudgetSpent) and not execution.breach:
                result.outcome, result.reason = OUTCOME_UNSCORED, f"it was stopped: {stop}"
            return result
    if stop_reason := runtime.stop_reason(result.stdout.strip() if request.prints_answer else None):
        result.stop_reason = stop_reason
    for path, entry in after.items():
        if entry != before.get(path):
            after[path] = Entry(runtime.censor(entry.data), entry.kind)
    result.changed = snapshot.counted(after, given) != snapshot.counted(before, given)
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
