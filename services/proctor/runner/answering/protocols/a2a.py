"""An agent that speaks A2A: version 1.0 over JSON-RPC or REST, or version 0.3 over JSON-RPC."""

import re
import uuid
from collections.abc import Sequence
from typing import Any

import aiohttp
import yarl

from proctor.display import one_line
from proctor.errors import NotReady
from proctor.loader.agent_checks import public_url
from proctor.models.documents import Json, dig, objects, parsed
from proctor.runner.answering.base import TurnRequest
from proctor.runner.answering.protocols.base import WebProtocol
from proctor.runner.answering.replies import AgentReply, Unreadable, read_reply
from proctor.runner.answering.streams.frames import Event
from proctor.trajectories.steps import as_text, text_of
from proctor.v1.agent_pb2 import HttpAgent

_CARD = ".well-known/agent-card.json"
_MAX_CARD_BYTES = 1 << 20
_KINDS = {"status-update": "statusUpdate", "artifact-update": "artifactUpdate"}
_REPORTS = "tool_calls", "context", "usage", "model", "cost_usd", "state"


class A2a(WebProtocol):
    def __init__(self, http: HttpAgent, url: str, method: str) -> None:
        """`method` is that of JSON-RPC, and empty for REST."""
        super().__init__(http)
        self.url, self._method, self._is_old = url, method, "/" in method
        self.headers["A2A-Version"] = "0.3" if self._is_old else "1.0"

    @classmethod
    async def discover(cls, http: HttpAgent, client: aiohttp.ClientSession) -> "A2a":
        url = yarl.URL(http.url)
        if url.path.endswith(("message:send", "message:stream")):
            return cls(http, http.url, "")
        card = await _fetch_card(url, client)
        streams = dig(card, "capabilities", "streaming") is True
        old = {"protocolBinding": card.get("preferredTransport", "JSONRPC"), **card}
        for offered in objects(card.get("supportedInterfaces")) or [old]:
            # Only the path is taken, so that a card cannot send the agent's headers elsewhere.
            path = re.sub(r"^\w+://[^/]*|[?#].*", "", str(offered.get("url", "")))
            is_old = offered is old or str(offered.get("protocolVersion")).startswith("0.")
            if offered.get("protocolBinding") == "JSONRPC":
                method = "SendStreamingMessage" if streams else "SendMessage"
                method = ("message/stream" if streams else "message/send") if is_old else method
                return cls(http, str(url.with_path(path or "/", keep_query=True)), method)
            if offered.get("protocolBinding") == "HTTP+JSON" and not is_old:
                path = f"{path.rstrip('/')}/message:{'stream' if streams else 'send'}"
                return cls(http, str(url.with_path(path, keep_query=True)), "")
        raise NotReady(f"{public_url(http.url)} offers A2A over neither JSON-RPC nor REST 1.0")

    def body(self, turn: TurnRequest) -> Any:
        part, ids = {"text": turn.question.input}, turn.session.memory.get("ids", {})
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [part], **ids}
        if self._is_old:
            message |= {"kind": "message", "role": "user", "parts": [{"kind": "text", **part}]}
        waits = {"configuration": {"blocking": True}} if self._is_old else {}
        params = {"message": message, **waits, **self._filled_template(turn)}
        call = {"jsonrpc": "2.0", "id": turn.number, "method": self._method, "params": params}
        return call if self._method else params

    def read_whole(self, text: str, is_json: bool, turn: TurnRequest) -> AgentReply:
        reply = self.read_stream([Event(0, parsed(text) or text)], turn)
        reply.first_token_seconds = None
        return reply

    def read_stream(self, events: Sequence[Event], turn: TurnRequest) -> AgentReply:
        memory = turn.session.memory
        task = _Task(memory.setdefault("artifacts", {}))
        for event in events:
            if error := dig(event.data, "error"):
                # These codes say that the request itself was not understood.
                if dig(error, "code") in (-32700, -32600, -32601, -32009):
                    raise Unreadable(f"it refuses the request: {one_line(as_text(error))}")
                return AgentReply(error=as_text(dig(error, "message") or error))
            task.read(dig(event.data, "result") or event.data, event.seconds)
        reply = task.finish(turn)
        # A task that waits for the user goes on. After any other, only the context does.
        memory["ids"] = {
            key: value
            for key, value in task.ids.items()
            if key == "contextId" or task.state == "input_required"
        }
        if re.fullmatch(r"[ -~]+", context := task.ids.get("contextId", "")):  # fit for a header
            turn.session.servers_id = context
        return reply


class _Task:
    def __init__(self, earlier_artifacts: dict[str, list[Json]]) -> None:
        self.ids: dict[str, str] = {}
        self.state = ""
        self._earlier, self._artifacts = earlier_artifacts, dict[str, list[Json]]()
        self._message: list[Json] = []  # the parts of the latest message
        self._remarks: list[list[Json]] = []  # those of the messages sent while it worked
        self._fields: Json = {}
        self._first_text_at: float | None = None

    def read(self, event: Any, seconds: float) -> None:
        kinds = "task", "message", *_KINDS.values()
        kind = _KINDS.get(str(dig(event, "kind")), dig(event, "kind"))
        if kind not in kinds:  # version 1.0 has the kind as the only key
            kind = next((each for each in kinds if isinstance(dig(event, each), dict)), None)
            if not kind:
                raise Unreadable(f"this is no A2A task or message: {one_line(as_text(event), 200)}")
            event = event[kind]
        self._note(event)
        self.ids |= {key: str(event[key]) for key in ("contextId", "taskId") if event.get(key)}
        if kind == "task":
            self.ids["taskId"] = str(event.get("id"))
        if kind == "message":
            self.state, self._message = "completed", objects(event.get("parts"))
        if isinstance(status := event.get("status"), dict):
            self._read_status(status)
        for artifact in objects(event.get("artifacts") or [event.get("artifact")]):
            self._note(artifact)
            name, parts = str(artifact.get("artifactId")), objects(artifact.get("parts"))
            if event.get("append"):
                self._artifacts.setdefault(name, []).extend(parts)
            elif kind != "task" or parts != self._earlier.get(name):  # a task lists old ones too
                self._artifacts[name] = parts
        if self._first_text_at is None and (self._artifacts or self._message):
            self._first_text_at = seconds

    def finish(self, turn: TurnRequest) -> AgentReply:
        self._earlier |= self._artifacts
        if self.state in ("failed", "canceled", "auth_required"):
            return AgentReply(error=f"its task is {self.state}: {_text(self._message)}".strip(": "))
        if self.state not in ("completed", "input_required", "rejected"):
            raise Unreadable(f"its task was still {self.state or 'without a state'} at the end")
        groups = list(self._artifacts.values())
        if self.state != "completed" or not groups:
            groups.append(self._message)
        if not any(groups) and self._remarks[1:]:
            raise Unreadable("it has several status messages, and no artifact or final message")
        groups = groups if any(groups) else self._remarks
        data = [part["data"] for parts in groups for part in parts if "data" in part]
        output = "\n\n".join(filter(None, map(_text, groups))) or (data[-1] if data else "")
        reply = read_reply(self._fields, output, turn.request.prices)
        reply.first_token_seconds = self._first_text_at
        return reply

    def _read_status(self, status: Json) -> None:
        self.state = str(status.get("state")).lower().removeprefix("task_state_").replace("-", "_")
        self._note(status.get("message"))
        parts = objects(dig(status, "message", "parts"))
        if self.state not in ("working", "submitted"):
            self._message = parts
        elif parts:
            self._remarks.append(parts)

    def _note(self, holder: Any) -> None:
        """A2A has no place for tool calls or usage, so an agent reports them as metadata."""
        if isinstance(metadata := dig(holder, "metadata"), dict):
            self._fields |= {key: metadata[key] for key in _REPORTS if key in metadata}


def _text(parts: list[Json]) -> str:
    return "".join(text_of(part.get("text")) for part in parts)


async def _fetch_card(url: yarl.URL, client: aiohttp.ClientSession) -> Json:
    for path in dict.fromkeys((url.path.removesuffix(_CARD).rstrip("/"), "")):
        place, limit = url.with_path(f"{path}/{_CARD}"), aiohttp.ClientTimeout(total=30)
        try:
            async with client.get(place, allow_redirects=False, timeout=limit) as reply:
                data, problem = b"", f"it answered {reply.status}"
                while len(data) < _MAX_CARD_BYTES and (chunk := await reply.content.readany()):
                    data += chunk
        except (aiohttp.ClientError, OSError) as error:
            data, problem = b"", type(error).__name__
        if isinstance(card := parsed(data), dict) and "capabilities" in card:
            return card
    raise NotReady(f"there is no A2A agent card at {public_url(str(place))}: {problem}")
