import pytest

from proctor import loader
from proctor.reporter import memos
from proctor.reporter.reports import Reports
from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from tests.history.helpers import run_suite
from tests.support import tasks
from tests.support.command import ROOT
from tests.support.folders import BUILDS, EXTENDS
from tests.support.provider import MINI, verdict
from tests.support.services import embedded
from tests.support.suites import python, replying, spec_of


async def scores_as_reported(services, spec):
    run, _ = await services.run(spec)
    report, (scores,) = await services.client.result(run.id), await services.client.scores([run.id])
    figures = [
        [(each.agent, each.mean_score, each.mean_score_interval) for each in side]
        for side in (scores.agents, report.summaries)
    ]
    assert figures[0] == figures[1]
    return [each.text for each in scores.agents]


async def test_a_suite_has_its_reports_scores(services):
    cases = [replying("a", "a"), replying("b", "b"), replying("c", "d")]
    spec = await spec_of(services, cases, [python("replies")])
    assert await scores_as_reported(services, spec) == ["66.7%"]


async def test_a_task_has_its_reports_scores(services):
    spec = await tasks.spec_for(services, tasks.task(), [tasks.SOLVES])
    assert await scores_as_reported(services, spec) == ["1"]


async def test_a_rubric_has_its_reports_scores(provider, tmp_path):
    provider.otherwise = lambda request: verdict("no")
    files = loader.read(ROOT / "services/proctor/kinds/rubric/starter").files
    async with embedded(tmp_path) as services:
        spec = await services.spec([Agent(reference={})], [], files, attempts=0, judge=MINI)
        assert await scores_as_reported(services, spec) == ["8"]


async def test_a_challenge_has_its_reports_scores(services):
    scripts = [await services.script("a", BUILDS)], [await services.script("b", EXTENDS)]
    assert await scores_as_reported(services, await services.spec(*scripts)) == ["9"]


@pytest.fixture
def reads(monkeypatch):
    """The ids of the runs whose trials the reporter has read."""
    found, read = [], Reports.with_trials

    def counted(self, run):
        found.append(run.id)
        return read(self, run)

    monkeypatch.setattr(Reports, "with_trials", counted)
    return found


async def test_scores_are_remembered_until_the_code_changes(services, reads, monkeypatch):
    ids = [(await run_suite(services, "remembered")).id for _ in range(2)]
    first = await services.client.scores(ids)
    assert [each.run_id for each in first] == reads == ids
    assert (await services.client.scores(ids), reads) == (first, ids)
    monkeypatch.setattr(memos, "_edition", lambda: "upgraded")
    for _ in range(2):
        assert (await services.client.scores(ids), reads) == (first, ids * 2)


async def test_a_deleted_run_hides_no_other_runs_scores(services):
    gone = await run_suite(services, "deleted")
    kept = await run_suite(services, "deleted", baseline={"run_id": gone.id})
    await services.client.delete_run(gone.id)
    (scores,) = await services.client.scores([gone.id, kept.id])
    assert (scores.run_id, scores.gate) == (kept.id, OUTCOME_PASSED)


async def test_a_large_runs_report_leaves_its_scores_stored(services, reads, monkeypatch):
    monkeypatch.setattr("proctor.reporter.service.MANY_TRIALS", 1)
    large, small = await run_suite(services, "large", cases=2), await run_suite(services, "small")
    for run in large, small:  # the second takes the place of the first in the reporter's memory
        await services.client.report(run.id)
    reads.clear()
    (scores,) = await services.client.scores([large.id])
    assert (scores.run_id, reads) == (large.id, [])
