"""A script agent. Each case gets a fresh sandbox, and the script's output is the answer."""

import asyncio
import contextlib
import json
import os
from pathlib import PurePosixPath

from proctor.models.prices import load_price_list
from proctor.rpc.artifacts import Artifacts
from proctor.runner.answering.base import (
    MAX_ANSWER_BYTES,
    TOO_LONG,
    Resources,
    TurnRequest,
    answered,
    failed,
    unscored,
    with_traceback,
)
from proctor.runner.answering.conversation import Ask, Conversation
from proctor.runner.launches import agent_variables
from proctor.runner.runtimes import AgentRuntimes, RuntimeLost
from proctor.runner.sandboxed import AgentRuntime
from proctor.runner.suite_code.process import SuiteCodeFailed
from proctor.runner.suite_code.server import ToolServer
from proctor.sandboxes.output import Execution, Output
from proctor.settings import MAX_ARGUMENT_BYTES
from proctor.trajectories import texts
from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Answer
from proctor_supervisor.archive import Entry

_ONLY_THE_SCRIPT = " (only the script is in the sandbox; an agent file can list more `files`)"


async def prepare(agent: Agent, resources: Resources) -> Ask:
    await asyncio.gather(resources.sandboxes.check(), asyncio.to_thread(load_price_list))
    runtimes = AgentRuntimes(resources.settings, resources.sandboxes, resources.providers)
    await runtimes.prepare(agent)
    script = Entry(await resources.artifacts.get(agent.script.script_digest))
    files = await resources.artifacts.get_files(agent.script.files_digest)
    # Starting a sandbox briefly takes a whole core, which would add to other trials' latency.
    cores = asyncio.Semaphore(max(1, (os.cpu_count() or 1) - 1))
    starting = cores if resources.sandboxes.backend.on_this_machine else contextlib.nullcontext()

    async def ask(conversation: Conversation) -> Answer:
        async with contextlib.AsyncExitStack() as stack:
            async with starting:
                place = await stack.enter_async_context(runtimes.sandbox_for(agent))
            sandbox, _ = place
            await sandbox.upload(files)

            async def take_turn(turn: TurnRequest) -> Answer:
                chat = Entry(json.dumps(turn.messages).encode())
                shared = {**files, "agent.sh": script, "conversation.json": chat}
                metered = runtimes.metered(place, agent, turn.request.prices, turn.spent_usd)
                try:
                    async with metered as runtime:
                        # Shared files are read-only, so each turn has a folder of its own.
                        name = "agent" if turn.number == 1 else f"agent-{turn.number}"
                        folder = await sandbox.share(name, shared)
                        return await _take_turn(
                            runtime, folder, turn, resources.artifacts, bool(files)
                        )
                except RuntimeLost as lost:
                    return lost.as_result(Answer)

            answer = await conversation.run(take_turn)
        answer.sandbox = resources.sandboxes.backend.name
        if sandbox.pod:
            answer.pod.CopyFrom(sandbox.pod)
        return answer

    return ask


async def _take_turn(
    runtime: AgentRuntime,
    folder: PurePosixPath,
    turn: TurnRequest,
    artifacts: Artifacts,
    has_files: bool,
) -> Answer:
    question, sandbox = turn.question.input, runtime.sandbox
    if "\0" in question or len(question.encode()) > MAX_ARGUMENT_BYTES:
        return unscored("a script cannot take this message as an argument", counts_as_zero=False)
    variables = agent_variables(question, sandbox.workspace, folder) | {
        "CONVERSATION": str(folder / "conversation.json"),
        "SESSION_ID": turn.session.id,
    }
    if turn.question.system:
        variables["SYSTEM_PROMPT"] = turn.system
    argv, server = ["bash", str(folder / "agent.sh"), question], None
    execution = Execution(stdout=Output(MAX_ANSWER_BYTES))
    async with contextlib.AsyncExitStack() as stack:
        if tools := turn.session.tools:
            server = await stack.enter_async_context(contextlib.aclosing(ToolServer(tools)))
            variables["TOOLS_URL"] = server.url(await sandbox.listen(server.serve))
        await runtime.run(argv, variables, turn.request.timeout_seconds, into=execution)
    answer = await _answer(runtime, execution, server, has_files)
    answer.abandoned_cost_usd = runtime.abandoned().known_cost_usd
    recorder, trajectory = runtime.meter.recorder, runtime.meter.trajectory()
    answer.transcript_digest = await runtime.store_transcript(trajectory, artifacts)
    if server:
        server.add_calls(trajectory, recorder.ended_at)
    if trajectory.steps:
        texts.rewrite(trajectory, runtime.censor)
        answer.trajectory.CopyFrom(trajectory)
    answer.shows_tool_calls = recorder.has_seen_tools or bool(tools and tools.is_used)
    return answer


async def _answer(
    runtime: AgentRuntime, execution: Execution, server: ToolServer | None, has_files: bool
) -> Answer:
    text, errors = str(execution.stdout).strip(), str(execution.stderr)
    seconds, spend = runtime.own_seconds(execution), runtime.spend()
    stop_reason = runtime.stop_reason(text)
    if server and (crash := server.failure):
        # The agent's arguments may have crashed the tool. A lost sandbox is not its doing.
        is_crash = isinstance(crash, SuiteCodeFailed)
        answer = unscored(str(crash), counts_as_zero=is_crash, retryable=not is_crash)
        answer.spend.CopyFrom(spend)
        return with_traceback(answer, getattr(crash, "traceback", ""))
    if fault := await runtime.find_fault(execution, bool(text) and execution.exit_code == 0):
        return Answer(
            outcome=OUTCOME_UNSCORED,
            reason=fault.reason,
            retryable=fault.retryable,
            counts_as_zero=fault.counts_as_zero,
            spend=spend,
            stop_reason=stop_reason,
        )
    if execution.exit_code != 0:
        hint = _ONLY_THE_SCRIPT if not has_files and "No such file" in errors else ""
        return with_traceback(failed(runtime.ending(execution) + hint, seconds, spend), errors)
    if execution.stdout.dropped:
        return failed(TOO_LONG, seconds, spend)
    answer = answered(text, seconds, spend, stop_reason)
    answer.counts_as_zero = answer.outcome == OUTCOME_UNSCORED  # the agent chose to stop there
    return answer
