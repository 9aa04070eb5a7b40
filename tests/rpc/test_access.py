"""Tokens, roles and TLS."""

import json
import re
import subprocess

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from proctor.errors import BadInput, Forbidden, OverLimit
from proctor.rpc.access import Tokens
from proctor.settings import SERVICES, Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_BUDGET_SPENT
from proctor.v1.scheduler_pb2 import RescoreRunRequest, RetryRunRequest
from tests.support.command import ROOT, eventually, need
from tests.support.provider import CALL, MINI, Say
from tests.support.services import served

SECRETS = {name: f"the-secret-of-{name}" for name in ("reader", "one", "other", "capped", "boss")}
ACCESS = {
    "tokens": "reader:read:{reader}, one:submit:{one}\nother:submit:{other} boss:admin:{boss} "
    "capped:submit:{capped}:{0}".format(4.5 * CALL, **SECRETS),
    "service_token": "the-services-secret",
}
READS = {
    *("GetRun", "ListRuns", "WatchRun", "ListTrials", "SummarizeRun", "ListBenchmarks"),
    *("DownloadArtifact", "RenderReport", "GetReport", "CompareRuns", "RankAgents"),
    *("WatchRunInBatches", "ServerReflectionInfo"),
    *("ListCases", "CountTrials", "GetActivity", "GetRunFacets", "GetCaller", "ListReviews"),
    *("GetScores", "GetTrend", "GetAgreement", "RenderSection"),
}
SUBMITS = {"CreateRun", "PlanRun", "RetryRun", "RescoreRun", "CancelRun", "PutReviews"}
HELLO = [{"input": "hi", "expect": "hello"}]


def every_method():
    yield "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    for file in (ROOT / "protos/proctor").rglob("*.proto"):
        for service, body in re.findall(r"^service (\w+) (.*?)^\}", file.read_text(), re.S | re.M):
            for name in re.findall(r"^\s*rpc (\w+)", body, re.M):
                yield f"/proctor.v1.{service}/{name}"


async def test_every_method_admits_just_its_roles(tmp_path):
    async def admitted(token, refusal=grpc.StatusCode.PERMISSION_DENIED):
        channel, found = connect(token).channel, set()
        for method in every_method():
            code = await channel.unary_unary(method)(b"", timeout=30).code()
            found |= set() if code == refusal else {method.rpartition("/")[2]}
        return found

    names = {method.rpartition("/")[2] for method in every_method()}
    assert {"RunAgent", "TestProgram", "PutVerdict", "GetMemos", "PutMemos", "DeleteRun"} < names
    async with served(tmp_path, SERVICES, **ACCESS) as connect:
        for token in ("", "a-guess", SECRETS["boss"] + "x", SECRETS["boss"][:-1]):
            assert await admitted(token, grpc.StatusCode.UNAUTHENTICATED) == set()
        assert await admitted(SECRETS["reader"]) == READS
        assert await admitted(SECRETS["one"]) == READS | SUBMITS | {"UploadArtifact"}
        assert await admitted(SECRETS["boss"]) == READS | SUBMITS | {"UploadArtifact", "DeleteRun"}
        assert await admitted(ACCESS["service_token"]) == names - SUBMITS - {"DeleteRun"}
        probe = health_pb2_grpc.HealthStub(connect().channel)
        health = await probe.Check(health_pb2.HealthCheckRequest())
        assert health.status == health.SERVING


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ("a-very-long-secret-alone", "token 1 of PROCTOR_TOKENS must be NAME:ROLE:SECRET"),
        ("a:read:a-very-long-secret b:service:another-very-long-secret", "token 2 .* role read"),
        ("/a:read:a-very-long-secret", "NAME may start with PROJECT/"),
        ("a/b/c:read:a-very-long-secret", "NAME may start with PROJECT/"),
        ("a:read:secret", "at least 16 characters"),
        ("a:submit:a-very-long-secret:0", "positive number of dollars"),
        ("a:submit:a-very-long-secret:nan", "positive number of dollars"),
        ("a:read:a-very-long-secret b:admin:a-very-long-secret", "the same secret"),
    ],
)
def test_a_wrong_list_of_tokens_is_named_without_its_secrets(tokens, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        Tokens(Settings(tokens=tokens))
    assert "very-long" not in str(raised.value)


async def test_a_run_is_its_submitters_and_an_admins(tmp_path, provider):
    async with served(tmp_path, **ACCESS) as connect:
        one, other, boss = (connect(SECRETS[name]) for name in ("one", "other", "boss"))
        run, _ = await one.run(await one.suite(HELLO, [Agent(model=MINI)]))
        assert (await other.client.get_run(run.id)).submitter == "one"
        for call in (
            other.client.cancel_run(run.id),
            other.client.retry_run(RetryRunRequest(run_id=run.id)),
            other.client.rescore_run(RescoreRunRequest(run_id=run.id)),
        ):
            with pytest.raises(Forbidden, match="was not submitted by the token 'other'"):
                await call
        for who, name in (one, "one"), (boss, "boss"):
            assert (await who.client.retry_run(RetryRunRequest(run_id=run.id))).submitter == name


async def test_a_token_spends_its_month_and_no_deletion_gives_that_back(tmp_path, provider):
    async with served(tmp_path, **ACCESS) as connect:
        capped, one = connect(SECRETS["capped"]), connect(SECRETS["one"])
        free = {"gpt-5.4-mini": {"input": 0, "output": 0}}
        with pytest.raises(Forbidden, match="cannot set prices"):
            await capped.run(await capped.suite(HELLO, [Agent(model=MINI)], prices=free))
        spec = await capped.suite(HELLO, [Agent(model=MINI)], repeats=3, budget_usd=1000)
        assert len(await capped.trials(spec)) == 3
        ended, trials = await capped.run(spec)
        assert (ended.state, len(trials), len(provider.requests)) == (RUN_STATE_BUDGET_SPENT, 2, 5)
        await connect(SECRETS["boss"]).client.delete_run(ended.id)
        with pytest.raises(OverLimit, match=r"'capped' has spent .* this month"):
            await capped.run(spec)
        assert len(await one.trials(spec)) == 3


async def test_a_token_cannot_spend_its_month_in_each_of_several_runs(tmp_path, provider):
    provider.otherwise = lambda _: eventually(lambda: len(runs) == 3) and Say()
    runs = []
    async with served(tmp_path, **ACCESS) as connect:
        capped = connect(SECRETS["capped"])
        spec = await capped.suite(HELLO, [Agent(model=MINI)], repeats=50, concurrency=50)
        for _ in range(3):
            runs.append(await capped.client.create_run(spec))
        ended = [(await capped.finish(run))[0] for run in runs]
    assert {run.state for run in ended} == {RUN_STATE_BUDGET_SPENT}
    assert 4.5 < len(provider.requests) < 4.5 + 3  # apart, they would make 15 calls


async def test_a_token_queues_only_so_many_runs(tmp_path, provider):
    provider.otherwise = lambda _: Say(delay=60)
    async with served(tmp_path, runs_per_token=2, **ACCESS) as connect:
        one, other = connect(SECRETS["one"]), connect(SECRETS["other"])
        spec = await one.suite(HELLO, [Agent(model=MINI)])
        first = await one.client.create_run(spec, "first")
        await one.client.create_run(spec)
        with pytest.raises(OverLimit, match="2 unfinished runs"):
            await one.client.create_run(spec)
        assert (await one.client.create_run(spec, "first")).id == first.id
        await other.client.create_run(spec)
        await one.client.cancel_run(first.id)
        await one.client.create_run(spec)


def test_a_server_refuses_to_start_open_or_shut(proctor):
    def refusal(*arguments, **variables):
        return proctor("serve", *arguments, status=2, **variables).stderr

    assert "--allow-unauthenticated" in refusal("--listen", "0.0.0.0:0")
    apart = "reporter", "--scheduler", "127.0.0.1:1", "--listen", "127.0.0.1:0"
    assert "PROCTOR_SERVICE_TOKEN" in refusal(*apart, PROCTOR_TOKEN="a-token")
    assert "no client could get in" in refusal(PROCTOR_SERVICE_TOKEN="a-token")


def test_the_documented_tls_between_clients_and_services(proctor, provider):
    page = (ROOT / "docs/security.md").read_text()
    recipe = re.search(r"```sh\n(openssl req .*?)\n(export|```)", page, re.S)[1]
    subprocess.run(["bash", "-ec", recipe], cwd=proctor.folder, check=True, capture_output=True)
    trust = {"PROCTOR_TLS_CA": "tls.crt", "PROCTOR_TLS_NAME": "proctor.example.com"}
    own = {"PROCTOR_TLS_CERT": "tls.crt", "PROCTOR_TLS_KEY": "tls.key", **trust}
    own["PROCTOR_SERVICE_TOKEN"] = "the-services-secret"
    runner = proctor.serve("runner", "--scheduler", "unix:unused", **own)
    address = proctor.serve("--runner", runner.address, PROCTOR_TOKEN="a-token", **own).address
    proctor.environment |= {"PROCTOR_SERVER": address, "PROCTOR_TOKEN": "a-token\n", **trust}

    (proctor.folder / "cases.json").write_text(json.dumps(HELLO))
    result = proctor.json("run", "cases.json", "--agent", "openai:gpt-5.4-mini")
    assert (result["run"]["submitter"], result["summaries"][0]["passed"]) == ("admin", 1)
    for status, cause, change in [
        (3, "If it has TLS, set PROCTOR_TLS_CA", {"PROCTOR_TLS_CA": ""}),
        (3, "PROCTOR_TLS_NAME", {"PROCTOR_TLS_NAME": "other.example.com"}),
        (3, "PROCTOR_TLS_CA", {"PROCTOR_TLS_CA": "system"}),
        (2, "needs a token; set PROCTOR_TOKEN", {"PROCTOR_TOKEN": ""}),
    ]:
        assert cause in proctor("runs", status=status, **change).stderr
    swapped = own | {"PROCTOR_TLS_KEY": "tls.crt"}
    assert "its own key" in proctor("serve", status=2, **swapped).stderr
    grpcurl = need("grpcurl"), "-cacert", "tls.crt", "-authority", "proctor.example.com"
    listing = [*grpcurl, "-H", "authorization: Bearer a-token", address, "list"]
    assert b"SchedulerService" in subprocess.check_output(listing, cwd=proctor.folder)
