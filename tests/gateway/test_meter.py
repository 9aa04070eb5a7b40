"""The real SDKs, as an agent would use them, through the gateway."""

import asyncio
import contextlib
import dataclasses
import json
import threading

import anthropic
import openai
import pytest

from proctor.errors import BudgetSpent, Misconfigured
from proctor.gateway.meter import Meter
from proctor.models import account
from proctor.models.providers.failures import AccountLimit, Filtered
from proctor.models.retries import Outage
from proctor.models.spend import total
from proctor.tasks import background
from proctor_supervisor.pipes import socket_pipe
from tests.support.accounts import bank
from tests.support.models import providers, providers_file
from tests.support.provider import KEY, Refuse, Say, scripted_provider
from tests.support.provider.catalogue import HOUSE
from tests.support.provider.script import NO_QUOTA, OUTPUT_BLOCKED, SPEND_LIMIT, TIER_CAP

HI = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "gpt-5.4-mini", "messages": HI}
MESSAGE = {"model": "claude-haiku-4-5", "messages": HI, "max_tokens": 99}
RESPONSE = {"model": "gpt-5.4-mini", "input": "Hi"}
MINI_CALL, HAIKU_CALL = (1000 * 0.75 + 100 * 4.5) / 1e6, (1000 * 1 + 100 * 5) / 1e6


@contextlib.asynccontextmanager
async def gateway(own=""):
    meter = Meter(known := providers(), {}, own_provider=own)
    listener = await asyncio.start_server(
        lambda *ends: meter.serve(socket_pipe(*ends)), "127.0.0.1"
    )
    given = meter.variables(listener.sockets[0].getsockname()[1])
    async with (
        contextlib.aclosing(known),
        contextlib.aclosing(meter),
        openai.AsyncOpenAI(api_key=meter.token, base_url=given["OPENAI_BASE_URL"]) as meter.openai,
        anthropic.AsyncAnthropic(
            api_key=meter.token, base_url=given["ANTHROPIC_BASE_URL"]
        ) as meter.anthropic,
    ):
        yield meter
    listener.close()


@contextlib.asynccontextmanager
async def with_budget(usd, home):
    async with bank(home) as opened:
        await opened.new_run("run", usd)
        token = account.current.set(opened.account("run"))
        async with gateway() as meter:
            account.current.reset(token)
            yield meter


@pytest.fixture
async def meter(provider):
    async with gateway() as opened:
        yield opened


async def spent(meter):
    await meter.aclose()
    return total(meter.calls + meter.abandoned)


async def test_swaps_the_key_and_passes_the_rest_on(provider, meter):
    reply = await meter.anthropic.beta.messages.create(
        **MESSAGE, betas=["some-beta"], extra_query={"beta": "true"}
    )
    (request,) = provider.requests
    assert (reply.content[0].text, request.body) == ("Hello", MESSAGE)
    assert request.path == "/v1/messages?beta=true"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.headers["anthropic-beta"] == "some-beta"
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


@pytest.mark.parametrize(("stop", "last_event"), [("", "completed"), ("cut off", "incomplete")])
async def test_every_ending_of_a_response_is_billed(provider, meter, stop, last_event):
    cached = {
        "input_tokens": 1000,
        "output_tokens": 100,
        "input_tokens_details": {"cached_tokens": 400},
    }
    provider.replies = [Say(usage=cached, stop=stop)]
    stream = await meter.openai.responses.create(**RESPONSE, stream=True)
    assert [event.type async for event in stream][-1] == f"response.{last_event}"
    assert (await spent(meter)).cost_usd == pytest.approx((600 * 0.75 + 400 * 0.075 + 450) / 1e6)
    assert meter.call_error is None


async def test_a_response_that_fails_after_its_first_words_is_billed_and_is_an_outage(
    provider, meter
):
    provider.replies = [Say("Zebras", breaks="error")]
    stream = await meter.openai.responses.create(**RESPONSE, stream=True)
    assert [event.type async for event in stream][-1] == "response.failed"
    assert (await spent(meter)).cost_usd > 0
    assert (type(meter.call_error), len(provider.requests)) == (Outage, 1)


async def text_of(meter, api, stream):
    if api == "messages":
        reply = await meter.anthropic.messages.create(**MESSAGE, stream=stream)
    elif api == "chat":
        reply = await meter.openai.chat.completions.create(**CHAT, stream=stream)
    else:
        reply = await meter.openai.responses.create(**RESPONSE, stream=stream)
    return str([event async for event in reply] if stream else reply)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("stream", [False, True])
async def test_an_error_before_any_output_is_retried_unseen(provider, meter, api, stream):
    provider.replies = [Refuse(429, "Slow down", in_reply=True), Refuse(500, in_reply=True)]
    seen = await text_of(meter, api, stream)
    assert ("llo" in seen, "Slow down" in seen, len(provider.requests)) == (True, False, 3)
    spend = await spent(meter)
    assert (meter.call_error, spend.usage.input_tokens, spend.estimated) == (None, 1000, False)


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("messages", SPEND_LIMIT),
        ("messages", TIER_CAP),
        ("responses", dataclasses.replace(NO_QUOTA, in_reply=True)),
    ],
)
async def test_an_accounts_limit_stands_whatever_comes_after(provider, meter, api, refusal):
    provider.replies = [refusal]
    with contextlib.suppress(anthropic.APIError):
        assert refusal.message in await text_of(meter, api, stream=True)
    await text_of(meter, "chat", stream=False)
    await meter.aclose()
    assert (type(meter.call_error), len(provider.requests)) == (AccountLimit, 2)


async def test_a_refused_conversation_is_the_agents_own_affair(provider, meter):
    orphan = {"type": "function_call_output", "call_id": "a", "output": ""}
    with pytest.raises(openai.BadRequestError, match="No tool call found"):
        await meter.openai.responses.create(**RESPONSE | {"input": [orphan]})
    assert (meter.call_error, "No tool call" in str(meter.rejection)) == (None, True)


async def test_an_option_that_a_script_cannot_use_stops_the_run(provider, meter):
    with pytest.raises(openai.BadRequestError, match="max_completion_tokens"):
        await meter.openai.chat.completions.create(**CHAT, max_tokens=9)
    assert type(meter.call_error) is Misconfigured


async def test_it_sends_the_same_account_headers_as_a_direct_call(provider, call, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: wrkspc_1")
    names = "openai-organization", "openai-project", "anthropic-workspace-id"
    its_own = dict.fromkeys(names, "the agent's choice")
    await call("openai:gpt-5.4-mini")
    await call("anthropic:claude-haiku-4-5")
    async with gateway() as meter:
        await meter.openai.chat.completions.create(**CHAT, extra_headers=its_own)
        await meter.anthropic.messages.create(**MESSAGE, extra_headers=its_own)
    sent = [[request.headers[name] for name in names] for request in provider.requests]
    assert sent == [["org-1", "proj_1", None], [None, None, "wrkspc_1"]] * 2


async def test_it_routes_by_provider(provider, monkeypatch, tmp_path):
    with scripted_provider() as house:
        providers_file(monkeypatch, tmp_path, house=("chat", house))
        async with gateway(own="house") as meter:
            await meter.openai.chat.completions.create(model=HOUSE, messages=HI)
            await meter.anthropic.messages.create(**MESSAGE)
    assert [request.body["model"] for request in house.requests] == [HOUSE]
    assert [each.path for each in provider.requests] == ["/v1/messages"]


async def test_compacting_is_billed(meter):
    await meter.openai.responses.compact(model="gpt-5.4-mini", input="Hi")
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
    assert isinstance(meter.call_error, Outage)


async def test_waits_out_a_rate_limit_and_notes_the_wait(provider, meter):
    provider.replies = [Refuse(429, headers={"retry-after": "0.3"})]
    await meter.openai.with_options(max_retries=0).chat.completions.create(**CHAT)
    assert (meter.call_error, len(meter.calls)) == (None, 1)
    assert meter.waited_seconds >= 0.3


async def test_an_outage_reaches_the_agent_as_it_came(provider, meter):
    provider.otherwise = lambda _: Refuse(529, "Overloaded", {"retry-after": "0"})
    with pytest.raises(anthropic.APIStatusError) as refusal:
        await meter.anthropic.messages.create(**MESSAGE)
    assert (refusal.value.status_code, refusal.value.response.headers["retry-after"]) == (529, "0")
    assert (type(meter.call_error), meter.calls, len(provider.requests)) == (Outage, [], 5)


@contextlib.asynccontextmanager
async def unfinished_call(provider, meter):
    """A call that is still waiting for its reply when the step ends."""
    provider.replies, before = [Say(delay=30)], len(provider.requests)
    async with background(meter.anthropic.messages.create(**MESSAGE)):
        while len(provider.requests) == before:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        yield
        await meter.aclose()


async def test_a_call_that_is_cut_off_does_not_hide_anothers_outage(provider, meter):
    provider.otherwise = lambda _: Refuse(529, "Overloaded", {"retry-after": "0"})
    async with unfinished_call(provider, meter):
        with pytest.raises(anthropic.APIStatusError):
            await meter.anthropic.messages.create(**MESSAGE)
    assert isinstance(meter.call_error, Outage)
    assert meter.errors_by_model == {MESSAGE["model"]: meter.call_error}


async def test_nor_that_another_was_filtered(provider, meter):
    provider.otherwise = lambda _: OUTPUT_BLOCKED
    async with unfinished_call(provider, meter):
        with pytest.raises(anthropic.BadRequestError):
            await meter.anthropic.messages.create(**MESSAGE)
    assert (type(meter.rejection), meter.last_answer) == (Filtered, None)


async def test_nor_another_calls_answer(provider, meter):
    provider.otherwise = lambda _: Say("Half of", stop="cut off")
    async with unfinished_call(provider, meter):
        await meter.anthropic.messages.create(**MESSAGE)
    assert meter.last_answer.text == "Half of"


async def test_but_it_shows_that_the_agent_went_on_after_a_refusal(provider, meter):
    provider.otherwise = lambda _: OUTPUT_BLOCKED
    with pytest.raises(anthropic.BadRequestError):
        await meter.anthropic.messages.create(**MESSAGE)
    async with unfinished_call(provider, meter):
        assert type(meter.rejection) is Filtered
    assert meter.rejection is None


async def test_an_unfinished_stream_is_the_answer_if_there_is_no_other(provider, meter):
    closing = threading.Event()
    provider.replies = [Say(breaks="drop", closes=closing), OUTPUT_BLOCKED]
    async with meter.anthropic.messages.stream(**MESSAGE) as stream:
        heard = await anext(stream.text_stream)
        with pytest.raises(anthropic.BadRequestError):
            await meter.anthropic.messages.create(**MESSAGE)
        await meter.aclose()
    closing.set()
    assert meter.last_answer.text == heard != ""


async def test_a_retry_before_a_broken_stream_is_closed_shows_that_the_agent_went_on(
    provider, meter
):
    closing = threading.Event()
    provider.replies = [Say(breaks="error", closes=closing)]
    async with meter.anthropic.messages.stream(**MESSAGE) as stream:
        with pytest.raises(anthropic.APIError):
            await stream.get_final_text()
    await meter.anthropic.messages.create(**MESSAGE)
    closing.set()
    while not meter.abandoned:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    assert meter.final_failure is None


async def test_a_spent_budget_refuses_the_next_call(provider, tmp_path):
    async with with_budget(MINI_CALL / 2, tmp_path) as meter:
        await meter.openai.chat.completions.create(**CHAT)
        with pytest.raises(openai.APIStatusError, match="budget"):
            await meter.openai.chat.completions.create(**CHAT)
    assert (type(meter.call_error), len(provider.requests)) == (BudgetSpent, 1)


async def test_a_stream_that_broke_counts_against_the_budget(provider, tmp_path):
    provider.replies = [Say("", breaks="error")]
    async with with_budget(HAIKU_CALL * 1.1, tmp_path) as meter:
        await text_of(meter, "messages", stream=True)
        with pytest.raises(anthropic.APIStatusError, match="budget"):
            await text_of(meter, "messages", stream=True)


async def test_a_budget_refuses_a_model_that_it_could_not_count(provider, tmp_path):
    async with with_budget(1, tmp_path) as meter:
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


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize(
    "garbage",
    [
        b"SSH-2.0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\nno",
    ],
    ids=["not HTTP", "not gzip"],
)
async def test_a_server_that_answers_garbage_is_an_outage(provider, monkeypatch, api, garbage):
    async def answer(reader, writer):
        await reader.readuntil(b"}")
        writer.write(garbage)
        writer.close()

    with contextlib.closing(await asyncio.start_server(answer, "127.0.0.1")) as server:
        for name in "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL":
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        async with gateway() as meter:
            with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)):
                await text_of(meter, api, stream=False)
    assert isinstance(meter.call_error, Outage)
    assert "the gateway failed" not in str(meter.call_error)


async def test_a_fault_in_the_gateway_is_not_the_agents(meter, monkeypatch):
    monkeypatch.setattr("proctor.models.replies.Reply.finish", lambda _: 1 / 0)
    with pytest.raises(openai.InternalServerError, match="the gateway failed"):
        await meter.openai.chat.completions.create(**CHAT)
    assert isinstance(meter.call_error, Outage)
