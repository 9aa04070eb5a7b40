"""The ways to talk to a web agent. Each module here has one `WebProtocol`."""

import aiohttp

from proctor.runner.answering.protocols.a2a import A2a
from proctor.runner.answering.protocols.ag_ui import AgUi
from proctor.runner.answering.protocols.base import WebProtocol
from proctor.runner.answering.protocols.openai import OpenAi
from proctor.specs import protocol_of
from proctor.v1.agent_pb2 import HttpAgent


async def protocol_for(http: HttpAgent, client: aiohttp.ClientSession) -> WebProtocol:
    """Raises NotReady."""
    name = protocol_of(http)
    if name == "a2a":
        return await A2a.discover(http, client)
    return {"openai": OpenAi, "ag-ui": AgUi}.get(name, WebProtocol)(http)
