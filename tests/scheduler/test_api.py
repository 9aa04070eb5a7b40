import asyncio
import hashlib
import os

import grpc
import pytest
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_status import rpc_status

from proctor.errors import AlreadyExists, BadInput, NotFound, OutOfRange
from proctor.scheduler.storage.store import Store
from proctor.v1 import scheduler_pb2 as pb
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_CANCELLED, RUN_STATE_COMPLETED, RunSpec
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub
from tests.support.command import marker, sleeping
from tests.support.folders import EXTENDS, GREETER
from tests.support.provider import MINI

REFERENCE = Agent(reference={})
TODOLIST = {"name": "todolist-easy"}


@pytest.fixture
def stub(services):
    return SchedulerServiceStub(services.channel)


@pytest.mark.parametrize(
    "name", ["Scheduler", "Artifact", "Runner", "Tester", "Scorer", "Reporter"]
)
async def test_health(services, name):
    request = health_pb2.HealthCheckRequest(service=f"proctor.v1.{name}Service")
    answer = await health_pb2_grpc.HealthStub(services.channel).Check(request)
    assert answer.status == answer.SERVING


@pytest.mark.parametrize(
    ("spec", "code", "field"),
    [
        ({"benchmark": {}}, "INVALID_ARGUMENT", "spec.benchmark"),
        ({"benchmark": {"name": "../../etc"}}, "NOT_FOUND", "spec.benchmark.name"),
        ({"benchmark": {"name": "é" * 4000}}, "NOT_FOUND", "spec.benchmark.name"),
        ({"benchmark": {"digest": "0" * 64}}, "NOT_FOUND", "spec.benchmark.digest"),
        ({"benchmark": {"digest": "../proctor.db"}}, "INVALID_ARGUMENT", "spec.benchmark.digest"),
        ({"agents": []}, "INVALID_ARGUMENT", "spec.agents"),
        ({"agents": [{"name": "a"}]}, "INVALID_ARGUMENT", "spec.agents[0]"),
        ({"agents": [REFERENCE, REFERENCE]}, "INVALID_ARGUMENT", "spec.agents[1].name"),
        ({"agents": [{"reference": {"name": "x"}}]}, "INVALID_ARGUMENT", "spec.agents"),
        ({"repeats": -1}, "INVALID_ARGUMENT", "spec.repeats"),
        ({"timeout_seconds": float("nan")}, "INVALID_ARGUMENT", "spec.timeout_seconds"),
        ({"testing": {"port": 6000}}, "INVALID_ARGUMENT", "spec.testing.port"),
        ({"extension": {"attempts": 4}}, "INVALID_ARGUMENT", "spec.extension.attempts"),
    ],
)
async def test_a_bad_spec_names_its_field(stub, spec, code, field):
    request = pb.CreateRunRequest(spec={"benchmark": TODOLIST, "agents": [REFERENCE], **spec})
    call = stub.CreateRun(request)
    assert (await call.code()).name == code
    info, violations = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    details = (await rpc_status.aio.from_call(call)).details
    assert details[0].Unpack(info)
    assert details[1].Unpack(violations)
    assert (info.domain, violations.field_violations[0].field) == ("proctor", field)


async def test_an_uploaded_benchmark_is_checked_by_the_server(services):
    broken = GREETER | {"benchmark.yaml": "kind: evolvability\ntest: []\n"}
    with pytest.raises(BadInput, match=r"greeter/benchmark\.yaml:2: unknown key 'test'"):
        await services.client.create_run(await services.spec([REFERENCE], benchmark=broken))


async def test_a_benchmark_that_cannot_tell_a_feature_is_refused(services):
    manifest = GREETER["benchmark.yaml"].replace("stage: feature", "stage: base")
    spec = await services.spec([REFERENCE], benchmark=GREETER | {"benchmark.yaml": manifest})
    with pytest.raises(BadInput, match="changing nothing would earn full points"):
        await services.client.create_run(spec)


async def test_a_request_id_makes_one_run(services):
    spec = await services.spec([REFERENCE])
    first = await services.client.create_run(spec, "once")
    assert (await services.client.create_run(spec, "once")).id == first.id
    spec.repeats = 2
    with pytest.raises(AlreadyExists, match=first.id):
        await services.client.create_run(spec, "once")
    await services.client.cancel_run(first.id)


async def test_a_watcher_that_reconnects_after_every_event_misses_none(services, stub):
    run = await services.client.create_run(await services.spec([REFERENCE], repeats=2))
    seen = []
    while not (seen and seen[-1].HasField("run_ended")):
        call = stub.WatchRun(pb.WatchRunRequest(run_id=run.id, after_sequence=len(seen)))
        seen.append(await call.read())
        call.cancel()
    assert [event.sequence for event in seen] == list(range(1, len(seen) + 1))
    assert seen == [event async for event in services.client.watch(run.id)]
    assert sum(event.HasField("trial_finished") for event in seen) == 2
    assert [event async for event in services.client.watch(run.id, len(seen))] == []
    with pytest.raises(OutOfRange):
        await anext(services.client.watch(run.id, len(seen) + 1))


async def test_lists_page(services, stub):
    agents = [await services.script("idle", "true")]
    spec = await services.spec(agents, [REFERENCE], repeats=3)
    for _ in range(2):
        await services.trials(spec)
    first = await stub.ListTrials(pb.ListTrialsRequest(run_id="latest", page_size=2))
    rest = await stub.ListTrials(
        pb.ListTrialsRequest(run_id="latest", page_token=first.next_page_token)
    )
    assert [[trial.number for trial in page.trials] for page in (first, rest)] == [[1, 2], [3]]
    assert rest.next_page_token == ""
    first = await stub.ListRuns(pb.ListRunsRequest(page_size=1))
    rest = await stub.ListRuns(pb.ListRunsRequest(page_token=first.next_page_token, page_size=999))
    assert [*first.runs, *rest.runs] == [run async for run in services.client.runs()]
    assert first.runs[0].id == (await services.client.get_run("latest")).id
    bad = stub.ListRuns(pb.ListRunsRequest(page_token="²"))
    assert await bad.code() == grpc.StatusCode.INVALID_ARGUMENT


async def test_cancel_stops_the_work_and_keeps_what_is_finished(services):
    mark = marker()
    agents = [REFERENCE, await services.script("slow", f"sleep {mark}; true")]
    spec = await services.spec(agents, [await services.script("extends", EXTENDS)])
    run = await services.client.create_run(spec)
    async for event in services.client.watch(run.id):
        if event.HasField("trial_finished"):
            assert sleeping(mark)
            cancelled = await services.client.cancel_run(run.id)
            assert not sleeping(mark)
    assert event.run_ended == cancelled
    assert (cancelled.state, cancelled.finished_trial_count) == (RUN_STATE_CANCELLED, 1)
    summaries = await services.client.summaries(run.id)
    assert [(each.trials, each.HasField("mean_score")) for each in summaries] == [(1, 1), (0, 0)]


async def test_cancelling_a_finished_run_changes_nothing(services):
    await services.trials(await services.spec([REFERENCE]))
    assert (await services.client.cancel_run("latest")).state == RUN_STATE_COMPLETED


async def test_artifacts_of_any_size(services):
    for data in (b"", os.urandom(9 << 20)):
        digest = await services.client.artifacts.put(data)
        assert digest == hashlib.sha256(data).hexdigest()
        assert await services.client.artifacts.get(digest) == data
    with pytest.raises(NotFound):
        await services.client.artifacts.get("f" * 64)


async def test_a_run_keeps_the_digest_of_a_bundled_benchmark(services):
    run = await services.client.create_run(RunSpec(benchmark=TODOLIST, agents=[REFERENCE]))
    await services.client.cancel_run(run.id)
    assert "benchmark.yaml" in await services.client.artifacts.get_files(run.spec.benchmark.digest)


@pytest.mark.slow
async def test_a_watcher_that_stops_reading_holds_up_no_run_and_is_sent_little(
    provider, with_models, monkeypatch
):
    read, log = [], Store.log

    async def counted(*arguments, **options):
        read.extend((page := await log(*arguments, **options)).events)
        return page

    monkeypatch.setattr(Store, "log", counted)
    # gRPC holds a few megabytes for a call, so the events must come to more.
    case = {"input": "hi", "expect": "hello", "tags": [f"{n}" * 100 for n in range(300)]}
    client = with_models.client
    run = await client.create_run(await with_models.suite([case], [Agent(model=MINI)], repeats=600))
    stuck = client.watch(run.id)
    await anext(stuck)
    while (await client.get_run(run.id)).state != RUN_STATE_COMPLETED:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    assert len(read) < 450
    assert [event.sequence async for event in stuck] == list(range(2, 605))  # with the preflight
