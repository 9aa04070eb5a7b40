"""Reads runs from the scheduler, and works out their reports, scores and comparisons."""

import asyncio
import contextlib
import functools
import hashlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from google.protobuf.message import DecodeError

from proctor.client.aio import AsyncClient
from proctor.errors import BadInput, DataLoss, NotFound, OutOfRange
from proctor.kinds import kind_named
from proctor.models.spend import total
from proctor.reporter import gate
from proctor.reporter.comparison import caveats, compare, count_unscored
from proctor.reporter.figures import figures_of
from proctor.reporter.memos import Memos
from proctor.reporter.notes import notes
from proctor.reporter.tables import known, ranked
from proctor.reporter.views import view_of
from proctor.rpc.limits import check_results
from proctor.specs import control_of, has_scores
from proctor.stats import pairing
from proctor.stats.counting import mark_withheld
from proctor.stats.sequences import Packed
from proctor.stats.summaries import summarize_all
from proctor.v1.history_pb2 import RunScores
from proctor.v1.ranking_pb2 import RunFigures
from proctor.v1.reporter_pb2 import CompareRunsResponse, Report
from proctor.v1.run_pb2 import (
    RUN_STATE_COMPLETED,
    RUN_STATE_RUNNING,
    Results,
    Run,
)
from proctor_supervisor import archive

MANY_TRIALS = 5000
# Fewer trials are quick to read again, and the figures of more would add to a run's peak memory.
_WORTH_A_MEMO = range(50, MANY_TRIALS + 1)
_BATCH_RUNS, _BATCH_TRIALS = 200, 20_000


class _PackedReport:
    """Stands in for a Report whose trials would take too much memory once they are parsed."""

    def __init__(self, without_trials: Report) -> None:
        self._rest, self.trials = without_trials, Packed()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rest, name)


class Reports:
    def __init__(self, scheduler: AsyncClient, memos: Memos) -> None:
        self._scheduler, self._memos = scheduler, memos
        self._latest = Report()  # cached: a run is often requested in several formats in a row

    async def of(self, run_id: str) -> Report:
        run = await self._scheduler.get_run(run_id)
        if run.state != RUN_STATE_RUNNING and self._latest.run == run:
            return self._latest
        report = await self.with_trials(run)
        baseline = None
        if run.spec.HasField("baseline"):
            baseline = await self.results(run.spec.baseline, "spec.baseline")
        await asyncio.to_thread(_complete_report, report, baseline)
        self._latest = report
        if run.state == RUN_STATE_COMPLETED and len(report.trials) in _WORTH_A_MEMO:
            # The trials are at hand, so a later leaderboard need not read them.
            work = functools.partial(asyncio.to_thread, figures_of, report)
            await self._memos.get(run.id, "figures", RunFigures, work)
        return report

    async def with_trials(self, run: Run) -> Report:
        report = Report(run=run)
        if run.finished_trial_count > MANY_TRIALS and view_of(run).streams_trials:
            report = cast(Report, _PackedReport(report))
        async for trial in self._scheduler.trials(run.id):
            report.trials.append(trial)
        await asyncio.to_thread(mark_withheld, report.trials)
        return report

    async def results(self, named: Results, field: str) -> Report:
        if not named.report_digest:
            return await self.with_trials(await self._scheduler.get_run(named.run_id))
        is_checked = field == "spec.baseline"  # when its run was created
        most = archive.MAX_ARCHIVE_BYTES if is_checked else archive.MAX_ARCHIVE_BYTES_IN_MEMORY
        with contextlib.suppress(DecodeError):
            data = await self._scheduler.artifacts.get(named.report_digest, most)
            report = Report.FromString(data)
            if report.run.spec.agents:
                if not is_checked:
                    await asyncio.to_thread(check_results, report, field)
                mark_withheld(report.trials)
                return report
        raise BadInput(f"artifact {named.report_digest} is not a Report", field=field)

    async def artifacts(self, digests: Iterable[str], room: int) -> dict[str, bytes]:
        """Fetches as many artifacts as fit in `room` bytes. A page lists the others by digest."""
        found: dict[str, bytes] = {}
        for digest in digests:
            try:
                found[digest] = await self._scheduler.artifacts.get(digest, max_bytes=room)
            except OutOfRange:
                break
            except (NotFound, DataLoss):
                continue
            room -= len(found[digest])
        return found

    async def scores(self, run_ids: Sequence[str]) -> dict[str, RunScores]:
        """Returns the scores of those runs that have ended and can be read."""

        async def work(run_id: str) -> RunScores:
            return await asyncio.to_thread(_scores, await self.of(run_id))

        found = await self._memos.stored(run_ids, "scores", RunScores)
        for run_id in (each for each in run_ids if each not in found):
            # One run that is deleted, or whose baseline is lost, must not hide the others' scores.
            with contextlib.suppress(BadInput, DataLoss):
                run = await self._scheduler.get_run(run_id)
                if run.id == run_id and run.state != RUN_STATE_RUNNING:
                    own = functools.partial(work, run_id)
                    found[run_id] = await self._memos.get(run_id, "scores", RunScores, own)
        return {run_id: found[run_id] for run_id in run_ids if run_id in found}

    async def figures(self, runs: Sequence[Run]) -> AsyncIterator[tuple[Run, RunFigures]]:
        """Yields each run with its figures, in order. It holds few runs' trials at a time."""
        for batch in _batches(runs):
            found = await self._memos.stored((run.id for run in batch), "figures", RunFigures)
            missing = [run for run in batch if run.id not in found]
            small = await self._memos.small_runs([run.id for run in missing])
            found |= await asyncio.to_thread(_figures_of_small_runs, missing, small)
            for run in (run for run in missing if run.id not in small):
                found[run.id] = await asyncio.to_thread(figures_of, await self.with_trials(run))
            ended = {run.id: found[run.id] for run in missing if run.state != RUN_STATE_RUNNING}
            await self._memos.put("figures", ended)
            for run in batch:
                yield run, found[run.id]

    async def verdicts(
        self, before: Run, after: Run, pairs: Sequence[tuple[str, str]] = ()
    ) -> CompareRunsResponse:
        """Compares two stored runs, without the cases that flipped."""
        pairs = pairs or pairing.agent_pairs(before, after)

        async def work() -> CompareRunsResponse:
            sides = await self.with_trials(before), await self.with_trials(after)
            found = await asyncio.to_thread(compare_runs, *sides, pairs)
            for comparison in found.comparisons:
                comparison.ClearField("flips")
            return found

        if RUN_STATE_RUNNING in (before.state, after.state):
            return await work()
        name = f"against {before.id} {hashlib.sha256(ascii(pairs).encode()).hexdigest()[:16]}"
        return await self._memos.get(after.id, name, CompareRunsResponse, work)


def _figures_of_small_runs(
    runs: Iterable[Run], trials: Mapping[str, Sequence[bytes]]
) -> dict[str, RunFigures]:
    found = {}
    for run in (run for run in runs if run.id in trials):
        report = Report(run=run)
        for data in trials[run.id]:
            report.trials.add().MergeFromString(data)
        mark_withheld(report.trials)
        found[run.id] = figures_of(report)
    return found


def _batches(runs: Iterable[Run]) -> Iterator[list[Run]]:
    """Groups runs, so that the figures of each group fit in a small message."""
    batch: list[Run] = []
    size = 0
    for run in runs:
        weight = max(run.finished_trial_count, _BATCH_TRIALS // _BATCH_RUNS)
        if batch and size + weight > _BATCH_TRIALS:
            yield batch
            batch, size = [], 0
        batch.append(run)
        size += weight
    yield batch


def compare_runs(
    before: Report, after: Report, pairs: Sequence[tuple[str, str]]
) -> CompareRunsResponse:
    pairing.check_comparable(before.run, after.run)
    if not pairs:
        raise BadInput("that run has one agent; name a second run", field="before")
    return CompareRunsResponse(
        before_run_id=before.run.id,
        after_run_id=after.run.id,
        comparisons=[compare(before, after, pair) for pair in pairs],
        notes=caveats(before, after),
        incomplete=any(
            count_unscored(side.trials) or side.run.state != RUN_STATE_COMPLETED
            for side in (before, after)
        ),
    )


def _complete_report(report: Report, baseline: Report | None) -> None:
    run = report.run
    agents, control = [agent.name for agent in run.spec.agents], control_of(run.spec)
    report.summaries.extend(
        summarize_all(kind_named(run.kind), agents, report.trials, control, run.max_score)
    )
    view_of(run).add_to_report(report)
    report.notes.extend(notes(report))
    best = [summary.agent for summary in ranked(report) if summary.HasField("mean_score")]
    if best[1:] and view_of(run).shows_statistics:
        report.lead.CopyFrom(compare(report, report, (best[1], best[0])))
    report.against_control.extend(
        compare(report, report, (control, agent))
        for agent in agents
        if control and agent != control
    )
    if run.spec.extension.fail_if_worse:
        report.gate.CopyFrom(gate.against_control(report))
    elif baseline:
        report.gate.CopyFrom(gate.decide(baseline, report))
        report.notes.extend(caveats(baseline, report))


def _scores(report: Report) -> RunScores:
    run, found = report.run, RunScores(run_id=report.run.id, gate=report.gate.outcome)
    for summary in report.summaries:
        own = (trial for trial in report.trials if trial.agent == summary.agent)
        score = found.agents.add(agent=summary.agent, unscored=count_unscored(own))
        if not has_scores(run.spec):
            score.text = f"{summary.passed} of {summary.trials} passed"
            continue
        score.text = known(summary, "mean_score", view_of(run).score)
        if summary.HasField("mean_score"):
            score.mean_score = summary.mean_score
        if summary.HasField("mean_score_interval"):
            score.mean_score_interval.CopyFrom(summary.mean_score_interval)
    if judged := [each.judge_spend for each in report.summaries if each.HasField("judge_spend")]:
        found.judge_spend.CopyFrom(total(judged))
    return found
