"""Each kind of agent, through the real services."""

import asyncio
import json
import types

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from proctor.errors import NotReady
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RUN_STATE_MISCONFIGURED
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from proctor_supervisor import awake
from tests.runner.agents import clock
from tests.support.folders import BUILDS, files
from tests.support.provider import KEY, Refuse, Say
from tests.support.provider.catalogue import HOUSE
from tests.support.services import embedded
from tests.support.web import dead_port

MINI_CALL = (1000 * 0.75 + 100 * 4.5) / 1e6
HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
FOLLOW_UP = [{"input": 'Say "{{x}}"', "history": HISTORY, "expect": {"not": "never"}}]
CALLS_A_MODEL = """python3 - "$1" <<'END'
import json, os, sys, urllib.request as r
body = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": sys.argv[1]}]}
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
call = r.Request(url, json.dumps(body).encode(), key | {"Content-Type": "application/json"})
print(json.load(r.urlopen(call))["choices"][0]["message"]["content"])
END
"""


def asking(*inputs, expect="fine"):
    return [{"id": text, "input": text, "expect": expect} for text in inputs]


def python(function, **more):
    return Agent(python={"module": "tests.runner.agents", "function": function}, **more)


async def outcomes(services, cases, agent, **more):
    trials = await services.trials(await services.suite(cases, [agent], **more))
    return {trial.case_id: trial for trial in trials}


def check_failures(trials, reasons):
    assert trials.pop("fine").outcome == PASSED
    assert trials.keys() == reasons.keys()
    for name, trial in trials.items():
        assert (trial.outcome, trial.HasField("score"), trial.score) == (FAILED, True, 0), name
        assert reasons[name] in trial.reason


@pytest.mark.parametrize("name", ["openai", "anthropic"])
async def test_a_model_gets_its_prompt_the_context_and_earlier_turns(provider, with_models, name):
    agent = Agent(model={"provider": name, "name": HOUSE}, system_prompt="Be brief.")
    manifest = json.dumps({"cases": FOLLOW_UP, "context": "policy.md"})
    benchmark = {"benchmark.yaml": manifest, "policy.md": "No refunds."}
    (trial,) = await with_models.trials(await with_models.spec([agent], [], benchmark, attempts=0))
    body = provider.requests[0].body
    system = body["system"] if name == "anthropic" else body["messages"].pop(0)["content"]
    assert system == "Be brief.\n\nNo refunds."
    assert body["messages"] == [*HISTORY, {"role": "user", "content": 'Say "{{x}}"'}]
    assert (trial.answer, trial.usage.output_tokens, trial.HasField("cost_usd")) == (
        "Hello",
        100,
        False,
    )


@pytest.mark.parametrize("function", ["behaves_as_told", "behaves_as_told_async"])
async def test_a_python_agents_faults_are_its_own(with_models, function):
    reasons = {
        "raise": "raised ValueError: bad day",
        "exit": "raised SystemExit",
        "hang": "no answer in 1 s",
        "none": "returned None",
        "huge": "over 1 MiB",
    }
    trials = await outcomes(
        with_models, asking(*reasons, "fine"), python(function), timeout_seconds=1
    )
    check_failures(trials, reasons)


async def test_a_python_agent_may_take_history_and_report_usage(with_models):
    (trial,) = (
        await outcomes(with_models, FOLLOW_UP, python("reports", system_prompt="S"))
    ).values()
    assert trial.answer == f'S {HISTORY} Say "{{{{x}}}}"'
    assert trial.cost_usd == pytest.approx(MINI_CALL)


async def test_an_agent_that_cannot_run_is_refused_before_any_other_is_paid(provider, with_models):
    with dead_port() as port:
        causes = {
            "cannot import absent": Agent(python={"module": "absent", "function": "f"}),
            "did you mean 'reports'": python("report"),
            "just the input": python("needs_more"),
            "is the agent running": Agent(http={"url": f"http://127.0.0.1:{port}/"}),
            "ABSENT, which is not set": Agent(
                http={"url": provider.url, "headers": {"a": "${ABSENT}"}}
            ),
        }
        for cause, agent in causes.items():
            model = Agent(model={"provider": "openai", "name": "m"})
            with pytest.raises(NotReady, match=cause):
                await with_models.client.create_run(
                    await with_models.suite(asking("a"), [model, agent])
                )
    assert provider.requests == []


@pytest.fixture
async def service():
    throttled = []

    async def handle(request):
        body = await request.json()
        server.seen.append((dict(request.headers), body))
        match request.path, body.get("input"):
            case "/custom", _:
                return web.json_response({"data": [{"text": "fine"}]})
            case ("/locked", _) | ("/chat", "forbidden"):
                return web.Response(status=403)
            case "/chat", "500":
                return web.Response(status=500, text="Traceback")
            case "/chat", "hang":
                await asyncio.Event().wait()
            case "/chat", "drop":
                request.transport.close()
            case "/chat", "null":
                return web.Response(text='{"output": null, "error": "fine"}')
            case "/chat", "429" if not throttled:
                throttled.append(body)
                return web.Response(status=429, headers={"Retry-After": "0"})
            case "/chat", "usage":
                usage = {"prompt_tokens": 1000, "completion_tokens": 100}
                return web.json_response(
                    {"output": "fine", "usage": usage, "model": "openai:gpt-5.4-mini"}
                )
            case "/chat", "json":
                return web.json_response({"output": "fine"})
        return web.Response(text="fine", status=200 if request.path == "/chat" else 404)

    async with RawTestServer(handle) as server:
        server.seen = []
        server.agent = lambda path, **more: Agent(http={"url": str(server.make_url(path)), **more})
        yield server


async def test_a_web_agent_answers_in_text_or_json_and_may_report_usage(with_models, service):
    trials = await outcomes(
        with_models, asking("text", "json", "usage", "429"), service.agent("/chat")
    )
    assert {trial.answer for trial in trials.values()} == {"fine"}
    assert service.seen[0][1].keys() == {"input"}
    assert trials["usage"].cost_usd == pytest.approx(MINI_CALL)
    assert not trials["json"].HasField("cost_usd")
    (summary,) = await with_models.client.summaries("latest")
    assert (summary.HasField("cost_usd"), summary.known_cost_usd) == (
        False,
        pytest.approx(MINI_CALL),
    )


async def test_a_web_agents_faults_are_its_own(with_models, service):
    reasons = {
        "500": "answered 500",
        "hang": "no answer in",
        "drop": "did not answer",
        "null": "no 'output'",
    }
    cases = asking(*reasons, "fine")
    check_failures(
        await outcomes(with_models, cases, service.agent("/chat"), timeout_seconds=1), reasons
    )


async def test_a_request_template_headers_and_an_answer_path(with_models, service, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "from-the-environment")
    agent = service.agent(
        "/custom?key=in-the-url",
        headers={"Authorization": "Bearer ${MY_TOKEN}", "X-Key": "written-out"},
        request_json=json.dumps({"q": "Q: {{input}}", "turns": "{{ history }}", "n": 1}),
        answer_path="data[0].text",
    )
    (trial,) = (await outcomes(with_models, FOLLOW_UP, agent)).values()
    ((headers, body),) = service.seen
    assert (trial.answer, body) == ("fine", {"q": 'Q: Say "{{x}}"', "turns": HISTORY, "n": 1})
    assert (headers["Authorization"], headers["X-Key"]) == (
        "Bearer from-the-environment",
        "written-out",
    )
    report = await with_models.client.report("latest", "json")
    assert not [s for s in ("from-the-environment", "written-out", "in-the-url") if s in report]


@pytest.mark.parametrize(
    ("path", "hint"), [("/wrong", "Check its URL"), ("/locked", "403"), ("/custom", "`answer:`")]
)
async def test_a_wrong_url_or_answer_path_stops_the_run(with_models, service, path, hint):
    ended, trials = await with_models.run(
        await with_models.suite(asking(*"abc"), [service.agent(path)])
    )
    assert (ended.state, trials) == (RUN_STATE_MISCONFIGURED, [])
    assert hint in ended.reason


async def test_a_scripts_faults_are_its_own(with_models):
    script = (
        'case "$1" in crash) exit 3;; hang) sleep 30;; huge) yes | head -c 2M;; esac; echo fine'
    )
    reasons = {"crash": "exited with status 3", "hang": "time limit", "huge": "over 1 MiB"}
    agent = await with_models.script("a", script)
    check_failures(
        await outcomes(with_models, asking(*reasons, "fine"), agent, timeout_seconds=2), reasons
    )


async def test_a_script_gets_its_files_variables_and_conversation_and_no_key(with_models):
    agent = await with_models.script(
        "a", 'cat notes "$CONVERSATION"; echo "$TONE $SYSTEM_PROMPT"; env'
    )
    agent.script.files_digest = await with_models.client.artifacts.put_files(files({"notes": "N"}))
    agent.script.variables["TONE"], agent.system_prompt = "dry", "S"
    (trial,) = (await outcomes(with_models, FOLLOW_UP, agent)).values()
    turns = [*HISTORY, {"role": "user", "content": 'Say "{{x}}"'}]
    assert trial.answer.startswith(f"N{json.dumps(turns)}dry S\n")
    assert KEY not in trial.answer
    assert (trial.HasField("cost_usd"), trial.cost_usd) == (True, 0)


async def test_a_scripts_model_calls_are_metered_and_its_outage_is_unscored(
    provider, with_models, monkeypatch
):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    provider.otherwise = lambda request: Say("fine") if request.prompt == "up" else Refuse(529)
    agent = await with_models.script("a", f"{CALLS_A_MODEL}{CALLS_A_MODEL}echo Sorry")
    trials = await outcomes(with_models, asking("up", "down"), agent)
    assert (trials["up"].outcome, trials["up"].cost_usd) == (PASSED, pytest.approx(2 * MINI_CALL))
    assert trials["down"].outcome == UNSCORED
    assert "529" in trials["down"].reason


async def test_a_script_without_a_key_stops_the_run(services):
    spec = await services.suite(asking("a"), [await services.script("a", CALLS_A_MODEL)])
    ended, trials = await services.run(spec)
    assert (ended.state, ended.reason, trials) == (
        RUN_STATE_MISCONFIGURED,
        "OPENAI_API_KEY is not set",
        [],
    )


async def test_a_coding_script_is_metered_too(provider, tmp_path):
    async with embedded(tmp_path) as services:
        agent = await services.script("a", CALLS_A_MODEL + BUILDS)
        extender = await services.script("b", CALLS_A_MODEL * 2)
        (trial,) = await services.trials(await services.spec([agent], [extender]))
        (summary,) = await services.client.summaries("latest")
    assert trial.cost_usd == summary.cost_usd == pytest.approx(MINI_CALL)
    assert summary.extender_spend.cost_usd == pytest.approx(2 * MINI_CALL)


async def test_a_web_agent_that_refuses_only_its_first_case_fails_only_that(with_models, service):
    trials = await outcomes(
        with_models, asking("forbidden", "fine"), service.agent("/chat"), concurrency=1
    )
    check_failures(trials, {"forbidden": "answered 403"})


async def test_an_async_agent_that_blocks_is_not_charged_for_the_other_cases(
    with_models, monkeypatch
):
    injected = types.SimpleNamespace(**vars(awake) | {"now": lambda: clock.seconds})
    monkeypatch.setattr("proctor.runner.answering.threads.awake", injected)
    trials = await outcomes(with_models, asking(*"abcdefgh"), python("blocks"))
    assert [trial.latency_seconds for trial in trials.values()] == [1] * 8


async def test_a_scripts_clock_stands_while_its_provider_is_at_fault(
    provider, with_models, monkeypatch
):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    agent = await with_models.script("a", f'{CALLS_A_MODEL}[ "$1" != hangs ] || sleep 60')
    scripted = {
        "waits": ([Refuse(429, headers={"retry-after": "4.5"}), Say("fine")], PASSED),
        "hangs": ([Refuse(429, headers={"retry-after": "0.3"}), Say("fine")], FAILED),
        "stalls": ([Say(delay=60)], UNSCORED),
    }
    for name, (provider.replies, outcome) in scripted.items():
        trials = await outcomes(with_models, asking(name), agent, timeout_seconds=4)
        assert trials[name].outcome == outcome, name


@pytest.mark.parametrize(
    ("replies", "is_zero"),
    [
        ([Say(delay=60)] * 2, False),
        ([Refuse(429, headers={"retry-after": "60"})], False),
        ([Say(delay=60), Say()], True),  # only the script's own call is slow
    ],
)
async def test_a_stall_counts_as_zero_only_if_the_script_may_have_staged_it(
    provider, with_models, monkeypatch, replies, is_zero
):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    monkeypatch.setattr("proctor.runner.sandboxed._CONTROL_SECONDS", 60 if is_zero else 0.5)
    provider.replies = list(replies)
    agent = await with_models.script("a", CALLS_A_MODEL.replace("(call)", "(call, timeout=3)"))
    trial = (await outcomes(with_models, asking("a"), agent))["a"]
    assert (trial.outcome, trial.counts_as_zero) == (UNSCORED, is_zero)
    assert "stalled" in trial.reason


async def test_what_broken_streams_of_an_unpriced_model_cost_is_unknown(provider, with_models):
    provider.otherwise = lambda _: Say("Zebras", breaks="drop")
    agent = Agent(model={"provider": "openai", "name": HOUSE, "options_json": '{"stream": true}'})
    trial = (await outcomes(with_models, asking("a"), agent))["a"]
    assert (trial.outcome, trial.HasField("cost_usd"), trial.models) == (UNSCORED, False, [HOUSE])
