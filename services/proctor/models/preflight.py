"""One small call that checks whether a model can do its job, before a run spends money."""

import base64
from collections.abc import Awaitable, Callable

from proctor.display import one_line
from proctor.errors import BadInput, Misconfigured
from proctor.messages import model_name
from proctor.models.calls import Completion, complete, request_for
from proctor.models.conversation import Conversation
from proctor.models.prices import Prices
from proctor.models.providers import Providers
from proctor.models.providers.api import Tools
from proctor.models.providers.failures import Rejected, WrongApi
from proctor.models.providers.provider import Provider, Unreachable, usable_apis
from proctor.v1.model_pb2 import Model
from proctor.v1.preflight_pb2 import (
    ROLE_AGENT_WITH_TOOLS,
    ROLE_CODING_AGENT,
    CheckModelRequest,
    ModelCheck,
)
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED

# Makes the call that a role needs, and returns the completion and any warning.
Probe = Callable[[Provider, Model, Prices], Awaitable[tuple[Completion, str]]]
OPENING = "Proctor is checking that it can call you."
TIMEOUT_SECONDS = 120
_READY: Tools = {
    "ready": {
        "description": "Says that you are ready.",
        "parameters": {"type": "object", "properties": {"word": {"type": "string"}}},
    }
}
_WHITE_SQUARE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAAAAACPAi4CAAAAK0lEQVR42u3MMREAAAgEoNf+nTWEmwcBqMlNRyAQ"
    "CAQCgUAgEAgEAsHzYAFQLQF/OJ8+2wAAAABJRU5ErkJggg=="
)


async def check_model(request: CheckModelRequest, providers: Providers, probe: Probe) -> ModelCheck:
    check = request.check
    try:
        provider = providers[check.model.provider]
        done, warning = await _probe_with_format_fallback(provider, check, request.prices, probe)
    except (BadInput, Misconfigured) as error:
        check.outcome, check.reason = OUTCOME_FAILED, _cause(error, check.model)
        return check
    check.spend.CopyFrom(done.all_spend)
    check.outcome, check.reason = OUTCOME_PASSED, warning
    if done.failure:
        # An outage says nothing about the set-up, and may be over by the time the model is needed.
        is_wrong = isinstance(done.failure, Rejected | Unreachable)
        check.outcome = OUTCOME_FAILED if is_wrong else OUTCOME_UNSCORED
        check.reason = _cause(done.failure, check.model)
    if isinstance(done.failure, Unreachable):
        check.reason += f". Check {provider.endpoint.url_setting}."
    return check


async def check_agent_model(request: CheckModelRequest, providers: Providers) -> ModelCheck:
    has_tools = request.check.role in (ROLE_CODING_AGENT, ROLE_AGENT_WITH_TOOLS)
    return await check_model(request, providers, _calls_a_tool if has_tools else _answers)


async def probe_tools_and_vision(
    tools: Tools, name: str, provider: Provider, model: Model, prices: Prices
) -> tuple[Completion, str]:
    """Probes with a picture, then without. A tester can do most of its work without pictures."""
    done, warning = await _calls_a_tool(provider, model, prices, tools, name, _WHITE_SQUARE)
    if not isinstance(done.failure, Rejected | Unreachable):  # some servers hang up on pictures
        return done, warning
    done, warning = await _calls_a_tool(provider, model, prices, tools, name)
    blind = "it refuses pictures, so a check that needs one will be UNSCORED"
    return done, f"{warning}; {blind}" if warning else blind


def _cause(error: Exception, model: Model) -> str:
    """Describes the error without the model's name, which the report shows just before it."""
    words, name = one_line(str(error), limit=600), f"{model_name(model)} "
    return f"it {words.removeprefix(name)}" if words.startswith(name) else words


async def _probe_with_format_fallback(
    provider: Provider, check: ModelCheck, prices: Prices, probe: Probe
) -> tuple[Completion, str]:
    model = Model()
    model.CopyFrom(check.model)
    model.api = provider.api_for(model, check.apis).NAME
    try:
        return await probe(provider, model, prices)
    except WrongApi:
        others = [name for name in usable_apis(provider.endpoint, check.apis) if name != model.api]
        if not (provider.endpoint.is_api_open and others):
            raise
    model.api = check.needed_api = others[0]
    return await probe(provider, model, prices)


async def _answers(provider: Provider, model: Model, prices: Prices) -> tuple[Completion, str]:
    # Options may ask for JSON, which OpenAI allows only if the prompt has that word.
    turn = {"role": "user", "content": f"{OPENING} Just say OK, as JSON if you must."}
    return await complete(request_for(provider, model, "", [turn]), prices, TIMEOUT_SECONDS), ""


async def _calls_a_tool(
    provider: Provider,
    model: Model,
    prices: Prices,
    tools: Tools = _READY,
    name: str = "ready",
    png: bytes = b"",
) -> tuple[Completion, str]:
    chat = Conversation(provider, model, "", tools)
    chat.add_user_message(
        f"{OPENING} Call the tool `{name}` now, with any arguments.", [png] if png else []
    )
    done = await complete(chat.request, prices, TIMEOUT_SECONDS)
    if done.failure or chat.add_reply(done):
        return done, ""
    return done, "it was asked to call a tool and did not, so it may not support tools"
