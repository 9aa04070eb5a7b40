"""Where llama.cpp differs from the vendors. `make small-model` meets these on the real server."""

import pytest

from proctor.models.calls import complete, request_for
from proctor.models.conversation import Conversation
from proctor.models.documents import dig
from proctor.models.providers.api import ToolResult
from proctor.v1.model_pb2 import STOP_REASON_CUT_OFF, STOP_REASON_UNSPECIFIED
from tests.support.provider import Say

RESPONSES = "openai-responses:house-model"
TOOLS = {"weather": {"description": "Tells the weather.", "parameters": {"type": "object"}}}


async def ask(request):
    done = await complete(request, {}, 60)
    assert done.failure is None
    return done


async def test_an_earlier_answer_is_sent_with_its_type(provider, call):
    turns = [{"role": role, "content": "Hi"} for role in ("user", "assistant", "user")]
    await ask(request_for(*call.find(RESPONSES), "", turns))
    assert provider.requests[0].turns[1] == {"type": "message", **turns[1]}


async def test_an_empty_reply_goes_back_with_its_type(provider, call):
    provider.replies = [Say("")]
    chat = Conversation(*call.find(RESPONSES), "", TOOLS)
    chat.add_user_message("Is it raining?")
    chat.add_reply(await ask(chat.request))
    chat.add_user_message("Well?")
    await ask(chat.request)
    assert provider.requests[1].turns[1]["type"] == "message"


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    ("written", "stop_reason"), [(19, STOP_REASON_UNSPECIFIED), (20, STOP_REASON_CUT_OFF)]
)
async def test_a_completed_response_that_fills_its_limit_is_cut_off(
    provider, call, stream, written, stop_reason
):
    provider.replies = [Say(usage={"input_tokens": 5, "output_tokens": written})]
    done = await call(RESPONSES, stream=stream, max_output_tokens=20)
    assert (done.text, done.stop_reason) == ("Hello", stop_reason)


@pytest.mark.parametrize(
    ("model", "in_reply", "in_request"),
    [
        (
            "openai-chat:house-model",
            ("choices", 0, "message", "tool_calls", 0, "function"),
            (1, "tool_calls", 0, "function"),
        ),
        (RESPONSES, ("output", 0), (1,)),
    ],
    ids=["chat", "responses"],
)
@pytest.mark.parametrize(
    ("written", "read", "sent"), [('{"ci', None, "{}"), ('{"a":1}', {"a": 1}, '{"a":1}')]
)
async def test_only_readable_arguments_go_back(
    provider, call, model, in_reply, in_request, written, read, sent
):
    provider.replies = [Say("", calls=[("weather", {})])]
    chat = Conversation(*call.find(model), "", TOOLS)
    chat.add_user_message("Is it raining?")
    done = await ask(chat.request)
    dig(done.events[-1], *in_reply)["arguments"] = written
    [use] = chat.add_reply(done)
    chat.add_tool_results([ToolResult(use, "Try again.")])
    await ask(chat.request)
    assert use.arguments == read
    assert dig(provider.requests[1].turns, *in_request, "arguments") == sent
