"""Runs small suites on web and Python agents that a test makes up."""

import contextlib
import json

from aiohttp.test_utils import RawTestServer

from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED

PASSED, FAILED, UNSCORED = OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_UNSCORED


def python(function, **more):
    return Agent(python={"module": "tests.runner.agents", "function": function, **more})


def replying(reply, *expect, **keys):
    """A case in which `python("replies")` gives this reply."""
    return {"input": json.dumps(reply), "expect": list(expect), **keys}


async def spec_of(services, cases, agents, files=None, keys=None, **more):
    benchmark = {"benchmark.yaml": json.dumps({"cases": cases, **(keys or {})}), **(files or {})}
    return await services.spec(agents, benchmark=benchmark, attempts=0, **more)


async def run(services, cases, agent, files=None, keys=None, **more):
    return await services.trials(await spec_of(services, cases, [agent], files, keys, **more))


@contextlib.asynccontextmanager
async def web_agent(handle):
    """Yields a function that makes an agent of this server."""
    async with RawTestServer(handle) as server:
        yield lambda path="/", **more: Agent(http={"url": f"{server.make_url('')}{path}", **more})


def calls_of(trial):
    return [
        (call.name, json.loads(call.arguments_json), call.result)
        for step in trial.trajectory.steps
        for call in step.tool_calls
    ]
