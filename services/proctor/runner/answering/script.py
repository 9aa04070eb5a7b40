"""An agent that is a script. Each question gets a fresh sandbox, and its output is the answer."""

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
from proctor.runner.stages import StageLost, Stages
from proctor.sandboxes.output import Execution, Output
from proctor.v1.agent_pb2 import Agent
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Answer
from proctor_supervisor.archive import Entry

_ONLY_THE_SCRIPT = " (only the script is in the sandbox; an agent file can list more `files`)"


async def prepare(agent: Agent, resources: Resources) -> Ask:
    await asyncio.gather(resources.sandboxes.check(), asyncio.to_thread(load_price_list))
    stages = Stages(resources.settings, resources.sandboxes, resources.providers)
    await stages.prepare(agent)
    script = Entry(await resources.artifacts.get(agent.script.script_digest))
    files = await resources.artifacts.get_files(agent.script.files_digest)
    # Starting a sandbox takes a core for a moment, which would show in the others' latency.
    cores = asyncio.Semaphore(max(1, (os.cpu_count() or 1) - 1))
    starting = cores if resources.sandboxes.backend.on_this_machine else contextlib.nullcontext()

    async def ask(request: AskAgentRequest) -> Answer:
        try:
            return await run(request)
        except StageLost as lost:
            return lost.as_result(Answer)

    async def run(request: AskAgentRequest) -> Answer:
        conversation = Entry(json.dumps(messages(request.question)).encode())
        async with contextlib.AsyncExitStack() as stack:
            async with starting:
                stage = await stack.enter_async_context(stages.open(agent, request.prices))
            await stage.sandbox.upload(files)
            shared = {**files, "agent.sh": script, "conversation.json": conversation}
            folder = await stage.sandbox.share("agent", shared)
            variables = {
                "CONVERSATION": str(folder / "conversation.json"),
                "CODING_PROMPT": request.question.input,
                "CODING_FOLDER": str(stage.sandbox.workspace),
                "AGENT_FILES": str(folder),
            }
            if request.question.system:
                variables["SYSTEM_PROMPT"] = system_prompt(agent, request.question)
            argv = ["bash", str(folder / "agent.sh"), request.question.input]
            execution = Execution(stdout=Output(MAX_ANSWER_BYTES))
            await stage.run(argv, variables, request.timeout_seconds, into=execution)
        text, seconds, spend = (
            str(execution.stdout).strip(),
            stage.own_seconds(execution),
            stage.spend(),
        )
        stop_reason = stage.stop_reason(text)
        if excuse := await stage.excuse(
            execution, delivered=bool(text) and execution.exit_code == 0
        ):
            answer = Answer(
                outcome=OUTCOME_UNSCORED,
                reason=excuse.reason,
                retryable=excuse.retryable,
                counts_as_zero=excuse.counts_as_zero,
                spend=spend,
                stop_reason=stop_reason,
            )
        elif execution.exit_code != 0:
            lacks_files = not files and "No such file" in str(execution.stderr)
            answer = failed(
                stage.ending(execution) + _ONLY_THE_SCRIPT * lacks_files, seconds, spend
            )
        elif execution.stdout.dropped:
            answer = failed(TOO_LONG, seconds, spend)
        else:
            answer = answered(text, seconds, spend, stop_reason)
            answer.counts_as_zero = answer.outcome == OUTCOME_UNSCORED  # it chose to stop there
        answer.sandbox = stage.backend
        answer.abandoned_cost_usd = stage.abandoned().known_cost_usd
        answer.transcript_digest = await stage.transcript(resources.artifacts)
        if stage.sandbox.pod:
            answer.pod.CopyFrom(stage.sandbox.pod)
        return answer

    return ask
