"""An agent that is a web service."""

import asyncio
import json
import os
import re
import time
from typing import Any

import aiohttp
import yarl

from proctor.display import one_line, with_cause
from proctor.errors import Misconfigured, NotReady
from proctor.gateway.egress import Address, Egress
from proctor.models.documents import dig, parsed
from proctor.models.prices import load_price_list
from proctor.models.retries import Limit, Outage
from proctor.proxies import proxy_for
from proctor.runner.answering.base import (
    MAX_ANSWER_BYTES,
    TOO_LONG,
    Ask,
    Resources,
    answered,
    failed,
    history,
    messages,
    reported_spend,
    system_prompt,
)
from proctor.secrecy import Censor, secrets_of
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Answer

_PLACEHOLDER = re.compile(r"\{\{\s*(input|system|history|messages)\s*\}\}")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SERVER_PREFIX = "PROCTOR_AGENT_"
_WRONG_SETUP = {301, 302, 303, 307, 308, 401, 404, 405, 415, 400, 403, 422}


async def prepare(agent: Agent, resources: Resources) -> Ask:
    if not resources.settings.embedded:
        _check_allowed(agent, resources.settings)
    await asyncio.gather(_check_reachable(agent.http.url), asyncio.to_thread(load_price_list))
    headers = {
        name: _expanded(text, resources.settings) for name, text in agent.http.headers.items()
    }
    session = aiohttp.ClientSession(
        headers=headers,
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=1),
        cookie_jar=aiohttp.DummyCookieJar(),  # or one case's session would leak into the next
        timeout=aiohttp.ClientTimeout(),
        proxy=proxy_for(agent.http.url),
        trust_env=not Address.of(agent.http.url).is_loopback,  # for logins in ~/.netrc
    )
    await resources.closing.enter_async_context(session)
    named = _VARIABLE.findall(" ".join(agent.http.headers.values()))
    censor = Censor([*secrets_of(agent), *(os.environ[name].strip() for name in named)])
    return _Service(agent, session, Limit(resources.settings), censor).ask


class _Suspect(Exception):
    """Holds a failure that may be a mistake in the set-up, and what to say if it is."""


class _Service:
    def __init__(
        self, agent: Agent, session: aiohttp.ClientSession, limit: Limit, censor: Censor
    ) -> None:
        self._agent, self._session, self._limit, self._censor = agent, session, limit, censor
        self._has_answered = False

    async def ask(self, request: AskAgentRequest) -> Answer:
        try:
            answer, suspicion = await self._try(request)
            if suspicion and not self._has_answered:
                await self._check_setup(request, suspicion)
            return answer
        except Outage as throttled:
            return Answer(outcome=OUTCOME_UNSCORED, reason=str(throttled))

    async def _try(self, request: AskAgentRequest) -> tuple[Answer, str]:
        try:
            return await self._limit.call(lambda: self._post(request)), ""
        except _Suspect as suspect:
            return suspect.args[0], suspect.args[1]

    async def _check_setup(self, request: AskAgentRequest, suspicion: str) -> None:
        """If a plain greeting fares no better, all cases would fail for a fault of the set-up."""
        greeting = AskAgentRequest(timeout_seconds=request.timeout_seconds)
        greeting.question.input = "Hello"
        if (await self._try(greeting))[1] and not self._has_answered:
            raise Misconfigured(f"{self._agent.name} {suspicion}")

    async def _post(self, request: AskAgentRequest) -> Answer:
        body, content, started = self._body(request), bytearray(), time.perf_counter()
        try:
            async with (
                asyncio.timeout(request.timeout_seconds),
                self._session.post(self._agent.http.url, json=body, allow_redirects=False) as reply,
            ):
                async for data in reply.content.iter_any():
                    content += data
                    if len(content) > 8 * MAX_ANSWER_BYTES:
                        return failed(TOO_LONG, time.perf_counter() - started)
        except TimeoutError:
            return failed(
                f"gave no answer in {request.timeout_seconds:g} s", request.timeout_seconds
            )
        except aiohttp.ClientSSLError as error:
            raise Misconfigured(self._censor(f"{self._agent.name}: {error}")) from error
        except aiohttp.ClientError as error:
            cause = self._censor(str(error)).replace(self._agent.http.url, self._agent.name)
            return failed(one_line(f"did not answer: {cause}"), time.perf_counter() - started)
        seconds = time.perf_counter() - started
        try:
            text = content.decode(reply.charset or "utf-8-sig", errors="replace")
        except LookupError:
            text = content.decode(errors="replace")
        text = self._censor(text)
        if 200 <= reply.status < 300:
            return self._read(text, "json" in reply.content_type, seconds, request)
        said = with_cause(f"answered {reply.status}", one_line(text, limit=200))
        if reply.status == 429:
            raise Outage(f"the agent is rate-limited: it {said}", 429, reply.headers)
        if reply.status in _WRONG_SETUP:
            raise _Suspect(failed(said, seconds), f"{said}. Check its URL, headers and request.")
        return failed(said, seconds)

    def _body(self, request: AskAgentRequest) -> Any:
        question = request.question
        parts = {"system": system_prompt(self._agent, question), "history": history(question)}
        if not self._agent.http.request_json:
            return {"input": question.input, **{name: part for name, part in parts.items() if part}}
        values = {**parts, "input": question.input, "messages": messages(question)}
        return _filled(json.loads(self._agent.http.request_json), values)

    def _read(self, text: str, is_json: bool, seconds: float, request: AskAgentRequest) -> Answer:
        path, reply = self._agent.http.answer_path, parsed(text)
        keys = [int(key) if key.isdecimal() else key for key in re.findall(r"[^.\[\]$]+", path)]
        is_json = is_json or (isinstance(reply, dict) and "output" in reply)
        output = reply if is_json and not path and not isinstance(reply, dict | list) else None
        output = dig(reply, *keys or ["output"]) if output is None else output
        if output is None and not (is_json or path):
            output = text
        if output is None:
            said = f"replied with no '{path or 'output'}': {one_line(text, limit=200)}"
            if isinstance(reply, dict | list) and not {"error", path or "output"} & set(
                map(str, reply)
            ):
                hint = "Say where the answer is with `answer:` in an agent file."
                raise _Suspect(failed(said, seconds), f"{said}. {hint}")
            return failed(said, seconds)
        self._has_answered = True
        answer = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        return answered(self._censor(answer), seconds, reported_spend(reply, request.prices))


def _filled(template: Any, values: dict[str, Any]) -> Any:
    """Fills in values, never JSON's text, so an input cannot change the request's shape."""

    def as_text(found: re.Match[str]) -> str:
        value = values[found[1]]
        return value if isinstance(value, str) else json.dumps(value)

    if isinstance(template, dict):
        return {key: _filled(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    return values[whole[1]] if whole else _PLACEHOLDER.sub(as_text, template)


def _expanded(text: str, settings: Settings) -> str:
    def value(found: re.Match[str]) -> str:
        if not (settings.embedded or found[1].startswith(_SERVER_PREFIX)):
            raise NotReady(f"a server gives agents only variables named {_SERVER_PREFIX}*")
        if not os.environ.get(found[1]):
            raise NotReady(f"a header needs the variable {found[1]}, which is not set")
        return os.environ[found[1]].strip()

    return _VARIABLE.sub(value, text)


def _check_allowed(agent: Agent, settings: Settings) -> None:
    url = yarl.URL(agent.http.url)  # as the call itself will read it
    address = Address((url.raw_host or "").rstrip("."), url.port or 0)
    allowed = Egress().with_hosts(settings.allowed_agents)
    if address != Address.of(agent.http.url) or not allowed.allows(address):
        raise NotReady(f"this server may not call {address}: add it to PROCTOR_ALLOWED_AGENTS")
    if "host" in map(str.lower, agent.http.headers):
        raise NotReady("a server sends no 'Host' header of an agent's: it could name another site")


async def _check_reachable(url: str) -> None:
    address = Address.of(url)
    if proxy_for(url):
        return  # only the proxy could tell
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(*address), timeout=10)
    except OSError as error:
        raise NotReady(
            f"nothing answers at {address.host}:{address.port}; is the agent running?"
        ) from error
    writer.close()
