"""What the traces of a run hold."""

import json

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from proctor.client import AsyncClient
from proctor.errors import NotFound
from proctor.rpc.channels import with_headers
from proctor.v1.agent_pb2 import Agent
from tests.support.command import eventually
from tests.support.folders import BUILDS, EXTENDS, GREETER, write
from tests.support.provider import ASK, CALL, KEY, MINI, Refuse, Say, verdict
from tests.support.services import SUITE_SERVICES, Services, embedded
from tests.support.web import free_port

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CHAT = "chat gpt-5.4-mini"


def as_traced_client(channel, traceparent=f"00-{TRACE}-{PARENT}-01"):
    headers = ("traceparent", traceparent), ("baggage", "user=private-baggage")
    channel = with_headers(channel, lambda: headers)
    return Services(AsyncClient(channel), channel)


async def test_each_trial_is_a_trace_though_its_steps_share_a_stream(traced, provider, tmp_path):
    provider.otherwise = lambda r: verdict("yes", "private") if r.is_judging else Say("private")
    cases = [{"input": f"private {n}", "expect": [{"judge": "Is private"}]} for n in range(12)]
    claude = {"provider": "anthropic", "name": "claude-haiku-4-5"}
    async with embedded(tmp_path, SUITE_SERVICES) as services:
        spec = await services.suite(cases, [Agent(model=MINI)], judge=claude, budget_usd=10)
        run = await as_traced_client(services.channel).client.create_run(spec)
        await services.finish(run)

    (create,), (whole,) = traced.named("proctor.v1.SchedulerService/CreateRun"), traced.named("run")
    assert (create.trace, create.parent, whole.parent) == (TRACE, PARENT, create.id)
    assert f"run > proctor.v1.RunnerService/CheckModel > {CHAT}" in dict(traced.paths(whole))
    of_run = [span for _, span in traced.paths(whole)]
    of_trials = [span for span in traced.spans if span.trace != TRACE]
    assert {span.attributes["proctor.run.id"] for span in (create, *of_run, *of_trials)} == {run.id}
    trials = traced.named("trial")
    assert len({trial.trace for trial in trials} - {TRACE}) == 12
    assert {span.trace for span in traced.spans} == {TRACE} | {trial.trace for trial in trials}
    for trial in trials:
        assert (trial.parent, trial.links) == ("", [whole.id])
        paths = list(traced.paths(trial))
        assert [path for path, span in paths if "gen_ai.request.model" in span.attributes] == [
            f"trial > step answer > try > work > {CHAT}",
            "trial > step score > try > work > chat claude-haiku-4-5",
        ]
        assert len(paths) == sum(span.trace == trial.trace for span in traced.spans)
        for _, span in paths:
            assert (
                span.attributes["proctor.trial.number"] == trial.attributes["proctor.trial.number"]
            )
    assert dict(paths)[f"trial > step answer > try > work > {CHAT}"].attributes == {
        "proctor.run.id": run.id,
        "proctor.trial.number": trial.attributes["proctor.trial.number"],
        "proctor.cost_usd": pytest.approx(CALL),
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-5.4-mini",
        "gen_ai.response.model": "gpt-5.4-mini",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.cache_read.input_tokens": 0,
        "gen_ai.usage.cache_creation.input_tokens": 0,
        "gen_ai.usage.output_tokens": 100,
    }
    assert b"private" not in traced.received
    assert KEY.encode() not in traced.received
    assert not [each for each in provider.requests if "traceparent" in each.headers]


async def test_a_fault_is_an_error_without_its_message(traced, provider, tmp_path):
    provider.otherwise = lambda _: Refuse(503, "private trouble")
    async with embedded(tmp_path, SUITE_SERVICES, model_tries=1) as services:
        spec = await services.suite([{"input": "Hi", "expect": ["Hello"]}], [Agent(model=MINI)])
        (trial,) = await services.trials(spec)
    assert "private trouble" in trial.reason
    assert b"private" not in traced.received
    errors = {path: span.error for path, span in traced.paths(*traced.named("trial"))}
    assert errors["trial"] == errors["trial > step answer"] == "UNSCORED"
    assert errors[f"trial > step answer > try > work > {CHAT}"] == "Outage"


@pytest.mark.slow
async def test_each_try_of_a_step_has_its_own_span(traced, provider, tmp_path):
    provider.replies = [Refuse(503)]
    async with embedded(tmp_path, SUITE_SERVICES, model_tries=1) as services:
        agent = await services.script("asks", f"{ASK}\nask Hi")
        await services.trials(await services.suite([{"input": "Hi", "expect": ["Hello"]}], [agent]))
    paths = list(traced.paths(*traced.named("trial")))
    tries = [span for path, span in paths if path == "trial > step answer > try"]
    numbered = [(each.attributes["proctor.step.try"], each.error) for each in tries]
    assert numbered == [(1, "UNSCORED"), (2, None)]
    calls = [[span.error for _, span in traced.paths(each) if span.name == CHAT] for each in tries]
    assert calls == [["Outage"], [None]]
    assert dict(paths)["trial"].error is None


async def test_a_read_has_a_span_only_in_its_callers_trace(traced, tmp_path):
    async with embedded(tmp_path, ["scheduler"]) as services:
        caller = as_traced_client(services.channel)
        await health_pb2_grpc.HealthStub(caller.channel).Check(health_pb2.HealthCheckRequest())
        unsampled = as_traced_client(services.channel, f"00-{TRACE}-{PARENT}-00")
        for each in (services, unsampled, caller):
            with pytest.raises(NotFound):
                await each.client.get_run("f" * 32)
        with pytest.raises(NotFound):
            await as_traced_client(services.channel, "nonsense").client.get_run("e" * 32)
    span, orphan = traced.spans
    assert (span.name, span.error) == ("proctor.v1.SchedulerService/GetRun", "NotFound")
    assert (span.trace, span.parent, span.attributes["proctor.run.id"]) == (TRACE, PARENT, "f" * 32)
    assert (orphan.name, orphan.parent) == (span.name, "")


@pytest.mark.slow
def test_a_trace_crosses_separate_services_and_the_gateway(proctor, collector, provider):
    secrets = {"PROCTOR_TOKEN": "private-token", "PROCTOR_SERVICE_TOKEN": "private-service-token"}
    proctor.environment |= collector.variables("grpc") | secrets
    proctor.environment["OTEL_EXPORTER_OTLP_HEADERS"] = "x-key=private-header"
    build = f"{ASK}\nask 'private question'\nenv\n{BUILDS}"
    write(proctor.folder, {"build.sh": build, "extend.sh": EXTENDS})
    write(proctor.folder / "greeter", GREETER)
    address = f"127.0.0.1:{free_port()}"
    names = "runner", "tester", "scorer"
    workers = {name: proctor.serve(name, "--scheduler", address) for name in names}
    peers = [word for name, at in workers.items() for word in (f"--{name}", at.address)]
    scheduler = proctor.serve(*peers, listen=address)
    agents = "--agent", "build.sh", "--extender", "extend.sh", "--attempts", "1"
    report = proctor.json("run", "greeter", *agents, "--server", address)
    for server in (scheduler, *workers.values()):
        server.terminate()
        server.wait()

    assert "OPENAI_BASE_URL=" in json.dumps(report)
    assert "OTEL_" not in json.dumps(report)
    assert b"private" not in collector.received
    (trial,) = collector.named("trial")
    paths = dict(collector.paths(trial))
    agent = "trial > step agent > try > proctor.v1.RunnerService/RunAgent > work"
    tests = "trial > step tests > try > proctor.v1.TesterService/TestProgram > work"
    expected = {
        "trial": "proctor-scheduler",
        f"{agent} > sandbox start": "proctor-runner",
        f"{agent} > {CHAT}": "proctor-runner",
        f"{agent} > proctor.v1.ArtifactService/UploadArtifact": "proctor-scheduler",
        f"{tests} > sandbox start": "proctor-tester",
        "trial > step score > try > proctor.v1.ScorerService/ScoreAttempt": "proctor-scorer",
        "trial > step score > try > proctor.v1.ScorerService/ScoreProgram": "proctor-scorer",
    }
    assert {path: paths[path].service for path in expected} == expected
    assert paths[f"{agent} > {CHAT}"].attributes["gen_ai.usage.output_tokens"] == 100
    assert {span.attributes["proctor.run.id"] for span in paths.values()} == {report["run"]["id"]}
    assert not [span for span in collector.spans if span.error or "GetLoad" in span.name]
    lines = map(json.loads, workers["runner"].log.read_text().splitlines())
    logged = {(x["trace_id"], x["span_id"]) for x in lines if x["event"] == "step started"}
    assert len(logged) == 2
    assert logged < {(trial.trace, span.id) for span in collector.named("work")}


@pytest.mark.slow
def test_after_a_takeover_the_new_trace_links_to_the_step_that_went_on(proctor, traced, provider):
    released = []
    provider.otherwise = lambda _: eventually(lambda: released) and Say()
    write(proctor.folder, {"cases.csv": "input,expected\nHi,Hello\n", "agent.sh": f"{ASK}\nask Hi"})
    address = f"127.0.0.1:{free_port()}"
    workers = proctor.serve("runner", "scorer", "--scheduler", address)
    peers = "--runner", workers.address, "--scorer", workers.address
    proctor.environment["OTEL_BSP_SCHEDULE_DELAY"] = "50"
    first = proctor.serve(*peers, listen=address)
    agents = "--agent", "agent.sh", "--agent", "openai:gpt-5.4-mini"
    proctor("run", "cases.csv", *agents, "--server", address, "--detach")
    eventually(lambda: len(provider.requests) == 2)
    first.terminate()
    first.wait()
    second = proctor.serve(*peers, listen=address)
    second.wait_for("taking over")
    released.append(True)
    proctor("watch", "latest", "--server", address)
    for server in (second, workers):
        server.terminate()
        server.wait()

    assert len(provider.requests) == 2
    trials = traced.named("trial")
    former = {each.trace for each in trials if "proctor.cancelled" in each.attributes}
    later = {each.trace for each in trials if "proctor.outcome" in each.attributes}
    assert (len(former), len(later)) == (2, 2)
    works = [each for each in traced.named("work") if each.trace in former]
    assert [each.attributes["proctor.outcome"] for each in works] == ["passed", "passed"]
    links = {link for each in traced.spans if each.trace in later for link in each.links}
    assert links > {each.id for each in works}
    assert sorted(each.attributes["proctor.run.epoch"] for each in traced.named("run")) == [1, 2]
