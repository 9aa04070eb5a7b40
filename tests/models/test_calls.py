"""Model calls through the real SDKs. Each cost is worked out here from the published prices."""

import asyncio
import contextlib
import email.utils
import json
import re
import threading
import time
import typing

import pytest
from anthropic.types.beta import BetaStopReason
from hypothesis import given
from hypothesis import strategies as st

from proctor.messages import stop_name
from proctor.models import tokens
from proctor.models.providers import messages
from proctor.models.providers.provider import APIS
from proctor.models.replies import Reply
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.v1.model_pb2 import Price
from tests.support.models import counts, providers
from tests.support.provider import Refuse, Say, wire
from tests.support.web import dead_port

# Dollars per million tokens.
MINI = "openai:gpt-5.4-mini"  # in 0.75, cached 0.075, out 4.50
RESPONSES = "openai-responses:gpt-5.4-mini"
HAIKU = "anthropic:claude-haiku-4-5"  # in 1, read 0.10, written 1.25 or for an hour 2, out 5
TIERED = "openai:gpt-6.1-sol"  # in 2, out 10; beyond 272,000 tokens of input, 4 and 15
every_format = pytest.mark.parametrize("model", [MINI, RESPONSES, HAIKU])
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


CACHED_CHAT = {
    "prompt_tokens": 1000,
    "completion_tokens": 500,
    "prompt_tokens_details": {"cached_tokens": 800},
    "completion_tokens_details": {"reasoning_tokens": 300},
}
NULL_DETAILS = CACHED_CHAT | {"prompt_tokens_details": None, "completion_tokens_details": None}
CACHED_MESSAGES = {
    "input_tokens": 100,
    "output_tokens": 50,
    "cache_read_input_tokens": 2000,
    "cache_creation_input_tokens": 700,
    "cache_creation": {"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 300},
}


@streamed_or_not
@pytest.mark.parametrize(
    ("model", "usage", "disjoint", "millionths"),
    [
        (MINI, CACHED_CHAT, (200, 800, 0, 500), 200 * 0.75 + 800 * 0.075 + 500 * 4.5),
        (MINI, NULL_DETAILS, (1000, 0, 0, 500), 750 + 500 * 4.5),
        (MINI, {"prompt_tokens": 0, "completion_tokens": 0}, (0, 0, 0, 0), 0),
        (MINI, NULL_DETAILS | {"total_tokens": 1900}, (1000, 0, 0, 900), 750 + 900 * 4.5),
        (HAIKU, CACHED_MESSAGES, (100, 2000, 700, 50), 100 + 200 + 400 * 1.25 + 300 * 2 + 50 * 5),
        (
            TIERED,
            {"prompt_tokens": 300_000, "completion_tokens": 10},
            (300_000, 0, 0, 10),
            1_200_150,
        ),
    ],
    ids=[
        "cached and reasoning",
        "null details",
        "reported zero",
        "only in total",
        "cache writes",
        "tier",
    ],
)
async def test_usage_and_cost(provider, call, stream, model, usage, disjoint, millionths):
    provider.replies = [Say("Grüße", usage)]
    done = await call(model, stream=stream)
    assert (done.text, counts(done.spend), done.spend.estimated) == ("Grüße", disjoint, False)
    assert done.spend.HasField("cost_usd")
    assert done.spend.cost_usd == pytest.approx(millionths / 1e6)


async def test_calls_are_priced_one_by_one_so_their_sum_reaches_no_tier(provider, call):
    provider.otherwise = lambda _: Say(usage={"prompt_tokens": 150_000, "completion_tokens": 0})
    spends = [(await call(TIERED)).spend for _ in range(2)]
    assert total(spends).cost_usd == pytest.approx(300_000 * 2 / 1e6)


async def test_an_unknown_price_is_unknown_until_the_user_gives_one(provider, call):
    provider.otherwise = lambda _: Say(usage=CACHED_MESSAGES)
    unknown = (await call("anthropic:house-model")).spend
    assert (counts(unknown), unknown.HasField("cost_usd")) == ((100, 2000, 700, 50), False)
    assert not total([unknown, total([])]).HasField("cost_usd")
    price = Price(input=2, output=10, cache_read=0, cache_write_1h=4)
    for model in ("anthropic:house-model", HAIKU):
        own = await call(model, {model.partition(":")[2]: price})
        assert own.spend.cost_usd == pytest.approx((100 * 2 + 400 * 2 + 300 * 4 + 50 * 10) / 1e6)


@every_format
@streamed_or_not
async def test_missing_usage_is_estimated_and_marked(provider, call, model, stream):
    provider.replies = [Say("one two three", usage=None)]
    spend = (await call(model, text="Hello world", stream=stream)).spend
    assert (counts(spend), spend.estimated) == ((2, 0, 0, 3), True)
    assert spend.cost_usd > 0


def test_special_tokens_are_counted_as_text():
    assert tokens.count("<|endoftext|>") == 7


@pytest.mark.parametrize("model", [MINI, RESPONSES])
async def test_sends_temperature_only_when_it_is_set(provider, call, model):
    await call(model)
    await call(model, temperature=0)
    assert [request.body.get("temperature") for request in provider.requests] == [None, 0]


@every_format
@pytest.mark.parametrize("status", [429, 500, 529])
async def test_a_passing_failure_is_retried_and_is_no_latency(provider, call, model, status):
    provider.replies = [Refuse(status, headers={"retry-after": "0.3"})]
    started = time.monotonic()
    done = await call(model)
    first, second = provider.requests
    assert (done.text, done.abandoned) == ("Hello", [])
    assert second.time - first.time >= 0.3
    assert done.seconds <= time.monotonic() - started - 0.3


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": email.utils.formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_forms_of_retry_after(headers, seconds):
    assert Outage("", 429, headers).retry_after == seconds


@every_format
async def test_an_outage_ends_in_a_failure_not_an_answer(provider, call, model):
    provider.otherwise = lambda _: Refuse(529, "Overloaded")
    assert str((await call(model)).failure) == f"{model} answered 529: Overloaded"
    assert len(provider.requests) == 5
    provider.otherwise = lambda _: Refuse(429, "Tomorrow", {"retry-after": "86400"})
    assert "429" in str((await call(model)).failure)


@every_format
async def test_a_provider_that_is_down_or_stalls(provider, call, monkeypatch, model):
    provider.replies = [Say(delay=5)]
    stalled = await call(model, timeout=0.2)
    assert "no whole answer in 0.2 s" in str(stalled.failure)
    assert stalled.abandoned[0].estimated
    await call.aclose()
    with dead_port() as port:
        monkeypatch.setenv(
            f"{re.match('[a-z]+', model)[0].upper()}_BASE_URL", f"http://127.0.0.1:{port}"
        )
        assert "cannot reach" in str((await call(model)).failure)


@every_format
@pytest.mark.parametrize("how", ["drop", "error"])
async def test_a_broken_stream_is_no_answer_and_still_costs(provider, call, model, how):
    provider.replies = [Say("Zebras and zebras", breaks=how)]
    done = await call(model, stream=True)
    assert (done.text, counts(done.spend)) == ("Hello", (1000, 0, 0, 100))
    (lost,) = done.abandoned
    assert lost.estimated
    assert lost.usage.input_tokens == (1000 if model == HAIKU else 2)
    assert lost.usage.output_tokens == tokens.count("Zebras a")


async def test_the_limit_adapts_to_a_provider_that_takes_four_at_once(provider, call):
    places, throttled = threading.Semaphore(4), []

    def crowded(request):
        if not places.acquire(blocking=False):
            throttled.append(request)
            return Refuse(429)
        time.sleep(0.05)
        places.release()
        return Say()

    provider.otherwise = crowded
    await call(MINI)
    answers = await asyncio.gather(*(call(MINI) for _ in range(60)))
    assert {answer.text for answer in answers} == {"Hello"}
    assert throttled
    assert call.providers["openai"].limit.size < 30
    assert call.providers["anthropic"].limit.size == float("inf")


@given(cuts=st.lists(st.integers(0, 1500), max_size=8), ending=st.sampled_from([b"\n", b"\r\n"]))
@pytest.mark.parametrize("api", APIS)
def test_any_split_of_a_stream_reads_the_same(api, cuts, ending):
    request = {"model": "m", "stream_options": {"include_usage": True}}
    stream = b"".join(map(wire.sse, getattr(wire, api)(Say("Grüße"), request)[1])).replace(
        b"\n", ending
    )
    reply, passed = Reply(providers()["openai"], APIS[api], request), b""
    reply.is_stream = True
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        passed += b"".join(raw for raw, _ in reply.feed(stream[start:end]))
    assert (passed + reply.finish(), reply.failure(), reply.text) == (stream, None, "Grüße")
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        assert counts(loop.run_until_complete(reply.spend({}))) == (1000, 0, 0, 100)


@every_format
@streamed_or_not
@pytest.mark.parametrize("stop", ["", "cut off", "refused", "tool call"])
async def test_each_format_tells_why_the_model_stopped(provider, call, model, stream, stop):
    provider.replies = [Say("So", stop=stop, calls=[("look", {})] * (stop == "tool call"))]
    done = await call(model, stream=stream)
    assert (done.text, stop_name(done.stop_reason)) == ("So", stop or "unspecified")


async def test_reasoning_and_commentary_are_not_the_answer():
    def message(text, phase):
        parts = [{"type": "output_text", "text": text}]
        return {"type": "message", "role": "assistant", "phase": phase, "content": parts}

    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Bergen?"}]}
    output = [thought, message("Let me think.", "commentary"), message("Oslo", "final_answer")]
    reply = Reply(providers()["openai"], APIS["responses"], {})
    reply.feed(json.dumps({"status": "completed", "output": output}).encode())
    reply.finish()
    assert reply.text == "Oslo"


async def test_responses_leaves_nothing_stored_at_the_provider(provider, call):
    await call(RESPONSES)
    assert provider.requests[0].body["store"] is False


@pytest.mark.parametrize(
    ("api", "body", "meaning"),
    [
        ("chat", {"choices": [{"finish_reason": "content_filter: SAFETY"}]}, "filtered"),
        ("chat", {"choices": [{"finish_reason": "RECITATION", "message": {}}]}, "filtered"),
        ("chat", {"choices": [{"finish_reason": "OTHER", "message": {}}]}, "unfinished"),
        ("chat", {"choices": [{"finish_reason": "server_timeout", "message": {}}]}, "unfinished"),
        ("chat", {"choices": [{"finish_reason": "eos", "message": {}}]}, "unspecified"),
        ("chat", {"choices": [{"finish_reason": "abort", "message": {}}]}, Outage),
        ("messages", {"content": [], "stop_reason": "schema_enforcement_failed"}, "unfinished"),
        (
            "messages",
            {"content": [], "stop_reason": "model_context_window_exceeded"},
            "context full",
        ),
    ],
)
def test_the_endings_of_other_servers(api, body, meaning):
    reply = Reply(providers()["openai"], APIS[api], {})
    reply.feed(json.dumps(body).encode())
    reply.finish()
    failure = reply.failure()
    assert (type(failure) if failure else stop_name(reply.content.stop_reason)) == meaning


def test_every_early_ending_in_anthropics_sdk_is_known():
    normal = set(typing.get_args(BetaStopReason)) - messages.STOP_REASONS.keys()
    assert normal == {"end_turn", "stop_sequence"}


async def test_the_fees_of_openais_own_tools_count(provider):
    async def spend(*output):
        reply = Reply(providers()["openai"], APIS["responses"], {"model": "gpt-5.4-mini"})
        usage = {"input_tokens": 1000, "output_tokens": 0}
        reply.feed(json.dumps({"status": "completed", "output": output, "usage": usage}).encode())
        reply.finish()
        return await reply.spend({})

    actions = "search", "open_page", "search"
    searched = await spend(*({"type": "web_search_call", "action": {"type": a}} for a in actions))
    assert searched.cost_usd == pytest.approx(0.00075 + 2 * 0.01)
    ran_code = await spend({"type": "code_interpreter_call"})
    assert (ran_code.HasField("cost_usd"), ran_code.known_cost_usd) == (False, 0.00075)
