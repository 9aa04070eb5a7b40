"""A benchmark whose files are inside the request."""

import re

import pytest
from google.rpc.error_details_pb2 import BadRequest
from grpc_status import rpc_status

from proctor.scheduler.runs.inline_files import MAX_BYTES, MAX_FILES
from proctor.v1 import scheduler_pb2 as pb
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.scheduler_pb2_grpc import SchedulerServiceStub
from tests.support.folders import write
from tests.support.services import SUITE_SERVICES, embedded

CSV = "input,expected\ncafé,Café\ntea,Coffee\n"
ROWS = "[{input: café, expect: Café}, {input: tea, expect: Coffee}]"
ECHO = {"python": {"module": __name__, "function": "echo"}}


def echo(question):
    return question


@pytest.fixture(scope="module")
async def services(tmp_path_factory):
    async with embedded(tmp_path_factory.mktemp("home"), SUITE_SERVICES) as hosted:
        yield hosted


def spec(files, **more):
    return RunSpec(benchmark={"files": files, **more}, agents=[ECHO])


async def scores(client, run):
    async for _ in client.watch(run.id):
        pass
    return [trial.score for trial in (await client.result(run.id)).trials]


@pytest.mark.parametrize(
    ("files", "path", "name"),
    [
        ({"cases.csv": CSV}, "cases.csv", "cases"),
        ({"data/Menü.CSV": CSV}, "data/Menü.CSV", "Menü"),
        ({"list.yaml": ROWS}, "list.yaml", "list"),
        ({"suite.yml": f"cases: {ROWS}"}, "suite.yml", "suite"),
        ({"benchmark.yaml": "cases: data/a.csv", "data/a.csv": CSV}, ".", "uploaded"),
    ],
)
async def test_they_run_like_an_upload_of_the_same_files(services, tmp_path, files, path, name):
    client = services.client
    write(tmp_path, files)
    uploaded = await client.upload(tmp_path / path)
    run = await client.create_run(spec(files))
    assert await scores(client, run) == [1, 0]
    stored = (await client.get_run(run.id)).spec.benchmark
    assert (stored.name, stored.digest, dict(stored.files)) == (name, uploaded.digest, {})


async def test_a_named_run_can_be_planned_repeated_retried_and_rescored(services):
    client, stub = services.client, SchedulerServiceStub(services.channel)
    asked = spec({"cases.csv": CSV}, name="drinks")
    await client.plan_run(asked)
    run = await client.create_run(asked, "once")
    assert run.spec.benchmark.name == "drinks"
    assert (await client.create_run(asked, "once")).id == run.id
    assert await scores(client, run) == [1, 0]
    assert await scores(client, await stub.RetryRun(pb.RetryRunRequest(run_id=run.id))) == [1, 0]
    edited = {"files": {"cases.csv": CSV.replace("Coffee", "Tea")}}
    rescored = await stub.RescoreRun(pb.RescoreRunRequest(run_id=run.id, benchmark=edited))
    assert await scores(client, rescored) == [1, 1]


UNSAFE = "", "/a.csv", "../a.csv", "a/../b.csv", "./a.csv", "a//b.csv", "a/", "a\\b.csv", "a\0.csv"
MANIFEST = {"benchmark.yaml": f"cases: {ROWS}"}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (spec({"cases.csv": CSV}, digest="0" * 64), "either `files` or `digest`"),
        *[(spec(MANIFEST | {path: CSV}), "plain relative path") for path in UNSAFE],
        (spec(MANIFEST | {"a": "", "a/b": ""}), "'a' is used as a folder"),
        (spec({"a" * 300 + ".csv": CSV}), "over 255 bytes"),
        (spec({"cases.csv": "é" * (MAX_BYTES // 2)}), "at most 1,000 files and 1 MiB"),
        (spec(MANIFEST | {str(n): "" for n in range(MAX_FILES)}), "at most 1,000 files"),
        (spec({"a.csv": CSV, "b.csv": CSV}), "either one case file"),
        (spec({"cases.txt": CSV}), "either one case file"),
        (spec({"cases.xlsx": CSV}), "only text"),
        (spec({"cases.csv": "input,expcted\na,b\n"}), "^cases.csv:1: the column 'expcted'"),
        (spec({"suite.yaml": "cases: ["}), "^suite.yaml:1: "),
        (spec({"benchmark.yaml": "cases: gone.csv"}), "gone.csv"),
    ],
)
async def test_a_refusal_names_the_field(services, asked, message):
    call = SchedulerServiceStub(services.channel).CreateRun(pb.CreateRunRequest(spec=asked))
    assert (await call.code()).name == "INVALID_ARGUMENT"
    assert re.search(message, await call.details())
    request = BadRequest()
    assert (await rpc_status.aio.from_call(call)).details[1].Unpack(request)
    assert request.field_violations[0].field == "spec.benchmark.files"
