"""One POST to a web agent, and what its reply means."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

import aiohttp

from proctor import shortages
from proctor.display import one_line, with_cause
from proctor.errors import Misconfigured
from proctor.models.documents import dig, parsed
from proctor.models.providers.failures import names_account_limit
from proctor.runner.answering.base import (
    MAX_ANSWER_BYTES,
    TOO_LONG,
    answered,
    failed,
    history,
    messages,
    reported_spend,
    system_prompt,
    unscored,
)
from proctor.runner.answering.delivery import NotSent, ReplyLost, RequestRefused
from proctor.secrecy import Redactor
from proctor.v1.agent_pb2 import Agent
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import Answer
from proctor_supervisor import awake

_PLACEHOLDER = re.compile(r"\{\{\s*(input|system|history|messages)\s*\}\}")
_WRONG_SETUP = {301, 302, 303, 307, 308, 401, 404, 405, 415, 400, 403, 422, 501}
_NO_LONGER_THERE = {401, 404}  # a login has expired, or a proxy has lost its route


class _WrongSetup(RequestRefused):
    pass


class Throttled(RequestRefused):
    headers: Mapping[str, str]


class NoFunds(RequestRefused):
    pass


def tracing() -> aiohttp.TraceConfig:
    """Lets a session signal that a question has been sent, which starts the agent's clock."""
    config = aiohttp.TraceConfig()
    config.on_request_headers_sent.append(lambda _, trace, __: trace.trace_request_ctx.start())
    return config


class _Exchange(contextlib.AsyncExitStack):
    """One request and its reply. The time limit starts once the request's headers are sent."""

    def __init__(self, limit: float, in_flight: set["_Exchange"]) -> None:
        super().__init__()
        self._limit, self._in_flight = limit, in_flight
        self.watch: awake.Stopwatch | None = None

    async def start(self) -> None:
        self.watch = awake.Stopwatch()
        await self.enter_async_context(awake.timeout(self._limit))
        self._in_flight.add(self)
        self.callback(self._in_flight.remove, self)

    @property
    def seconds(self) -> float:
        return self.watch.seconds if self.watch else 0


class HttpEndpoint:
    def __init__(self, agent: Agent, session: aiohttp.ClientSession, censor: Redactor) -> None:
        self._agent, self._session, self._censor = agent, session, censor
        self._in_flight: set[_Exchange] = set()
        self._has_answered = False

    @property
    def is_busy(self) -> bool:
        return bool(self._in_flight)

    async def post(self, request: AskAgentRequest) -> Answer:
        body, content, limit = self._body(request), bytearray(), request.timeout_seconds
        exchange, url = _Exchange(limit, self._in_flight), self._agent.http.url
        call = self._session.post(url, json=body, allow_redirects=False, trace_request_ctx=exchange)
        try:
            async with exchange, call as reply:
                async for data in reply.content.iter_any():
                    content += data
                    if len(content) > 8 * MAX_ANSWER_BYTES:
                        return failed(TOO_LONG, exchange.seconds)
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, TimeoutError) and exchange.seconds >= limit:
                return failed(f"gave no answer in {limit:g} s", limit)
            raise self._classify_error(error, exchange) from error
        seconds = exchange.seconds
        try:
            text = content.decode(reply.charset or "utf-8-sig", errors="replace")
        except LookupError:
            text = content.decode(errors="replace")
        text = self._censor(text)
        if 200 <= reply.status < 300:
            return self._read(text, "json" in reply.content_type, seconds, request)
        _check_account(text)
        message = with_cause(f"answered {reply.status}", one_line(text, limit=200))
        if reply.status == 429:
            message = f"is rate-limited: it {message}"
            throttled = Throttled(unscored(f"the agent {message}", counts_as_zero=True), message)
            throttled.headers = reply.headers
            raise throttled
        if reply.status in _NO_LONGER_THERE and self._has_answered:
            raise ReplyLost(message, seconds)
        if reply.status in _WRONG_SETUP:
            raise _WrongSetup(
                failed(message, seconds),
                f"{message}. Check its URL and headers. If it takes another request body, "
                "set `request:` in an agent file.",
            )
        if reply.status > 500:  # probably from a proxy in front of the agent
            raise ReplyLost(message, seconds)
        return failed(message, seconds)

    def _classify_error(self, error: Exception, exchange: _Exchange) -> Exception:
        cause = self._censor(str(error).replace(self._agent.http.url, self._agent.name))
        if isinstance(error, aiohttp.ClientSSLError) and not self._has_answered:
            return Misconfigured(f"{self._agent.name}: {cause}")
        if not exchange.watch or (isinstance(error, OSError) and shortages.is_shortage(error)):
            return NotSent(one_line(f"cannot be reached: {cause}"))
        return ReplyLost(one_line(f"did not answer: {cause}"), exchange.seconds)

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
            _check_account(text)
            message = f"replied with no '{path or 'output'}': {one_line(text, limit=200)}"
            if isinstance(reply, dict | list) and not {"error", path or "output"} & set(
                map(str, reply)
            ):
                hint = "Say where the answer is with `answer:` in an agent file."
                raise _WrongSetup(failed(message, seconds), f"{message}. {hint}")
            return failed(message, seconds)
        self._has_answered = True
        answer = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        return answered(self._censor(answer), seconds, reported_spend(reply, request.prices))


def _check_account(error_text: str) -> None:
    if names_account_limit(error_text):
        message = f"says that its provider account can spend no more: {one_line(error_text, 200)}"
        raise NoFunds(unscored(f"the agent {message}", counts_as_zero=True), message)


def _filled(template: Any, values: dict[str, Any]) -> Any:
    """Fills in the parsed template, not its text, so an input cannot change the request's shape."""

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
