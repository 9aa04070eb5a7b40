"""The tests' own provider: its replies fit the SDKs' types, and it refuses what a real one does."""

import anthropic
import openai
import pytest

from tests.support.provider import KEY, Say

HI = {"role": "user", "content": "Hi"}
CHAT = {"model": "gpt-6-luna", "messages": [HI]}
RESPONSE = {"model": "gpt-6-luna", "input": [HI]}
MESSAGE = {"model": "claude-sonnet-5-5", "messages": [HI], "max_tokens": 99}
CALL = {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "Dry"}
USE = {"type": "tool_use", "id": "a", "name": "look", "input": {}}


@pytest.fixture
def send(provider):
    options = {"api_key": KEY, "max_retries": 0, "_strict_response_validation": True}
    with openai.OpenAI(**options) as one, anthropic.Anthropic(**options) as other:

        def send(body):
            if "input" in body:
                return one.responses.create(extra_body=body)
            if "max_tokens" in body and "claude" in body["model"]:
                return other.messages.create(**MESSAGE, extra_body=body)
            return one.chat.completions.create(**CHAT, extra_body=body)

        yield send


@pytest.mark.parametrize("body", [CHAT, RESPONSE, MESSAGE], ids=["chat", "responses", "messages"])
def test_a_reply_fits_the_sdks_own_type(provider, send, body):
    provider.replies = [Say("Zebras", calls=[("look", {})])]
    assert "Zebras" in send(body).to_json()


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (CHAT | {"model": "gpt-5"}, 404, "model_not_found"),
        (MESSAGE | {"model": "claude-sonnet-4-5"}, 404, "not_found_error"),
        (CHAT | {"tools": [{"type": "function", "function": {"name": "a"}}]}, 400, "/v1/responses"),
        (CHAT | {"max_tokens": 9}, 400, "unsupported_parameter"),
        (CHAT | {"messages": [HI | {"content": 7}]}, 400, "messages.0.content"),
        (RESPONSE | {"max_completion_tokens": 9}, 400, "Extra inputs"),
        (RESPONSE | {"text": {"format": {"type": "json_schema"}}}, 400, "text.format"),
        (MESSAGE | {"tools": [{"name": "a", "parameters": {}}]}, 400, "tools.0"),
        (MESSAGE | {"messages": [HI | {"content": " "}]}, 400, "non-empty"),
        (CHAT | {"messages": [HI | {"role": "tool", "tool_call_id": "a"}]}, 400, "follow its call"),
        (RESPONSE | {"input": [HI, CALL]}, 400, "No tool output"),
        (MESSAGE | {"messages": [HI | {"content": [RESULT]}]}, 400, "unexpected `tool_use_id`"),
        (MESSAGE | {"messages": [HI, {"role": "assistant", "content": [USE]}]}, 400, "`thinking`"),
        (MESSAGE | {"system": "word " * 10**6}, 400, "prompt is too long"),
    ],
)
def test_it_refuses(send, body, status, words):
    with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as refusal:
        send(body)
    assert (refusal.value.status_code, words in str(refusal.value.body)) == (status, True)
