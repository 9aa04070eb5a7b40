"""Puts a model's reply together from its events, in any of the three wire formats."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from proctor.models.documents import Json, dig, objects
from proctor.trajectories.steps import StepReader, text_of
from proctor.v1.trajectory_pb2 import TrajectoryStep

_TEXTS = "content", "reasoning_content", "reasoning", "refusal"


def read_model_reply(reader: StepReader, events: Sequence[Json]) -> TrajectoryStep:
    """Adds the reply to the reader as a step of its own, and returns that step."""
    reader.end_step()
    step = reader.current_step()
    for message in _messages_in(events):
        reader.read_reply(message)
    reader.end_step()
    return step


def _messages_in(events: Sequence[Json]) -> list[Json]:
    """A reply that was not streamed is a single event."""
    if not events:
        return []
    if any("choices" in event for event in events):
        return [_chat_message(events)]
    if items := objects(events[-1].get("output") or dig(events[-1], "response", "output")):
        return items
    if str(events[-1].get("type")).startswith("response."):
        done = (event for event in events if event.get("type") == "response.output_item.done")
        return objects([event.get("item") for event in done])
    return [{"role": "assistant", "content": events[0].get("content") or _blocks(events)}]


def is_only_text(events: Sequence[Json]) -> bool:
    """A quick test for the commonest reply. If it fails, the reply may still be only text."""
    if len(events) != 1:
        return False
    if isinstance(message := dig(events[0], "choices", 0, "message"), dict):
        return all(key in ("role", "content") for key, value in message.items() if value)
    parts = objects(events[0].get("output") or events[0].get("content"))
    return all(part.get("type") in ("message", "text") for part in parts)


def _chat_message(events: Sequence[Json]) -> Json:
    if isinstance(whole := dig(events[-1], "choices", 0, "message"), dict):
        return whole
    deltas = objects([dig(event, "choices", 0, "delta") for event in events])
    calls: list[Json] = []
    by_index: dict[str, Json] = {}
    for part in (part for delta in deltas for part in objects(delta.get("tool_calls"))):
        call = by_index.get(index := str(part.get("index")))
        # Some servers give every call the same index.
        if not call or (part.get("id") and part["id"] != call["id"]):
            calls.append(call := {"id": part.get("id"), "name": "", "arguments": ""})
            by_index[index] = call
        call["name"] = call["name"] or dig(part, "function", "name")
        call["arguments"] += text_of(dig(part, "function", "arguments"))
    texts = {key: "".join(text_of(delta.get(key)) for delta in deltas) for key in _TEXTS}
    return {"role": "assistant", **texts, "tool_calls": calls}


def _blocks(events: Sequence[Json]) -> list[Json]:
    blocks: dict[str, Json] = {}
    pieces: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for event in events:
        index = str(event.get("index"))
        if isinstance(block := event.get("content_block"), dict):
            blocks[index] = block.copy()
        for key in ("text", "thinking", "partial_json") if index in blocks else ():
            if isinstance(piece := dig(event, "delta", key), str):
                pieces[index, key].append(piece)
    for (index, key), texts in pieces.items():
        blocks[index]["input" if key == "partial_json" else key] = "".join(texts)
    return list(blocks.values())
