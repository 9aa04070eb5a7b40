"""Large runs and many runs take little memory, and give the figures of the plain computation."""

import contextlib
import random
import sys
import tracemalloc

import pytest

from proctor import loader
from proctor.kinds import kind_named
from proctor.loader.folder import Folder
from proctor.reporter import reports
from proctor.reporter.comparison import compare, count_unscored
from proctor.reporter.notes import counted_as_zero_notes
from proctor.reporter.views import view_of
from proctor.scheduler.storage.bulk import trials_of
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.writes import Record
from proctor.settings import Settings
from proctor.stats.counting import mark_withheld
from proctor.stats.sequences import Packed, of_agent
from proctor.stats.summaries import summarize
from proctor.v1.comparison_pb2 import FINDING_CANNOT_TELL
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Trial
from tests.support.random_runs import SHAPES, random_report
from tests.support.reports import rank, suite_report
from tests.support.services import embedded
from tests.support.stored_runs import begin_copy, open_store, store_copy


@pytest.fixture
def database_url(request):
    is_postgres = getattr(request, "param", "") == "postgres"
    return request.getfixturevalue("postgres").new_database() if is_postgres else ""


@pytest.fixture
async def client(tmp_path, database_url):
    async with embedded(tmp_path, ["scheduler", "reporter"], database_url=database_url) as services:
        yield services.client


@pytest.fixture
async def store(tmp_path, client, database_url):
    async with open_store(tmp_path, database_url) as opened:
        yield opened


def joined(runs):
    whole = Report(run=runs[0].run, trials=[trial for each in runs for trial in each.trials])
    for number, trial in enumerate(whole.trials, start=1):
        trial.number = number
    return whole


def close_to(message, name):
    return pytest.approx(getattr(message, name)) if message.HasField(name) else 0


@pytest.mark.parametrize("shape", SHAPES)
def test_a_leaderboard_has_the_figures_of_one_run_with_all_the_trials(shape):
    chance, ties = random.Random(shape), set()
    for _ in range(6):
        runs = [random_report(chance, shape, f"run-{n}") for n in range(4)]
        board, whole = rank(runs), joined(runs)
        for standing in board.standings:
            own = of_agent(whole.trials, standing.agent)
            plain = summarize(kind_named(whole.run.kind), standing.agent, own, board.max_score)
            for name in "mean_score", "mean_score_if_unscored_were_zero", "p50_latency_seconds":
                assert getattr(standing, name) == close_to(plain, name)
            interval, expected = standing.mean_score_interval, plain.mean_score_interval
            assert (interval.low, interval.high) == pytest.approx((expected.low, expected.high))
            assert standing.mean_cost_usd * standing.trials == close_to(plain, "cost_usd")
            assert (standing.trials, standing.unscored) == (len(own), count_unscored(own))
            assert standing.failure == view_of(whole.run).hidden_failure(own)
            assert [note for note in board.notes if note.startswith(f"{standing.agent}: ")] == [
                f"{standing.agent}: {note}" for note in counted_as_zero_notes(own)
            ]
            for other in (each for each in board.standings if each.rank and each != standing):
                found = compare(whole, whole, (standing.agent, other.agent)).score.finding
                ties.add(is_tied := standing.agent in other.tied_with)
                assert is_tied == (found == FINDING_CANNOT_TELL) or not standing.rank
    assert ties == {True, False}


@pytest.mark.parametrize(
    ("database_url", "room"),
    [("sqlite", 0), ("sqlite", 1 << 20), pytest.param("postgres", 15_000, marks=pytest.mark.slow)],
    indirect=["database_url"],
)
async def test_a_second_leaderboard_reads_only_the_new_run(client, store, monkeypatch, room):
    """The runs that fit in `room` bytes are read in one call, and the others in pages."""
    chance, read, figures_of = random.Random(1), [], reports.figures_of
    monkeypatch.setattr("proctor.scheduler.storage.bulk._MAX_BYTES", room)
    monkeypatch.setattr(reports, "_BATCH_TRIALS", 150)
    monkeypatch.setattr(reports, "figures_of", lambda r: read.append(r.run.id) or figures_of(r))
    runs = []
    for count in 5, 1, 0:
        for _ in range(count):
            runs.insert(0, new := random_report(chance, "suite", ""))
            withheld = new.trials[0]
            withheld.outcome, withheld.lacks_cost = OUTCOME_UNSCORED, True
            new.run.id = await store_copy(store, new.run, new.trials)
            mark_withheld(new.trials)
        read.clear()
        assert (await client.leaderboard("suite")).leaderboard == rank(runs)
        assert sorted(read) == sorted(each.run.id for each in runs[:count])


async def test_the_trials_of_many_runs_are_read_only_within_a_project(tmp_path, store):
    report, ids = suite_report("", a="PF"), {}
    for project in "ours", "theirs":
        report.run.project = project
        ids[project] = await store_copy(store, report.run, report.trials)
    with contextlib.closing(await open_database(Settings(home=tmp_path))) as database:
        (found,) = await database.read(lambda link: trials_of(link, list(ids.values()), "ours"))
    assert found.run_id == ids["ours"]
    assert list(map(Trial.FromString, found.trials)) == list(report.trials)


async def test_a_run_that_was_reported_is_ranked_without_its_trials(client, store, monkeypatch):
    report = suite_report("", a="PF" * 25)
    report.run.id = await store_copy(store, report.run, report.trials)
    await client.report(report.run.id)
    monkeypatch.delattr(reports, "figures_of")
    assert (await client.leaderboard("b")).leaderboard == rank([report])


async def test_agents_that_differ_beyond_what_a_list_shows_are_not_pooled(client, store):
    for outcome in "PF":
        report = suite_report("", a=outcome)
        report.run.spec.agents[0].system_prompt = "Be right. " * 400_000 + outcome
        await store_copy(store, report.run, report.trials)
    assert [run.abridged async for run in client.runs()] == [True, True]
    standings = (await client.leaderboard("b")).leaderboard.standings
    assert [each.mean_score for each in standings] == [1, 0]


async def test_the_figures_of_a_run_that_goes_on_are_not_kept(client, store, monkeypatch):
    report, with_trials = suite_report("", a="PPFF"), reports.Reports.with_trials
    lease = await begin_copy(store, report.run)
    await store.record(lease, Record(trials=report.trials[:2]))

    async def and_then_it_ends(self, run):
        monkeypatch.undo()
        so_far = await with_trials(self, run)
        await store.record(lease, Record(trials=report.trials[2:]))
        await store.end(lease, RUN_STATE_COMPLETED)
        return so_far

    monkeypatch.setattr(reports.Reports, "with_trials", and_then_it_ends)
    for expected in 1, 0.5:
        found = await client.leaderboard(run_ids=[lease.run_id])
        assert found.leaderboard.standings[0].mean_score == expected


async def test_a_packed_run_gets_the_same_reports(tmp_path, store, monkeypatch):
    chance = random.Random(2)
    before, after = (joined([random_report(chance, "suite", "")] * 2) for _ in range(2))
    after.trials[0].CopyFrom(
        Trial(number=1, agent=after.trials[0].agent, outcome=OUTCOME_UNSCORED, lacks_cost=True)
    )
    after.run.spec.baseline.run_id = await store_copy(store, before.run, before.trials)
    run_id = await store_copy(store, after.run, after.trials)

    async def everything():
        async with embedded(tmp_path, ["scheduler", "reporter"]) as services:
            formats = "text", "markdown", "html", "json", "csv", "junit", "atif"
            rendered = [await services.client.report(run_id, each) for each in formats]
            return await services.client.result(run_id), rendered

    plain = await everything()
    assert plain[0].trials[0].counts_as_zero
    assert plain[0].gate.comparisons[0].flips
    packed, append = [], Packed.append
    monkeypatch.setattr(Packed, "append", lambda *a: packed.append(append(*a)))
    monkeypatch.setattr(reports, "MANY_TRIALS", 0)
    assert await everything() == plain
    assert len(packed) == len(before.trials) + len(after.trials)


async def peak_of(work):
    """Python's own memory. That includes an object for each message that is held."""
    tracemalloc.start()
    try:
        await work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def test_a_leaderboard_holds_a_few_numbers_for_each_trial(client, store, monkeypatch):
    monkeypatch.setattr(reports, "_BATCH_TRIALS", 500)
    report, peaks = suite_report("", a="PF" * 250), []
    for count in 1, 2, 10:  # the first call also imports code
        ids = [await store_copy(store, report.run, report.trials) for _ in range(count)]
        peaks.append(await peak_of(lambda ids=ids: client.leaderboard(run_ids=ids)))
    assert (peaks[2] - peaks[1]) / (8 * 500) < 100


async def test_a_large_run_is_reported_with_few_of_its_trials_parsed(client, store, monkeypatch):
    """A parsed trial's memory is protobuf's own, which tracemalloc cannot see."""
    report, parse, most = suite_report("", a="PF" * 300, b="PU" * 300), Trial.FromString, 0
    parsed = []

    class Watched:
        @staticmethod
        def FromString(data):
            nonlocal most
            parsed.append(trial := parse(data))
            if len(parsed) > most + 20:
                parsed[:] = [each for each in parsed if sys.getrefcount(each) > 3]
                most = max(most, len(parsed))
            return trial

    monkeypatch.setattr(reports, "MANY_TRIALS", 0)
    monkeypatch.setattr("proctor.stats.sequences._BATCH", 10)
    monkeypatch.setattr("proctor.stats.sequences.Trial", Watched)
    run_id = await store_copy(store, report.run, report.trials)
    for format in "text", "html":
        assert "c600" in await client.report(run_id, format)
    assert 0 < most < 50


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [("a.csv", "input,expected\n", "q{},a\n"), ("a.jsonl", "", '{{"input":"q{}","expect":"a"}}\n')],
)
async def test_cases_are_loaded_one_at_a_time(name, head, row):
    async def load(count):
        data = (head + "".join(map(row.format, range(count)))).encode()
        benchmark = loader.load(Folder("a", "a", loader.with_manifest(name, data)))
        assert len(benchmark.suite.cases) == count

    peaks = [await peak_of(lambda count=count: load(count)) for count in (1, 200, 1200)]
    assert (peaks[2] - peaks[1]) / 1000 < 600
