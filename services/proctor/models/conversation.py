"""A conversation with tools, in whichever format the model takes."""

import dataclasses
from collections.abc import Sequence

from proctor.display import storable
from proctor.models.calls import Completion, Request, request_for
from proctor.models.providers.api import ToolCall, ToolResult, Tools, Turn
from proctor.models.providers.provider import Provider
from proctor.v1.model_pb2 import Model


class Conversation:
    def __init__(
        self,
        provider: Provider,
        model: Model,
        system: str,
        tools: Tools,
        history: Sequence[Turn] = (),
    ) -> None:
        plain = request_for(provider, model, system, history)
        self._api = plain.api
        self._opening = plain.with_options(self._api.tool_options(tools))
        # The next request needs the reply in one piece.
        for streaming in ("stream", "stream_options"):
            self._opening.body.pop(streaming, None)
        self._turns = self._opening.body[self._api.TURNS]

    @property
    def request(self) -> Request:
        return self._opening.with_options({self._api.TURNS: self._api.for_sending(self._turns)})

    def add_user_message(self, text: str, pictures: Sequence[bytes] = ()) -> None:
        self._turns.append(self._api.user_turn(storable(text), pictures))

    def add_reply(self, completion: Completion) -> list[ToolCall]:
        turns, calls = self._api.model_turns(completion.events[-1])
        self._turns += turns
        return calls

    def add_tool_results(self, results: Sequence[ToolResult]) -> None:
        results = [dataclasses.replace(each, text=storable(each.text)) for each in results]
        self._turns += self._api.result_turns(results)
