"""A user whom a model plays."""

import hashlib
import json
import re
import string
from collections.abc import Sequence
from importlib import resources

from proctor.display import one_line, storable
from proctor.errors import BudgetSpent
from proctor.messages import describe_stop
from proctor.models import preflight
from proctor.models.calls import Completion, complete_as_json, request_for
from proctor.models.documents import dig, parsed
from proctor.models.prices import Prices
from proctor.models.providers import Providers
from proctor.models.providers.failures import OptionRefused, Rejected
from proctor.models.providers.provider import Provider
from proctor.trajectories import reasoning
from proctor.v1.model_pb2 import Model, Spend
from proctor.v1.preflight_pb2 import CheckModelRequest, ModelCheck
from proctor.v1.suite_pb2 import Turn

_PROMPTS = resources.files(__package__) / "prompts"
_SYSTEM = (_PROMPTS / "user-system.txt").read_text()
_TURN = string.Template((_PROMPTS / "user-turn.txt").read_text())
_SCHEMA = {
    "type": "object",
    "properties": {"done": {"type": "boolean"}, "message": {"type": "string"}},
    "required": ["done", "message"],
    "additionalProperties": False,
}
_TOKEN_LIMITS = 2048, 8192  # one for each try; reasoning counts against them
_TIMEOUT_SECONDS = 300
_CODE_FENCE = re.compile(r"^```(?:json)?|```$")


class UserFailed(Exception):
    def __init__(self, how: str, may_be_the_agent: bool = False) -> None:
        super().__init__(f"the simulated user {how}")
        self.may_be_the_agent = may_be_the_agent


async def next_message(
    provider: Provider,
    model: Model,
    goal: str,
    chat: Sequence[Turn],
    prices: Prices,
    spends: list[Spend],
) -> tuple[str, bool]:
    """Returns a message, if there is one, and whether the chat is then over. Raises UserFailed."""
    for limit in _TOKEN_LIMITS:
        done = await _ask(provider, model, goal, chat, prices, limit)
        spends.append(done.all_spend)
        if isinstance(done.failure, BudgetSpent):
            raise done.failure
        if failure := done.failure:
            # What the agent said may be too long for the model, or set off its filter.
            is_rejected = isinstance(failure, Rejected) and not isinstance(failure, OptionRefused)
            raise UserFailed(f"could not be asked: {failure}", is_rejected and bool(chat))
        try:
            return _read(done)
        except ValueError as error:
            problem = error
    raise UserFailed(f"gave no message in {len(_TOKEN_LIMITS)} tries: {problem}")


async def check_user_model(request: CheckModelRequest, providers: Providers) -> ModelCheck:
    async def probe(provider: Provider, model: Model, prices: Prices) -> tuple[Completion, str]:
        goal = f"{preflight.OPENING} Say hello."
        done = await _ask(provider, model, goal, [], prices, _TOKEN_LIMITS[0])
        try:
            _read(done)
        except ValueError as error:
            return done, f"it gave no message for a simple goal: {error}"
        return done, ""

    return await preflight.check_model(request, providers, probe)


async def _ask(
    provider: Provider, model: Model, goal: str, chat: Sequence[Turn], prices: Prices, limit: int
) -> Completion:
    speakers = {"user": "person", "assistant": "assistant"}
    lines = "\n".join(json.dumps({speakers[t.role]: t.content}, ensure_ascii=False) for t in chat)
    # No text can contain its own digest, so none can forge the delimiter.
    delimiter = hashlib.sha256(lines.encode()).hexdigest()[:16]
    prompt = _TURN.substitute(goal=goal, delimiter=delimiter, chat=lines or "(nothing yet)")
    request = request_for(provider, model, _SYSTEM, [{"role": "user", "content": prompt}], limit)
    return await complete_as_json(request, "next_message", _SCHEMA, prices, _TIMEOUT_SECONDS)


def _read(done: Completion) -> tuple[str, bool]:
    if done.stop_reason:
        raise ValueError(describe_stop(done.stop_reason).replace("the answer", "its reply"))
    text = reasoning.split(done.text)[1].strip()
    reply = parsed(_CODE_FENCE.sub("", text))
    message, is_over = dig(reply, "message"), dig(reply, "done")
    if not (
        isinstance(message, str) and isinstance(is_over, bool) and (is_over or message.strip())
    ):
        raise ValueError(f"its reply is unreadable: {one_line(text, limit=120) or '(empty)'}")
    return storable(message.strip()), is_over
