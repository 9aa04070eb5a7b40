"""An agent that speaks AG-UI. The client keeps the thread, and sends all of it with each turn."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json, dig, objects
from proctor.runner.answering.base import TurnRequest
from proctor.runner.answering.protocols.base import WebProtocol
from proctor.runner.answering.replies import AgentReply, Unreadable, read_reply
from proctor.runner.answering.streams.frames import Event
from proctor.trajectories.steps import (
    StepReader,
    arguments_as_json,
    as_text,
    is_empty,
    text_of,
)
from proctor.v1.trajectory_pb2 import ToolCall, TrajectoryStep

_REPORTS = "context", "usage", "cost_usd", "state"  # the names of CUSTOM events that are read


class AgUi(WebProtocol):
    def body(self, turn: TurnRequest) -> Any:
        memory = turn.session.memory
        opening = [{"role": "system", "content": turn.system}] if turn.system else []
        memory.setdefault("messages", list(map(_with_id, [*opening, *turn.history])))
        memory["question"] = _with_id({"role": "user", "content": turn.question.input})
        return {
            "threadId": turn.session.id,
            "runId": str(uuid.uuid4()),
            "messages": [*memory["messages"], memory["question"]],
            "state": memory.get("state", {}),
            "tools": [],
            "context": [],
            "forwardedProps": {},
            **self._filled_template(turn),
        }

    def read_whole(self, text: str, is_json: bool, turn: TurnRequest) -> AgentReply:
        raise Unreadable(f"it is not a stream of AG-UI events: {one_line(text, 200)}")

    def read_stream(self, events: Sequence[Event], turn: TurnRequest) -> AgentReply:
        run, memory = Run(events), turn.session.memory
        memory["messages"] = run.snapshot or [*memory["messages"], memory["question"], *run.added()]
        memory["state"] = run.state or memory.get("state", {})
        return run.reply


class Run:
    """The events of one turn. Raises Unreadable."""

    def __init__(self, events: Sequence[Event]) -> None:
        if not any(dig(event.data, "type") in ("RUN_STARTED", "RUN_ERROR") for event in events):
            raise Unreadable("it has no RUN_STARTED event, so it is not AG-UI")
        self.reply = AgentReply(shows_tool_calls=True, error="its stream ended before RUN_FINISHED")
        self._reader = StepReader()
        self._texts: list[tuple[TrajectoryStep, Any, list[str]]] = []  # a step and a message's id
        self._calls: dict[str, tuple[ToolCall, float, list[str]]] = {}
        self._call_id, self._not_answers = "", set[str]()
        self._message_ids: dict[tuple[str, str], Any] = {}  # by "call" or "result", and its id
        self.snapshot: list[Json] = []
        self.state: Any = None
        for event in events:
            if not isinstance(event.data, dict):
                raise Unreadable(f"an event is not a JSON object: {one_line(event.data, 120)}")
            self._read(event.data, event.seconds)
        self._finish()

    def added(self) -> Iterator[Json]:
        """Yields the new messages, with their ids, by which a server may know them."""
        ids = {id(step): message for step, message, _ in self._texts}
        for step in self.reply.steps:
            calls = [call for call in step.tool_calls if call.HasField("result")]
            parent = self._message_ids.get(("call", calls[0].id)) if calls else None
            message = {"role": "assistant", "content": step.text}
            if calls or step.text:
                listed = {"toolCalls": list(map(_as_json, calls))} if calls else {}
                yield _with_id(message | listed, ids.get(id(step)) or parent)
            for call in calls:
                result = {"role": "tool", "toolCallId": call.id, "content": call.result}
                yield _with_id(result, self._message_ids.get(("result", call.id)))

    def _read(self, event: Json, seconds: float) -> None:
        reply, delta = self.reply, event.get("delta")
        delta = delta if isinstance(delta, str) else ""
        match event.get("type"):
            case "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK":
                self._read_text(event, delta, seconds)
            case "REASONING_MESSAGE_CONTENT" | "REASONING_MESSAGE_CHUNK":
                self._reader.current_step().reasoning += text_of(delta)
            case "THINKING_TEXT_MESSAGE_CONTENT":
                self._reader.current_step().reasoning += text_of(delta)
            case "TOOL_CALL_START" | "TOOL_CALL_CHUNK" | "TOOL_CALL_ARGS":
                self._read_call(event, delta, seconds)
            case "TOOL_CALL_RESULT":
                if call := self._reader.add_result(event):
                    call.duration_seconds = seconds - self._calls[call.id][1]
                    self._message_ids["result", call.id] = event.get("messageId")
            case "STATE_SNAPSHOT":
                self.state = event.get("snapshot")
            case "MESSAGES_SNAPSHOT":
                self.snapshot = objects(event.get("messages"))
            case "CUSTOM" if event.get("name") in _REPORTS:
                reply.fields[event["name"]] = event.get("value")
            case "RUN_FINISHED" | "RUN_ERROR" as kind:
                reply.error = as_text(event.get("message") or kind) if kind == "RUN_ERROR" else ""
                reply.output = event.get("result")
                reply.awaits_approval = dig(event, "outcome", "type") == "interrupt"
                if usage := objects(event.get("usage")):
                    reply.fields["usage"] = list(map(_usage, usage))

    def _finish(self) -> None:
        reply, texts = self.reply, []
        for call, _, arguments in self._calls.values():
            call.arguments_json = arguments_as_json("".join(arguments))
        for step, _, deltas in self._texts:
            texts.append(text_of("".join(deltas)))
            step.text = "\n\n".join(filter(None, (step.text, texts[-1])))
        reply.steps = [step for step in self._reader.steps if not is_empty(step)]
        # A server may send some messages, or all of them, only in a snapshot.
        whole = read_reply({"messages": self.snapshot}, None, {})
        if sum(len(step.tool_calls) for step in whole.steps) > len(self._calls) or not reply.steps:
            reply.steps = whole.steps
        said = "\n\n".join(texts) or whole.output
        reply.output = said or ("" if reply.output is None else reply.output)

    def _read_text(self, event: Json, delta: str, seconds: float) -> None:
        latest = self._texts[-1][1] if self._texts else None
        message = str(event.get("messageId") or latest)
        if event.get("role") not in (None, "assistant") or event.get("subagentRunId"):
            self._not_answers.add(message)
        if not delta or message in self._not_answers:
            return
        step = self._reader.current_step()
        if message != latest or step is not self._texts[-1][0]:
            self._texts.append((step, message, []))
        self._texts[-1][2].append(delta)
        if self.reply.first_token_seconds is None:
            self.reply.first_token_seconds = seconds

    def _read_call(self, event: Json, delta: str, seconds: float) -> None:
        self._call_id = text_of(event.get("toolCallId")) or self._call_id
        if self._call_id not in self._calls:
            call = self._reader.add_call({"id": self._call_id, "name": event.get("toolCallName")})
            self._calls[self._call_id] = call, seconds, []
            self._message_ids["call", call.id] = event.get("parentMessageId")
        self._calls[self._call_id][2].append(delta)


def _usage(given: Json) -> Json:
    """AG-UI counts cached tokens inside the input, and adds up the calls to each model."""
    details = {
        "cached_tokens": given.get("cachedInputTokens"),
        "cache_write_tokens": given.get("cacheWriteInputTokens"),
    }
    return {
        "model": given.get("model"),
        "input_tokens": given.get("inputTokens"),
        "input_tokens_details": details,
        "output_tokens": given.get("outputTokens"),
        "requests": 2,
    }


def _as_json(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments_json}
    return {"id": call.id, "type": "function", "function": function}


def _with_id(message: Json, given: Any = None) -> Json:
    return {"id": given or str(uuid.uuid4()), **message}
