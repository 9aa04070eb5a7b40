"""The grid of cases and the filters on trials, in both databases."""

import contextlib
import random

import pytest

from proctor.rpc.status import calling
from proctor.scheduler.storage import tables
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Record
from proctor.settings import Settings
from proctor.v1.browse_pb2 import (
    CountTrialsRequest,
    GetActivityRequest,
    ListCasesRequest,
    TrialFilter,
)
from proctor.v1.browse_pb2_grpc import BrowseServiceStub
from proctor.v1.review_pb2 import Review
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, RUN_STATE_RUNNING, Run, RunEvent
from proctor.v1.scheduler_pb2 import ListTrialsRequest
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, Trial
from tests.support.reports import suite_report
from tests.support.services import embedded


class Browsing:
    def __init__(self, services, database):
        self.client, self.database, self._store = services.client, database, Store(database, 600)
        self.stub = BrowseServiceStub(services.channel)
        self.scheduler = SchedulerServiceStub(services.channel)

    async def store(self, trials, events=()):
        agents = [{"name": name} for name in dict.fromkeys(trial.agent for trial in trials)]
        run = Run(id=random.randbytes(6).hex(), kind="suite", spec={"agents": agents})
        run.state, run.trial_count = RUN_STATE_RUNNING, len(trials)
        _, lease = await self._store.create(run, run.spec, "", "")
        await self._store.record(lease, Record(list(events), trials=list(trials)))
        await self._store.end(lease, RUN_STATE_COMPLETED)
        return run.id

    async def page(self, run_id, **request):
        with calling("the test"):
            return await self.stub.ListCases(ListCasesRequest(run_id=run_id, **request))

    async def cases(self, run_id, before="", **wanted):
        page = await self.page(run_id, filter=wanted, before_run_id=before)
        assert page.total_size == len(page.cases)
        return " ".join(row.case_id for row in page.cases)

    async def numbers(self, run_id, **wanted):
        return [trial.number async for trial in self.client.trials(run_id, TrialFilter(**wanted))]


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
async def browsing(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else ""
    async with embedded(home, ["scheduler"], database_url=url) as services:
        database = await open_database(Settings(home=home, database_url=url))
        with contextlib.closing(database):
            yield Browsing(services, database)


def trials_of(**agents):
    return list(suite_report("r", **agents).trials)


async def test_failures_come_first_and_each_filter_selects_its_cases(browsing):
    trials = trials_of(a="PPFFP", b="PFFPU")
    for trial in trials:
        trial.tags[:] = {1: ["Refund"], 2: ["refund", "50%_"], 3: ["refunds"]}.get(
            trial.case_number, []
        )
    run = await browsing.store(trials)
    assert await browsing.cases(run) == "c2 c3 c4 c5 c1"
    assert await browsing.cases(run, failed=True) == "c2 c3 c4 c5"
    assert await browsing.cases(run, failed=True, agent="a") == "c3 c4"
    assert await browsing.cases(run, differs=True) == "c2 c4 c5"
    assert await browsing.cases(run, tag="refund") == await browsing.cases(run, tag="50%_") == "c2"
    assert await browsing.numbers(run, differs=True, failed=True) == [4, 7, 10]
    await browsing.client.put_reviews(
        run,
        [
            *(Review(trial=number, verdict=OUTCOME_PASSED, author="x") for number in (1, 3, 6)),
            Review(trial=2, note="a note is no verdict", author="x"),
        ],
    )
    assert await browsing.cases(run, unreviewed=True) == "c2 c3 c4 c5"
    assert await browsing.numbers(run, unreviewed=True, agent="a") == [2, 4, 5]
    row = (await browsing.page(run)).cases[1]
    marks = [(cell.agent, m.number, m.reviewed) for cell in row.cells for m in cell.trials]
    assert (row.input, marks) == ("question 3", [("a", 3, True), ("b", 8, False)])
    counts = await browsing.stub.CountTrials(CountTrialsRequest(run_id=run))
    assert sorted((e.agent, e.passed, e.failed, e.unscored) for e in counts.agents) == [
        ("a", 3, 2, 0),
        ("b", 2, 2, 1),
    ]
    assert counts.tags == ["50%_", "Refund", "refund", "refunds"]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("IPHONE", "c1"),
        ("broken iphone", "c1"),
        ("broken kettle", ""),
        ("привет", "c2"),
        ("320", "c3"),  # PostgreSQL writes a Cyrillic byte as \320
        ("100%", "c3"),
        ("1_0", ""),
        ("c:\\temp", "c4"),
        ("'; --", "c4"),
    ],
)
async def test_a_search_finds_words_as_they_are_written(browsing, search, found):
    trials = trials_of(a="PPPP")
    answers = "\0 My iPhone is broken", "Привет, мир", "320 kettles, 100% steel", "C:\\Temp'; --"
    for trial, answer in zip(trials, answers, strict=True):
        trial.answer = answer
    assert await browsing.cases(await browsing.store(trials), search=search) == found


async def test_pages_cover_each_case_once_and_trials_go_both_ways(browsing):
    run = await browsing.store(trials_of(a="PFPFPFP"))
    pages, token = [], ""
    while token or not pages:
        page = await browsing.page(run, page_size=3, page_token=token)
        pages.append([row.case_id for row in page.cases])
        token = page.next_page_token
    assert pages == [["c2", "c4", "c6"], ["c1", "c3", "c5"], ["c7"]]
    request = ListTrialsRequest(run_id=run, filter={"failed": True}, after_number=6, page_size=1)
    request.descending = True
    first = await browsing.scheduler.ListTrials(request)
    request.page_token = first.next_page_token
    second = await browsing.scheduler.ListTrials(request)
    assert [t.number for t in (*first.trials, *second.trials)] == [4, 2]
    assert not second.next_page_token


async def test_two_runs_are_paired_by_question_when_cases_have_moved(browsing):
    before, after = trials_of(a="PPF"), trials_of(a="FPFF")
    for trial, question in zip(after, (9, 1, 2, 3), strict=True):
        trial.input = f"question {question}"
    old, new = await browsing.store(before), await browsing.store(after)
    assert await browsing.cases(new, old, differs=True) == "c3"
    rows = (await browsing.page(new, before_run_id=old)).cases
    assert {row.input: {c.run_id: c.trials[0].number for c in row.cells} for row in rows} == {
        "question 9": {new: 1},
        "question 1": {old: 1, new: 2},
        "question 2": {old: 2, new: 3},
        "question 3": {old: 3, new: 4},
    }


async def test_twin_cases_keep_their_own_rows_and_a_cell_is_bounded(browsing):
    trials = [
        Trial(number=n, agent="a", case_id=f"c{n % 2}", case_number=n % 2 + 1, input="same")
        for n in range(1, 61)
    ]
    for trial in trials:
        trial.outcome = OUTCOME_FAILED if trial.number == 59 else OUTCOME_PASSED
    rows = (await browsing.page(await browsing.store(trials))).cases
    cells = [
        (r.case_id, c.trial_count, len(c.trials), c.trials[0].number) for r in rows for c in r.cells
    ]
    assert cells == [("c1", 30, 20, 59), ("c0", 30, 20, 2)]


async def test_a_single_task_has_a_row_per_repeat_and_a_failed_attempt_is_a_failure(browsing):
    failed = {"agent": "x", "number": 2, "outcome": OUTCOME_FAILED, "reason": "it broke"}
    trials = [
        Trial(number=n, repeat=n, agent="a", case_id="app", outcome=OUTCOME_PASSED, attempts=own)
        for n, own in ((1, []), (2, [failed]))
    ]
    rows = (await browsing.page(await browsing.store(trials))).cases
    assert [(row.repeat, row.cells[0].reason) for row in rows] == [(2, "x #2: it broke"), (1, "")]


async def test_trials_that_an_older_version_stored_are_indexed_when_first_asked_for(browsing):
    run = await browsing.store(trials_of(a="P" * 600 + "F"))
    column = tables.trial_index.c
    forget = tables.trial_index.delete().where(column.run_id == run, column.number > 3)
    await browsing.database.write(lambda connection: connection.execute(forget))
    page = await browsing.page(run)
    assert (page.total_size, page.cases[0].case_id) == (601, "c601")


async def test_activity_has_only_the_unfinished_trials(browsing):
    said = (1, "a"), (2, "b"), (0, "preflight"), (3, "c"), (2, "d")
    events = [RunEvent(step_progressed={"trial": n, "message": words}) for n, words in said]
    run = await browsing.store(trials_of(a="P"), events)

    async def messages(trial):
        found = await browsing.stub.GetActivity(GetActivityRequest(run_id=run, trial=trial))
        return "".join(event.step_progressed.message for event in found.events)

    assert [await messages(trial) for trial in (0, 1, 2)] == ["cd", "", "bd"]


async def test_twins_of_two_runs_are_paired_by_id_so_that_their_changes_do_not_cancel(browsing):
    before, after = trials_of(a="PFP"), trials_of(a="FPP")
    for trial in *before[:2], *after[:2]:
        trial.input = "same"
    old, new = await browsing.store(before), await browsing.store(after)
    rows = (await browsing.page(new, before_run_id=old, filter={"differs": True})).cases
    assert [(row.case_id, [cell.trials[0].number for cell in row.cells]) for row in rows] == [
        ("c1", [1, 1]),
        ("c2", [2, 2]),
    ]


async def test_two_runs_differ_by_score_or_by_outcome_on_any_scale(browsing):
    before, after = trials_of(a="PPPF"), trials_of(a="PPFF")
    for trial, score in zip((*before, *after), (9, 9, 9, 4, 9, 1, 9, 4), strict=True):
        trial.score = score
    old, new = await browsing.store(before), await browsing.store(after)
    assert await browsing.cases(new, old, differs=True) == "c3 c2"
