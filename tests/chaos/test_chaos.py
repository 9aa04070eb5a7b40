"""Runs of all three kinds, under a seeded series of faults, must end as they do in calm."""

import asyncio
import itertools
import os
import random
import re
import time
from collections import Counter

import pytest

from proctor import loader
from proctor.client import AsyncClient
from proctor.models.spend import all_spent_on
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.channels import open_channel
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED
from tests.chaos.deployment import Deployment
from tests.support.command import ROOT, alive, eventually
from tests.support.folders import BUILDS, EXTENDS
from tests.support.provider import ASK, CALL, MINI, Refuse, Say, verdict
from tests.support.services import Services
from tests.support.storage import postgres_server

pytestmark = [pytest.mark.chaos, pytest.mark.timeout(3600)]
FAULTS, SEED = int(os.getenv("CHAOS_FAULTS", "7")), int(os.getenv("CHAOS_SEED", "1"))
KINDS = "kill", "pause", "postgres", "cut", "throttle", "stall", "kill", "kill", "pause"


class Weather:
    """The provider's mood."""

    def __init__(self):
        self.throttled_until = self.stalled_until = self.answers = 0

    def __call__(self, request):
        if time.monotonic() < self.throttled_until:
            return Refuse(429, headers={"retry-after": "0.5"})
        time.sleep(max(0.1, self.stalled_until - time.monotonic()))
        self.answers += 1
        if request.is_judging:
            return verdict("no" if "odd-one" in request.prompt else "yes")
        return Say(f"hello {request.prompt}")


async def specs(services, round_number):
    def starter(kind):
        return loader.read(ROOT / f"services/proctor/kinds/{kind}/starter").files

    # Each round asks its own questions, or the judge's cache would answer.
    questions = [f"{round_number}-{n} {'odd-one' * (n % 2)}" for n in range(40)]
    cases = [{"input": text, "expect": ["hello", {"judge": "Is even"}]} for text in questions]
    asks = await services.script("asks", f'{ASK}ask "$1" && sleep 1 && ask again')
    builds = await services.script("builds", f"{ASK}ask a && sleep 1 && {BUILDS}")
    extends = await services.script("extends", f"{ASK}ask a && sleep 1 && {EXTENDS}")
    stored = [Agent(reference={})]
    return [
        await services.suite(cases, [Agent(model=MINI)], judge=MINI, concurrency=2),
        await services.suite(cases[:4], [asks], judge=MINI, concurrency=1),
        await services.spec(stored, [], starter("rubric"), attempts=0, judge=MINI, repeats=2),
        await services.spec([builds], [extends], attempts=2),
        await services.spec(stored, [], starter("evolvability"), attempts=1 + (FAULTS > 20)),
    ]


async def see_through(services, spec):
    """Returns the scores, and what was spent."""
    run = await services.client.create_run(spec)
    events = [event async for event in services.client.watch(run.id)]
    report = await services.client.result(run.id)
    assert report.run.state == RUN_STATE_COMPLETED, report.run.reason
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    ended = [event.trial_finished.number for event in events if event.HasField("trial_finished")]
    assert sorted(ended) == [t.number for t in report.trials] == [*range(1, run.trial_count + 1)]
    steps = Counter(event.step_finished.step for event in events if event.HasField("step_finished"))
    assert set(steps.values()) <= {1}

    parts = [p for t in report.trials for a in t.attempts for p in (a.build, a.tests)]
    abandoned = sum(part.abandoned_cost_usd for part in [*parts, *(t.tests for t in report.trials)])
    in_trials = sum(all_spent_on(trial).known_cost_usd for trial in report.trials)
    assert report.run.spent_usd == pytest.approx(in_trials + abandoned)
    scores = [
        (t.outcome, t.score, t.cost_usd, t.reason, [(a.outcome, a.points) for a in t.attempts])
        for t in report.trials
    ]
    return scores, report.run.spent_usd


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
    chance, rounds, spent = random.Random(SEED), itertools.count(), []
    kinds = list(itertools.islice(itertools.cycle(KINDS), FAULTS))
    chance.shuffle(kinds)
    weather = provider.otherwise = Weather()

    async def one_round():
        runs = [see_through(services, spec) for spec in await specs(services, next(rounds))]
        results = await asyncio.gather(*runs)
        spent.extend(dollars for _, dollars in results)
        return [scores for scores, _ in results]

    with postgres_server() as postgres:
        deployment = Deployment(proctor, postgres)
        async with open_channel(deployment.front.address) as channel:
            services = Services(AsyncClient(channel), channel)
            services.client.artifacts = Artifacts(channel, retry_seconds=60)
            calm = await one_round()
            assert {score[0] for run in calm for score in run} == {OUTCOME_PASSED, OUTCOME_FAILED}
            assert sum(spent) == pytest.approx(weather.answers * CALL)
            while kinds:
                stormy = asyncio.create_task(one_round())
                while kinds and not stormy.done():
                    await asyncio.to_thread(inject, deployment, weather, chance, kinds.pop())
                assert await stormy == calm

        deployment.note_offspring()
        eventually(lambda: not alive(deployment.offspring), seconds=150)
    recorded = round(sum(spent) / CALL)
    assert recorded <= weather.answers
    logs = "".join(path.read_text() for path in proctor.folder.glob("process-*.log"))
    assert not re.findall(r".*\n?.*Traceback.*", logs)
    print(
        f"\n{FAULTS} faults over {len(spent) - len(calm)} runs, with {logs.count('taking over')} "
        f"takeovers. Of {weather.answers} calls that were answered, {recorded} are recorded."
    )
