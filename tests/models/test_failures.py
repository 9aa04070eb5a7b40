"""What each of the providers' errors comes to."""

import dataclasses
import json

import anthropic
import pytest

from proctor.errors import Misconfigured
from proctor.models.providers import endpoints
from proctor.models.providers.failures import (
    AccountLimit,
    Filtered,
    JsonRefused,
    OptionMentioned,
    OptionRefused,
    Rejected,
    failure,
    is_account_limit,
)
from proctor.models.retries import Outage
from tests.runner.agents import asks_claude
from tests.support.provider import KEY, Refuse
from tests.support.provider.script import NO_QUOTA, SPEND_LIMIT, TIER_CAP

CHAT, RESPONSES = "openai:gpt-6-luna", "openai-responses:gpt-6-luna"
MESSAGES = "anthropic:claude-haiku-5-5"
every_format = pytest.mark.parametrize("model", [CHAT, RESPONSES, MESSAGES])
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
FIRST_TURN = {"model": "m", "messages": [{"role": "user"}], "tools": [], "thinking": {}}
LATER_TURN = FIRST_TURN | {"messages": [{"role": "user"}, {"role": "assistant"}, {"role": "user"}]}
SPENT = json.dumps({"error": {"message": SPEND_LIMIT.message}})


def error(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        (MESSAGES, SPEND_LIMIT),
        (MESSAGES, TIER_CAP),
        (MESSAGES, Refuse(400, "Your credit balance is too low to access the API.")),
        (MESSAGES, Refuse(402, "Pay first.")),
        (CHAT, NO_QUOTA),
        (RESPONSES, NO_QUOTA),
    ],
)
@pytest.mark.parametrize("in_reply", [False, True], ids=["as a status", "after a 200"])
async def test_an_accounts_limit_stops_everything(provider, call, model, refusal, in_reply):
    provider.replies = [dataclasses.replace(refusal, in_reply=in_reply)]
    with pytest.raises(AccountLimit, match=refusal.message):
        await call(model, stream=True)
    assert len(provider.requests) == 1


@every_format
@streamed_or_not
async def test_an_error_after_a_200_is_retried_and_costs_nothing(provider, call, model, stream):
    provider.replies = [Refuse(429, in_reply=True)] * 6 + [Refuse(500, in_reply=True)]
    done = await call(model, stream=stream)
    assert (done.text, done.all_spend) == ("Hello", done.spend)
    # Six is more than an outage may take, so they were taken for a rate limit.
    assert call.find(model)[0].limit.size < float("inf")


@every_format
@streamed_or_not
async def test_a_bad_request_after_a_200_is_not_retried(provider, call, model, stream):
    provider.replies = [Refuse(400, "Flagged.", code="invalid_prompt", in_reply=True)]
    done = await call(model, stream=stream)
    assert (type(done.failure), len(provider.requests)) == (Filtered, 1)


@pytest.mark.parametrize(
    "model", ["openai:gpt-5", "openai-responses:gpt-6-lunar", "anthropic:claude-sonnet-4-5"]
)
async def test_a_retired_or_unknown_model_is_fatal(provider, call, model):
    with pytest.raises(Misconfigured, match="Check the model's name"):
        await call(model)


@every_format
async def test_a_refused_option_is_named(provider, call, model):
    refusal = (await call(model, temprature=0)).failure
    assert (type(refusal), "temprature" in str(refusal)) == (OptionRefused, True)


async def test_a_wrong_address_is_shown(provider, call):
    with pytest.raises(Misconfigured, match=f"the call went to {provider.url}/v1/chat/completions"):
        await call("openai:gpt-5")


def test_only_an_sdks_error_is_taken_for_an_accounts_limit():
    own = type("HTTPException", (Exception,), {"status_code": 400})
    assert not is_account_limit(own("The customer's credit balance is too low"))


def test_an_accounts_limit_is_found_inside_a_frameworks_error(provider):
    provider.replies = [SPEND_LIMIT]
    with pytest.raises(anthropic.BadRequestError) as refusal:
        asks_claude("Hi")
    wrapped, circular = RuntimeError("The model failed"), RuntimeError()
    wrapped.__cause__, circular.__cause__ = refusal.value, circular
    assert is_account_limit(wrapped)
    assert is_account_limit(ExceptionGroup("All models failed", [circular, wrapped]))
    assert not is_account_limit(circular)


@every_format
async def test_a_wrong_key_is_named_and_not_repeated(provider, call, monkeypatch, model):
    for variable in "OPENAI_API_KEY", "ANTHROPIC_API_KEY":
        monkeypatch.setenv(variable, f"{KEY}-old")
    with pytest.raises(Misconfigured, match=r"Check \w+_API_KEY") as refusal:
        await call(model)
    assert KEY not in str(refusal.value)


@every_format
async def test_too_much_context_stops_nothing(provider, call, model):
    assert isinstance((await call(model, text="word " * 10**6)).failure, Rejected)
    assert (await call(model, text="")).text == "Hello"


@pytest.mark.parametrize(
    ("status", "body", "request_", "meaning"),
    [
        (400, error("messages.1.content.0: `thinking` blocks were changed"), FIRST_TURN, Rejected),
        (400, error("In thinking mode, send the reasoning back"), LATER_TURN, Rejected),
        (400, error("None of your tools has this name"), LATER_TURN, Rejected),
        (400, error("tools.0.input_schema: not valid"), FIRST_TURN, OptionRefused),
        (400, error("This model does not support tools"), FIRST_TURN, OptionMentioned),
        (400, error("`thinking` and `top_k` cannot both be set"), FIRST_TURN, OptionMentioned),
        (400, error("Not with this model", param="tools[0].type"), FIRST_TURN, OptionRefused),
        (400, error("The model called a tool that does not exist"), LATER_TURN, Rejected),
        (400, error("The model `m` does not exist."), LATER_TURN, Misconfigured),
        (404, error("Item 'rs_1' not found.", param="input"), LATER_TURN, Rejected),
        (400, error("Filtered for thinking", code="content_filter"), FIRST_TURN, Filtered),
        (403, error("Your input was flagged by moderation", code=403), FIRST_TURN, Filtered),
        (404, error("No endpoints found that support image input"), LATER_TURN, Rejected),
        (400, [error("API key not valid.", code=400)], FIRST_TURN, Misconfigured),
        (429, [error("You exceeded your quota", status="RESOURCE_EXHAUSTED")], FIRST_TURN, Outage),
        (400, error("Model Not Exist"), FIRST_TURN, Misconfigured),
        (404, {"error": "model 'm' not found"}, FIRST_TURN, Misconfigured),
        (502, "<html>Bad gateway: it took too long</html>", FIRST_TURN, Outage),
        (0, error("The host failed", code=502), FIRST_TURN, Outage),
        (0, error("Insufficient credits", code=402), FIRST_TURN, AccountLimit),
        (400, error("Over it", type="budget_exceeded"), LATER_TURN, AccountLimit),
        (400, error("max_tokens must be at least 1, got -186"), FIRST_TURN, Rejected),
        (400, error("Host error", metadata={"raw": "no json_schema"}), FIRST_TURN, JsonRefused),
        (400, error("Host error", metadata={"raw": SPENT}), FIRST_TURN, AccountLimit),
        # The user's own words, repeated in an error, mean nothing.
        (422, error("Bad", input="my credit balance is too low"), FIRST_TURN, Rejected),
    ],
)
def test_an_error_is_read_by_its_shape(status, body, request_, meaning):
    assert type(failure(endpoints.named()["openai"], request_, body, status)) is meaning
