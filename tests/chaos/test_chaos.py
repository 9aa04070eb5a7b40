"""Runs of all four kinds, under a seeded series of faults, must end as they do in calm."""

import asyncio
import itertools
import os
import random
import re
import time
from collections import Counter

import pytest

from proctor.client import AsyncClient
from proctor.models.spend import all_spent_on
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import open_channel
from proctor.tasks import together, uninterrupted
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED
from tests.chaos import runs
from tests.chaos.deployment import Deployment
from tests.support.command import alive, eventually
from tests.support.provider import CALL, Refuse
from tests.support.services import Services
from tests.support.storage import postgres_server

FAULTS, SEED = int(os.getenv("CHAOS_FAULTS", "7")), int(os.getenv("CHAOS_SEED", "1"))
KINDS = "kill", "pause", "postgres", "cut", "throttle", "stall", "kill", "kill", "pause"
pytestmark = [pytest.mark.chaos, pytest.mark.timeout(1800 + 20 * FAULTS)]


class Weather:
    """The provider's mood."""

    def __init__(self):
        self.throttled_until = self.stalled_until = 0
        self.answered = []  # the label of each call's run

    def __call__(self, request):
        if time.monotonic() < self.throttled_until:
            return Refuse(429, headers={"retry-after": "0.5"})
        time.sleep(max(0.1, self.stalled_until - time.monotonic()))
        self.answered.append(runs.LABEL.search(str(request.body))[0])
        return runs.answer(request)


def calls(usd):
    assert usd == pytest.approx(round(usd / CALL) * CALL)
    return round(usd / CALL)


async def see_through(services, spec):
    run = await services.client.create_run(spec)
    events = [event async for event in services.client.watch(run.id)]
    report = await services.client.result(run.id)
    assert report.run.state == RUN_STATE_COMPLETED, report.run.reason
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    ended = [event.trial_finished.number for event in events if event.HasField("trial_finished")]
    assert sorted(ended) == [t.number for t in report.trials] == [*range(1, run.trial_count + 1)]
    steps = Counter(event.step_finished.step for event in events if event.HasField("step_finished"))
    assert set(steps.values()) <= {1}
    return report


def results_of(trial):
    """All that no fault may change."""
    turns = [(turn.answer, turn.state_json) for turn in trial.trajectory.turns]
    return (
        *(trial.outcome, trial.score, trial.reason, trial.answer, trial.tool_call_count, turns),
        *(calls(trial.cost_usd), calls(trial.user_spend.known_cost_usd)),
        [(step.name, step.score) for step in trial.task.steps],
        [(attempt.outcome, attempt.points) for attempt in trial.attempts],
    )


def calls_in(trials):
    return calls(sum(all_spent_on(trial).known_cost_usd for trial in trials))


async def checked_run(services, deployment, weather, make, label):
    """Returns the results that no fault may change, and how many calls the trials have paid for."""
    killed_before = deployment.killed_workers
    spec, expected = await make(services, label)
    report = await see_through(services, spec)
    trials, served = report.trials, weather.answered.count(label)
    if expected:
        found = [(t.score, calls(t.cost_usd), calls(t.user_spend.known_cost_usd)) for t in trials]
        assert found == expected, (label, {trial.reason for trial in trials})
    by_results = await asyncio.to_thread(deployment.spent_by_results, report.run.id)
    assert calls_in(trials) == calls(by_results) <= served, label
    # A rubric's judging is no step. A cut connection stops its call, whose cost is then estimated.
    if make is not runs.rubric:
        assert calls_in(trials) <= calls(report.run.spent_usd) <= served, label
        # Only a killed worker may take calls with it that it has not yet reported.
        assert calls_in(trials) == served or deployment.killed_workers > killed_before, label
    return list(map(results_of, trials)), calls_in(trials)


def inject(deployment, weather, chance, kind):
    place, seconds = chance.choice(deployment.places), chance.uniform(0.5, 4)
    print(f"{kind} {place[0] if kind in ('kill', 'pause') else ''}".strip(), end=", ", flush=True)
    match kind:
        case "kill":
            deployment.kill(place)
        case "pause":
            deployment.pause(place, seconds)
        case "postgres":
            deployment.restart_postgres(seconds / 2)
        case "cut":
            for link in chance.sample(deployment.links, 4):
                link.cut()
        case "throttle":
            weather.throttled_until = time.monotonic() + seconds
        case "stall":
            weather.stalled_until = time.monotonic() + seconds
    time.sleep(chance.uniform(0.5, 2.5))
    deployment.note_offspring()


async def test_faults_change_no_score_and_leave_nothing_behind(proctor, provider):
    chance, numbers, spent, stormy = random.Random(SEED), itertools.count(), [], Counter()
    kinds = list(itertools.islice(itertools.cycle(KINDS), FAULTS))
    chance.shuffle(kinds)
    weather = provider.otherwise = Weather()

    async def one_run(make):
        label = f"label-{make.__name__}-{next(numbers)}"
        results, paid_for = await checked_run(services, deployment, weather, make, label)
        spent.append(paid_for)
        return results

    async def repeat(make, in_calm):
        """A run of each sort is under way at every fault."""
        while kinds:
            assert await one_run(make) == in_calm, make.__name__
            stormy[make.__name__] += 1

    async def storm():
        while kinds:
            await uninterrupted(asyncio.to_thread(inject, deployment, weather, chance, kinds.pop()))

    with postgres_server() as postgres:
        deployment = Deployment(proctor, postgres)
        async with open_channel(deployment.front.address) as channel:
            services = Services(AsyncClient(channel), channel)
            services.client.artifacts = Artifacts(channel, retry_seconds=60)
            calm = await together(map(one_run, runs.MAKERS))
            assert {trial[0] for run in calm for trial in run} == {OUTCOME_PASSED, OUTCOME_FAILED}
            assert sum(spent) == len(weather.answered)
            await together([*map(repeat, runs.MAKERS, calm), storm()])

        deployment.note_offspring()
        eventually(lambda: not alive(deployment.offspring), seconds=150)
    logs = "".join(path.read_text() for path in proctor.folder.glob("process-*.log"))
    assert not re.findall(r".*\n?.*Traceback.*", logs)
    print(
        f"\n{FAULTS} faults over {stormy.total()} runs ({dict(stormy)}), with "
        f"{logs.count('taking over')} takeovers. Of {len(weather.answered)} calls that were "
        f"answered, {sum(spent)} are in trials."
    )
