"""The kinds of agent that answer questions. Each one's module is imported only when it is used."""

from proctor.errors import BadInput
from proctor.runner.answering.base import Resources
from proctor.runner.answering.conversation import Ask
from proctor.v1.agent_pb2 import Agent


async def prepare(agent: Agent, resources: Resources) -> Ask:
    """Does the setup that must not count as latency. Raises NotReady if the agent cannot run."""
    match agent.WhichOneof("kind"):
        case "model":
            from proctor.runner.answering.model import prepare
        case "http":
            from proctor.runner.answering.http import prepare
        case "python":
            from proctor.runner.answering.python import prepare
        case "script":
            from proctor.runner.answering.script import prepare
        case _:
            raise BadInput("this kind of agent answers no questions", field="agent")
    return await prepare(agent, resources)
