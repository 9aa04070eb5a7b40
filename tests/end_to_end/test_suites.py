"""Suites, as a user runs them."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.command import ROOT, eventually
from tests.support.folders import write
from tests.support.provider import KEY, Refuse, Say, verdict
from tests.support.web import free_port

CASES = "id,input,expected\nhours,When?,9 am\nplace,Where?,Oslo\n"
TALKATIVE = 'def answer(question):\n    print("thinking")\n    return "At 9 am, in Oslo"\n'


def test_support_agent_needs_no_key(proctor):
    done = proctor("run", "support-agent")
    printed = " ".join(done.stdout.split())
    shown = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    for part in shown.split("\n\n"):
        pattern = re.sub(r"0\\\.\d+\\ s", r"[\\d.]+ s", re.escape(" ".join(part.split())))
        assert re.search(pattern, printed), part
    assert "Total 25 Passed 21 (84%) Failed 4 (16%)" in printed
    assert "stored solutions" in printed
    assert "23. spanish" in Path(done.stdout.split()[-1]).read_text()


def test_a_tag_selects_cases(proctor):
    result = proctor.json("run", "support-agent", "--tag", "warranty")
    assert [trial["case_number"] for trial in result["trials"]] == [15, 16, 17, 20]
    assert "Only the cases tagged warranty were run." in result["notes"]


def test_a_file_and_agents_side_by_side_then_rescored(provider, proctor):
    provider.otherwise = lambda _: Say("At 9 AM.")
    agent_file = "agent: anthropic:house-model\nsystem_prompt: Be brief.\n"
    prices = "house-model: {input: 2, output: 10}\n"
    write(proctor.folder, {"cases.csv": CASES, "mine.py": TALKATIVE, "brief.yaml": agent_file})
    write(proctor.folder, {"prices.yaml": prices})
    agents = "openai:gpt-5.4-mini", "brief.yaml", "python:mine:answer"
    options = [word for agent in agents for word in ("--agent", agent)]
    result = proctor.json("run", "cases.csv", *options, "--prices", "prices.yaml")
    summaries = [(s["agent"], s["mean_score"], s.get("cost_usd")) for s in result["summaries"]]
    assert summaries == [(agents[0], 0.5, 0.0024), ("brief", 0.5, 0.006), (agents[2], 1, None)]
    usage = {"input_tokens": "1000", "output_tokens": "100"}
    assert result["trials"][0]["usage"] == usage | {
        "cache_read_tokens": "0",
        "cache_write_tokens": "0",
    }
    assert KEY.encode() not in b"".join(
        p.read_bytes() for p in proctor.home.rglob("*") if p.is_file()
    )

    write(proctor.folder, {"cases.csv": CASES.replace("Oslo", "at")})
    rescored = proctor("rescore", "latest", "--fail-under", 1).stdout
    assert re.search(r"Total cost +\$0\.0024 +\$0\.0060 +unknown", rescored)
    assert len(provider.requests) == 4
    junit = ElementTree.fromstring(
        proctor("report", result["run"]["id"], "--format", "junit").stdout
    )
    assert [(suite.get("tests"), suite.get("failures")) for suite in junit][1:] == [
        ("2", "1"),
        ("2", "0"),
    ]


def test_a_wrong_key_is_one_message_and_an_outage_can_be_retried(provider, proctor):
    write(proctor.folder, {"cases.csv": CASES})
    run = "run", "cases.csv", "--agent", "openai:gpt-6-luna"
    done = proctor(*run, status=2, OPENAI_API_KEY="sk-wrong-key")
    assert (done.stdout, done.stderr.count("Check OPENAI_API_KEY")) == ("", 1)
    provider.otherwise = lambda request: Refuse(529) if request.prompt == "Where?" else Say("9 am")
    outage = proctor(*run, status=3, PROCTOR_MODEL_TRIES="1").stdout
    assert "100% (50% with UNSCORED as 0)" in outage
    provider.otherwise = lambda _: Say("Oslo")
    assert proctor.json("retry", "latest")["summaries"][0]["passed"] == 2


def test_init_validate_and_run(proctor):
    first_run = proctor("init", "suite", "my suite").stdout.splitlines()[-1]
    assert "2 cases, 5 expectations" in proctor("validate", "my suite").stdout
    assert proctor.json(*shlex.split(first_run)[1:])["summaries"][0]["passed"] == 2
    assert "exists already" in proctor("init", "suite", "my suite", status=2).stderr
    write(proctor.folder, {"bad.csv": CASES + "hours,Again?,x\n"})
    assert "bad.csv:4: the id 'hours'" in proctor("validate", "bad.csv", status=2).stderr


def test_a_killed_server_asks_no_recorded_question_again(provider, proctor):
    rows = "".join(f"q{n},hello\n" for n in range(20))
    write(proctor.folder, {"cases.csv": f"input,expected\n{rows}", "mine.py": TALKATIVE})
    provider.otherwise = lambda request: Say(delay=60 if request.prompt == "q10" else 0)
    server = proctor.serve(PROCTOR_LEASE_SECONDS="2")
    run = "run", "cases.csv", "--server", server.address
    assert "no Python agent" in proctor(*run, "--agent", "python:mine:answer", status=2).stderr
    client = proctor.start(*run, "--agent", "openai:gpt-5.4-mini", "--json")
    client.wait_for("19 of 20")
    server.kill()
    eventually(lambda: server.poll() is not None)
    provider.otherwise = lambda _: Say()
    proctor.serve(listen=server.address)
    assert json.loads(client.communicate()[0])["summaries"][0]["passed"] == 20
    assert [request.prompt for request in provider.requests[20:]] == ["q10"]


@pytest.mark.slow
@pytest.mark.cold
def test_a_judged_suite_across_processes(provider, proctor):
    provider.otherwise = lambda request: verdict("yes") if request.is_judging else Say()
    write(proctor.folder, {"cases.csv": "input,expected_judge\nHi,Greets\n"})
    address = f"127.0.0.1:{free_port()}"
    workers = proctor.serve("runner", "scorer", "--scheduler", address).address
    peers = "--runner", workers, "--scorer", workers
    proctor.serve(*peers, listen=address, OPENAI_API_KEY="", OPENAI_BASE_URL="")
    run = "run", "cases.csv", "--judge", "openai:gpt-5.4-mini", "--server", address
    (summary,) = proctor.json(*run, "--agent", "openai:gpt-5.4-mini")["summaries"]
    assert (summary["passed"], summary["judge_spend"]["cost_usd"]) == (1, summary["cost_usd"])
    assert len(provider.requests) == 2


def test_no_sdk_is_imported_until_it_is_used():
    code = (
        "import sys, proctor.cli.main, proctor.runner.service, proctor.runner.coding, "
        "proctor.scorer.service, proctor.scheduler.service, proctor.runner.answering.model; "
        "print({'openai', 'anthropic', 'tiktoken', 'openpyxl', 'sqlalchemy.dialects.postgresql'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


ECHO = "python:builtins:str"


def test_doubts_are_in_validate_and_in_every_report(proctor):
    table = 'passage,input,expected,expected_2\np,"2, 3, 4 and 5",3,[1]\np,<think>Hm,so,"[""x""]"\n'
    write(proctor.folder, {"cases.csv": table})
    validated = proctor("validate", "cases.csv").stdout.splitlines()
    warnings = proctor.json("validate", "cases.csv")["warnings"]
    assert (len(warnings), validated[1:]) == (2, [f"Note: {each}" for each in warnings])

    done = proctor("run", "cases.csv", "--agent", ECHO)
    assert all(warning in done.stderr for warning in warnings)
    assert "Reasoning, not scored: Hm" in done.stdout
    assert "<pre>Hm</pre>" in Path(done.stdout.split()[-1]).read_text()
    assert json.loads(proctor("report", "latest", "--format", "json").stdout)["notes"][:4] == [
        *warnings,
        'Expectation 2 fails for every case, as in: contains "[1]". Check that it was read as you '
        "meant it.",
        f"In 1 trial of {ECHO}, there was reasoning but no answer after it.",
    ]


def test_answers_that_may_be_misread_are_counted(proctor):
    cases = [
        {"input": "2 and 3 make 5, and 4 more make 9", "answer": 5},
        {"input": "True or false, who knows", "answer": "true"},
        {"input": "Who knows", "expect": {"final_number": 5}},
    ]
    suite = {"cases": cases, "expect": {"not": {"regex": "o"}}}
    write(proctor.folder, {"suite.json": json.dumps(suite)})
    notes = proctor.json("run", "suite.json", "--agent", ECHO)["notes"]
    assert notes[1].startswith(f"In 2 trials of {ECHO}, what was expected is in the answer, but")
    assert notes[2].startswith(f"In 1 trial of {ECHO}, no single final number or choice")
    assert notes[0].startswith("One expectation fails for every case: does not match /o/.")


def test_an_encoding_is_guessed_aloud_or_named_and_then_kept(proctor):
    bot = 'def answer(question):\n    return "\\u0141\\u00f3d\\u017a"\n'
    table = "input,expected\nWhere?,\u0141\u00f3d\u017a\n".encode("cp1250")
    write(proctor.folder, {"cases.csv": table, "bot.py": bot})
    write(proctor.folder, {"bot.yaml": "agent: python:bot:answer # caf\u00e9".encode("cp1252")})
    done = proctor("run", "cases.csv", "--agent", "bot.yaml", "--json")
    assert "bot.yaml is not Unicode" in done.stderr
    guessed = json.loads(done.stdout)
    assert guessed["notes"][0].startswith("cases.csv is not Unicode, and was read as Windows-1252")
    assert guessed["summaries"][0]["passed"] == 0
    for options in ["--encoding", "windows-1250"], []:
        named = proctor.json("rescore", "latest", *options)
        assert (named["summaries"][0]["passed"], named["run"]["warnings"]) == (1, [])
    named = proctor.json("run", "cases.csv", "--agent", "bot.yaml", "--encoding", "windows-1250")
    assert named["summaries"][0]["passed"] == 1


def test_a_cases_system_message_reaches_the_agent(provider, proctor):
    provider.otherwise = lambda _: Say("Hi")
    asked = [{"role": "system", "content": "Sell tents."}, {"role": "user", "content": "Hi"}]
    files = {
        "cases.jsonl": json.dumps({"input": asked, "ideal": "Hi"}),
        "bot.py": "def answer(question, system):\n    return system\n",
        "model.yaml": "agent: anthropic:house-model\nsystem_prompt: Be brief.\n",
    }
    write(proctor.folder, files)
    agents = "--agent", "python:bot:answer", "--agent", "model.yaml"
    assert proctor.json("run", "cases.jsonl", *agents)["trials"][0]["answer"] == "Sell tents."
    assert provider.requests[0].body["system"] == "Be brief.\n\nSell tents."
