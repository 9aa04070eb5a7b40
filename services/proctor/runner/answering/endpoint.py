"""One POST to a web agent, and what its reply means."""

import contextlib
import re
import urllib.parse
from typing import Any

import aiohttp

from proctor import shortages
from proctor.display import one_line, with_cause
from proctor.errors import Misconfigured
from proctor.models.documents import dig, keys_of, parsed
from proctor.models.providers.failures import names_account_limit
from proctor.runner.answering.base import (
    MAX_ANSWER_BYTES,
    TOO_LONG,
    TurnRequest,
    failed,
    unscored,
    with_traceback,
)
from proctor.runner.answering.delivery import NotSent, ReplyLost, RequestRefused, Throttled
from proctor.runner.answering.protocols.base import WebProtocol, session_id_for
from proctor.runner.answering.replies import AgentReply, Unreadable
from proctor.runner.answering.streams.frames import Body, Event, events_in
from proctor.secrecy import Redactor
from proctor.specs import is_conversation
from proctor.trajectories import texts
from proctor.trajectories.steps import as_text
from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import Answer
from proctor_supervisor import awake

_SESSION_HEADER = "X-Proctor-Session"
_SESSION_ID = re.compile(r"\{\{\s*session_id\s*\}\}")
_MAX_BODY_BYTES = 32 * MAX_ANSWER_BYTES  # a stream wraps each token in an event
_WRONG_SETUP = {301, 302, 303, 307, 308, 401, 404, 405, 415, 400, 403, 422, 501}
_NO_LONGER_THERE = {401, 404}  # a login has expired, or a proxy has lost its route


class _WrongSetup(RequestRefused):
    pass


class NoFunds(RequestRefused):
    may_be_general = True


def tracing() -> aiohttp.TraceConfig:
    """Lets a session signal that a question has been sent, which starts the agent's clock."""
    config = aiohttp.TraceConfig()
    config.on_request_headers_sent.append(_start_exchange)
    return config


async def _start_exchange(_: object, trace: Any, __: object) -> None:
    if trace.trace_request_ctx:
        await trace.trace_request_ctx.start()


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
    def __init__(
        self, agent: Agent, client: aiohttp.ClientSession, protocol: WebProtocol, censor: Redactor
    ) -> None:
        self._agent, self._client, self._protocol, self._censor = agent, client, protocol, censor
        self._in_flight: set[_Exchange] = set()
        self._has_answered = False

    @property
    def is_busy(self) -> bool:
        return bool(self._in_flight)

    async def post(self, turn: TurnRequest) -> Answer:
        body, limit = Body(), turn.request.timeout_seconds
        exchange = _Exchange(limit, self._in_flight)
        try:
            async with exchange, self._request(turn, exchange) as reply:
                async for data in reply.content.iter_any():
                    body.add(data, exchange.seconds)
                    if len(body.data) > _MAX_BODY_BYTES:
                        return failed(TOO_LONG, exchange.seconds)
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, TimeoutError) and exchange.seconds >= limit:
                return failed(f"gave no answer in {limit:g} s", limit)
            raise self._classify_error(error, exchange) from error
        seconds = exchange.seconds
        try:
            text = body.data.decode(reply.charset or "utf-8-sig", errors="replace")
        except LookupError:
            text = body.data.decode(errors="replace")
        text = self._censor(text)
        if 200 <= reply.status < 300:
            return self._read(reply, body, text, seconds, turn)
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
        return with_traceback(failed(message, seconds), text if "\n" in text.strip() else "")

    def _request(self, turn: TurnRequest, exchange: _Exchange) -> Any:
        known = session_id_for(self._agent.http, turn)
        given = "" if known is None else str(known)
        headers = {
            name: _SESSION_ID.sub(lambda _: given, value)
            for name, value in self._client.headers.items()
            if _SESSION_ID.search(value)
        }
        return self._client.post(
            _SESSION_ID.sub(urllib.parse.quote(given, safe=""), self._protocol.url),
            json=self._protocol.body(turn),
            headers={_SESSION_HEADER: turn.session.own_id, **self._protocol.headers, **headers},
            cookies=turn.session.memory.get("cookies"),
            allow_redirects=False,
            trace_request_ctx=exchange,
        )

    def _classify_error(self, error: Exception, exchange: _Exchange) -> Exception:
        cause = self._censor(str(error).replace(self._agent.http.url, self._agent.name))
        if isinstance(error, aiohttp.ClientSSLError) and not self._has_answered:
            return Misconfigured(f"{self._agent.name}: {cause}")
        if not exchange.watch or (isinstance(error, OSError) and shortages.is_shortage(error)):
            return NotSent(one_line(f"cannot be reached: {cause}"))
        return ReplyLost(one_line(f"did not answer: {cause}"), exchange.seconds)

    def _read(
        self,
        response: aiohttp.ClientResponse,
        body: Body,
        text: str,
        seconds: float,
        turn: TurnRequest,
    ) -> Answer:
        kind, has_length = response.content_type, response.content_length is not None
        try:
            if (events := events_in(body, kind, has_length)) is not None:
                reply = self._protocol.read_stream(events, turn)
            else:
                reply = self._protocol.read_whole(text, "json" in kind, turn)
                if body.seconds[1:] and not has_length and "json" not in kind:
                    reply.first_token_seconds = body.seconds[0]
        except Unreadable as error:
            raise Misconfigured(
                f"Proctor cannot read the reply of {self._agent.name}: {self._censor(str(error))}. "
                "If its events are JSON, an agent file can name its `protocol:` or its `answer:`."
            ) from error
        if reply.error:
            _check_account(self._censor(reply.error))
        elif reply.output is None:
            return self._without_answer(text, seconds)
        else:
            self._has_answered = True
            self._keep_session(response, events or [Event(0, parsed(text))], turn)
        return self._censored(reply, seconds, turn)

    def _without_answer(self, text: str, seconds: float) -> Answer:
        _check_account(text)
        document, key = parsed(text), self._agent.http.answer_path or self._protocol.answer_key
        message = f"replied with no '{key}': {one_line(text, limit=200)}"
        if isinstance(document, dict | list) and not {"error", key} & set(map(str, document)):
            hint = "Say where the answer is with `answer:` in an agent file."
            raise _WrongSetup(failed(message, seconds), f"{message}. {hint}")
        return failed(message, seconds)

    def _keep_session(
        self, response: aiohttp.ClientResponse, events: list[Event], turn: TurnRequest
    ) -> None:
        session, path = turn.session, self._agent.http.session_path
        if response.cookies:
            cookies = session.memory.setdefault("cookies", {})
            cookies |= {name: cookie.value for name, cookie in response.cookies.items()}
        if not path:
            return
        given = [dig(event.data, *keys_of(path)) for event in events] + [response.headers.get(path)]
        ids = [each for each in given if isinstance(each, str | int)]
        if ids := [each for each in ids if re.fullmatch(r"[ -~]{1,1000}", str(each))]:
            session.servers_id = ids[0]
        elif turn.number == 1 and is_conversation(turn.request.question):
            raise Misconfigured(f"{self._agent.name} replied with no session id at '{path}'")

    def _censored(self, reply: AgentReply, seconds: float, turn: TurnRequest) -> Answer:
        """A secret may have been split between the events of a stream, or escaped in its JSON."""
        reply.output, reply.error = self._censor(as_text(reply.output)), self._censor(reply.error)
        answer = reply.as_answer(seconds, turn.request.prices)
        texts.rewrite(answer.trajectory, self._censor)
        for part in answer.trajectory.turns:
            part.state_json = self._censor(part.state_json)
        return answer


def _check_account(error_text: str) -> None:
    if names_account_limit(error_text):
        message = f"says that its provider account can spend no more: {one_line(error_text, 200)}"
        raise NoFunds(unscored(f"the agent {message}", counts_as_zero=True), message)
