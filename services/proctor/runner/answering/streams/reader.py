"""Reads the events of a streamed reply. None that may hold part of the answer is skipped."""

import re
from collections.abc import Sequence
from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json, dig, keys_of
from proctor.runner.answering.replies import AgentReply, Unreadable, cost_in
from proctor.runner.answering.streams.calls import StreamCalls
from proctor.runner.answering.streams.frames import Event
from proctor.runner.answering.streams.meanings import Meaning, as_object, meaning_of, text_in
from proctor.runner.answering.streams.model_events import ModelEvents
from proctor.runner.answering.streams.pieces import Piece, Pieces
from proctor.trajectories.steps import StepReader, as_text, is_empty, text_of

_FIELDS = "model", "state", "service_tier", "speed"
_TOTALS = "usage", "cost_usd"


def read_stream(events: Sequence[Event], answer_path: str = "") -> AgentReply:
    """Raises Unreadable."""
    stream = _Stream(keys_of(answer_path))
    for number, event in enumerate(events, start=1):
        stream.read(event, is_last=number == len(events))
    return stream.finish()


class _Stream:
    def __init__(self, answer_keys: list[str | int]) -> None:
        self._answer_keys = answer_keys
        self._reply, self._reader, self._pieces = AgentReply(), StepReader(), Pieces()
        self._model = ModelEvents(self._reader, self._pieces, self._reply)
        self._calls = StreamCalls(self._reader)
        self._totals: dict[str, list[Any]] = {key: [] for key in _TOTALS}
        self._unknown = ""  # an event in which nothing was recognised

    def read(self, event: Event, is_last: bool) -> None:
        data, reply = as_object(event.data), self._reply
        if self._model.takes(data, event.seconds):
            if "tool_call_chunks" not in data:
                self._read_fields(data | {"usage": None}, is_closing=False)
            return
        kind = re.sub(r"\W", "_", str(data.get("type") or data.get("event") or event.name)).lower()
        kind = "" if kind == "message" and not data.get("type") else kind  # the default in SSE
        meaning = meaning_of(data, kind, bool(self._answer_keys))
        # A closing event sums the reply up, so what it reports is not added to what came before.
        is_closing = meaning == Meaning.END or (is_last and "output" in data)
        match meaning:
            case Meaning.ERROR:
                error = data.get("error") or text_in(data)[1] or data
                reply.error = as_text(dig(error, "message") or error)
            case Meaning.CALL | Meaning.RESULT:
                self._model.flush()
                add = self._calls.add_call if meaning == Meaning.CALL else self._calls.add_result
                add(data, event.seconds)
                data = {key: data[key] for key in _TOTALS if key in data}
            case Meaning.REASONING:
                self._reader.current_step().reasoning += text_of(text_in(data)[1])
            case Meaning.CONTEXT:
                data = {"context": data.get(kind) or data.get("data")}
            case Meaning.OTHER:
                data = {kind: data.get("data") or data} | data
                reply.shows_tool_calls |= kind == "start_step"  # the AI SDK streams every call
            case _:
                self._read_text(data, kind, meaning == Meaning.END, event)
        self._read_fields(data, is_closing)

    def finish(self) -> AgentReply:
        self._model.flush()
        reply = self._reply
        if not (self._pieces or reply.error) and self._unknown:
            raise Unreadable(f"no text was found in events such as {one_line(self._unknown, 200)}")
        reply.output, reply.first_token_seconds = self._pieces.finish()
        reply.steps = [step for step in self._reader.steps if not is_empty(step)]
        reply.shows_tool_calls |= any(step.tool_calls for step in reply.steps)
        # Several figures could be running totals or those of separate calls, so the sum is unknown.
        usages, costs = self._totals["usage"], self._totals["cost_usd"]
        if usages:
            reply.fields["usage"] = [usages[-1], {}] if usages[1:] else usages[0]
        if len(costs) == 1:
            reply.fields["cost_usd"] = costs[0]
        reply.least_cost_usd = max((cost_in(each) or 0 for each in costs), default=0)
        return reply

    def _read_text(self, data: Json, kind: str, is_end: bool, event: Event) -> None:
        is_object = isinstance(event.data, dict)
        if self._answer_keys and is_object:
            key, value = "output" if is_end else "answer path", dig(event.data, *self._answer_keys)
        else:
            key, value = text_in(data)
        if value is None and not is_end and data.keys().isdisjoint((*_TOTALS, "tool_calls")):
            self._unknown = self._unknown or as_text(event.data)
        # A closing remark, such as `event: done` with `data: ok`, is no part of the answer.
        is_remark = is_end and self._pieces and (key == "message" or not is_object)
        if value not in (None, "") and not is_remark:
            self._model.flush()
            if self._reader.current_step().tool_calls:
                self._reader.end_step()
            step = self._reader.current_step()
            self._pieces.add(Piece(value, event.seconds, step, f"{kind}.{key}"))

    def _read_fields(self, data: Json, is_closing: bool) -> None:
        fields = self._reply.fields
        fields |= {key: data[key] for key in _FIELDS if data.get(key) is not None}
        for key, values in self._totals.items():
            if data.get(key) is not None:
                values[:] = [data[key]] if is_closing else [*values, data[key]]
        if context := data.get("context"):
            fields.setdefault("context", []).extend(
                context if isinstance(context, list) else [context]
            )
        if (listed := data.get("tool_calls")) or listed == []:
            self._model.flush()
            self._reply.shows_tool_calls = True
            self._calls.add_list(listed, is_closing)
