"""Locally and in a container, excess fails its own trial and no other. Each excess is bounded."""

import pytest

from proctor.settings import Limits
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED
from tests.support import containers
from tests.support.services import embedded

HOLDS = "python3 -c 'import os, time; a = bytearray(1) * ({} << 20); {}; time.sleep({})'"
EXCESS = {
    "started over 100": "f() { (($1)) && { f $(($1-1)) & f $(($1-1)) & }; sleep 60; }; f 9",
    "ran out of memory": f"for n in 1 2 3; do {HOLDS.format(100, 0, 60)} & done; wait",
    "filled its disk": "for at in . /tmp /dev/shm; do head -c 40M /dev/zero > $at/big; done",
    "filled its disk, of": "mkdir /tmp/a; cd /tmp/a; seq 150000 | xargs touch",
    "printed over 64 MiB": "yes | head -c 1G",
}


@pytest.fixture(
    scope="module", params=["local", pytest.param("container", marks=pytest.mark.container)]
)
async def limited(request, tmp_path_factory):
    settings = {"limits": Limits(memory_mib=200, disk_mib=100, processes=100)}
    if request.param == "container":
        settings |= {"sandbox": "container", "containers": containers.settings()}
    async with embedded(tmp_path_factory.mktemp("home"), **settings) as services:
        yield services


@pytest.mark.slow
async def test_each_excess_fails_its_own_trial(limited):
    agents = [await limited.script(name, f"{text}; echo hello") for name, text in EXCESS.items()]
    # It forks all the while, and shares pages that a plain sum would count eight times.
    modest = HOLDS.format(50, "os.fork(); os.fork(); os.fork()", 1)
    modest += " && for n in $(seq 30); do sleep 0.1 || exit; done && echo hello"
    agents.insert(0, await limited.script("modest", modest))
    calm, *others = await limited.trials(
        await limited.suite([{"input": "", "expect": "hello"}], agents)
    )
    assert (calm.outcome, calm.reason) == (OUTCOME_PASSED, "")
    for trial in others:
        assert (trial.outcome, trial.score) == (OUTCOME_FAILED, 0)
        assert trial.agent in trial.reason


async def test_a_program_under_test_fails_by_its_excess_too(limited):
    program = {"start.sh": EXCESS["filled its disk"]}
    report = await limited.test(program, [{"name": "starts", "command": "bash start.sh"}])
    assert (report.outcome, report.reason) == (
        OUTCOME_FAILED,
        "the program filled its disk, of 100 MiB",
    )
