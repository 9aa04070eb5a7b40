"""Budgets, wrong keys, retries and rescores: nothing is paid for twice, or for nothing."""

import asyncio
import contextlib

import pytest

from proctor import host
from proctor.client import AsyncClient
from proctor.errors import BadInput, NotReady
from proctor.rpc.channels import open_channel
from proctor.scheduler.dispatch.workers import Workers
from proctor.scheduler.runs.engine import Engine
from proctor.scheduler.storage import tables
from proctor.scheduler.storage.janitor import Janitor
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.settings import SERVICES, Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_BUDGET_SPENT, RUN_STATE_COMPLETED, RUN_STATE_MISCONFIGURED
from proctor.v1.scheduler_pb2 import RescoreRunRequest, RetryRunRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.folders import EXTENDS
from tests.support.provider import ASK, CALL, MINI, Refuse, Say, verdict
from tests.support.provider.catalogue import HOUSE
from tests.support.services import SUITE_SERVICES, Services, embedded, served
from tests.support.web import free_port

AGENT = Agent(model=MINI)


def cases(count, expect="hello"):
    return [{"input": f"q{n}", "expect": expect} for n in range(count)]


async def retry(services, **options):
    request = RetryRunRequest(run_id="latest", **options)
    return await services.finish(await services.client.retry_run(request))


async def rescore(services, **options):
    request = RescoreRunRequest(run_id="latest", **options)
    return await services.finish(await services.client.rescore_run(request))


async def test_a_budget_stops_a_run_keeps_what_it_has_and_retry_goes_on(provider, with_models):
    spec = await with_models.suite(cases(30), [AGENT], budget_usd=10.5 * CALL, concurrency=30)
    ended, trials = await with_models.run(spec)
    assert (ended.state, len(trials), len(provider.requests)) == (RUN_STATE_BUDGET_SPENT, 11, 11)
    assert ended.spent_usd == pytest.approx(11 * CALL)
    ended, trials = await retry(with_models, budget_usd=1)
    assert (ended.state, len(trials), len(provider.requests)) == (RUN_STATE_COMPLETED, 30, 30)
    assert ended.spent_usd == pytest.approx(19 * CALL)
    assert (await with_models.client.summaries(ended.id))[0].cost_usd == pytest.approx(30 * CALL)


async def test_the_judge_counts_against_the_budget(provider, with_models):
    provider.otherwise = lambda request: verdict("yes") if request.is_judging else Say()
    spec = await with_models.suite(
        cases(9, {"judge": "Greets"}), [AGENT], judge=MINI, budget_usd=3.5 * CALL
    )
    ended, trials = await with_models.run(spec)
    assert (len(trials), ended.spent_usd) == (2, pytest.approx(4 * CALL))


async def test_what_cannot_work_is_refused_before_any_call(provider, with_models):
    unpriced = Agent(model={"provider": "openai", "name": "house-model"})
    refused = {
        "price of house-model is unknown": (cases(1), [unpriced], {"budget_usd": 1}),
        "needs a judge": (cases(1, {"judge": "Greets"}), [AGENT], {}),
        "no case has the tag": (cases(1), [AGENT], {"tags": ["a"]}),
    }
    for cause, (suite, agents, more) in refused.items():
        with pytest.raises(BadInput, match=cause):
            await with_models.client.create_run(await with_models.suite(suite, agents, **more))
    assert provider.requests == []


async def test_a_missing_key_is_refused(services):
    with pytest.raises(NotReady, match="OPENAI_API_KEY is not set"):
        await services.client.create_run(await services.suite(cases(1), [AGENT]))


async def test_a_wrong_model_stops_the_run_at_once(provider, with_models):
    provider.otherwise = lambda _: Refuse(404, "no such model")
    ended, trials = await with_models.run(await with_models.suite(cases(1000), [AGENT]))
    assert (ended.state, trials) == (RUN_STATE_MISCONFIGURED, [])
    assert len(provider.requests) <= 8


async def test_answers_survive_a_judge_that_goes_away(provider, with_models):
    def reply(request):
        if not request.is_judging:
            return Say()
        return Refuse(404) if request.body["model"] == HOUSE else verdict("yes")

    provider.otherwise = reply
    spec = await with_models.suite(
        cases(1, {"judge": "Greets"}), [AGENT], judge=MINI | {"name": HOUSE}
    )
    assert (await with_models.run(spec))[0].state == RUN_STATE_MISCONFIGURED
    _, (trial,) = await retry(with_models, judge=MINI)
    assert (trial.outcome, sum(not each.is_judging for each in provider.requests)) == (PASSED, 1)


async def test_retry_repeats_only_what_is_unscored(provider, with_models):
    def flaky(request):
        if request.is_judging:
            return (
                Say("Hmm")
                if "q2" in request.prompt
                else verdict("yes" if "q0" in request.prompt else "no")
            )
        return Refuse(500) if request.prompt == "q3" else Say()

    provider.otherwise = flaky
    spec = await with_models.suite(cases(4, {"judge": "Greets"}), [AGENT], judge=MINI)
    first, before = await with_models.run(spec)
    assert [trial.outcome for trial in before] == [PASSED, FAILED, UNSCORED, UNSCORED]
    provider.requests, provider.otherwise = [], lambda r: verdict("yes") if r.is_judging else Say()
    second, after = await retry(with_models)
    assert [trial.outcome for trial in after] == [PASSED, FAILED, PASSED, PASSED]
    assert [each.prompt for each in provider.requests if not each.is_judging] == ["q3"]
    assert sum(each.is_judging for each in provider.requests) == 2
    assert (second.source_run_id, after[0].latency_seconds) == (first.id, before[0].latency_seconds)
    assert [trial async for trial in with_models.client.trials(first.id)] == before


async def test_retry_repeats_only_the_unscored_attempt(services, site):
    fetch = f"python3 -c 'import urllib.request as r; r.urlopen(\"{site.url}/PAGE\")' 2>/dev/null"
    site.pages, site.requests = {"/steady": (200, "text/plain", "")}, []
    extenders = [
        await services.script(
            name, f"{fetch.replace('PAGE', name)} || no-such-tool || exit; {EXTENDS}"
        )
        for name in ("steady", "late")
    ]
    (trial,) = await services.trials(await services.spec([Agent(reference={})], extenders))
    assert [attempt.outcome for attempt in trial.attempts] == [PASSED, UNSCORED]
    site.pages["/late"] = site.pages["/steady"]
    _, (trial,) = await retry(services)
    assert [attempt.points for attempt in trial.attempts] == [9, 9]
    assert (site.requests.count("/steady"), site.requests.count("/late")) == (1, 2)


async def test_rescore_calls_no_agent_and_never_pairs_an_answer_with_another_question(
    provider, with_models
):
    provider.otherwise = lambda r: verdict("yes") if r.is_judging else Say(f"to {r.prompt}")
    await with_models.trials(await with_models.suite(cases(3), [AGENT]))
    edited = [
        {"input": "new", "expect": "to"},
        {"input": "q2", "expect": "to q2"},
        {"input": "q0", "expect": {"judge": "Replies"}},
        {"input": "q1", "expect": "hello"},
    ]
    benchmark = (await with_models.suite(edited, [])).benchmark
    provider.requests = []
    ended, trials = await rescore(with_models, benchmark=benchmark, judge=MINI)
    assert [trial.outcome for trial in trials] == [UNSCORED, PASSED, PASSED, FAILED]
    assert [each.is_judging for each in provider.requests] == [True]
    assert (ended.spent_usd, trials[1].cost_usd) == pytest.approx((CALL, CALL))
    await rescore(with_models, judge={"provider": "anthropic", "name": "claude-haiku-4-5"})
    assert [each.path for each in provider.requests[1:]] == ["/v1/messages"]
    _, trials = await retry(with_models)
    assert (trials[0].answer, len(provider.requests)) == ("to new", 3)


async def test_a_trial_that_cost_nothing_opens_no_floodgate(provider, with_models):
    provider.replies = [Refuse(400)]
    await with_models.run(await with_models.suite(cases(20), [AGENT], budget_usd=CALL / 2))
    assert len(provider.requests) == 2


async def test_equal_answers_at_one_time_are_judged_once(provider, with_models):
    provider.otherwise = lambda r: Say(verdict("yes").text, delay=0.2) if r.is_judging else Say()
    spec = await with_models.suite(cases(1, {"judge": "Greets"}), [AGENT], judge=MINI, repeats=6)
    assert {trial.outcome for trial in await with_models.trials(spec)} == {PASSED}
    assert sum(request.is_judging for request in provider.requests) == 1


async def test_a_cancelled_agent_is_paid_for_as_far_as_it_came(provider, with_models):
    agent = await with_models.script("a", f"{ASK}ask one; ask two; sleep 600")
    run = await with_models.client.create_run(await with_models.suite(cases(1), [agent]))
    async with asyncio.timeout(60):
        while (await with_models.client.get_run(run.id)).spent_usd < 1.5 * CALL:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert (await with_models.client.cancel_run(run.id)).spent_usd == pytest.approx(2 * CALL)


async def test_a_former_owner_that_fails_cancels_no_step_of_the_next(
    provider, tmp_path, monkeypatch
):
    cancelled, has_failed = [], asyncio.Event()

    async def lose_the_lease_and_fail(*_):
        takeover = tables.runs.update().values(lease_epoch=tables.runs.c.lease_epoch + 1)
        with contextlib.closing(await open_database(Settings(home=tmp_path))) as database:
            await database.write(lambda connection: connection.execute(takeover))
        return RUN_STATE_MISCONFIGURED, "a wrong key"

    async def cancel(_, run_id):
        cancelled.append(run_id)

    async def own(*arguments, own=Engine._own):
        await own(*arguments)
        has_failed.set()

    monkeypatch.setattr(Engine, "_outcome", lose_the_lease_and_fail)
    monkeypatch.setattr(Engine, "_own", own)
    monkeypatch.setattr(Workers, "cancel", cancel)
    async with embedded(tmp_path, SUITE_SERVICES) as services:
        await services.client.create_run(await services.suite(cases(1), [AGENT]))
        await has_failed.wait()
        assert not cancelled


async def test_a_server_that_is_still_starting_keeps_an_interrupted_runs_watcher(
    provider, tmp_path, monkeypatch
):
    provider.otherwise = lambda _: Say(delay=60)
    async with embedded(tmp_path, SUITE_SERVICES) as first:
        run = await first.client.create_run(await first.suite(cases(1), [AGENT]))
    address = f"127.0.0.1:{free_port()}"

    async def watch_before_takeovers_start(_):
        async with open_channel(address) as channel:
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(2):
                    await Services(AsyncClient(channel), channel).finish(run)

    monkeypatch.setattr(Janitor, "start", watch_before_takeovers_start)
    absent = dict.fromkeys(SERVICES, f"unix:{tmp_path}/absent")
    async with host.hosted(Settings(home=tmp_path), ["scheduler"], address, absent):
        pass


async def test_a_run_that_outlives_ten_schedulers_with_no_result_is_given_up(provider, tmp_path):
    provider.otherwise = lambda _: Say(delay=60)
    async with embedded(tmp_path, SUITE_SERVICES) as first:
        run = await first.client.create_run(await first.suite(cases(1), [AGENT]))
    with contextlib.closing(await open_database(Settings(home=tmp_path))) as database:
        for _ in range(10):
            assert await Store(database, lease_seconds=-1).claim()
    async with served(tmp_path) as connect:
        ended, _ = await connect().finish(run)
    assert ended.reason == "10 schedulers in a row were lost on this run"
