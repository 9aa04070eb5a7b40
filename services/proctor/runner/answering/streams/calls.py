"""Collects the tool calls of a stream, each once, and gives them their results."""

from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json
from proctor.runner.answering.replies import Unreadable, listed_calls
from proctor.runner.answering.streams.meanings import CALL_KEYS
from proctor.trajectories.steps import StepReader, as_text, read_call
from proctor.v1.trajectory_pb2 import ToolCall

_FINISHED = "completed", "complete", "done", "finished", "success", "end", "error", "failed"


class StreamCalls:
    def __init__(self, reader: StepReader) -> None:
        self._reader = reader
        self._waiting: list[tuple[ToolCall, float]] = []  # each with the time of its event

    def add_call(self, data: Json, seconds: float) -> None:
        given = _unwrapped(data)
        if not (new := read_call(given)).name:
            raise Unreadable(f"a tool call has no name: {one_line(as_text(data), 200)}")
        # Some servers send a call again once it has finished.
        is_finished = new.HasField("result") or given.get("status") in _FINISHED
        if is_finished and any(_is_same(call, new) for call, _ in self._waiting):
            return self.add_result(data, seconds)
        call = self._reader.add_call(given)
        if call.HasField("result"):
            return self._reader.end_step()
        return self._waiting.append((call, seconds))

    def add_result(self, data: Json, seconds: float) -> None:
        if not (done := self._reader.add_result(_unwrapped(data))):
            raise Unreadable(f"a tool's result has no call: {one_line(as_text(data), 200)}")
        for call, started in self._waiting:
            if call is done:
                call.duration_seconds = seconds - started
        self._waiting = [each for each in self._waiting if each[0] is not done]

    def add_list(self, listed: Any, is_closing: bool) -> None:
        """A closing event may list again the calls that came before it."""
        given = listed_calls(listed)
        known = [call for step in self._reader.steps for call in step.tool_calls]
        pairs = list(zip(known, map(read_call, given), strict=False))
        if is_closing and len(pairs) == len(known) and all(_is_same(*pair) for pair in pairs):
            for call, again in pairs:
                call.MergeFrom(again)
            given = given[len(known) :]
        for each in given:
            self._reader.add_call(each)
            self._reader.end_step()


def _is_same(first: ToolCall, second: ToolCall) -> bool:
    """Whether nothing that is known of both calls differs."""
    pairs = (first.id, second.id), (first.arguments_json, second.arguments_json)
    return first.name == second.name and all(a == b or not (a and b) for a, b in pairs)


def _unwrapped(data: Json) -> Json:
    given = {key: value for key, value in data.items() if key != "type"}
    for key in *CALL_KEYS, "message":
        if isinstance(given.get(key), dict):
            given |= given.pop(key)
    return given
