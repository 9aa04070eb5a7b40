"""The real SDKs, as an agent would use them, through the gateway."""

import asyncio
import contextlib
import json

import anthropic
import openai
import pytest

from proctor.gateway.meter import BudgetSpent, Meter
from proctor.models.providers import Providers
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.settings import Settings
from proctor_supervisor.pipes import socket_pipe
from tests.support.provider import KEY, Refuse, Say

HI = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "gpt-4o-mini", "messages": HI}
MESSAGE = {"model": "claude-haiku-4-5", "messages": HI, "max_tokens": 99}
MINI_CALL, HAIKU_CALL = (1000 * 0.15 + 100 * 0.6) / 1e6, (1000 * 1 + 100 * 5) / 1e6


@contextlib.asynccontextmanager
async def gateway(budget=0):
    meter = Meter(Providers(Settings()), {}, budget)
    listener = await asyncio.start_server(
        lambda *ends: meter.serve(socket_pipe(*ends)), "127.0.0.1"
    )
    given = meter.variables(listener.sockets[0].getsockname()[1])
    async with (
        contextlib.aclosing(meter),
        openai.AsyncOpenAI(api_key=meter.token, base_url=given["OPENAI_BASE_URL"]) as meter.openai,
        anthropic.AsyncAnthropic(
            api_key=meter.token, base_url=given["ANTHROPIC_BASE_URL"]
        ) as meter.anthropic,
    ):
        yield meter
    listener.close()


@pytest.fixture
async def meter(provider):
    async with gateway() as opened:
        yield opened


async def spent(meter):
    await meter.aclose()
    return total(meter.calls)


async def test_swaps_the_key_and_passes_the_rest_on(provider, meter):
    reply = await meter.anthropic.beta.messages.create(
        **MESSAGE, betas=["some-beta"], extra_query={"beta": "true"}
    )
    (request,) = provider.requests
    assert (reply.content[0].text, request.body) == ("Hello", MESSAGE)
    assert request.path == "/v1/messages?beta=true"
    assert (request.headers["x-api-key"], request.headers["anthropic-beta"]) == (KEY, "some-beta")
    assert request.headers["anthropic-version"]
    assert (await spent(meter)).cost_usd == pytest.approx(HAIKU_CALL)


async def test_an_anthropic_stream_counts_its_last_total_and_counting_tokens_is_free(meter):
    async with meter.anthropic.messages.stream(**MESSAGE) as stream:
        assert await stream.get_final_text() == "Hello"
    counted = await meter.anthropic.messages.count_tokens(model="claude-haiku-4-5", messages=HI)
    spend = await spent(meter)
    assert (counted.input_tokens, spend.usage.input_tokens, spend.usage.output_tokens) == (
        999,
        1000,
        100,
    )


@pytest.mark.parametrize("asks", [False, True])
async def test_a_chat_stream_is_metered_and_has_usage_only_if_the_agent_asked(meter, asks):
    options = {"stream_options": {"include_usage": True}} if asks else {}
    stream = await meter.openai.chat.completions.create(**CHAT, stream=True, **options)
    assert [not chunk.choices async for chunk in stream] == [False] * 3 + [True] * asks
    spend = await spent(meter)
    assert (spend.cost_usd, spend.estimated) == (pytest.approx(MINI_CALL), False)


@pytest.mark.parametrize(
    ("reply", "last_event", "is_outage"),
    [
        (Say(), "response.completed", False),
        (Say(cut_off=True), "response.incomplete", False),
        (Say("fail"), "response.failed", True),
    ],
)
async def test_every_ending_of_a_response_is_billed(provider, meter, reply, last_event, is_outage):
    cached = {
        "input_tokens": 1000,
        "output_tokens": 100,
        "input_tokens_details": {"cached_tokens": 400},
    }
    reply.usage, provider.replies = cached, [reply]
    stream = await meter.openai.responses.create(model="gpt-4o-mini", input="Hi", stream=True)
    assert [event.type async for event in stream][-1] == last_event
    assert (await spent(meter)).cost_usd == pytest.approx((600 * 0.15 + 400 * 0.075 + 60) / 1e6)
    assert isinstance(meter.trouble, Outage) == is_outage


async def test_compacting_is_billed(meter):
    await meter.openai.responses.compact(model="gpt-4o-mini", input="Hi")
    assert (await spent(meter)).cost_usd == pytest.approx(MINI_CALL)


async def test_a_client_that_hangs_up_has_still_spent(provider, meter):
    provider.replies = [Say(delay=30)]
    with pytest.raises(openai.APITimeoutError):
        await meter.openai.with_options(timeout=2, max_retries=0).chat.completions.create(**CHAT)
    spend = await spent(meter)
    assert spend.usage.input_tokens > 0
    assert spend.cost_usd > 0


@pytest.mark.parametrize("how", ["drop", "error"])
async def test_a_stream_that_breaks_reaches_the_agent_broken(provider, meter, how):
    provider.replies = [Say("Zebras", breaks=how)]
    with pytest.raises(Exception, match=r"Busy|peer closed|Connection"):
        async with meter.anthropic.messages.stream(**MESSAGE) as stream:
            await stream.get_final_text()
    spend = await spent(meter)
    assert (spend.usage.input_tokens, spend.estimated) == (1000, True)
    assert isinstance(meter.trouble, Outage)


async def test_waits_out_a_rate_limit_and_notes_the_wait(provider, meter):
    provider.replies = [Refuse(429, headers={"retry-after": "0.3"})]
    await meter.openai.with_options(max_retries=0).chat.completions.create(**CHAT)
    assert (meter.trouble, len(meter.calls)) == (None, 1)
    assert meter.waited_seconds >= 0.3


async def test_an_outage_reaches_the_agent_as_it_came(provider, meter):
    provider.otherwise = lambda _: Refuse(529, "Overloaded", {"retry-after": "0"})
    with pytest.raises(anthropic.APIStatusError) as refusal:
        await meter.anthropic.messages.create(**MESSAGE)
    assert (refusal.value.status_code, refusal.value.response.headers["retry-after"]) == (529, "0")
    assert (type(meter.trouble), meter.calls, len(provider.requests)) == (Outage, [], 5)


async def test_a_spent_budget_refuses_the_next_call(provider):
    async with gateway(budget=MINI_CALL / 2) as meter:
        await meter.openai.chat.completions.create(**CHAT)
        with pytest.raises(openai.APIStatusError, match="budget"):
            await meter.openai.chat.completions.create(**CHAT)
    assert (type(meter.trouble), len(provider.requests)) == (BudgetSpent, 1)


async def test_a_budget_refuses_a_model_that_it_could_not_count(provider):
    async with gateway(budget=1) as meter:
        with pytest.raises(openai.APIStatusError, match="price of house-model is unknown"):
            await meter.openai.chat.completions.create(model="house-model", messages=HI)
    assert provider.requests == []


async def test_the_token_opens_model_calls_and_nothing_else(provider, meter):
    with pytest.raises(openai.AuthenticationError):
        await meter.openai.with_options(api_key="a guess").chat.completions.create(**CHAT)
    with pytest.raises(openai.NotFoundError):
        await meter.openai.files.list()
    with pytest.raises(openai.BadRequestError, match="metered"):
        await meter.openai.responses.create(model="m", input="Hi", background=True)
    assert provider.requests == []
    assert KEY not in json.dumps(meter.variables(1))
