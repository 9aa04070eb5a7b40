"""Proctor's own protocol for web agents, which the other protocols vary."""

import json
import re
from collections.abc import Sequence
from typing import Any

from proctor.loader.agent_checks import PLACEHOLDERS
from proctor.models.documents import dig, keys_of, parsed
from proctor.runner.answering.base import TurnRequest
from proctor.runner.answering.replies import AgentReply, Unreadable, read_reply
from proctor.runner.answering.streams.frames import Event
from proctor.runner.answering.streams.reader import read_stream
from proctor.v1.agent_pb2 import HttpAgent

_PLACEHOLDER = re.compile(r"\{\{\s*(" + "|".join(PLACEHOLDERS) + r")\s*\}\}")


class WebProtocol:
    answer_key = "output"  # for the message that says that the answer is missing

    def __init__(self, http: HttpAgent) -> None:
        self.url, self.headers, self._http = http.url, dict[str, str](), http
        self._template = json.loads(http.request_json or "null")

    def body(self, turn: TurnRequest) -> Any:
        if self._template is not None:
            return self._filled_template(turn)
        parts = {"system": turn.system, "history": turn.history}
        return {
            "input": turn.question.input,
            **{name: part for name, part in parts.items() if part},
        }

    def read_whole(self, text: str, is_json: bool, turn: TurnRequest) -> AgentReply:
        """If the answer is not found, the reply's `output` is None. Raises Unreadable."""
        path, document = self._http.answer_path, parsed(text)
        is_json = is_json or (isinstance(document, dict) and "output" in document)
        if not (is_json or path):
            return AgentReply(text)
        if not (path or isinstance(document, dict | list)):
            return AgentReply(document)
        output = dig(document, *keys_of(path) or ["output"])
        fields = document if isinstance(document, dict) else {}
        reply = read_reply(fields, output, turn.request.prices, turn.question.input)
        if path or "output" in fields:
            reply.output = output
        return reply

    def read_stream(self, events: Sequence[Event], turn: TurnRequest) -> AgentReply:
        """Raises Unreadable."""
        if any(dig(event.data, "type") == "RUN_STARTED" for event in events[:1]):
            raise Unreadable("it is in AG-UI, so set `protocol: ag-ui` in an agent file")
        return read_stream(events, self._http.answer_path)

    def _filled_template(self, turn: TurnRequest) -> Any:
        values = {
            "input": turn.question.input,
            "system": turn.system,
            "history": turn.history,
            "messages": turn.messages,
            "session_id": session_id_for(self._http, turn),
        }
        return _filled(self._template or {}, values)


def session_id_for(http: HttpAgent, turn: TurnRequest) -> str | int | None:
    """If the server chooses the id, it may be a number, and the first turn has none."""
    return turn.session.servers_id if http.session_path else turn.session.id


def _filled(template: Any, values: dict[str, Any]) -> Any:
    """Fills in the parsed template, not its text, so an input cannot change the request's shape."""

    def as_text(found: re.Match[str]) -> str:
        value = "" if values[found[1]] is None else values[found[1]]
        return value if isinstance(value, str) else json.dumps(value)

    if isinstance(template, dict):
        filled = {key: _filled(value, values) for key, value in template.items()}
        return {k: v for k, v in filled.items() if v is not None or template[k] is None}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    return values[whole[1]] if whole else _PLACEHOLDER.sub(as_text, template)
