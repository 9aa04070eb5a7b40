"""The account that workers draw on, in both databases."""

import asyncio
import random

import pytest

from proctor.errors import BadInput, BudgetSpent, NotFound
from proctor.scheduler.spending import accounts
from proctor.scheduler.spending.quotas import spent_this_month
from proctor.scheduler.storage.writes import Record
from proctor.v1.account_pb2 import DrawRequest
from proctor.v1.model_pb2 import Spend
from proctor.v1.run_pb2 import RUN_STATE_CANCELLED
from tests.support.accounts import bank as open_bank

TOKEN = "capped:submit:a-secret-of-the-capped:10"


@pytest.fixture(params=["sqlite", "postgres"])
async def bank(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else ""
    async with open_bank(tmp_path, database_url=url, tokens=TOKEN) as opened:
        yield opened


async def draw(bank, holder, run_id="a", **figures):
    return await bank.service.Draw(DrawRequest(run_id=run_id, holder=holder, **figures), None)


async def spent(bank):
    """By the run, and by its token."""
    by_token = await bank.database.read(lambda link: spent_this_month(link, "capped"))
    return (await bank.store.find("a")).spent_usd, by_token


@pytest.mark.parametrize(("runs", "budget"), [("a", 4), ("abc", 10)])
async def test_many_workers_together_pass_a_limit_by_less_than_a_call(bank, runs, budget):
    chance, costs = random.Random(1), []

    async def call_until_refused(account):
        while True:
            async with account.reserve("model", lambda _: 0.5) as reservation:
                costs.append(cost := chance.uniform(0.2, 0.5))
                await asyncio.sleep(chance.uniform(0, 0.02))
                reservation.spends.append(Spend(cost_usd=cost, known_cost_usd=cost))

    for run in runs:
        await bank.new_run(run, budget, "capped")
    workers = [bank.account(run) for run in runs for _ in range(3)]
    calls = (call_until_refused(worker) for worker in workers * 20)
    assert set(map(type, await asyncio.gather(*calls, return_exceptions=True))) == {BudgetSpent}
    assert budget <= sum(costs) < budget + 0.5
    assert (await spent(bank))[1] == pytest.approx(sum(costs))


async def test_what_fits_is_granted_at_once_and_a_larger_call_goes_alone(bank):
    await bank.new_run("a", 10)
    assert (await draw(bank, "one", wanted_usd=[0.125] * 100)).granted == 80
    waits = await draw(bank, "two", wanted_usd=[50, 1])
    assert (waits.granted, waits.refusal) == (0, "")
    await draw(bank, "one", spent_usd=1)
    assert (await draw(bank, "two", wanted_usd=[50, 1])).granted == 1


async def test_a_lost_workers_reservation_lapses(bank, monkeypatch):
    await bank.new_run("a", 1)
    monkeypatch.setattr(accounts, "_RESERVATION_SECONDS", -1)
    for holder in "lost", "next":
        assert (await draw(bank, holder, wanted_usd=[1])).granted == 1


async def test_a_call_counts_once_whoever_reports_it_first_and_however_often(bank):
    lease = await bank.new_run("a", 10, "capped")
    for total in 1, 1, 0.5:
        await draw(bank, "one", spent_usd=total)
    assert await spent(bank) == (1, 1)
    await bank.store.record(lease, Record(spent_usd=3))
    await draw(bank, "two", spent_usd=2)
    assert await spent(bank) == (3, 3)


async def test_a_run_that_has_ended_gets_nothing_and_its_token_still_pays(bank):
    lease = await bank.new_run("a", 10, "capped")
    await draw(bank, "one", spent_usd=1)
    await bank.store.end(lease, RUN_STATE_CANCELLED)
    assert (await draw(bank, "one", spent_usd=2, wanted_usd=[1])).refusal == "the run has ended"
    assert await spent(bank) == (1, 2)


async def test_a_wrong_request_is_refused(bank):
    with pytest.raises(NotFound):
        await draw(bank, "one")
    for usd in -1, float("nan"):
        with pytest.raises(BadInput, match="number of dollars"):
            await draw(bank, "one", wanted_usd=[usd])


async def test_what_running_steps_have_settled_is_not_yet_recorded(bank):
    """Or the next owner of a run would count it again when those steps end."""
    await bank.new_run("a", 10)
    await draw(bank, "one", spent_usd=3)
    assert ((await spent(bank))[0], await bank.store.recorded_usd("a")) == (3, 0)
