import asyncio
import datetime
import json
import subprocess
import time

import pytest

from proctor.client.filters import run_filter
from proctor.errors import BadInput
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.run_pb2 import RUN_STATE_BUDGET_SPENT, RUN_STATE_CANCELLED, RUN_STATE_COMPLETED
from proctor.v1.scheduler_pb2 import ListRunsRequest
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub
from tests.compatibility.make_samples import SAMPLES
from tests.history.helpers import rescore, run_suite
from tests.support.services import SUITE_SERVICES, embedded
from tests.support.suites import python, spec_of, web_agent


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else ""


async def test_runs_are_found_by_each_filter_and_in_pages(url, tmp_path):
    async with embedded(tmp_path, SUITE_SERVICES, database_url=url) as services:
        client, other = services.client, python("behaves_as_told")
        other.name = "other"

        async def found(*words, **named):
            return [run.id async for run in client.runs(RunFilter(*words, **named))]

        a = await run_suite(services, "alpha", labels={"commit": "abc123", "team": "süd"})
        b = await run_suite(services, "beta", [other], labels={"commit": "abd456", "team": "s"})
        c = await run_suite(services, "alpha", [other], labels={"team": "süd"})
        d = await rescore(services, a)
        async with web_agent(lambda request: asyncio.Event().wait()) as agent:
            spec = await spec_of(services, [{"input": "hi", "expect": "fine"}], [agent()])
            e = await client.create_run(spec)
            assert await found(state=e.state) == [e.id]
            assert await client.scores([e.id]) == []
            await client.cancel_run(e.id)
            await services.finish(e)
        assert await found(state=e.state) == []
        assert await found(state=RUN_STATE_CANCELLED) == [e.id]
        assert await found(benchmark="alpha") == [d.id, c.id, a.id]
        assert await found(benchmark="alph") == []
        with pytest.raises(BadInput, match="NUL"):
            await found(benchmark="a\0")
        assert await found(agent="other") == [c.id, b.id]
        assert await found(agent="other", benchmark="alpha") == [c.id]
        assert await found(labels={"team": "s"}) == [b.id]
        assert await found(labels={"commit": "ab"}) == [d.id, b.id, a.id]
        assert await found(labels={"commit": "ab", "team": "süd"}) == [d.id, a.id]
        for value in ("a%", "a_", "bc", "abc1234"):
            assert await found(labels={"commit": value}) == []
        assert await found(since=b.create_time, until=d.create_time) == [c.id, b.id]
        assert await found(until={"seconds": 2**62}) == await found()
        assert await found(related_to=a.id[:8]) == [d.id, a.id]

        request = ListRunsRequest(filter={"labels": {"team": "süd"}}, page_size=2)
        first = await SchedulerServiceStub(services.channel).ListRuns(request)
        await rescore(services, a)  # a new run must not shift the next page
        request.page_token = first.next_page_token
        second = await SchedulerServiceStub(services.channel).ListRuns(request)
        pages = [[run.id for run in page.runs] for page in (first, second)]
        assert (pages, second.next_page_token) == ([[d.id, c.id], [a.id]], "")

        await client.delete_run(b.id)
        assert await found(agent="other") == [c.id]


@pytest.mark.parametrize("version", ["0001", "0003"])
async def test_runs_of_an_older_format_are_found_and_have_scores(version, url, tmp_path):
    sample = SAMPLES / f"{version}-{'postgres' if url else 'sqlite'}.tar.xz"
    subprocess.check_call(["tar", "-xf", sample], cwd=tmp_path)  # noqa: ASYNC221
    if url:
        subprocess.check_call(["pg_restore", "--dbname", url, tmp_path / "proctor.dump"])  # noqa: ASYNC221
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    async with embedded(tmp_path, ["scheduler", "reporter"], database_url=url) as services:

        async def found(**named):
            return [run.id async for run in services.client.runs(RunFilter(**named))]

        # Each of these finds that the runs are not yet indexed.
        wanted = {"benchmark": "greeter", "state": RUN_STATE_COMPLETED}
        for ids in await asyncio.gather(*(found(**wanted) for _ in range(3))):
            assert sorted(ids) == sorted(report["run"]["id"] for report in reports)
        assert await found(labels={"commit": "a"}) == []
        for report in reports:
            run, (summary,) = (
                await services.client.get_run(report["run"]["id"]),
                report["summaries"],
            )
            assert await found(agent=summary["agent"], since=run.create_time) == [run.id]
            (scores,) = await services.client.scores([run.id])
            assert scores.agents[0].mean_score == summary["mean_score"]


def test_a_filter_is_read_from_plain_words():
    wanted = run_filter(state="Out-of-budget", since="1.5d", until="2026-12-01T12:00+02:00")
    assert wanted.state == RUN_STATE_BUDGET_SPENT
    assert round((time.time() - wanted.since.seconds) / 3600) == 36
    assert wanted.until.ToJsonString() == "2026-12-01T10:00:00Z"
    assert (
        run_filter(since="2026-12-01").since.seconds == datetime.datetime(2026, 12, 1).timestamp()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"state": "complete"}, "did you mean 'completed'"),
        ({"state": "interrupted"}, "counts as running"),
        ({"since": "yesterday"}, "'yesterday' is not a time"),
        ({"until": "9" * 20 + "d"}, "is not a time"),
        ({"labels": ["team="]}, "needs a value"),
    ],
)
def test_a_bad_filter_is_explained(words, message):
    with pytest.raises(BadInput, match=message):
        run_filter(**words)
