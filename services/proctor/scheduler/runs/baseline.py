"""A run's baseline, and the rechecks that distinguish a regression from bad luck."""

import asyncio
from collections.abc import Iterable

from google.protobuf.message import DecodeError

from proctor.errors import BadInput, BudgetSpent, NotReady
from proctor.kinds import kind_named
from proctor.rpc.limits import check_results
from proctor.scheduler.runs.journal import Journal
from proctor.scheduler.runs.pipeline import Pipeline
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.scheduler.storage.store import Store
from proctor.stats import pairing
from proctor.stats.counting import counted, is_miss, mark_withheld
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_RUNNING, Results, Run
from proctor.v1.trial_pb2 import Trial

_FIELD = "spec.baseline"


async def store_copy(baseline: Results, store: Store, artifacts: ArtifactStore) -> None:
    """Copies the baseline run into an artifact, so that the CI gate survives its deletion."""
    if digest := baseline.report_digest:
        # An upload must be small enough to load. A copy of one of our own runs may be larger.
        uploaded = await asyncio.to_thread(artifacts.get, digest, _FIELD)
        await asyncio.to_thread(lambda: check_results(_parsed(uploaded), _FIELD))
        return
    run = await store.find_visible(baseline.run_id)
    if run.state == RUN_STATE_RUNNING and not run.interrupted:
        raise NotReady(f"the baseline, run {run.id}, is still going on; wait for it")
    report = Report(run=run, trials=await store.trials(run.id, run.trial_count))
    baseline.run_id = run.id
    baseline.report_digest = await asyncio.to_thread(artifacts.put, report.SerializeToString())


def guarded_cases(
    run: Run, trials: Iterable[Trial], artifacts: ArtifactStore
) -> set[tuple[str, str]]:
    """Returns the (agent, case) pairs that passed in the baseline.

    Raises BadInput if the baseline cannot be compared with this run.
    """
    if not run.spec.HasField("baseline"):
        return set()
    baseline = _parsed(artifacts.open(run.spec.baseline.report_digest, _FIELD).data)
    mark_withheld(baseline.trials)
    pairing.check_comparable(baseline.run, run)
    pairs = pairing.agent_pairs(baseline.run, run)
    if len(pairs) > len({agent for _, agent in pairs}):
        names = ", ".join(agent.name for agent in baseline.run.spec.agents)
        raise BadInput(
            f"the baseline's agents are {names}; this run has none of them", field=_FIELD
        )
    earlier = pairing.earlier_ids(kind_named(run.kind), baseline.trials, trials)
    verdicts: dict[tuple[str, str], bool | None] = {}
    for before, agent in pairs:
        cases = pairing.by_case(counted(baseline.trials), before)
        verdicts |= {
            (agent, case): pairing.passes(cases.get(old, [])) for case, old in earlier.items()
        }
    if all(verdict is None for verdict in verdicts.values()):
        raise BadInput("the baseline has a score for none of this run's cases", field=_FIELD)
    return {pair for pair, passed in verdicts.items() if passed}


def _parsed(data: bytes) -> Report:
    try:
        return Report.FromString(data)
    except DecodeError as error:
        raise BadInput("the baseline is not a Report", field=_FIELD) from error


async def run_with_rechecks(trial: Trial, pipeline: Pipeline, journal: Journal) -> Trial:
    """Runs a trial that passed in the baseline, and rechecks it if it fails."""
    fresh = trial.SerializeToString()
    latest = trial = await pipeline.run(trial, journal)
    while is_miss(latest) and len(trial.rechecks) < pairing.RECHECKS:
        again = Trial.FromString(fresh)
        again.recheck = len(trial.rechecks) + 1
        try:
            latest = await pipeline.run(again, journal)
        except BudgetSpent:
            break
        trial.rechecks.append(latest)
    return trial
