"""One agent's work on one folder, and whose fault it is if that goes wrong."""

from proctor.display import last_words, with_cause
from proctor.gateway.egress import Egress
from proctor.gateway.outages import find_outage, find_refusal
from proctor.gateway.proxy import Proxy
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.steps import Progress
from proctor.runner.launches import Launch, launch_for
from proctor.sandboxes.network import open_gateway
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Backend
from proctor.v1.runner_pb2 import RunAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, AgentResult
from proctor_supervisor import snapshot
from proctor_supervisor.archive import ArchiveError


async def run_agent(
    request: RunAgentRequest,
    backend: Backend,
    egress: Egress,
    artifacts: Artifacts,
    progress: Progress,
) -> AgentResult:
    launch = await launch_for(request, artifacts)
    before = await artifacts.get_files(request.workspace_digest)
    async with backend.start(port=request.port) as sandbox:
        proxy = await open_gateway(sandbox, egress)
        await sandbox.upload(before)
        argv = launch.argv(await sandbox.share("agent", launch.files))
        progress("working")
        execution = await sandbox.run(
            argv,
            timeout=request.timeout_seconds,
            environment={"CODING_PROMPT": request.prompt, "CODING_FOLDER": str(sandbox.workspace)},
        )
        try:
            after = await sandbox.snapshot()
        except ArchiveError as error:
            reason = f"left a folder that cannot be taken: {error}"
            return _with_details(AgentResult(outcome=OUTCOME_FAILED, reason=reason), execution)
    changed = snapshot.counted(after) != snapshot.counted(before)
    result = await _verdict(launch, execution, changed, proxy)
    result.changed = changed
    result.workspace_digest = await artifacts.put_files(after)
    return _with_details(result, execution)


async def _verdict(
    launch: Launch, execution: Execution, changed: bool, proxy: Proxy
) -> AgentResult:
    ended_well = execution.exit_code == 0
    ending = with_cause(execution.ending, last_words(str(execution.stderr)))
    if launch.is_stored and not ended_well:
        reason = f"the stored solution does not apply here: it {ending}"
        return AgentResult(outcome=OUTCOME_UNSCORED, reason=reason)
    if not (ended_well and changed):
        output = f"{execution.stdout}{execution.stderr}"
        if outage := await find_outage(proxy, output):
            reason = f"the agent could not work during an outage: {outage}"
            return AgentResult(outcome=OUTCOME_UNSCORED, reason=reason, retryable=True)
        if not changed and (refusal := find_refusal(proxy, output)):
            return AgentResult(outcome=OUTCOME_UNSCORED, reason=f"{refusal} (the agent {ending})")
        if not changed and execution.exit_code == 127 and "not found" in output:
            reason = f"the agent could not start in the sandbox: it {ending}"
            return AgentResult(outcome=OUTCOME_UNSCORED, reason=reason)
    if not ended_well:
        return AgentResult(outcome=OUTCOME_FAILED, reason=ending)
    return AgentResult(outcome=OUTCOME_PASSED)


def _with_details(result: AgentResult, execution: Execution) -> AgentResult:
    result.MergeFrom(
        AgentResult(
            stdout=str(execution.stdout),
            stderr=str(execution.stderr),
            exit_code=execution.exit_code,
            duration_seconds=execution.seconds,
        )
    )
    return result
