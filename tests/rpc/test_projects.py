"""A project's tokens see that project's runs and artifacts, and nothing else."""

import asyncio
import contextlib
import json
import os
import time
from types import SimpleNamespace

import pytest
from google.protobuf import descriptor_pool, json_format, message_factory

from proctor import host
from proctor.client import AsyncClient
from proctor.errors import NotFound
from proctor.rpc import access
from proctor.rpc.channels import open_channel, with_headers
from proctor.rpc.status import calling
from proctor.scheduler.storage import grants, tables
from proctor.scheduler.storage.janitor import _DIGEST
from proctor.scheduler.storage.opening import open_database
from proctor.settings import SERVICES, Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.history_pb2 import RunFilter
from proctor.v1.review_pb2 import Review
from proctor.v1.run_pb2 import Results, RunSpec
from proctor.v1.scheduler_pb2 import RescoreRunRequest, RetryRunRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED
from tests.support import apps
from tests.support.folders import BUILDS, EXTENDS, GREETER, PROMPTS
from tests.support.provider import CALL, MINI, Say, scripted_provider
from tests.support.services import Services, served
from tests.support.web import free_port

TOKENS = {
    "red": "red/ci:admin",
    "blue": "blue/ci:admin",
    "green": "green/ci:admin",  # makes the runs that would change what the others see
    "reader": "red/wall:read",
    "empty": "empty/ci:admin",
    "boss": "boss:admin",
}
ACCESS = {
    "tokens": " ".join(f"{token}:the-secret-of-{name}" for name, token in TOKENS.items()),
    "service_token": "the-services-secret",
}
HELLO = [{"id": "greeting", "input": "hi", "expect": "hello"}]
METHODS = {
    path.rpartition("/")[2]: path[1:].replace("/", ".")
    for path in access._ROLES
    if path.startswith("/proctor.")
}
READ_NO_RUN = {"ListBenchmarks", "GetCaller", "UploadArtifact"}
TAKE_A_RUN_ID = {
    *("GetRun", "WatchRun", "WatchRunInBatches", "ListTrials", "SummarizeRun", "CancelRun"),
    *("RetryRun", "RescoreRun", "DeleteRun", "ListCases", "CountTrials", "GetActivity"),
    *("PutReviews", "ListReviews", "RenderReport", "GetReport", "GetAgreement", "RenderSection"),
}


async def call(who, name, **fields):
    """Calls a method as grpcurl would, and returns all of its responses as JSON."""
    method = descriptor_pool.Default().FindMethodByName(METHODS[name])
    asked, answer = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
    path = f"/{method.containing_service.full_name}/{name}"
    stub = who.channel.unary_stream(path, asked.SerializeToString, answer.FromString)
    with calling("the server"):
        return "".join([json_format.MessageToJson(part) async for part in stub(asked(**fields))])


@pytest.fixture(scope="module")
def model():
    with scripted_provider() as server, pytest.MonkeyPatch.context() as patch:
        server.otherwise = lambda _: Say("hello")
        for name, value in server.variables.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module", params=["apart-on-postgres", "together-on-sqlite"])
async def team(request, tmp_path_factory, model):
    """Red has one run, and blue has a newer one of the same benchmark."""
    is_apart, home = request.param == "apart-on-postgres", tmp_path_factory.mktemp("home")
    database = request.getfixturevalue("postgres").new_database() if is_apart else ""
    settings = Settings(home=home, database_url=database, **ACCESS)
    address, here, peers = f"127.0.0.1:{free_port()}", set(SERVICES), {}
    async with contextlib.AsyncExitStack() as stack:
        if is_apart:  # as on a cluster, the reporter knows no client's token
            own = Settings(home=home, service_token=ACCESS["service_token"])
            reporter = host.hosted(own, ["reporter"], "127.0.0.1:0", {"scheduler": address})
            peers["reporter"] = await stack.enter_async_context(reporter)
        await stack.enter_async_context(host.hosted(settings, here - peers.keys(), address, peers))
        team = SimpleNamespace(settings=settings)
        for name in TOKENS:
            channel = open_channel(address, f"the-secret-of-{name}")
            setattr(team, name, Services(AsyncClient(channel), channel))
            stack.push_async_callback(channel.close)
        for name in ("red", "blue"):
            who = getattr(team, name)
            agents = [Agent(name=f"{name}-agent", model=MINI)]
            who.asked = await who.suite(HELLO, agents, labels={"team": f"{name}-label"})
            who.ended, _ = await who.finish(await who.client.create_run(who.asked, "nightly"))
        report = await team.blue.client.result(team.blue.ended.id)
        team.blue.digest = await team.blue.client.artifacts.put(report.SerializeToString())
        yield team


def naming(run_id, own):
    """Yields each request that names a run, with its method. `own` is a run of the caller's."""
    for method in TAKE_A_RUN_ID:
        yield method, {"run_id": run_id}
    yield "RenderSection", {"run_id": run_id, "trial": 1}
    yield "ListRuns", {"filter": {"related_to": run_id}}
    yield "GetTrend", {"filter": {"benchmark": "greeter", "related_to": run_id}}
    yield "ListCases", {"run_id": own.id, "before_run_id": run_id}
    yield "RankAgents", {"run_ids": [own.id, run_id]}
    yield "CompareRuns", {"after": {"run_id": run_id}}
    for format in ("REPORT_FORMAT_TEXT", "REPORT_FORMAT_HTML"):
        for old, new in (own.id, run_id), (run_id, own.id):
            sides = {"before": {"run_id": old}, "after": {"run_id": new}}
            yield "CompareRuns", {**sides, "format": format}
    for method in ("CreateRun", "PlanRun"):
        yield method, {"spec": changed(own.spec, baseline={"run_id": run_id})}


def naming_artifact(digest, own):
    yield "DownloadArtifact", {"digest": digest}
    yield "RescoreRun", {"run_id": own.id, "benchmark": {"digest": digest}}
    yield "CompareRuns", {"after": {"report_digest": digest}}
    yield "CompareRuns", {"before": {"report_digest": digest}, "after": {"run_id": own.id}}
    script = {"script": {"script_digest": digest}}
    for method in ("CreateRun", "PlanRun"):
        for change in (
            {"benchmark": {"digest": digest}},
            {"baseline": {"report_digest": digest}},
            {"agents": [script]},
            {"agents": [{"script": {"files_digest": digest}}]},
            {"agents": [{"bundled": {"name": "codex", "more": {"files_digest": digest}}}]},
            {"agents": [{"existing": {"workspace_digest": digest}}]},
            {"agents": [{"pasted": {"text_digest": digest}}]},
            {"extension": {"extenders": [script]}},
            {"extension": {"default_extenders": [script]}},
        ):
            yield method, {"spec": changed(own.spec, **change)}


def searches(run_ids):
    """Yields each request that looks through runs."""
    yield "ListRuns", {}
    yield "ListRuns", {"filter": {"benchmark": "greeter"}}
    yield "GetRunFacets", {}
    yield "GetScores", {"run_ids": run_ids}
    yield "GetTrend", {"filter": {"benchmark": "greeter"}}
    yield "RankAgents", {"benchmarks": [{"name": "greeter"}]}


def changed(spec, **fields):
    copy = RunSpec()
    copy.CopyFrom(spec)
    copy.MergeFrom(RunSpec(**fields))
    return copy


async def refusal(who, method, fields):
    try:
        answer = await call(who, method, **fields)
    except NotFound as error:
        return f"{error.field}: {error}"
    pytest.fail(f"{method} answered {fields} with {answer}")


async def check_hidden(who, requests, name, own):
    """The answer must be just as for something that never existed."""
    absent = "0" * len(name)
    for (method, real), (_, made_up) in zip(
        requests(name, own), requests(absent, own), strict=True
    ):
        said = await refusal(who, method, real)
        assert name in said
        assert said.replace(name, absent) == await refusal(who, method, made_up)


def test_every_method_that_clients_may_call_is_covered():
    run = SimpleNamespace(id="", spec=RunSpec())
    requests = *naming("", run), *naming_artifact("", run), *searches([])
    assert {method for method, _ in requests} | READ_NO_RUN == METHODS.keys()


async def test_a_token_says_which_project_it_and_its_runs_belong_to(team):
    for who, expected in (team.reader, ("red/wall", "red")), (team.boss, ("boss", "")):
        caller = await who.client.caller()
        assert (caller.name, caller.project) == expected
    run = await team.reader.client.get_run(team.red.ended.id)
    assert (run.project, run.submitter) == ("red", "red/ci")


async def test_another_projects_run_is_not_found_by_its_id_or_a_prefix(team):
    theirs, own = team.blue.ended, team.red.ended
    # What the reporter remembers from another caller must not be served either.
    await team.boss.client.compare(theirs.id, own.id, "html")
    await team.boss.client.compare(own.id, theirs.id, "html")
    await call(team.blue, "RenderSection", run_id=theirs.id)
    await team.blue.client.report(theirs.id)
    for name in (theirs.id, theirs.id[:8]):
        await check_hidden(team.red, naming, name, own)


async def test_latest_is_the_projects_own_latest(team):
    for method in TAKE_A_RUN_ID:
        assert "no run 'latest'" in await refusal(team.empty, method, {"run_id": "latest"})
    own = team.red.ended.id
    assert (await team.red.client.get_run("latest")).id == own
    assert (await team.red.client.result("latest")).run.id == own
    plan = await team.red.client.plan_run(changed(team.red.asked, baseline={"run_id": "latest"}))
    assert plan.run.spec.baseline.run_id == own


async def test_every_method_reads_the_projects_own_run(team):
    changes = {"CreateRun", "PlanRun", "CancelRun", "RetryRun", "RescoreRun", "DeleteRun"}
    own = team.red.ended
    for method, fields in naming(own.id[:8], own):
        has_one_side = method == "CompareRuns" and "before" not in fields
        if method not in changes | {"PutReviews"} and not has_one_side:
            assert await call(team.reader, method, **fields)


async def test_another_projects_artifact_is_not_found_by_its_digest(team):
    await check_hidden(team.red, naming_artifact, team.blue.digest, team.red.ended)
    for who in (team.blue, team.boss):
        found = await who.client.compare(
            Results(report_digest=team.blue.digest), team.blue.ended.id
        )
        assert found.before_run_id == team.blue.ended.id


async def test_a_search_finds_only_the_projects_own_runs(team):
    for method, fields in searches([team.red.ended.id, team.blue.ended.id]):
        everything = await call(team.boss, method, **fields)  # this also fills the memos
        assert "red-agent" in everything, method
        assert "blue-agent" in everything, method
        found = await call(team.red, method, **fields)
        assert "red-agent" in found, method
        for theirs in ("blue-agent", "blue-label", team.blue.ended.id):
            assert theirs not in found, method
        with contextlib.suppress(NotFound):
            assert await call(team.empty, method, **fields) == "{}"


async def test_a_client_cannot_choose_its_project_with_the_services_header(team):
    for project in ("blue", ""):
        headers = ((access.PROJECT_HEADER, project),)
        who = SimpleNamespace(channel=with_headers(team.red.channel, lambda sent=headers: sent))
        for method in ("GetRun", "GetReport"):
            await refusal(who, method, {"run_id": team.blue.ended.id})


async def test_an_estimate_comes_from_the_projects_own_runs(team):
    for who in (team.blue, team.boss):
        (estimate,) = (await who.client.plan_run(team.blue.asked)).estimates
        assert estimate.source_run_id == team.blue.ended.id
        assert estimate.cost_usd == pytest.approx(CALL)
    (estimate,) = (await team.red.client.plan_run(team.blue.asked)).estimates
    assert (estimate.source_run_id, estimate.HasField("cost_usd")) == ("", False)


async def test_a_request_id_is_the_projects_own(team):
    assert team.red.ended.id != team.blue.ended.id
    for who in (team.red, team.blue):
        assert (await who.client.create_run(who.asked, "nightly")).id == who.ended.id


async def test_an_upload_gives_a_project_only_what_it_had_already(team):
    data = b"both projects have this file"
    digest = await team.blue.client.artifacts.put(data)
    await refusal(team.red, "DownloadArtifact", {"digest": digest})
    assert await team.red.client.artifacts.put(data) == digest
    assert await team.reader.client.artifacts.get(digest) == data


async def suite_of(who, name, agents, cases=HELLO, **more):
    """A benchmark with a name of its own, which the searches for 'greeter' leave out."""
    spec = await who.suite(cases, agents, **more)
    spec.benchmark.name = name
    return spec


async def test_an_agent_gains_nothing_by_printing_a_digest(team):
    digest, green = team.blue.digest, team.green
    agent = await green.script("prints", f"echo {digest}; echo @{digest} >&2")
    cases = [{"id": digest, "input": digest, "expect": digest}]
    (trial,) = await green.trials(await suite_of(green, "prints", [agent], cases, notes=digest))
    assert trial.answer == digest
    await refusal(green, "DownloadArtifact", {"digest": digest})


async def test_a_project_retries_rescores_reviews_and_gates_its_runs(team):
    green, client = team.green, team.green.client
    spec = await suite_of(green, "history", [Agent(model=MINI)])
    first, _ = await green.run(spec)
    await client.put_reviews(first.id, [Review(trial=1, verdict=OUTCOME_FAILED)])
    stricter = await suite_of(green, "history", [], [{**HELLO[0], "expect": "goodbye"}])
    request = RescoreRunRequest(run_id=first.id, benchmark=stricter.benchmark)
    rescored, (trial,) = await green.finish(await client.rescore_run(request))
    assert trial.outcome == OUTCOME_FAILED
    for run, agreed in (first, 0), (rescored, 1):
        agreement = (await client.agreement(run.id)).agreement
        assert (agreement.labelled, agreement.agreed) == (1, agreed)
    # A retry stays in its source's project, whoever asks for it.
    again, _ = await green.finish(
        await team.boss.client.retry_run(RetryRunRequest(run_id=first.id))
    )
    related = [run.id async for run in client.runs(RunFilter(related_to=first.id))]
    assert related == [again.id, rescored.id, first.id]
    gated, _ = await green.run(changed(spec, baseline={"run_id": first.id}))
    await client.delete_run(first.id)
    retried, _ = await green.finish(await client.retry_run(RetryRunRequest(run_id=gated.id)))
    assert (await client.result(retried.id)).gate.outcome == OUTCOME_PASSED


@pytest.mark.parametrize("team", ["apart-on-postgres"], indirect=True)  # a browser is slow
async def test_a_project_reads_the_diffs_transcripts_and_screenshots_of_its_runs(team, monkeypatch):
    monkeypatch.setattr("proctor.tester.browser.tries._STEP_SECONDS", 0.2)
    green = team.green
    agents = [await green.script("builds", f"{BUILDS}echo said-the-builder")]
    extenders = [await green.script("extends", EXTENDS)]
    built = await green.spec(agents, extenders, GREETER)
    tests = [{"stage": "base", **test} for test in apps.HELLO]
    manifest = json.dumps({"kind": "evolvability", "tests": tests})
    program = await green.existing(apps.page("<p>Goodbye</p>") | apps.package())
    tested = await green.spec([program], [], PROMPTS | {"benchmark.yaml": manifest})
    tested.mode = "RUN_MODE_TEST"
    built.benchmark.name = tested.benchmark.name = "programs"
    results = await asyncio.gather(green.run(built), green.run(tested))
    shown = ("said-the-builder", "exec echo goodbye"), ("data:image/png;base64,",)
    for (run, (trial,)), texts in zip(results, shown, strict=True):
        page = await green.client.report(run.id, "html")
        assert all(text in page for text in texts)
        section = {"run_id": run.id, "trial": 1}
        assert await call(green, "RenderSection", **section) == await call(
            team.boss, "RenderSection", **section
        )
        # The janitor's search of the raw bytes does not depend on the names of fields.
        digests = _DIGEST.findall(run.SerializeToString() + trial.SerializeToString())
        for digest in map(bytes.decode, digests):
            await green.client.artifacts.get(digest)
            await refusal(team.empty, "DownloadArtifact", {"digest": digest})


async def test_a_project_uses_bundled_benchmarks_and_agents_as_planned(team):
    client = team.green.client
    spec = RunSpec(benchmark={"name": "todolist-easy"}, agents=[{"bundled": {"name": "codex"}}])
    planned = (await client.plan_run(spec)).run.spec
    assert b"codex" in await client.artifacts.get(planned.agents[0].script.script_digest)
    assert (await client.plan_run(planned)).run.trial_count == 1
    spec = RunSpec(benchmark={"name": "support-agent"}, agents=[{"model": MINI}], tags=["returns"])
    run, _ = await team.green.run(spec)
    assert "benchmark.yaml" in await client.artifacts.get_files(run.spec.benchmark.digest)


async def test_several_runs_of_a_project_can_gain_the_same_artifacts_at_once(team):
    database = await open_database(team.settings)
    digests = [f"{number:064x}" for number in range(200)]

    def add(project, count):
        return database.write(lambda connection: grants.add(connection, project, digests[:count]))

    with contextlib.closing(database):
        for project in ("first", "second", "third"):
            await asyncio.gather(*(add(project, count) for count in range(20, 201, 20)))
        stored = tables.grants.select().filter_by(project="third")
        rows = await database.read(lambda connection: connection.execute(stored).all())
    assert sorted(row.digest for row in rows) == digests


async def test_a_projects_admin_frees_nothing_of_another_project(tmp_path, model):
    async with served(tmp_path, **ACCESS) as connect:
        red, blue, boss = (connect(f"the-secret-of-{name}") for name in ("red", "blue", "boss"))
        waiting = [await who.client.artifacts.put(os.urandom(8)) for who in (blue, boss)]
        forgotten = await red.client.artifacts.put(b"never used")
        for path in (tmp_path / "artifacts").rglob("*"):
            os.utime(path, (time.time() - 2 * 86_400,) * 2)
        # Blue has uploaded the same benchmark, and is about to run it.
        spec = await blue.suite(HELLO, [Agent(model=MINI)])
        agent = await red.script("own", "echo hello")
        run, _ = await red.run(await red.suite(HELLO, [agent]))

        await red.client.delete_run(run.id)
        for digest in (forgotten, agent.script.script_digest):
            await refusal(boss, "DownloadArtifact", {"digest": digest})
        for digest in waiting:
            await boss.client.artifacts.get(digest)
        run, (trial,) = await blue.run(spec)
        assert trial.outcome == OUTCOME_PASSED

        # Red's right to read an artifact ends with the artifact.
        digest = await blue.client.artifacts.put(b"never used")
        await refusal(red, "DownloadArtifact", {"digest": digest})
        await boss.client.delete_run(run.id)
        for digest in waiting:
            await refusal(boss, "DownloadArtifact", {"digest": digest})
