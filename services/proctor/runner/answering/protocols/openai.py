"""An agent behind an endpoint like OpenAI's Chat Completions."""

from typing import Any

from proctor.models.documents import dig, parsed
from proctor.models.providers import chat
from proctor.models.providers.api import Content
from proctor.runner.answering.base import TurnRequest
from proctor.runner.answering.protocols.base import WebProtocol
from proctor.runner.answering.replies import AgentReply, read_reply, real_usage
from proctor.trajectories.steps import read_messages


class OpenAi(WebProtocol):
    answer_key = "choices"

    def body(self, turn: TurnRequest) -> Any:
        own = self._filled_template(turn)
        body = chat.request("agent", turn.system, turn.messages)
        return body | (chat.stream_options(own) if own.get("stream") else {}) | own

    def read_whole(self, text: str, is_json: bool, turn: TurnRequest) -> AgentReply:
        document, content = parsed(text), Content()
        if not isinstance(message := dig(document, "choices", 0, "message"), dict):
            return AgentReply()
        chat.read_whole(document, content)
        document["usage"] = real_usage(document.get("usage"))
        reply = read_reply(document, "".join(content.answer), turn.request.prices)
        reply.steps += read_messages([message])
        # The format hides the tools that the server runs, so no calls in it prove nothing.
        reply.shows_tool_calls |= bool(message.get("tool_calls"))
        reply.stop_reason = content.stop_reason
        return reply
