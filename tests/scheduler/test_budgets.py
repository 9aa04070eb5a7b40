"""A budget is a limit at any concurrency, whoever spends, and costs nothing far from it."""

import asyncio
import json
import threading
import time

import pytest

from proctor.models.preflight import OPENING
from proctor.models.prices import Seller
from proctor.models.providers import chat
from proctor.models.reservations import estimate_for
from proctor.sandboxes.sandbox import MAX_CONNECTIONS
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import Price
from proctor.v1.run_pb2 import RUN_STATE_BUDGET_SPENT, RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from tests.support.command import eventually
from tests.support.provider import ASK, CALL, MINI, Refuse, Say, verdict
from tests.support.services import served
from tests.support.web import web_server

AGENT = Agent(model=MINI)
CHEAP = Say(usage={"prompt_tokens": 1, "completion_tokens": 0})
LONG = {"prompt_tokens": 10, "completion_tokens": 4400}
DEAR = (10 * 0.75 + 4400 * 4.5) / 1e6  # about two cents
SECRET = "a-secret-of-the-capped"
# Makes as many calls at once as its input says, and keeps their connections open.
FLOOD = r"""
exec python3 -SE - "$1" <<'END'
import http.client, json, os, sys
links = [http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
         for _ in range(int(sys.argv[1]))]
body = json.dumps({"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": "hi"}]})
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
for link in links:
    link.request("POST", "/v1/chat/completions", body, key)
print(sum(link.getresponse().status == 200 for link in links))
END
"""


def cases(count, expect="hello"):
    return [{"input": f"q{n}", "expect": expect} for n in range(count)]


def assert_kept(run, budget, really_spent, call):
    has_more = run.finished_trial_count < run.trial_count
    assert run.state == (RUN_STATE_BUDGET_SPENT if has_more else RUN_STATE_COMPLETED), run.reason
    assert run.reason.endswith("is spent; run `proctor retry` to continue")
    assert budget <= really_spent <= budget + call
    assert run.spent_usd == pytest.approx(really_spent, abs=1e-5)


async def test_one_cheap_case_opens_no_floodgate(provider, with_models):
    provider.replies, provider.otherwise = [CHEAP], lambda _: Say(usage=LONG, delay=0.05)
    run, trials = await with_models.run(
        await with_models.suite(cases(200), [AGENT], budget_usd=0.1, concurrency=64)
    )
    assert_kept(run, 0.1, (len(provider.requests) - 1) * DEAR, DEAR)
    assert [trial.outcome for trial in trials] == [OUTCOME_PASSED] * len(provider.requests)


async def test_nor_does_it_for_an_agent_that_pays_for_itself(with_models):
    def reply(usage):
        said = {"output": "hello", "model": MINI["name"], "usage": usage}
        return 200, "application/json", json.dumps(said)

    class Pages(dict):
        def get(self, *_):
            return reply(LONG if site.requests[1:] else CHEAP.usage)

    with web_server() as site:
        site.pages = Pages()
        agents = [Agent(http={"url": site.url})]
        run, _ = await with_models.run(
            await with_models.suite(cases(200), agents, budget_usd=0.1, concurrency=64)
        )
    assert_kept(run, 0.1, (len(site.requests) - 1) * DEAR, DEAR)


async def test_nor_do_calls_that_were_refused(provider, with_models):
    provider.replies = [Refuse(400, "context length exceeded: too long")] * 16
    usage, call = {"prompt_tokens": 0, "completion_tokens": 30_000}, 30_000 * 4.5e-6
    provider.otherwise = lambda _: Say(usage=usage, delay=0.2)
    run, _ = await with_models.run(
        await with_models.suite(cases(40), [AGENT], budget_usd=0.5, concurrency=16)
    )
    assert_kept(run, 0.5, (len(provider.requests) - 16) * call, call)


async def test_questions_that_time_out_count_as_the_dearest_answer(with_models):
    class Pages(dict):
        def get(self, *_):
            time.sleep(3 if site.requests[1:] else 0)
            said = {"output": "hello", "model": MINI["name"], "usage": LONG}
            return 200, "application/json", json.dumps(said)

    with web_server() as site:
        site.pages = Pages()
        agents = [Agent(http={"url": site.url})]
        run, _ = await with_models.run(
            await with_models.suite(cases(12), agents, budget_usd=0.05, timeout_seconds=1)
        )
    assert run.state == RUN_STATE_BUDGET_SPENT
    assert (len(site.requests), run.spent_usd) == (3, pytest.approx(3 * DEAR))


async def test_a_last_call_that_times_out_is_recorded(provider, with_models):
    provider.replies, provider.otherwise = [Say()], lambda _: Say(delay=30)
    spec = await with_models.suite(cases(2), [AGENT], timeout_seconds=1, concurrency=1)
    assert (await with_models.run(spec))[0].spent_usd == pytest.approx(2 * CALL)


async def test_a_limit_that_a_token_got_later_stops_its_run(provider, tmp_path, monkeypatch):
    provider.otherwise = lambda _: Say(usage=LONG, delay=0.05)
    tokens = {"tokens": f"capped:submit:{SECRET}", "service_token": SECRET[::-1]}
    async with served(tmp_path, lease_seconds=5, **tokens) as connect:
        capped = connect(SECRET)
        run = await capped.client.create_run(await capped.suite(cases(600), [AGENT], concurrency=1))
        monkeypatch.setattr("proctor.rpc.access.Tokens.monthly_usd", lambda *_: 0.05)
        run, _ = await capped.finish(run)
    assert run.state == RUN_STATE_BUDGET_SPENT
    assert "the token 'capped' has spent" in run.reason


async def test_scripts_that_loop_share_one_budget(provider, with_models):
    provider.otherwise = lambda _: Say(usage=LONG)
    agent = await with_models.script("loops", f"{ASK}while true; do ask hi; done")
    run, trials = await with_models.run(await with_models.suite(cases(4), [agent], budget_usd=0.2))
    assert_kept(run, 0.2, len(provider.requests) * DEAR, DEAR)
    assert "The budget cut some trials off" in await with_models.client.report(run.id, "text")
    assert [trial.reason.endswith("budget is spent") for trial in trials] == [True] * 4


@pytest.mark.slow
async def test_no_script_starts_once_another_run_has_spent_the_token(provider, tmp_path):
    provider.otherwise = lambda _: Say(usage=LONG)
    tokens = {"tokens": f"capped:submit:{SECRET}:0.05", "service_token": SECRET[::-1]}
    async with served(tmp_path, **tokens) as connect:
        capped = connect(SECRET)
        spec = await capped.suite(cases(20), [await capped.script("asks", f"{ASK}ask hi")])
        started = [await capped.client.create_run(spec) for _ in range(2)]
        runs = [(await capped.finish(run))[0] for run in started]
    assert ({run.state for run in runs}, len(provider.requests)) == ({RUN_STATE_BUDGET_SPENT}, 3)
    assert max(run.finished_trial_count for run in runs) < 10


async def test_a_script_cannot_pass_it_with_many_calls_at_once(provider, with_models):
    provider.otherwise = lambda _: Say(usage=LONG, delay=0.05)
    flood = [{"input": "50", "expect": "50"}]
    agent = await with_models.script("floods", FLOOD)
    run, _ = await with_models.run(await with_models.suite(flood, [agent], budget_usd=0.1))
    assert_kept(run, 0.1, len(provider.requests) * DEAR, DEAR)


async def test_a_judge_cannot_pass_it_with_many_criteria_at_once(provider, with_models):
    provider.otherwise = lambda r: Say(verdict("yes").text, LONG) if r.is_judging else CHEAP
    expect = [{"judge": f"Has virtue {n}"} for n in range(30)]
    run, _ = await with_models.run(
        await with_models.suite(cases(1, expect), [AGENT], judge=MINI, budget_usd=0.1)
    )
    assert_kept(run, 0.1, (len(provider.requests) - 1) * DEAR, DEAR)


@pytest.mark.slow
async def test_a_token_keeps_its_limit_over_runs_at_high_concurrency(provider, tmp_path):
    provider.replies, provider.otherwise = [CHEAP] * 3, lambda _: Say(usage=LONG, delay=0.05)
    async with served(
        tmp_path, tokens=f"capped:submit:{SECRET}:1", service_token=SECRET[::-1]
    ) as connect:
        capped = connect(SECRET)
        spec = await capped.suite(cases(600), [AGENT], concurrency=500)
        started = [await capped.client.create_run(spec) for _ in range(3)]
        runs = [(await capped.finish(run))[0] for run in started]
    really_spent = (len(provider.requests) - 3) * DEAR
    assert 1 <= really_spent <= 1 + DEAR
    assert sum(run.spent_usd for run in runs) == pytest.approx(really_spent, abs=1e-5)
    assert all("the token 'capped' has spent" in run.reason for run in runs)


async def test_far_from_its_limit_a_run_has_all_its_calls_in_flight_at_once(provider, with_models):
    together = threading.Barrier(32, timeout=60)
    provider.otherwise = lambda _: (together.wait(), Say())[1]
    spec = await with_models.suite(cases(64), [AGENT], budget_usd=10, concurrency=32)
    assert {trial.outcome for trial in await with_models.trials(spec)} == {OUTCOME_PASSED}


async def test_usage_that_stops_being_readable_counts_as_what_was_reserved(provider, with_models):
    provider.otherwise = lambda _: Say(usage={"units": 5})
    run, _ = await with_models.run(await with_models.suite(cases(200), [AGENT], budget_usd=1))
    assert run.state == RUN_STATE_BUDGET_SPENT
    assert 1 <= run.spent_usd <= 1.15
    assert len(provider.requests) <= 1 / (8192 * 4.5e-6)
    assert "calls whose cost was not seen" in run.reason


@pytest.mark.parametrize("kind", ["model", "script"])
async def test_calls_that_are_given_up_are_no_way_around_it(provider, with_models, kind):
    provider.replies, provider.otherwise = [CHEAP], lambda _: Say(usage=LONG, delay=30)
    agent = AGENT if kind == "model" else await with_models.script("asks", f"{ASK}ask hi")
    spec = await with_models.suite(cases(40), [agent], budget_usd=0.1, timeout_seconds=1)
    run, _ = await with_models.run(spec)
    assert run.state == RUN_STATE_BUDGET_SPENT
    assert (len(provider.requests) - 1) * DEAR <= 0.1 <= run.spent_usd


@pytest.mark.parametrize("budget", [0, 100])
@pytest.mark.parametrize("kind", ["model", "script", "judge"])
async def test_calls_in_flight_at_a_cancel_are_recorded(provider, with_models, kind, budget):
    provider.replies = [Say(verdict("yes").text)]
    provider.otherwise = lambda _: Say(delay=60)
    agents = {
        "model": AGENT,
        "script": await with_models.script("asks", f"{ASK}ask hi"),
        "judge": await with_models.script("says", "echo hello"),
    }
    judged = {"judge": MINI} if kind == "judge" else {}
    suite = cases(4, {"judge": "Greets"} if judged else "hello")
    spec = await with_models.suite(suite, [agents[kind]], budget_usd=budget, **judged)
    run = await with_models.client.create_run(spec)
    async for event in with_models.client.watch(run.id):
        if event.HasField("trial_finished"):
            break
    await asyncio.to_thread(eventually, lambda: len(provider.requests) == 4)
    assert (await with_models.client.cancel_run(run.id)).spent_usd == pytest.approx(4 * CALL)


async def test_preflights_are_reserved_too(provider, with_models):
    provider.on_preflight = lambda _: Say(OPENING, LONG, delay=0.05)
    agents = [
        Agent(name=f"a{n}", model=MINI | {"options_json": f'{{"seed": {n}}}'}) for n in range(20)
    ]
    run, _ = await with_models.run(await with_models.suite(cases(1), agents, budget_usd=0.05))
    assert_kept(run, 0.05, len(provider.preflights) * DEAR, DEAR)


@pytest.mark.slow
async def test_a_sandbox_has_only_so_many_connections_and_the_rest_wait(provider, with_models):
    count, seen = MAX_CONNECTIONS + 20, []

    def reply(_):
        eventually(lambda: len(provider.requests) >= MAX_CONNECTIONS)
        if not seen:
            threading.Event().wait(0.5)  # for any more to arrive
            seen.append(len(provider.requests))
        return Say()

    provider.otherwise = reply
    flood = [{"input": str(count), "expect": str(count)}]
    spec = await with_models.suite(flood, [await with_models.script("floods", FLOOD)])
    (trial,) = await with_models.trials(spec)
    assert (trial.outcome, seen[0]) == (OUTCOME_PASSED, MAX_CONNECTIONS)


@pytest.mark.parametrize(
    ("options", "at_first", "later"),
    [
        ({"max_tokens": 100}, 8192, 2048),
        ({"max_tokens": 1, "max_completion_tokens": 9000, "n": 3}, 27_000, 27_000),
        ({"max_tokens": -1, "n": "many"}, 32_768, 8192),
        ({"max_tokens": float("inf")}, 400_000, 400_000),
        ({"max_tokens": 10_000, "n": 10**9}, 1_280_000, 1_280_000),
    ],
)
def test_a_reservation_covers_all_the_output_that_a_request_allows(options, at_first, later):
    prices = {"m": Price(input=0, output=1e6)}
    estimate = estimate_for(Seller(), chat, {"model": "m", **options}, prices)
    assert (estimate(0), estimate(1000)) == (at_first, later)
