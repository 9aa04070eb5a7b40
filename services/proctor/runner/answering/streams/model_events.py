"""Reads the events of a stream that are in a model provider's wire format.

An OpenAI-compatible agent sends one such reply. Other agents pass on those of their own model.
"""

from proctor.models.documents import Json, dig, objects
from proctor.models.providers import chat, messages, responses
from proctor.models.providers.api import Api, Content
from proctor.runner.answering.replies import AgentReply, real_usage
from proctor.runner.answering.streams.pieces import Piece, Pieces
from proctor.trajectories.model_replies import read_model_reply
from proctor.trajectories.steps import StepReader, as_text

_MESSAGES_EVENTS = "message_", "content_block_"


class ModelEvents:
    def __init__(self, reader: StepReader, pieces: Pieces, reply: AgentReply) -> None:
        self._reader, self._pieces, self._reply = reader, pieces, reply
        self._api: Api | None = None
        self._events: list[Json] = []
        self._content, self._first_text_at = Content(), 0.0

    def takes(self, event: Json, seconds: float) -> bool:
        """Returns whether the event is a model's."""
        event = _from_langchain(event) if "tool_call_chunks" in event else event
        kind = str(event.get("type"))
        if isinstance(event.get("choices"), list):
            self._api = chat
            begins = any(dig(event, "choices", 0, "delta", k) for k in ("content", "tool_calls"))
        elif kind.startswith("response."):
            self._api, begins = responses, True
        elif kind == "message_start" and dig(event, "message", "role"):
            self._api, begins = messages, True
        elif self._api is messages and kind.startswith(_MESSAGES_EVENTS):
            begins = False
        else:
            return False
        if begins and self._content.complete:
            self.flush()
        self._events.append(event)
        assert self._api
        self._api.read_event(event, self._content)
        if not self._first_text_at and any(self._content.answer):
            self._first_text_at = seconds
        return True

    def flush(self) -> None:
        """Ends the model's current reply, if there is one."""
        if not self._events:
            return
        content, reply = self._content, self._reply
        step = read_model_reply(self._reader, self._events)
        if text := "".join(content.answer):
            self._pieces.add(Piece(text, self._first_text_at, step, "model"))
        # A reply with no usage gives an entry too, which makes the total unknown.
        usage = {**content.usage, "model": content.model, "service_tier": content.service_tier}
        reply.fields.setdefault("usage", []).append(usage if real_usage(content.usage) else {})
        reply.stop_reason = content.stop_reason
        if content.error:
            reply.error = as_text(dig(content.error, "message") or content.error)
        self._events, self._content, self._first_text_at = [], Content(), 0


def _from_langchain(chunk: Json) -> Json:
    """A chunk of LangChain's has the same parts as one of Chat Completions."""
    calls = [
        {**part, "function": {"name": part.get("name"), "arguments": part.get("args")}}
        for part in objects(chunk["tool_call_chunks"])
    ]
    choice = {
        "delta": {"content": chunk.get("content"), "tool_calls": calls},
        "finish_reason": "stop" if chunk.get("chunk_position") == "last" else None,
    }
    model = dig(chunk, "response_metadata", "model_name")
    return {"choices": [choice], "usage": chunk.get("usage_metadata"), "model": model}
