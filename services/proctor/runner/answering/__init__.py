"""The kinds of agent that answer questions. Each is a module with a function `prepare`, and is
imported only when used."""

import importlib

from proctor.errors import BadInput
from proctor.runner.answering.base import Ask, Resources
from proctor.v1.agent_pb2 import Agent

_KINDS = "model", "http", "python", "script"


async def prepare(agent: Agent, resources: Resources) -> Ask:
    """Does all that must not count as the agent's latency. Raises NotReady if it cannot run."""
    if (kind := agent.WhichOneof("kind")) not in _KINDS:
        raise BadInput("this kind of agent answers no questions", field="agent")
    ask: Ask = await importlib.import_module(f"{__name__}.{kind}").prepare(agent, resources)
    return ask
