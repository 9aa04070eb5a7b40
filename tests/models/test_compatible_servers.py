"""Where llama.cpp differs from the vendors. `make small-model` meets these on the real server."""

from proctor.models.calls import complete, request_for
from proctor.models.conversation import Conversation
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
    chat.say("Is it raining?")
    chat.hear(await ask(chat.request))
    chat.say("Well?")
    await ask(chat.request)
    assert provider.requests[1].turns[1]["type"] == "message"
