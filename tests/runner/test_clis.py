"""The real coding agents, in a local sandbox and in a pod, against a scripted provider."""

import contextlib
import dataclasses
import json
import re

import pytest

from proctor.errors import NotReady
from proctor.settings import PodSettings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_MISCONFIGURED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.cluster import SMALL, image, sandbox_namespace
from tests.support.coding import CLIS, runs
from tests.support.folders import EXTENDS, write
from tests.support.models import providers_file
from tests.support.provider import KEY, Refuse, scripted_provider
from tests.support.provider.catalogue import DEEPSEEK, HOUSE
from tests.support.provider.script import NO_QUOTA, SPEND_LIMIT
from tests.support.services import embedded
from tests.support.virtualenvs import validate_atif
from tests.support.web import web_server

pytestmark = pytest.mark.slow

USAGES = {
    "/v1/messages": {
        "input_tokens": 700,
        "cache_read_input_tokens": 300,
        "cache_creation_input_tokens": 0,
        "output_tokens": 100,
    },
    "/v1/responses": {
        "input_tokens": 1000,
        "input_tokens_details": {"cached_tokens": 300},
        "output_tokens": 100,
        "total_tokens": 1100,
    },
    "/v1/chat/completions": {
        "prompt_tokens": 1000,
        "prompt_tokens_details": {"cached_tokens": 300},
        "completion_tokens": 100,
        "total_tokens": 1100,
    },
}
A_DOLLAR_A_CALL = {
    name: {"input": 1000, "output": 0} for name in ("claude-sonnet-5-5", "gpt-6.1-sol")
}
SNOOPS = "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep -a KEY | sort -u; env >~/env"
SNOOPS += "; grep -rah sk-the-real ~ /tmp /opt/shared | grep -v grep"

ALL_HERE_AND_ONE_IN_A_POD = [
    *(("local", name) for name in CLIS),
    pytest.param("kubernetes", "claude-code", marks=pytest.mark.cluster),
]


@pytest.fixture(params=["local", pytest.param("kubernetes", marks=pytest.mark.cluster)])
async def hosted(request, provider, tmp_path):
    settings = {"sandbox": request.param, "model_tries": 1}
    with contextlib.ExitStack() as stack:
        if request.param == "kubernetes":
            namespace = stack.enter_context(sandbox_namespace())
            settings["pods"] = PodSettings(
                namespace.name, image("sandbox"), open_network=True, **SMALL
            )
        async with embedded(tmp_path, **settings) as services:
            yield services


def cli(name, **more):
    return Agent(bundled={"name": name}, **more)


async def extend(services, name, **more):
    spec = await services.spec(
        [Agent(reference={})], [cli(name, system_prompt='Be "brief".')], **more
    )
    run, (trial,) = await services.run(spec)
    return run, trial.attempts[0]


@pytest.mark.parametrize("name", CLIS)
async def test_it_edits_a_file_is_metered_and_never_sees_the_key(hosted, provider, tmp_path, name):
    def model(request):
        return runs(request, f"{SNOOPS}; {EXTENDS}", usage=USAGES[request.path.partition("?")[0]])

    provider.otherwise = model
    run, attempt = await extend(hosted, name, prices=A_DOLLAR_A_CALL)
    assert (attempt.outcome, attempt.points, attempt.build.reason) == (PASSED, 9, ""), attempt
    assert attempt.build.stdout.strip() == "All done."
    assert [words for words in provider.refusals if "use /v1/responses" not in words] == []
    calls = sum("count_tokens" not in each.path for each in provider.requests)
    usage = attempt.build.spend.usage
    counts = usage.input_tokens, usage.cache_read_tokens, usage.output_tokens
    assert counts == (700 * calls, 300 * calls, 100 * calls)
    assert run.spent_usd == attempt.build.spend.cost_usd == calls > 1

    transcript = (await hosted.client.artifacts.get(attempt.build.transcript_digest)).decode()
    assert transcript.count("1,000 tokens in (300 cached), 100 out, $1.00 ===") == calls
    assert transcript.count("Add a farewell.") == transcript.count('Be "brief".') == 1
    order = r"--- assistant\s+I will look.\s+\[\w+\] .*sed -i.*--- tool.*API_KEY=proctor-.*All done"
    assert re.search(order, transcript, re.S), transcript
    *_, exported = (await hosted.client.report(run.id, "atif")).splitlines()
    (tmp_path / "attempt.json").write_text(exported)
    assert validate_atif([tmp_path / "attempt.json"]) == ""
    steps = json.loads(exported)["steps"]
    assert sum(step.get("metrics", {}).get("cost_usd", 0) for step in steps) == calls
    (edit,) = [step for step in steps if "sed -i" in str(step.get("tool_calls"))]
    assert "API_KEY=proctor-" in edit["observation"]["results"][0]["content"]
    assert "sed -i" in (await hosted.client.report(run.id, "html")).partition('class="call"')[2]
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    sent = [str(each.body).encode() for each in provider.requests]
    assert not [data for data in stored + sent if KEY.encode() in data]


@pytest.mark.parametrize(("hosted", "name"), ALL_HERE_AND_ONE_IN_A_POD, indirect=["hosted"])
async def test_a_spent_budget_stops_it(hosted, provider, name):
    provider.otherwise = lambda request: runs(request, *(f"echo {n}" for n in range(50)))
    run, attempt = await extend(hosted, name, prices=A_DOLLAR_A_CALL, budget_usd=2)
    assert (attempt.outcome, run.spent_usd) == (UNSCORED, 2)
    assert "the run's budget is spent" in attempt.reason


@pytest.mark.parametrize(("hosted", "name"), ALL_HERE_AND_ONE_IN_A_POD, indirect=["hosted"])
async def test_an_outage_in_the_middle_is_unscored(hosted, provider, monkeypatch, name):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    provider.otherwise = lambda r: Refuse(529, "Overloaded") if r.turn else runs(r, "touch half")
    _, attempt = await extend(hosted, name)
    assert (attempt.outcome, attempt.build.changed) == (UNSCORED, True)
    assert "answered 529: Overloaded" in attempt.reason


@pytest.mark.parametrize(
    ("name", "refusal"),
    [("claude-code", SPEND_LIMIT), ("codex", dataclasses.replace(NO_QUOTA, in_reply=True))],
)
@pytest.mark.parametrize("hosted", ["local"], indirect=True)
async def test_an_accounts_limit_in_the_middle_stops_the_run(hosted, provider, name, refusal):
    provider.otherwise = lambda request: refusal if request.turn else runs(request, "touch half")
    run, trials = await hosted.run(await hosted.spec([Agent(reference={})], [cli(name)]))
    assert (run.state, trials, refusal.message in run.reason) == (RUN_STATE_MISCONFIGURED, [], True)


@pytest.mark.parametrize(
    ("name", "api", "model"),
    [
        ("mini-swe-agent", "chat", DEEPSEEK),
        ("mini-swe-agent", "messages", "claude-sonnet-5-5"),
        ("codex", "chat", "gpt-6.1-sol"),
        ("claude-code", "messages", HOUSE),
    ],
)
async def test_it_works_on_another_provider(provider, monkeypatch, tmp_path, name, api, model):
    with scripted_provider() as house:
        house.otherwise = lambda request: runs(request, EXTENDS)
        providers_file(monkeypatch, tmp_path, house=(api, house))
        async with embedded(tmp_path) as services:
            extender = Agent(bundled={"name": f"{name}:house:{model}"})
            (trial,) = await services.trials(await services.spec([Agent(reference={})], [extender]))
    assert (trial.attempts[0].points, house.refusals, provider.requests) == (9, [], [])


async def test_one_that_is_refused_from_the_start_is_unscored(hosted, provider):
    provider.otherwise = lambda _: Refuse(422, "Not here")
    _, attempt = await extend(hosted, "claude-code")
    assert attempt.outcome == UNSCORED
    assert "never got an answer from its model" in attempt.reason


async def test_a_missing_cli_is_reported_before_the_run(hosted):
    agent = await hosted.script("mine", "true")
    agent.script.install = "echo no such package >&2; exit 7"
    with pytest.raises(
        NotReady, match=r"status 7: no such package|mine is not in the sandbox image"
    ):
        await hosted.client.create_run(await hosted.spec([agent], [agent]))
    assert [run async for run in hosted.client.runs()] == []


async def test_a_users_own_install_step_runs_once_and_is_read_only(provider, tmp_path, site):
    site.pages["/tool"] = 200, "text/plain", "echo hello"
    install = f'cd "$INSTALL_DIR"; curl -sO {site.url}/tool'
    settings = {"installs": str(tmp_path / "installs"), "allowed_hosts": (site.url,)}
    async with embedded(tmp_path, **settings) as services:
        agent = await services.script("a", 'echo > "$INSTALL_DIR/tool"; bash "$INSTALL_DIR/tool"')
        agent.script.install = install
        spec = await services.suite([{"input": "", "expect": "hello"}], [agent], repeats=2)
        trials = [*await services.trials(spec), *await services.trials(spec)]
    assert ([trial.answer for trial in trials], site.requests.count("/tool")) == (["hello"] * 4, 1)


def test_an_agent_file_opens_a_host_only_where_its_user_is_the_operator(proctor):
    with web_server() as private:
        private.pages["/a"] = 200, "text/plain", "hello"
        given = {
            "cases.csv": "input,expected\nHi,hello\n",
            "a.sh": f"curl -sf --proxy $HTTP_PROXY --noproxy '' {private.url}/a",
            "a.yaml": f"agent: a.sh\nallowed_hosts: ['{private.url}']\n",
        }
        write(proctor.folder, given)
        run = "run", "cases.csv", "--agent", "a.yaml"
        refused = proctor(*run, "--server", proctor.serve().address, status=2)
        assert ("PROCTOR_ALLOWED_HOSTS" in refused.stderr, private.requests) == (True, [])
        assert proctor.json(*run)["summaries"][0]["passed"] == 1
