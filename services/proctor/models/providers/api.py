"""The interface of a wire format. Each format is a module in this package."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from proctor.models.documents import Json, dig, parsed
from proctor.v1.model_pb2 import STOP_REASON_UNSPECIFIED, StopReason

Turn = dict[str, str]  # a `role` and its `content`
Tools = Mapping[str, Mapping[str, Any]]  # by name, each with a `description` and `parameters`
NO_REPLY = "[no reply]"  # providers refuse an empty assistant turn


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Any  # None if they are not JSON


@dataclass
class ToolResult:
    call: ToolCall
    text: str
    png: bytes = b""


@dataclass
class Content:
    """The parts of a reply that have been read so far."""

    token_limit: Any = None  # from the request
    answer: list[str] = field(default_factory=list)
    generated: list[Any] = field(default_factory=list)  # with reasoning and tool calls
    usage: Json = field(default_factory=dict)
    is_usage_partial: bool = False
    web_searches: int = 0  # beyond those that the usage counts
    has_uncounted_work: bool = False
    model: str = ""
    service_tier: Any = None
    stop_reason: StopReason.ValueType = STOP_REASON_UNSPECIFIED
    error: Any = None  # an error inside a reply whose status was 200
    has_output: bool = False
    complete: bool = False

    def take_envelope(self, body: Any) -> None:
        """Reads the fields that are the same in every format."""
        if isinstance(usage := dig(body, "usage"), dict):
            # Later figures are totals, so they replace earlier ones.
            self.usage |= {name: value for name, value in usage.items() if value is not None}
        self.model = str(dig(body, "model") or self.model)
        self.service_tier = dig(body, "service_tier") or self.service_tier
        self.error = dig(body, "error") or self.error

    def add_text(self, *texts: Any) -> None:
        self.answer += [text for text in texts if isinstance(text, str)]


class Api(Protocol):
    NAME: str
    SDK: str  # the package that speaks it
    PATH: str  # below the base URL
    TURNS: str  # the request's key for the conversation
    LIMITS: tuple[str, ...]  # the request's keys for a token limit, the usual one first

    def request(self, model: str, system: str, turns: Sequence[Turn]) -> Json: ...

    def stream_options(self, request: Json) -> Json:
        """The options to add to a streamed request so that its reply reports usage."""

    def json_options(self, name: str, schema: Json) -> list[Json]:
        """The ways to ask for JSON, the strictest first."""

    def tool_options(self, tools: Tools) -> Json: ...

    def for_sending(self, turns: list[Json]) -> list[Json]:
        """Returns the turns with any markers that the provider needs in order to cache them."""

    def user_turn(self, text: str, pictures: Sequence[bytes] = ()) -> Json: ...

    def model_turns(self, reply: Json) -> tuple[list[Json], list[ToolCall]]:
        """Returns the turns that replay a reply, reasoning included, and the reply's tool calls."""

    def result_turns(self, results: Sequence[ToolResult]) -> list[Json]: ...

    def read_whole(self, reply: Json, content: Content) -> None: ...

    def read_event(self, event: Json, content: Content) -> None: ...


def with_readable_arguments(call: Any) -> Any:
    """Replaces arguments that are not JSON, since llama.cpp fails on them even if it wrote them."""
    arguments = dig(call, "arguments")
    is_broken = isinstance(arguments, str) and parsed(arguments) is None
    return call | {"arguments": "{}"} if is_broken else call


def data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
