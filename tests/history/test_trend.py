import pytest
from aiohttp import web

from proctor.errors import NotFound
from proctor.v1.comparison_pb2 import FINDING_WORSE
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.run_pb2 import BenchmarkSource
from tests.history.helpers import rescore, run_suite
from tests.support.folders import BUILDS, EXTENDS, GREETER
from tests.support.suites import web_agent


class History:
    """Runs a benchmark of its own on web agents, whose definitions never change."""

    def __init__(self, services, name):
        self.services, self.name = services, name

    async def answer(self, request):
        is_right = int((await request.json())["input"]) < self.right[request.path[1:]]
        return web.Response(text="fine" if is_right else "wrong")

    async def run(self, commit, cases=25, dirty="", tags=(), **right):
        """Each keyword is an agent, with the number of cases that it gets right."""
        self.right, agents = right, [self.agent(f"/{name}") for name in right]
        for agent, name in zip(agents, right, strict=True):
            agent.name = name
        labels = {"commit": commit, "dirty": dirty}
        return await run_suite(self.services, self.name, agents, cases, labels=labels, tags=tags)

    async def trend(self, last=0, **filter):
        return (await self.services.client.trend(self.name, RunFilter(**filter), last)).trend

    async def ranked(self, **options):
        board = (await self.services.client.leaderboard(self.name, **options)).leaderboard
        return {each.agent: (each.mean_score, each.trials) for each in board.standings}, board.notes


@pytest.fixture
async def history(services, request):
    made = History(services, request.node.name)
    async with web_agent(made.answer) as made.agent:
        yield made


def ids(trend):
    return [point.run_id for point in trend.points]


async def test_a_fall_is_traced_to_its_commit_for_each_agent(history):
    await history.run("one", bot=25, steady=20)
    bad = await history.run("two", bot=11, steady=20)
    await history.run("three", bot=25, new=5)
    trend = await history.trend()
    assert trend.findings == [
        f"bot fell from 100% to 44% at commit two (in run {bad.id}), and 14 cases began to fail. "
        "It is now at 100%.",
        "steady has not fallen, and is at 80%.",
        "new has only one run, with 20%.",
    ]
    own = (await history.trend(agent="bot")).points
    assert [point.score.mean_score for point in own] == [1, 0.44, 1]
    assert [point.change.difference for point in own] == pytest.approx([0, -0.56, 0.56])
    assert [point.change.finding == FINDING_WORSE for point in own] == [False, True, False]


async def test_a_rescore_keeps_the_place_of_its_source(history, services):
    a, b, c = [await history.run(name, bot=n) for name, n in (("a", 25), ("b", 24), ("c", 11))]
    between = await rescore(services, a)
    again = await rescore(services, between)
    assert ids(await history.trend()) == [again.id, b.id, c.id]
    newest = await history.trend(last=2)
    assert ids(newest) == ids(await history.trend(since=b.create_time)) == [b.id, c.id]
    assert newest.notes == ["This shows the newest 2 runs. There are older ones."]
    assert ids(await history.trend(until=c.create_time)) == [again.id, b.id]
    assert (await history.ranked())[0] == {"bot": (0.44, 25)}
    await services.client.delete_run(between.id)
    assert ids(await history.trend()) == [again.id, b.id, c.id]
    assert (await history.ranked())[0] == {"bot": (0.44, 25)}
    await services.client.delete_run(a.id)
    assert f"Run {again.id} may be placed too late" in (await history.trend()).notes[0]


async def test_a_chain_of_retries_is_ranked_once_whichever_of_its_runs_are_deleted(history):
    services, first = history.services, await history.run("a", cases=4, bot=4)
    middle = await rescore(services, first)
    await rescore(services, middle)
    await rescore(services, first)
    for deleted in middle, first:
        await services.client.delete_run(deleted.id)
        assert (await history.ranked())[0] == {"bot": (1, 4)}
        assert len(ids(await history.trend())) == 1


async def test_a_chain_is_ranked_once_if_a_filter_leaves_out_its_middle(history):
    services, first = history.services, await history.run("a", cases=4, bot=4)
    middle = await rescore(services, first, labels={"commit": "b"})
    await rescore(services, middle, labels={"commit": "a"})
    assert (await history.ranked(labels={"commit": "a"}))[0] == {"bot": (1, 4)}


async def test_harder_cases_are_no_fall_of_the_agent(history):
    await history.run("a", cases=10, bot=10)
    await history.run("b", cases=20, bot=10)
    trend = await history.trend()
    assert trend.findings == ["bot has not fallen on the shared cases, and is at 50%."]
    assert trend.points[1].differences[0].startswith("the benchmark differs")
    await history.run("c", cases=25, bot=1)
    (finding,) = (await history.trend()).findings
    assert finding.startswith("bot fell from 50% to 5% on the shared cases at commit c ")
    assert "Between those runs, the benchmark differs" in finding


async def test_a_rescore_does_not_bring_an_old_version_back_to_the_leaderboard(history, services):
    old = await history.run("a", cases=1, bot=1)
    await history.run("b", cases=2, bot=1)
    await rescore(services, old)
    assert (await history.ranked())[0] == {"bot": (0.5, 2)}


async def test_a_hidden_setting_makes_another_agent_and_a_new_secret_does_not(history, services):
    async def trials_by_agent(query, **headers):
        agent = history.agent("/bot")
        agent.name, agent.http.url = "bot", agent.http.url + query
        agent.http.headers.update(headers)
        run = await run_suite(services, history.name, [agent])
        assert "dry" not in str(run.spec)
        return sorted(trials for _, trials in (await history.ranked())[0].values())

    history.right = {"bot": 1}
    assert await trials_by_agent("?tone=dry", Authorization="Bearer a") == [1]
    assert await trials_by_agent("?tone=dry", Authorization="Bearer b") == [2]
    assert await trials_by_agent("?tone=warm", Authorization="Bearer b") == [1, 2]
    assert await trials_by_agent("", Tone="dry") == [1, 1, 2]
    assert await trials_by_agent("", Tone="warm") == [1, 1, 1, 2]
    assert await trials_by_agent("?fast", Tone="warm") == [1, 1, 1, 1, 2]


async def test_an_agent_keeps_its_runs_from_before_settings_had_fingerprints(history, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr("proctor.scheduler.runs.specs.fingerprint", lambda *_, **__: "")
        await history.run("a", cases=1, bot=1)
    await history.run("a", cases=1, bot=0)
    assert (await history.ranked())[0] == {"bot": (0.5, 2)}


async def test_small_falls_add_up(history):
    steps = [(25, 13, 25), (22, 25, 24), (19, 22, 25), (16, 19, 25), (13, 16, 25)]
    runs = [
        await history.run(f"v{number}", sinks=a, peaks=b, dips=c)
        for number, (a, b, c) in enumerate(steps)
    ]
    gradual = "but no single step is significant."
    assert (await history.trend()).findings == [
        f"sinks fell from 100% to 52% since run {runs[0].id}, {gradual}",
        f"peaks may have fallen from 100% to 64% since run {runs[1].id}, {gradual}",
        f"dips may have fallen from 100% to 96% at commit v1 (in run {runs[1].id}), and 1 case "
        "began to fail. The data cannot tell this from chance. It is now at 100%.",
    ]


async def test_a_commit_is_not_blamed_for_a_fall_within_it(history):
    runs = [
        await history.run("a", cases=10, dirty=dirty, bot=right)
        for dirty, right in (("", 10), ("", 0), ("1", 10), ("2", 0))
    ]
    edited, same = (await history.trend()).findings
    assert f"in run {runs[3].id}, on the same commit but with different uncommitted" in edited
    assert f"in run {runs[1].id}, on the same commit, and" in same
    assert (await history.ranked())[0] == {"bot": (0, 10)}


async def test_a_trend_says_why_it_has_no_run(history, services):
    with pytest.raises(NotFound, match=f"no completed run of '{history.name}'; `proctor runs`"):
        await history.trend()
    await history.run("a", cases=1, bot=1)
    with pytest.raises(NotFound, match="that fits the filters"):
        await history.trend(labels={"commit": "b"})
    with pytest.raises(NotFound, match="except for 1 run of another file"):
        await services.client.trend(BenchmarkSource(name=history.name, path="/else", digest="0"))


async def test_a_single_task_is_followed_but_not_across_scales(services):
    agents = [await services.script("a", BUILDS)], [await services.script("b", EXTENDS)]
    for number, top in enumerate((100, 100, 10)):
        manifest = GREETER["benchmark.yaml"].replace("max_points: 10", f"max_points: {top}")
        files = GREETER | {"benchmark.yaml": manifest}
        spec = await services.spec(*agents, files, labels={"commit": f"v{number}"})
        spec.benchmark.name = "scaled"
        await services.run(spec)
    trend = (await services.client.trend("scaled", format="html")).trend
    assert [point.score.mean_score for point in trend.points] == [99, 99, 9]
    assert [point.change.HasField("difference") for point in trend.points] == [False, True, False]
    assert trend.findings == ["a is at 9. Some of its runs share no case or no scale."]


async def test_a_leaderboard_pools_an_agent_only_within_its_newest_commit(history):
    await history.run("a", bot=25)
    old = await history.run("a", bot=25, retired=5)
    await history.run("b", bot=10)
    await history.run("b", bot=12)
    scores, notes = await history.ranked()
    assert scores == {"bot": (pytest.approx(0.44), 50), "retired": (0.2, 25)}
    assert set(notes) == {
        "At commit b: bot.",
        "At commit a: retired.",
        f"Left out: bot in run {old.id}, of another commit.",
        "Left out: 1 run of earlier commits, which `proctor trend` shows.",
    }
    assert (await history.ranked(labels={"commit": "a"}))[0]["bot"] == (1, 50)


async def test_a_smoke_test_between_two_runs_does_not_hide_the_fall(history):
    smoke = await history.run("zero", tags=["t0"], bot=25)
    assert ids(await history.trend()) == [smoke.id]
    good = await history.run("one", bot=25)
    await history.run("two", tags=["t0"], bot=2)
    bad = await history.run("two", bot=2)
    trend = await history.trend()
    assert ids(trend) == [good.id, bad.id]
    assert trend.findings[0].startswith("bot fell from 100% to 8% at commit two")
    assert trend.notes == ["Left out: 2 runs of some tags or tasks only."]


async def test_runs_that_are_named_are_ranked_at_the_newest_commit_in_any_order(history, services):
    old, new = await history.run("one", bot=25), await history.run("two", bot=11)
    board = (await services.client.leaderboard(run_ids=[old.id, new.id])).leaderboard
    assert [each.mean_score for each in board.standings] == [0.44]
