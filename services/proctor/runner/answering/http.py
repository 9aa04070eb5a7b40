"""An agent that is a web service."""

import asyncio
import os
import re

import aiohttp
import yarl

from proctor import shortages
from proctor.errors import Misconfigured, NotReady
from proctor.gateway.egress import Address, Egress
from proctor.models.prices import load_price_list
from proctor.proxies import proxy_for
from proctor.runner.answering.base import Resources
from proctor.runner.answering.conversation import Ask, Conversation
from proctor.runner.answering.delivery import Delivery, RequestRefused
from proctor.runner.answering.endpoint import HttpEndpoint, tracing
from proctor.runner.answering.protocols import protocol_for
from proctor.secrecy import Redactor, secrets_of
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import Answer
from proctor_supervisor import awake

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SERVER_PREFIX = "PROCTOR_AGENT_"
_CONNECT_SECONDS = 10


async def prepare(agent: Agent, resources: Resources) -> Ask:
    if not resources.settings.embedded:
        _check_allowed(agent, resources.settings)
    await asyncio.gather(_check_reachable(agent.http.url), asyncio.to_thread(load_price_list))
    headers = {
        name: _expanded(text, resources.settings) for name, text in agent.http.headers.items()
    }
    session = aiohttp.ClientSession(
        headers=headers,
        connector=_connector(),
        cookie_jar=aiohttp.DummyCookieJar(),  # or one case's session would leak into the next
        timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
        trace_configs=[tracing()],
        proxy=proxy_for(agent.http.url),
        trust_env=not Address.of(agent.http.url).is_loopback,  # for logins in ~/.netrc
    )
    await resources.closing.enter_async_context(session)
    named = _VARIABLE.findall(" ".join(agent.http.headers.values()))
    censor = Redactor([*secrets_of(agent), *(os.environ[name].strip() for name in named)])
    protocol = await protocol_for(agent.http, session)
    endpoint = HttpEndpoint(agent, session, protocol, censor)
    return _Service(agent.name, Delivery(agent.name, endpoint, resources.settings)).ask


class _Service:
    """Distinguishes a refusal of one case from a misconfiguration that would affect every case."""

    def __init__(self, name: str, delivery: Delivery) -> None:
        self._name, self._delivery = name, delivery

    async def ask(self, conversation: Conversation) -> Answer:
        try:
            return await self._delivery.ask(conversation)
        except RequestRefused as refusal:
            if self._may_be_general(refusal):
                await self._stop_if_general(conversation.request, type(refusal))
            return refusal.answer

    async def _stop_if_general(self, request: AskAgentRequest, kind: type[RequestRefused]) -> None:
        try:
            await self._delivery.ask_control(request)
        except RequestRefused as refusal:
            if isinstance(refusal, kind) and self._may_be_general(refusal):
                raise Misconfigured(f"{self._name} {refusal}") from refusal

    def _may_be_general(self, refusal: RequestRefused) -> bool:
        return refusal.may_be_general or not self._delivery.has_answered


def _connector() -> aiohttp.TCPConnector:
    # An idle connection would hold an open file that was not reserved for it.
    if shortages.file_limit_is_low():
        return aiohttp.TCPConnector(limit=0, force_close=True)
    return aiohttp.TCPConnector(limit=0, keepalive_timeout=1)


def _expanded(text: str, settings: Settings) -> str:
    def value(found: re.Match[str]) -> str:
        if not (settings.embedded or found[1].startswith(_SERVER_PREFIX)):
            raise NotReady(f"on a server, headers may use only variables named {_SERVER_PREFIX}*")
        if not os.environ.get(found[1]):
            raise NotReady(f"a header needs the variable {found[1]}, which is not set")
        return os.environ[found[1]].strip()

    return _VARIABLE.sub(value, text)


def _check_allowed(agent: Agent, settings: Settings) -> None:
    url = yarl.URL(agent.http.url)  # parsed in the same way as aiohttp will parse it
    address = Address((url.raw_host or "").rstrip("."), url.port or 0)
    allowed = Egress().with_hosts(settings.allowed_agents)
    if address != Address.of(agent.http.url) or not allowed.allows(address):
        raise NotReady(f"this server may not call {address}: add it to PROCTOR_ALLOWED_AGENTS")
    if "host" in map(str.lower, agent.http.headers):
        raise NotReady(
            "a server accepts no 'Host' header, since it could name another site; remove it"
        )


async def _check_reachable(url: str) -> None:
    address = Address.of(url)
    if proxy_for(url):
        return  # only the proxy can tell whether the agent is reachable
    try:
        async with awake.timeout(_CONNECT_SECONDS):
            _, writer = await asyncio.open_connection(*address)
    except OSError as error:
        raise NotReady(
            f"nothing answers at {address.host}:{address.port}; is the agent running?"
        ) from error
    writer.close()
