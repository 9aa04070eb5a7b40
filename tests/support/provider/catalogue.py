"""Which models there are. The vendors' come from the lists in their pinned SDKs."""

import functools
import inspect
import re
import typing

# Compatible servers. The first ignores what it does not know, as vLLM and llama.cpp do.
HOUSE, DEEPSEEK, GEMINI = "house-model", "deepseek-v4-flash", "gemini-3.5-flash"
ROUTED = "anthropic/claude-sonnet-5.5"  # as OpenRouter names it
COMPATIBLE = HOUSE, f"{HOUSE}-2", DEEPSEEK, GEMINI, ROUTED


@functools.cache
def openai_models():
    """Those with a shutdown date are left out already, so that no test depends on the day."""
    from openai.types.shared import chat_model

    deprecated = inspect.getsource(chat_model).partition("Deprecated values:")[2]
    return set(typing.get_args(chat_model.ChatModel)) - set(re.findall(r'"([\w.-]+)"', deprecated))


@functools.cache
def anthropic_models():
    from anthropic._data import DEPRECATED_MODELS
    from anthropic.types import Model

    listed, _ = typing.get_args(Model)
    return set(typing.get_args(listed)) - set(DEPRECATED_MODELS)


def needs_responses_for_tools(model):
    return bool(re.match(r"gpt-(5\.[6-9]|[6-9])", model))


def thinks(model):
    is_claude_5 = re.match(r"claude-[a-z]+-[5-9]", model)
    return bool(is_claude_5) or needs_responses_for_tools(model) or model in COMPATIBLE[2:]


def context_tokens(model):
    if model in COMPATIBLE:
        return 128_000
    return 1_000_000 if thinks(model) else 400_000 if model.startswith("gpt") else 200_000
