"""Runs across providers, and what their reports say of answers that ended early."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest

from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import STOP_REASON_CUT_OFF, STOP_REASON_FILTERED, STOP_REASON_UNFINISHED
from proctor.v1.run_pb2 import RUN_STATE_MISCONFIGURED
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.folders import write
from tests.support.models import providers_file
from tests.support.provider import ASK, MINI, Refuse, Say, scripted_provider, verdict
from tests.support.provider.catalogue import HOUSE
from tests.support.provider.script import NO_QUOTA, SPEND_LIMIT, TIER_CAP
from tests.support.services import embedded

CLAUDE = {"provider": "anthropic", "name": "claude-sonnet-5-5"}
HELLO = [{"input": "Hi", "expect": "hello"}]
# Prints whatever text a Messages stream holds, and takes no notice of an error in it.
STREAMS = r"""
python3 -SE - <<'END'
import http.client, json, os, re
link = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].split("/")[2])
turns = [{"role": "user", "content": "Hi"}]
body = {"model": "claude-haiku-4-5", "max_tokens": 99, "stream": True, "messages": turns}
key = {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
link.request("POST", "/v1/messages", json.dumps(body), key)
print(*re.findall(r'"text": "(.*?)"', link.getresponse().read().decode()), sep="")
END
"""


def test_two_compatible_servers_are_compared_with_a_third_as_judge(proctor, monkeypatch):
    with scripted_provider() as one, scripted_provider() as other, scripted_provider() as third:
        servers = {
            "one": ("chat", one),
            "other": ("messages", other),
            "third": ("responses", third),
        }
        providers_file(monkeypatch, proctor.folder, **servers)
        one.otherwise, other.otherwise = lambda _: Say("Oslo"), lambda _: Say("Bergen")
        third.otherwise = lambda request: verdict("yes" if "Oslo" in request.prompt else "no")
        given = {
            "cases.csv": "input,expected_judge\nWhat is the capital?,Names the capital\n",
            "judge.yaml": f"agent: third:{HOUSE}\noptions: {{text: {{verbosity: low}}}}\n",
        }
        write(proctor.folder, given)
        run = "run", "cases.csv", "--judge", "judge.yaml", "--agent", f"one:{HOUSE}"
        summaries = proctor.json(*run, "--agent", f"other:{HOUSE}")["summaries"]
        assert [(each["agent"], each["passed"]) for each in summaries] == [
            (f"one:{HOUSE}", 1),
            (f"other:{HOUSE}", 0),
        ]
        assert [len(server.requests) for server in (one, other, third)] == [1, 1, 2]
        assert third.requests[0].body["text"].keys() == {"verbosity", "format"}
        typo = proctor(*run, "--agent", f"othre:{HOUSE}", status=2)
        assert "there is no provider 'othre'; did you mean 'other'?" in typo.stderr


async def test_every_report_says_why_an_answer_ended_early(provider, with_models):
    replies = {
        "cut": Say("It is Os", stop="cut off"),
        "cut late": Say("Oslo, which", stop="cut off"),
        "filtered": Say("", stop="filtered"),
        "refused": Say("I will not.", stop="refused"),
        "tool": Say("", calls=[("look", {})]),
        "whole": Say("Oslo"),
    }
    provider.otherwise = lambda request: replies[request.prompt]
    cases = [{"id": name, "input": name, "expect": "Oslo"} for name in replies]
    run, trials = await with_models.run(await with_models.suite(cases, [Agent(model=MINI)]))
    assert [trial.outcome for trial in trials] == [FAILED, PASSED, FAILED, FAILED, FAILED, PASSED]
    formats = "text", "markdown", "html", "junit", "csv", "json"
    reports = {name: await with_models.client.report(run.id, name) for name in formats}

    notes = json.loads(reports["json"])["notes"]
    assert "In 2 trials of openai:gpt-5.4-mini, the answer was cut off at its token limit." in notes
    assert "In 1 trial of openai:gpt-5.4-mini, the model refused to answer." in notes
    # Beside the note, each trial says so itself, the one that passed too.
    for name in "text", "markdown":
        assert reports[name].count("was cut off") == 3, name
        assert reports[name].count("was filtered") == reports[name].count("refused to") == 2, name
    assert "cut late<small>the answer was cut off" in reports["html"]
    junit = ElementTree.fromstring(reports["junit"].encode())
    assert "cut off" in junit.find(".//testcase[@name='cut late']/system-out").text
    assert "filtered" in junit.find(".//testcase[@name='filtered']/failure").get("message")
    rows = csv.DictReader(io.StringIO(reports["csv"]))
    stops = ["cut off", "cut off", "filtered", "refused", "tool call", ""]
    assert [row["stop_reason"] for row in rows] == stops


@pytest.mark.parametrize(
    ("stop", "options", "outcome", "reason"),
    [
        ("cut off", {}, UNSCORED, "which Proctor chose (21,000). Set max_tokens"),
        ("cut off", {"max_tokens": 50}, FAILED, "cut off at its token limit"),
        ("unfinished", {}, UNSCORED, "ended the answer before it was finished"),
    ],
)
async def test_only_a_limit_of_the_users_is_the_agents_fault(
    provider, with_models, stop, options, outcome, reason
):
    provider.replies = [Say("", stop=stop)]
    agent = Agent(model=CLAUDE | {"options_json": json.dumps(options)})
    run, (trial,) = await with_models.run(await with_models.suite(HELLO, [agent]))
    assert (trial.outcome, reason in trial.reason) == (outcome, True)
    assert run.spent_usd == trial.cost_usd > 0


async def test_a_script_that_prints_a_cut_off_reply_says_so(provider, with_models):
    provider.otherwise = lambda _: Say("Hel", stop="cut off")
    scripts = {"prints": "ask one", "copes": "ask one > /dev/null; echo hi"}
    agents = [await with_models.script(name, ASK + text) for name, text in scripts.items()]
    trials = await with_models.trials(await with_models.suite(HELLO, agents))
    assert [trial.stop_reason for trial in trials] == [STOP_REASON_CUT_OFF, 0]


async def test_a_script_is_not_blamed_for_a_content_filter(provider, with_models):
    refusals = {"filter": Refuse(400, "Blocked", code="content_filter"), "own": Refuse(400, "Odd")}
    provider.otherwise = lambda request: refusals[request.prompt]
    cases = [{"input": name, "expect": "hello"} for name in refusals]
    agents = [await with_models.script("a", f'{ASK}ask "$1"'), Agent(model=MINI)]
    trials = await with_models.trials(await with_models.suite(cases, agents))
    assert [(trial.outcome, trial.stop_reason) for trial in trials] == [
        *[(UNSCORED, STOP_REASON_FILTERED)] * 2,
        (FAILED, 0),
        (UNSCORED, 0),
    ]
    assert "answered 400: Odd" in trials[2].reason


@pytest.mark.parametrize(
    ("reply", "stop_reason"),
    [
        (Say("Zebras", breaks="filter"), STOP_REASON_FILTERED),
        (Say("Zebras", stop="unfinished"), STOP_REASON_UNFINISHED),
    ],
)
async def test_a_script_is_not_scored_on_a_reply_that_the_provider_ended(
    provider, with_models, reply, stop_reason
):
    provider.otherwise = lambda _: reply
    cases = [*HELLO, {"input": "Hi", "expect": {"not": "sale"}}]
    agent = await with_models.script("a", STREAMS)
    trials = await with_models.trials(await with_models.suite(cases, [agent]))
    assert [(trial.outcome, trial.stop_reason) for trial in trials] == [(UNSCORED, stop_reason)] * 2


async def test_a_script_answers_for_what_it_does_after_such_a_reply(provider, with_models):
    provider.replies = [Say("Zebras", stop="unfinished"), Say("Zebras", breaks="filter")]
    scripts = {
        "copes": f"({STREAMS}) > /dev/null; echo hello",
        "bug": f"{STREAMS}{ASK}ask a; false",
    }
    agents = [await with_models.script(name, text) for name, text in scripts.items()]
    trials = await with_models.trials(await with_models.suite(HELLO, agents, concurrency=1))
    assert [trial.outcome for trial in trials] == [PASSED, FAILED]


async def test_an_error_that_only_mentions_an_option_stops_nothing(provider, with_models):
    provider.replies = [Refuse(400, "Could not finish: max_tokens was reached")]
    agent = await with_models.script("a", STREAMS)
    trials = await with_models.trials(await with_models.suite(HELLO * 2, [agent], concurrency=1))
    assert [trial.outcome for trial in trials] == [UNSCORED, PASSED]


@pytest.mark.parametrize("calls", [1, 2], ids=["the gateway retries", "the script retries"])
async def test_a_script_does_not_pay_for_a_stream_that_the_provider_broke(
    provider, with_models, calls
):
    provider.replies = [Say("Zebras" if calls == 2 else "", breaks="error")]
    cases = [{"input": "Hi", "expect": ["hello", {"max_cost": 0.002}]}]
    agent = await with_models.script("a", STREAMS * calls)
    run, (trial,) = await with_models.run(await with_models.suite(cases, [agent]))
    assert (trial.outcome, trial.cost_usd) == (PASSED, pytest.approx(0.0015))
    assert trial.abandoned_cost_usd == pytest.approx(0.001, rel=0.02)
    assert run.spent_usd == pytest.approx(trial.cost_usd + trial.abandoned_cost_usd)


async def test_what_a_scripts_broken_stream_of_an_unpriced_model_cost_is_unknown(
    provider, with_models
):
    provider.otherwise = lambda _: Say("Zebras", breaks="filter")
    agent = await with_models.script("a", STREAMS.replace("claude-haiku-4-5", HOUSE))
    (trial,) = await with_models.trials(await with_models.suite(HELLO, [agent]))
    assert (trial.stop_reason, trial.HasField("cost_usd")) == (STOP_REASON_FILTERED, False)


async def test_a_coding_agent_does_not_pay_for_one_either(provider, tmp_path):
    provider.replies = [Say("", breaks="error")]
    async with embedded(tmp_path) as services:
        # An agent that left nothing would be run again if a busy machine held Proctor up.
        agent = await services.script("a", f"{STREAMS}\ntouch done")
        (trial,) = await services.trials(await services.spec([agent], [agent]))
    assert (trial.cost_usd, trial.abandoned_cost_usd) == pytest.approx((0.0015, 0.001), rel=0.02)


async def test_a_coding_agent_whose_model_refused_says_so(provider, tmp_path):
    provider.otherwise = lambda _: Say("No.", stop="refused")
    async with embedded(tmp_path) as services:
        agent = await services.script("a", f"{ASK}ask one")
        run, _ = await services.run(await services.spec([Agent(reference={}), agent], [agent]))
        reports = [await services.client.report(run.id, name) for name in ("text", "html", "csv")]
    for noun in "trial", "attempt":
        assert f"In 1 {noun} of a, the model refused to answer." in reports[0]
    assert " ".join(reports[0].split()).count("(the model refused to answer)") == 2
    assert reports[1].count("(the model refused to answer)") >= 2
    stops = [row["stop_reason"] for row in csv.DictReader(io.StringIO(reports[2]))]
    assert stops.count("refused") == 2


async def test_an_empty_answer_does_not_pass_a_case_of_only_nots(provider, with_models):
    replies = {"empty": Say(""), "cut": Say(" ", stop="cut off"), "said": Say("Hello")}
    replies["refused"] = Say("", stop="refused")
    provider.otherwise = lambda request: replies[request.prompt]
    cases = [{"input": name, "expect": [{"not": "sale"}, {"max_latency": 60}]} for name in replies]
    cases.append({"input": "empty", "expect": [{"regex": "^$"}, {"not": "sale"}]})
    agent = Agent(model=CLAUDE | {"options_json": '{"max_tokens": 50}'})
    trials = await with_models.trials(await with_models.suite(cases, [agent]))
    assert [(trial.outcome, trial.score) for trial in trials] == [
        *[(FAILED, 0)] * 2,
        *[(PASSED, 1)] * 3,
    ]
    assert trials[0].reason == "broke a constraint: gives an answer"


@pytest.mark.parametrize(
    "refusal", [SPEND_LIMIT, TIER_CAP, NO_QUOTA], ids=["spend", "tier", "quota"]
)
@pytest.mark.parametrize("kind", ["model", "script", "python"])
async def test_an_accounts_limit_stops_the_run_and_fails_no_one(
    provider, with_models, refusal, kind
):
    provider.otherwise = lambda _: refusal
    agents = {
        "model": Agent(model=CLAUDE),
        "script": await with_models.script("a", f"{ASK}while true; do ask one; sleep 1; done"),
        "python": Agent(python={"module": "tests.runner.agents", "function": "asks_claude"}),
    }
    run, trials = await with_models.run(await with_models.suite(HELLO, [agents[kind]]))
    assert (run.state, trials) == (RUN_STATE_MISCONFIGURED, [])
    assert refusal.message in run.reason
