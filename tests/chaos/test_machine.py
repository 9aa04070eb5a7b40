"""Faults of the user's own machine must not cost a correct agent a single case."""

import contextlib
import json
import os
import random
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.apps import HELLO, page
from tests.support.command import eventually, marker, sleeping
from tests.support.folders import PROMPTS
from tests.support.provider import Say
from tests.support.web import web_server
from tests.support.web_agent import WebAgent

pytestmark = pytest.mark.chaos
SEED = int(os.getenv("CHAOS_SEED", "1"))
RESTARTS = max(1, int(os.getenv("CHAOS_FAULTS", "7")) // 20)
OPENS_FILES = """
import contextlib, os, time
def answer(question):
    with contextlib.ExitStack() as files:
        for _ in range(3):
            files.enter_context(open(os.devnull))
        time.sleep(0.4)
    return "fine"
"""
COUNTS_SHEEP = """
import time
def answer(question):
    open("began", "w").close()
    for _ in range(5):
        time.sleep(0.3)
    return "fine"
"""


def suite(proctor, count, *constraints):
    cases = [{"input": f"q{number}", "expect": ["fine", *constraints]} for number in range(count)]
    (proctor.folder / "cases.json").write_text(json.dumps(cases))
    return "cases.json"


def faults_in(process):
    report = json.loads(process.stdout.read())
    assert process.wait() == 0, report["run"]
    assert len(report["trials"]) == report["run"]["trial_count"]
    return [trial["reason"] for trial in report["trials"] if "PASSED" not in trial["outcome"]]


def pause(processes, seconds):
    def each(signal):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                signal(process)

    try:
        each(psutil.Process.suspend)
        time.sleep(seconds)
    finally:
        each(psutil.Process.resume)


def test_a_web_agent_restarts(proctor):
    chance, count = random.Random(SEED), 400 * RESTARTS
    with WebAgent(seconds=0.02) as agent:
        run = proctor.start("run", suite(proctor, count), "--agent", agent.url, "--json")
        for number in range(RESTARTS):
            eventually(lambda due=400 * number + 40: len(agent.seen) >= due)
            agent.restart(downtime=chance.uniform(1, 3))
        assert faults_in(run) == []
    assert len(set(agent.seen) - {"Hello"}) == count


@pytest.mark.parametrize("everything", [False, True], ids=["Proctor alone", "the whole machine"])
def test_a_sleep_outlasts_the_time_limit(proctor, everything):
    mark = f"0.{marker()[4:]:1>12}"
    (proctor.folder / "agent.sh").write_text(
        f"for _ in 1 2 3 4 5; do sleep {mark}; done; echo fine"
    )
    (proctor.folder / "sheep.py").write_text(COUNTS_SHEEP)
    with WebAgent(seconds=1.5) as agent:
        agents = [f"--agent={each}" for each in (agent.url, "agent.sh", "python:sheep:answer")]
        cases = suite(proctor, 1, {"max_latency": 4})
        run = proctor.start("run", cases, *agents, "--timeout=4", "--json")
        eventually(lambda: agent.seen and (proctor.folder / "began").exists() and sleeping(mark))
        others = [*run.family(), psutil.Process(agent.process.pid)] if everything else []
        pause([psutil.Process(run.pid), *others], seconds=4.5)
        assert faults_in(run) == []


def test_a_pause_makes_no_slow_agent_look_fast(proctor):
    limited = {"id": "limited", "input": "a", "expect": ["fine", {"max_latency": 1}]}
    free = {"id": "free", "input": "b", "expect": "fine"}
    (proctor.folder / "cases.json").write_text(json.dumps([limited, free]))
    with WebAgent(seconds=2) as agent:
        run = proctor.start("run", "cases.json", "--agent", agent.url, "--json")
        eventually(lambda: {"a", "b"} <= set(agent.seen))
        pause([psutil.Process(run.pid)], seconds=3)
        report = json.loads(run.stdout.read())
        assert sorted(agent.seen) == ["a", "a", "b"]
    limited, free = report["trials"]
    assert (limited["outcome"], free["outcome"]) == ("OUTCOME_FAILED", "OUTCOME_PASSED")
    assert limited["latency_seconds"] >= 2
    assert "latency_seconds" not in free

    free = {"id": "free", "input": "b", "expect": ["fine", {"max_latency": 1}]}
    (proctor.folder / "cases.json").write_text(json.dumps([free]))
    rescoring = proctor.start("rescore", report["run"]["id"], "cases.json", "--json")
    [trial] = json.loads(rescoring.stdout.read())["trials"]
    assert (trial["outcome"], trial["counts_as_zero"]) == ("OUTCOME_UNSCORED", False)
    assert "its latency is unknown" in trial["reason"]


def test_a_sleep_confirms_no_failure_in_a_browser(proctor):
    """The page is too slow once. While that is being confirmed, the machine sleeps."""
    with web_server() as site:
        html = f"""<p>Wait</p><script src={site.url}/ready.js></script><button onclick="
          fetch('{site.url}/clicked', {{ mode: 'no-cors' }}).then(async () => {{
            for (let n = 0; n < 10; n++) await new Promise((done) => setTimeout(done, 100));
            if (window.ready) document.body.innerHTML = '<p>Hello</p>';
          }})">Go</button>"""
        test = {**HELLO[0], "stage": "base"}
        test["script"] = [{"click": {"text": "Go"}}, *test["script"]]
        manifest = json.dumps({"kind": "evolvability", "tests": [test]})
        for folder, files in ("app", page(html)), ("task", {**PROMPTS, "benchmark.yaml": manifest}):
            (proctor.folder / folder).mkdir()
            for name, text in files.items():
                (proctor.folder / folder / name).write_text(text)
        run = proctor.start("test", "task", "app", "--json", PROCTOR_ALLOWED_HOSTS=site.url)
        eventually(lambda: site.requests.count("/clicked") == 1)
        site.pages["/ready.js"] = 200, "text/javascript", "window.ready = true"
        eventually(lambda: site.requests.count("/clicked") == 2)
        time.sleep(0.3)  # for the assertion to begin waiting
        pause([psutil.Process(run.pid), *run.family()], seconds=5.5)
        assert faults_in(run) == []


@pytest.mark.parametrize(("kind", "count"), [("web", 600), ("python", 120), ("model", 300)])
def test_few_open_files_are_allowed(proctor, provider, kind, count):
    provider.otherwise = lambda _: Say("fine", delay=1.5)
    (proctor.folder / "opens.py").write_text(OPENS_FILES)
    with WebAgent(seconds=0.5) as agent:
        name = {"web": agent.url, "python": "python:opens:answer"}.get(kind, "openai:gpt-5.4-mini")
        argv = "run", suite(proctor, count), "--agent", name, "--concurrency=300", "--json"
        with subprocess.Popen(
            ["bash", "-c", 'ulimit -n 256; exec "$@"', "-", sys.executable, "-m", "proctor", *argv],
            stdout=subprocess.PIPE,
            cwd=proctor.folder,
            env=os.environ | proctor.environment | {"PROCTOR_MODEL_TRIES": "1"},
        ) as run:
            assert faults_in(run) == []
