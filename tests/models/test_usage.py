"""Each shape stands for one call: 1,000 tokens in, of which 700 were read from a cache and 100
written to it where the shape can say so, and 50 out, of which 20 were reasoning."""

import pytest
from anthropic.types import Usage
from openai.types import CompletionUsage
from openai.types.responses import ResponseUsage

from proctor.models.usage import Counts, read_usage
from proctor.runner.answering.replies import reported_spend
from proctor.v1.model_pb2 import Price

CHAT = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
WHOLE = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
BESIDE = {"input_tokens": 200, "output_tokens": 50}
INSIDE = {"cached_tokens": 700, "cache_write_tokens": 100}
ANTHROPIC = {"cache_read_input_tokens": 700, "cache_creation_input_tokens": 100}
WITH_WRITES = {
    "Chat Completions": CompletionUsage(**CHAT, prompt_tokens_details=INSIDE).model_dump(),
    "Responses": ResponseUsage(
        **WHOLE, input_tokens_details=INSIDE, output_tokens_details={"reasoning_tokens": 20}
    ).model_dump(),
    "Messages": Usage(**BESIDE, **ANTHROPIC).model_dump(),
    "LiteLLM": CHAT | ANTHROPIC | {"prompt_tokens_details": {"cached_tokens": 700}},
    "vLLM": CHAT | {"prompt_tokens_details": {"cached_tokens": 700, "created_cache_tokens": 100}},
    "LangChain": WHOLE | {"input_token_details": {"cache_read": 700, "cache_creation": 100}},
    "LangChain, by lifetime": WHOLE
    | {"input_token_details": {"cache_read": 700, "ephemeral_5m_input_tokens": 100}},
    "Pydantic AI": WHOLE
    | {"requests": 1, "cache_read_tokens": 700, "cache_write_tokens": 100, "details": ANTHROPIC},
    "Pydantic AI, of one request": {"input_tokens": 1000, "output_tokens": 50, "details": {}}
    | {"cache_read_tokens": 700, "cache_write_tokens": 100},
    "Messages, with its turns": BESIDE | ANTHROPIC | {"iterations": [BESIDE | {"type": "message"}]},
    "Bedrock's Converse": {"inputTokens": 200, "outputTokens": 50, "totalTokens": 1050}
    | {"cacheReadInputTokens": 700, "cacheWriteInputTokens": 100},
    "Proctor": {key: str(n) for key, n in BESIDE.items()}
    | {"cache_read_tokens": "700", "cache_write_tokens": "100"},
}
READS_ONLY = {
    "DeepSeek": CHAT | {"prompt_cache_hit_tokens": 700, "prompt_cache_miss_tokens": 300},
    "Gemini": {"promptTokenCount": 1000, "cachedContentTokenCount": 700, "totalTokenCount": 1050}
    | {"candidatesTokenCount": 30, "thoughtsTokenCount": 20},
    "with timings": CHAT | {"cached_tokens": 700, "queue_time": 0.2, "tokens_per_second": 90},
}
NOT_UNDERSTOOD = {
    "no figures": {"tokens": 1050},
    "no object": [1000, 50],
    "another cache": WHOLE | {"cachedInputTokens": 700},
    "audio": CHAT | {"prompt_tokens_details": {"audio_tokens": 700}},
    "Gemini's audio": READS_ONLY["Gemini"]
    | {"promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 300}]},
    "a compaction beside the totals": BESIDE | {"iterations": [WHOLE | {"type": "compaction"}]},
    "calls without usage": WHOLE | {"requests": 2, "unmeasured_requests": 1},
    "a tier in its keys": WHOLE | {"input_token_details": {"flex": 300, "flex_cache_read": 700}},
    "a total that does not add up": WHOLE | {"total_tokens": 2000},
    "more cached than given": CHAT | {"cached_tokens": 1001},
    "negative": {"input_tokens": -1, "output_tokens": 50},
}


@pytest.mark.parametrize("shape", WITH_WRITES)
def test_a_shape_with_reads_and_writes(shape):
    assert read_usage(WITH_WRITES[shape]) == Counts(200, 50, 700, 100)


@pytest.mark.parametrize("shape", READS_ONLY)
def test_a_shape_with_reads(shape):
    assert read_usage(READS_ONLY[shape]) == Counts(300, 50, 700)


@pytest.mark.parametrize("shape", NOT_UNDERSTOOD)
def test_a_shape_that_is_not_understood_is_an_unknown_cost(shape):
    spend = reported_spend({"model": "gpt-6.1-sol", "usage": NOT_UNDERSTOOD[shape]}, {})
    assert not spend.HasField("cost_usd")


def test_an_agent_that_reports_langchains_usage_pays_the_cache_price():
    reply = {"model": "gpt-6.1-sol", "usage": WITH_WRITES["LangChain"]}
    standard = (200 * 2 + 700 * 0.1 + 100 * 2.5 + 50 * 10) / 1e6
    assert reported_spend(reply, {}).cost_usd == pytest.approx(standard)
    flex = reported_spend(reply | {"service_tier": "flex"}, {})
    assert flex.cost_usd == pytest.approx(standard / 2)


@pytest.mark.parametrize("model", ["gemini-3.5-flash", "gemini:gemini-3.5-flash"])
def test_an_agent_may_report_a_model_of_any_provider(model):
    assert reported_spend({"model": model, "usage": READS_ONLY["Gemini"]}, {}).cost_usd > 0


def test_a_sum_of_calls_is_not_priced_as_one_long_call():
    def spend(requests, tokens):
        usage = {"requests": requests, "input_tokens": tokens, "output_tokens": 0}
        return reported_spend({"model": "gpt-6.1-sol", "usage": usage}, {})

    assert (spend(10, 200_000).cost_usd, spend(1, 300_000).cost_usd) == pytest.approx((0.4, 1.2))
    long = spend(10, 300_000)
    assert (long.HasField("cost_usd"), long.known_cost_usd) == (False, pytest.approx(0.6))


def test_a_budget_counts_the_known_part_of_a_call_that_compacted():
    usage = NOT_UNDERSTOOD["a compaction beside the totals"]
    spend = reported_spend({"model": "claude-haiku-4-5", "usage": usage}, {})
    assert (spend.HasField("usage"), spend.known_cost_usd) == (False, pytest.approx(0.00045))


@pytest.mark.parametrize(("model", "cost"), [("claude-haiku-4-5", 0.0302), ("house", None)])
def test_searches_add_their_list_price_to_the_users_own_or_are_unknown(model, cost):
    usage = BESIDE | {"server_tool_use": {"web_search_requests": 3}}
    spend = reported_spend({"model": model, "usage": usage}, {model: Price(input=1, output=0)})
    assert (spend.cost_usd if spend.HasField("cost_usd") else None) == pytest.approx(cost)
