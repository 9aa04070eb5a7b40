"""A script agent. Each question gets a fresh sandbox, and the script's output is the answer."""

import asyncio
import contextlib
import json
import os

from proctor.models.prices import load_price_list
from proctor.runner.answering.base import (
    MAX_ANSWER_BYTES,
    TOO_LONG,
    Ask,
    Resources,
    answered,
    failed,
    messages,
    system_prompt,
)
from proctor.runner.runtimes import AgentRuntimes, RuntimeLost
from proctor.sandboxes.output import Execution, Output
from proctor.v1.agent_pb2 import Agent
from proctor.v1.runner_pb2 import AskAgentRequest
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

    async def ask(request: AskAgentRequest) -> Answer:
        try:
            return await run(request)
        except RuntimeLost as lost:
            return lost.as_result(Answer)

    async def run(request: AskAgentRequest) -> Answer:
        conversation = Entry(json.dumps(messages(request.question)).encode())
        async with contextlib.AsyncExitStack() as stack:
            async with starting:
                runtime = await stack.enter_async_context(runtimes.open(agent, request.prices))
            await runtime.sandbox.upload(files)
            shared = {**files, "agent.sh": script, "conversation.json": conversation}
            folder = await runtime.sandbox.share("agent", shared)
            variables = {
                "CONVERSATION": str(folder / "conversation.json"),
                "CODING_PROMPT": request.question.input,
                "CODING_FOLDER": str(runtime.sandbox.workspace),
                "AGENT_FILES": str(folder),
            }
            if request.question.system:
                variables["SYSTEM_PROMPT"] = system_prompt(agent, request.question)
            argv = ["bash", str(folder / "agent.sh"), request.question.input]
            execution = Execution(stdout=Output(MAX_ANSWER_BYTES))
            await runtime.run(argv, variables, request.timeout_seconds, into=execution)
        text, seconds, spend = (
            str(execution.stdout).strip(),
            runtime.own_seconds(execution),
            runtime.spend(),
        )
        stop_reason = runtime.stop_reason(text)
        delivered = bool(text) and execution.exit_code == 0
        if fault := await runtime.find_fault(execution, delivered):
            answer = Answer(
                outcome=OUTCOME_UNSCORED,
                reason=fault.reason,
                retryable=fault.retryable,
                counts_as_zero=fault.counts_as_zero,
                spend=spend,
                stop_reason=stop_reason,
            )
        elif execution.exit_code != 0:
            lacks_files = not files and "No such file" in str(execution.stderr)
            hint = _ONLY_THE_SCRIPT if lacks_files else ""
            answer = failed(runtime.ending(execution) + hint, seconds, spend)
        elif execution.stdout.dropped:
            answer = failed(TOO_LONG, seconds, spend)
        else:
            answer = answered(text, seconds, spend, stop_reason)
            # The agent chose to stop there.
            answer.counts_as_zero = answer.outcome == OUTCOME_UNSCORED
        answer.sandbox = runtime.backend
        answer.abandoned_cost_usd = runtime.abandoned().known_cost_usd
        answer.transcript_digest = await runtime.transcript(resources.artifacts)
        if runtime.sandbox.pod:
            answer.pod.CopyFrom(runtime.sandbox.pod)
        return answer

    return ask
