"""One run of 1,000 concurrent tasks on simulated sandboxes, whose agents call ever more often.

THOUSAND_STEPS sets another number of tasks, and THOUSAND_SECONDS the length of a stage.
"""

import asyncio
import math
import os
import statistics
import time
from collections import Counter
from dataclasses import dataclass, field

import psutil

from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from proctor.settings import Settings
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from tests.perf import thousand_provider
from tests.perf.thousand_cluster import RUNNERS, Cluster
from tests.support import tasks
from tests.support.provider import CALL
from tests.support.services import Services

STEPS, SECONDS = int(os.getenv("THOUSAND_STEPS", "1000")), int(os.getenv("THOUSAND_SECONDS", "40"))
INTERVALS = 10, 5, 3.3, 2.5, 1.7, 1.25, 0.8, 0.5  # between one agent's calls, in each stage
USUAL_INTERVAL = 5  # its stage is three times as long, and is never left out
LEASE_SECONDS = Settings().lease_seconds
_STARTING_INTERVAL = 60
_SAMPLE_SECONDS = 0.5
_LEASE = "SELECT lease_expiry - date_part('epoch', clock_timestamp()) FROM runs WHERE NOT ended"
_WAITS = """
    SELECT count(*) FILTER (WHERE wait_event_type = 'Lock') > 0,
        count(*) FILTER (WHERE wait_event IN ('WALSync', 'WalSync', 'WALWrite')) > 0
    FROM pg_stat_activity WHERE datname = current_database()"""
_ACTIVITY = """
    SELECT xact_commit + xact_rollback, numbackends - 1 FROM pg_stat_database
    WHERE datname = current_database()"""


@dataclass
class Stage:
    interval: float
    seconds: float = 0
    agents: list[int] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)  # added to each call
    lags: list[float] = field(default_factory=list)  # of the watcher, in seconds
    unrecorded: list[int] = field(default_factory=list)  # calls served, and not yet in an event
    lease_margin: float = math.inf
    waits: list[tuple[bool, bool]] = field(default_factory=list)  # for a lock, and for the disk
    transactions: int = 0
    connections: int = 0
    machine: float = 0  # the share of all cores that was in use
    cores: dict[str, list[float]] = field(default_factory=dict)
    memory_mib: dict[str, list[float]] = field(default_factory=dict)

    @property
    def rate(self):
        return len(self.delays) / self.seconds

    @property
    def wait_shares(self):
        return [statistics.fmean(each) for each in zip(*self.waits, strict=True)]

    def symptoms(self):
        wanted, delay = STEPS / self.interval, _percentile(self.delays, 95)
        lag = max(self.lags, default=self.seconds)
        found = {
            f"only {self.rate:.0f} of {wanted:.0f} calls a second": self.rate < 0.9 * wanted,
            f"{delay:.1f} s added to calls at p95": delay > 1,
            f"a lease with {self.lease_margin:.1f} s left": self.lease_margin < LEASE_SECONDS / 2,
            f"events {self.backlog:.0f} s behind the calls": self.backlog > 5,
            f"the watcher {lag:.0f} s behind the events": lag > 5,
        }
        return [symptom for symptom, is_found in found.items() if is_found]

    @property
    def backlog(self):
        return max(self.unrecorded) / self.rate


class Watcher:
    def __init__(self):
        self.latest, self.lags, self.finished, self.steps_of_agents = None, [], [], 0
        self.retries = Counter()

    async def follow(self, client, run):
        async for event in client.watch(run.id):
            assert event.sequence == (self.latest.sequence if self.latest else 0) + 1
            self.latest = event
            self.lags.append(time.time() - event.time.ToMilliseconds() / 1000)
            self.steps_of_agents += event.agent_stepped.live.step.role == "assistant"
            if (message := event.step_progressed.message).startswith("trying again"):
                self.retries[message] += 1
            if event.HasField("trial_finished"):
                self.finished.append(event.trial_finished.number)


def _percentile(values, percent):
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def measure(cluster, watcher, interval, goes_on):
    """Sets the agents' pace, and takes samples for as long as `goes_on` says."""
    stage, query = Stage(interval), cluster.database.execute
    cluster.pace(interval)
    psutil.cpu_percent()
    started, cpu, watcher.lags = time.monotonic(), cluster.cpu_seconds(), stage.lags
    stage.transactions = -query(_ACTIVITY).fetchone()[0]
    while not stage.agents or goes_on(stage):
        time.sleep(_SAMPLE_SECONDS)
        agents, seconds = cluster.pace(interval)
        stage.agents.append(agents)
        stage.delays += [each - thousand_provider.SECONDS for each in seconds]
        stage.unrecorded.append(cluster.served() - watcher.steps_of_agents)
        stage.lease_margin = min([stage.lease_margin, *(left for (left,) in query(_LEASE))])
        stage.waits.append(query(_WAITS).fetchone())
        stage.seconds = time.monotonic() - started
        assert stage.seconds < 900, f"{agents} agents are at work\n{cluster.logs()[-3000:]}"
    transactions, stage.connections = query(_ACTIVITY).fetchone()
    stage.transactions += transactions - 2 * len(stage.agents)  # less the samples' own
    stage.machine = psutil.cpu_percent() / 100
    for part, after in cluster.cpu_seconds().items():
        stage.cores[part] = [(b - a) / stage.seconds for a, b in zip(cpu[part], after, strict=True)]
    stage.memory_mib, watcher.lags = cluster.memory_mib(), []
    return stage


def raise_the_load(cluster, watcher, has_ended):
    """Returns the start, the stages and the end."""

    def is_starting(stage):
        return min(stage.agents[-1], len(stage.delays)) < STEPS and not has_ended()

    start, stages = measure(cluster, watcher, _STARTING_INTERVAL, is_starting), []
    for interval in INTERVALS:
        seconds = max(interval, SECONDS * (3 if interval == USUAL_INTERVAL else 1))
        stages.append(measure(cluster, watcher, interval, lambda s, t=seconds: s.seconds < t))
        assert set(stages[-1].agents) == {STEPS}, cluster.logs()[-3000:]
        if interval <= USUAL_INTERVAL and stages[-1].symptoms():
            break
    return start, stages, measure(cluster, watcher, 0, lambda _: not has_ended())


async def carry(cluster, row):
    own, other = cluster.schedulers
    async with open_channel(own) as channel, AsyncClient(other) as watching:
        services, watcher = Services(AsyncClient(channel), channel), Watcher()
        # A run starts only as many trials as its budget covers, at $1 each until one has ended.
        options = {"repeats": STEPS, "concurrency": STEPS, "budget_usd": 10 * STEPS}
        files = tasks.task('[environment]\nnetwork_mode = "no-network"')
        spec = await tasks.spec_for(services, files, ["# simulated"], **options)
        cluster.pace(_STARTING_INTERVAL)
        run = await services.client.create_run(spec)
        following = asyncio.create_task(watcher.follow(watching, run))
        phases = await asyncio.to_thread(raise_the_load, cluster, watcher, following.done)
        await following
        for cells in _table(*phases):
            row(*cells)
        retries = (f"{count} times {why}" for why, count in watcher.retries.items())
        row("Steps tried again", "; ".join(retries) or "None")
        await verify(cluster, watcher, services.client, row)


async def verify(cluster, watcher, client, row):
    run, served = watcher.latest.run_ended, cluster.served()
    assert run.state == RUN_STATE_COMPLETED, run.reason
    trials = [trial async for trial in client.trials(run.id)]
    assert sorted(watcher.finished) == [trial.number for trial in trials] == [*range(1, STEPS + 1)]
    assert {trial.score for trial in trials} == {1}, {trial.reason for trial in trials}
    sandboxes = set()
    for trial in trials:
        files = await client.artifacts.get_files(trial.task.steps[0].files_digest)
        calls, sandbox = files["logs/artifacts/calls"].data.split()
        assert math.isclose(trial.cost_usd, int(calls) * CALL)
        sandboxes.add(sandbox)
    assert len(sandboxes) == STEPS
    in_account, epoch = next(cluster.database.execute("SELECT settled_usd, lease_epoch FROM runs"))
    abandoned = sum(trial.abandoned_cost_usd for trial in trials)
    for usd in sum(trial.cost_usd for trial in trials) + abandoned, run.spent_usd, in_account:
        assert math.isclose(usd, served * CALL), (usd / CALL, served)
    assert "Traceback" not in (logs := cluster.logs()), logs[logs.index("Traceback") :][:3000]
    row(
        "Checked",
        f"Each of {STEPS:,} trials counts once, with {epoch - 1} takeovers. The trials, the run "
        f"and its account all have the cost of the {served:,} calls that the provider served, "
        f"of which {abandoned / CALL:.0f} were in abandoned tries",
    )


def _cells(stage):
    def milliseconds(percent):
        return f"{_percentile(stage.delays, percent) * 1000:.0f}" if stage.delays[1:] else "-"

    cells = {
        "Seconds": f"{stage.seconds:.0f}",
        "Calls a second": f"{stage.rate:.0f}",
        "Added to a call: p50, p95, p99": f"{', '.join(map(milliseconds, (50, 95, 99)))} ms",
        f"Least left of the {LEASE_SECONDS:g} s lease": f"{stage.lease_margin:.1f} s",
        "Most calls that the watcher had yet to see": f"{max(stage.unrecorded):,}",
        "Transactions a second": f"{stage.transactions / stage.seconds:.0f}",
        "Time with a wait for a lock; for the disk": "{:.0%}; {:.0%}".format(*stage.wait_shares),
        "Database connections": str(stage.connections),
        f"Use of the machine's {os.cpu_count()} cores": f"{stage.machine:.0%}",
    }
    for part, cores in stage.cores.items():
        name = f"{part}, {RUNNERS} in all" if len(cores) > 1 else part
        cells[name] = f"{sum(cores):.2f} cores, {sum(stage.memory_mib[part]):.0f} MiB"
    return cells


def _verdict(stages):
    stage = next((each for each in stages if each.symptoms()), None)
    if not stage:
        return f"Nothing gave way, up to {stages[-1].rate:.0f} calls a second"
    busiest = max(stage.cores, key=lambda part: max(stage.cores[part]))
    return (
        f"With a call every {stage.interval:g} s: {', '.join(stage.symptoms())}. The machine was "
        f"{stage.machine:.0%} busy. The busiest process: {busiest}, with "
        f"{max(stage.cores[busiest]):.2f} cores. A transaction was waiting for a lock "
        f"{stage.wait_shares[0]:.0%} of the time"
    )


def _table(start, stages, end):
    columns = {"Starting": start, **{f"A call every {s.interval:g} s": s for s in stages}}
    cells = [_cells(stage) for stage in (*columns.values(), end)]
    yield f"{STEPS:,} steps at once", *columns, "Ending"
    for name in cells[0]:
        yield name, *(column[name] for column in cells)
    usual = next(stage for stage in stages if stage.interval == USUAL_INTERVAL)
    costs = (f"{part} {sum(own) / usual.rate * 1000:.2f} ms" for part, own in usual.cores.items())
    yield f"CPU per call, with one every {USUAL_INTERVAL} s", "; ".join(costs)
    yield "What gave way first", _verdict(stages)


def report(row):
    with Cluster() as cluster:
        cluster.start(STEPS)
        asyncio.run(carry(cluster, row))
