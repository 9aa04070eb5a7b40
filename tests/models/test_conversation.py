"""Tool turns, which the provider refuses unless the model's reasoning goes back with them."""

import pytest

from proctor.models.calls import complete
from proctor.models.conversation import Conversation
from proctor.models.providers.api import ToolResult
from tests.support.provider import Say
from tests.support.provider.catalogue import DEEPSEEK, GEMINI, ROUTED

OPTIONAL = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = {"weather": {"description": "Tells the weather.", "parameters": OPTIONAL}}
THINKERS = [
    "anthropic:claude-sonnet-5-5",
    "openai-responses:gpt-6.1-sol",
    *(f"openai-chat:{name}" for name in (DEEPSEEK, GEMINI, ROUTED)),
]


@pytest.fixture(params=THINKERS)
def chat(request, call):
    conversation = Conversation(*call.find(request.param, stream=True), "Be brief.", TOOLS)
    conversation.add_user_message("Is it raining?")
    return conversation


async def ask(chat):
    done = await complete(chat.request, {}, 60)
    assert done.failure is None
    return chat.add_reply(done)


async def test_calls_are_answered_over_several_turns(provider, chat):
    both = [("weather", {"city": "Oslo"}), ("weather", {})]
    provider.replies = [Say("", calls=both), Say("Once more.", calls=both[:1]), Say("No.")]
    for wanted in both, both[:1]:
        calls = await ask(chat)
        assert [(call.name, call.arguments) for call in calls] == wanted
        chat.add_tool_results([ToolResult(call, "Dry \ud800") for call in calls])
    assert await ask(chat) == []
    assert str(provider.requests[-1].body).count("Dry ?") == 3


async def test_the_provider_would_refuse_a_turn_without_its_reasoning(provider, chat):
    def strip(value):
        if isinstance(value, list):
            return [strip(each) for each in value if each.get("type") not in fields]
        if isinstance(value, dict):
            return {key: strip(each) for key, each in value.items() if key not in fields}
        return value

    fields = "thinking", "reasoning", "reasoning_content", "reasoning_details", "extra_content"
    provider.replies = [Say("", calls=[("weather", {})])]
    chat.add_tool_results([ToolResult(call, "Dry") for call in await ask(chat)])
    key = chat.request.api.TURNS
    stripped = chat.request.with_options({key: strip(chat.request.body[key])})
    assert "answered 400" in str((await complete(stripped, {}, 60)).failure)


async def test_it_goes_on_after_a_turn_that_was_all_thinking(provider, chat):
    provider.replies = [Say("", stop="cut off"), Say("", calls=[("weather", {})])]
    assert await ask(chat) == []
    chat.add_user_message("Use the tools.")
    assert len(await ask(chat)) == 1


async def test_messages_marks_its_tools_and_only_its_latest_turn_for_the_cache(provider, call):
    chat = Conversation(*call.find("anthropic:claude-sonnet-5-5"), "", TOOLS)
    chat.add_user_message("Is it raining?")
    provider.otherwise = lambda _: Say("", calls=[("weather", {})])
    for _ in range(6):
        chat.add_tool_results([ToolResult(call, "Dry") for call in await ask(chat)])
    body = provider.requests[-1].body
    marks = body["tools"][-1]["cache_control"], body["messages"][-1]["content"][-1]["cache_control"]
    assert str(body).count("cache_control") == len(marks)
