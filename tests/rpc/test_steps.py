import asyncio

import pytest

from proctor.errors import Aborted, Full
from proctor.rpc.steps import Steps
from proctor.v1.step_pb2 import StepId

STEP = StepId(run_id="run", name="step")


class Work:
    def __init__(self):
        self.starts = 0
        self.finish, self.ended = asyncio.Event(), asyncio.Event()

    async def __call__(self, progress):
        self.starts += 1
        progress("begun")
        try:
            await self.finish.wait()
        finally:
            self.ended.set()
        return {"result": 1}


async def start_and_leave(steps, work, step=STEP):
    call = steps.attach(step, work)
    assert await anext(call) == {"progress": "begun"}
    await call.aclose()


async def test_a_step_outlives_its_caller_and_runs_once():
    steps, work = Steps(dict, capacity=1, grace_seconds=60), Work()
    await start_and_leave(steps, work)
    work.finish.set()
    for _ in range(2):
        assert [update async for update in steps.attach(STEP, work)] == [{"result": 1}]
    assert work.starts == 1


async def test_a_step_that_no_one_comes_back_for_is_stopped():
    steps, work = Steps(dict, capacity=1, grace_seconds=0.01), Work()
    await start_and_leave(steps, work)
    await asyncio.wait_for(work.ended.wait(), 30)
    assert not work.finish.is_set()


async def test_a_full_worker_says_so_until_a_run_is_cancelled():
    steps, work = Steps(dict, capacity=1, grace_seconds=60), Work()
    other = StepId(run_id="other", name="step")
    await start_and_leave(steps, work)
    await steps.cancel("other")
    with pytest.raises(Full):
        await start_and_leave(steps, Work(), other)
    await steps.cancel("run")
    assert work.ended.is_set()
    with pytest.raises(Aborted):
        await anext(steps.attach(STEP, work))
    await start_and_leave(steps, Work(), other)
    await steps.aclose()


async def test_a_higher_try_starts_a_step_again_only_once_it_has_ended():
    steps, work = Steps(dict, capacity=1, grace_seconds=60), Work()
    await start_and_leave(steps, work, StepId(run_id="run", name="step", try_number=2))
    work.finish.set()
    for number, starts in (3, 1), (1, 1), (4, 2):
        step = StepId(run_id="run", name="step", try_number=number)
        assert [update async for update in steps.attach(step, work)][-1] == {"result": 1}
        assert work.starts == starts
