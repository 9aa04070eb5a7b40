"""What an operator meets: metrics, logs, lost workers, a full disk and a shared home."""

import json
import os
import re
import subprocess
import sys
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from proctor.client import Client
from proctor.metrics import METRICS
from proctor.scheduler.dispatch.calls import MAX_LOST_WORKERS
from tests.support.command import ROOT, eventually
from tests.support.folders import write
from tests.support.provider import ASK, CALL, Say
from tests.support.web import free_port

MODEL = "--agent", "openai:gpt-5.4-mini"


def cases(proctor, count):
    rows = "".join(f"q{number},hello\n" for number in range(count))
    return write(proctor.folder, {"cases.csv": f"input,expected\n{rows}"}) / "cases.csv"


def test_metrics_and_logs_follow_a_run(proctor, provider):
    def scrape():
        text = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        return {
            " ".join([sample.name.removeprefix("proctor_"), *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    held = []
    provider.otherwise = lambda r: eventually(lambda: held) and Say(r.prompt.replace("q0", "hello"))
    server = proctor.serve("--metrics", "127.0.0.1:0", PROCTOR_RUNNER_CAPACITY="1")
    port = server.wait_for(r'"port": (\d+)')[1]
    write(proctor.folder, {"agent.sh": f'{ASK}ask "$1"'})
    run = "run", cases(proctor, 3), "agent.sh", "--concurrency", 2, "--server", server.address
    client = proctor.start(*run, "--json")
    eventually(lambda: provider.requests)
    during = {"runs_owned": 1, "trials_queued": 1, "steps_queued runner": 1}
    assert scrape().items() >= during.items()

    held.append(False)
    run_id = json.loads(client.communicate()[0])["run"]["id"]
    after = dict.fromkeys(during, 0) | {
        "runs_total completed": 1,
        "trials_total suite passed": 1,
        "trials_total suite failed": 2,
        "step_seconds_count answer": 3,
        "sandbox_start_seconds_count local": 4,  # one was the server's own check
        "tokens_total input": 3000,
        "tokens_total output": 300,
        "dollars_total": 3 * CALL,
    }
    assert {name: scrape()[name] for name in after} == pytest.approx(after)
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    started = [line for line in lines if line["event"] == "step started"]
    assert sorted((line["run"], line["trial"]) for line in started) == [
        (run_id, n) for n in (1, 2, 3)
    ]
    assert len({line["step"] for line in started}) == 3
    assert "Deleted run" in proctor("delete", "latest", "--server", server.address).stdout
    assert not list(proctor.home.glob("reports/*"))


def test_every_metric_is_documented():
    page = (ROOT / "docs/operating.md").read_text()
    assert set(re.findall(r"`proctor_(\w+?)(?:_total)?`", page)) == set(METRICS)


@pytest.mark.slow
def test_a_step_that_always_takes_its_runner_down_is_given_up_and_paid_for(proctor, provider):
    address, at = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    runner = proctor.serve("runner", "--scheduler", address, listen=at)
    proctor.serve("--runner", at, listen=address)
    write(proctor.folder, {"agent.sh": f"{ASK}ask first; sleep 600"})
    client = proctor.start("run", cases(proctor, 1), "agent.sh", "--json", "--server", address)
    with Client(address) as watcher:
        eventually(lambda: provider.requests)
        for lost in range(1, MAX_LOST_WORKERS + 1):
            eventually(lambda lost=lost: watcher.get_run("latest").spent_usd > (lost - 0.5) * CALL)
            runner.kill()
            runner.wait()
            runner = proctor.serve("runner", "--scheduler", address, listen=at)
    result = json.loads(client.communicate()[0])
    (trial,) = result["trials"]
    assert (client.returncode, trial["outcome"]) == (3, "OUTCOME_UNSCORED")
    assert trial["reason"] == "the runner was lost 5 times during this step"
    assert len(provider.requests) == 5
    assert [result["run"]["spent_usd"], trial["abandoned_cost_usd"]] == pytest.approx(
        [5 * CALL] * 2
    )


@pytest.mark.slow
def test_a_full_disk_gives_a_clear_error_and_an_intact_store(proctor, provider):
    provider.otherwise = lambda _: Say("hello " * 2000)
    script = f"""
        proctor() {{ {sys.executable} -m proctor "$@"; }}
        head -c 39M /dev/zero > home/filler
        proctor run {cases(proctor, 100)} {" ".join(MODEL)} 2>full.log; echo $?
        rm home/filler
        proctor retry latest --json >retried.json 2>/dev/null; echo $?
    """
    small_home = "--size", str(40 << 20), "--tmpfs", proctor.home
    statuses = subprocess.check_output(
        ["bwrap", "--dev-bind", "/", "/", *small_home, "bash", "-c", script],
        cwd=proctor.folder,
        env=os.environ | proctor.environment | {"PROCTOR_LEASE_SECONDS": "1"},
    )
    said = (proctor.folder / "full.log").read_text()
    assert statuses.split() == [b"3", b"0"], said
    assert re.search(
        r"the store's disk is full: \S+proctor\.db.*`proctor retry", said.splitlines()[-1]
    )
    assert "Traceback" not in said
    result = json.loads((proctor.folder / "retried.json").read_text())
    assert result["summaries"][0]["passed"] == 100
    assert len(provider.requests) <= 100 + 8  # only those that were under way are asked again


@pytest.mark.slow
def test_two_runs_share_a_new_home_and_a_killed_one_is_retried(proctor, provider):
    def reply(request):
        if request.body["model"] == "gpt-5.5" and request.prompt == "q150":
            eventually(lambda: killed.poll() is not None)
        return Say()

    provider.otherwise, proctor.environment["PROCTOR_LEASE_SECONDS"] = reply, "2"
    run = "run", cases(proctor, 200), "--json"
    killed = proctor.start(*run, "--agent", "openai:gpt-5.5")
    whole = proctor.start(*run, *MODEL)
    assert json.loads(whole.communicate()[0])["summaries"][0]["passed"] == 200
    killed.wait_for(r"\(199 of 200")
    killed.kill()
    run_id = killed.wait_for(r"Run (\w+):")[1]
    assert proctor.json("retry", run_id)["summaries"][0]["passed"] == 200
    assert len(provider.requests) == 401
