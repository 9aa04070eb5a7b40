import asyncio

import pytest

from proctor.errors import Aborted, Full, Unavailable
from proctor.rpc.accounts import Accounts
from proctor.rpc.channels import open_channel
from proctor.rpc.slots import FairSlots
from proctor.rpc.steps import Steps, progress
from proctor.tasks import background
from proctor.v1.step_pb2 import StepId

STEP = StepId(run_id="run", name="step")


class Work:
    def __init__(self):
        self.starts = 0
        self.begun, self.finish, self.ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def __call__(self):
        self.starts += 1
        progress("begun")
        self.begun.set()
        try:
            await self.finish.wait()
        finally:
            self.ended.set()
        return 1


@pytest.fixture
async def accounts(tmp_path):
    async with open_channel(f"unix:{tmp_path}/absent") as channel:
        yield Accounts(channel)


@pytest.fixture
async def steps(accounts):
    made = Steps(FairSlots(1), accounts, grace_seconds=60)
    yield made
    await made.aclose()


async def start_and_leave(steps, work, step=STEP):
    call = steps.attach(step, work, dict)
    assert "charge" in await anext(call)
    assert await anext(call) == {"progress": "begun"}
    await call.aclose()


async def follow(steps, work, step=STEP):
    return [update async for update in steps.attach(step, work, dict) if "charge" not in update]


async def test_a_step_outlives_its_caller_and_runs_once(steps):
    await start_and_leave(steps, work := Work())
    assert steps.of_run("run") == [STEP]
    work.finish.set()
    for _ in range(2):
        assert await follow(steps, work) == [{"result": 1}]
    assert work.starts == 1


async def test_a_short_step_outlives_its_caller_and_only_the_latest_are_kept(steps):
    async def call(step):
        steps.call_short(step, work, (ending := asyncio.Future()).set_result)
        return await ending

    work, unwanted = Work(), []
    hang_up = steps.call_short(STEP, work, unwanted.append)
    await work.begun.wait()
    hang_up()
    work.finish.set()
    assert (await call(STEP), await call(STEP), work.starts, unwanted) == (1, 1, 1, [])
    for number in range(256):
        await call(StepId(run_id="later", name=str(number)))
    assert steps.of_run("run") == []


async def test_a_step_that_no_one_comes_back_for_is_stopped(accounts):
    steps, work = Steps(FairSlots(1), accounts, grace_seconds=0.01), Work()
    await start_and_leave(steps, work)
    await asyncio.wait_for(work.ended.wait(), 30)
    assert not work.finish.is_set()


async def test_a_full_worker_says_so_until_a_run_is_cancelled(steps):
    other = StepId(run_id="other", name="step")
    await start_and_leave(steps, work := Work())
    await steps.cancel("other")
    with pytest.raises(Full):
        await start_and_leave(steps, Work(), other)
    await steps.cancel("run")
    assert work.ended.is_set()
    with pytest.raises(Aborted):
        await follow(steps, work)
    await start_and_leave(steps, Work(), other)


async def test_a_higher_try_starts_a_step_again_only_once_it_has_ended(steps):
    await start_and_leave(steps, work := Work(), StepId(run_id="run", name="step", try_number=2))
    work.finish.set()
    for number, starts in (3, 1), (1, 1), (4, 2):
        step = StepId(run_id="run", name="step", try_number=number)
        assert (await follow(steps, work, step))[-1] == {"result": 1}
        assert work.starts == starts


async def test_draining_takes_nothing_new_and_lasts_until_the_result_is_fetched(steps):
    await start_and_leave(steps, work := Work())
    work.finish.set()
    async with background(steps.drain()) as draining:
        await asyncio.wait([draining], timeout=0.3)
        assert not draining.done()
        with pytest.raises(Full, match="about to stop"):
            await follow(steps, Work(), StepId(run_id="run", name="new"))
        assert await follow(steps, work) == [{"result": 1}]
        await draining


async def test_a_worker_that_stops_is_unavailable_which_costs_no_try(steps):
    work = Work()
    async with background(follow(steps, work)) as following:
        await work.begun.wait()
        await steps.aclose()
        with pytest.raises(Unavailable):
            await following


def test_a_free_place_goes_to_the_waiting_run_that_holds_fewest():
    places = FairSlots(3)
    for _ in range(3):
        places.take("big")
    places.expect(["big", "small"])
    places.release("big")
    with pytest.raises(Full, match="another run's turn"):
        places.take("big")
    places.take("small")
    places.release("big")
    places.take("big")  # they hold one each, and it has waited longer


def test_runs_take_turns_at_a_single_place():
    places, turns = FairSlots(1), []
    for _ in range(6):
        places.expect("abc")
        for run in "abc":  # the first always asks first
            try:
                places.take(run)
                turns.append(run)
            except Full:
                pass
        places.release(turns[-1])
    assert turns == list("abcabc")


def test_a_run_that_no_longer_waits_loses_its_turn(monkeypatch):
    monkeypatch.setattr("proctor.rpc.slots._SAVED_SECONDS", 0)
    places = FairSlots(2)
    places.take("big")
    places.expect(["gone"])
    places.take("big")
    assert places.taken == 2
