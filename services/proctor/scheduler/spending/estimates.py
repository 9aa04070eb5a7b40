"""Estimates a run's cost from earlier runs."""

from collections import Counter
from statistics import fmean

from proctor.models.spend import all_spent_on
from proctor.scheduler.runs.specs import Draft
from proctor.scheduler.storage.store import Store
from proctor.stats import pairing
from proctor.stats.samples import scored
from proctor.v1.run_pb2 import Run
from proctor.v1.scheduler_pb2 import Estimate, RunPlan

_RUNS_SEARCHED = 1000


async def plan(new: Draft, store: Store) -> RunPlan:
    run, wanted = new.run, new.run.spec
    earlier = [
        each
        for _, each in await store.newest(_RUNS_SEARCHED, project=run.project)
        if (each.kind, each.spec.mode) == (run.kind, wanted.mode)
        if each.spec.benchmark.name == wanted.benchmark.name
    ]
    earlier.sort(key=lambda each: len(list(pairing.differences(each, run))))
    counts = Counter(trial.agent for trial in new.pipeline.trials())
    estimates = [await _estimate(*each, run, earlier, store) for each in counts.items()]
    for set_on_creation in ("id", "state", "create_time"):
        run.ClearField(set_on_creation)
    known = all(each.HasField("cost_usd") for each in estimates)
    cost = sum(each.cost_usd for each in estimates) if known else None
    return RunPlan(run=run, estimates=estimates, estimated_cost_usd=cost)


async def _estimate(agent: str, count: int, run: Run, earlier: list[Run], store: Store) -> Estimate:
    estimate = Estimate(agent=agent, trials=count)
    for source in earlier:
        if all(each.name != agent for each in source.spec.agents):
            continue
        trials = scored(await store.trials(source.id, source.trial_count))
        spends = [all_spent_on(trial) for trial in trials if trial.agent == agent]
        if spends and all(spend.HasField("cost_usd") for spend in spends):
            estimate.cost_usd = count * fmean(spend.cost_usd for spend in spends)
            estimate.source_run_id = source.id
            estimate.differences.extend(pairing.differences(source, run))
            if source.spec.extension.attempts != run.spec.extension.attempts:
                estimate.differences.append("the number of attempts differs")
            break
    return estimate
