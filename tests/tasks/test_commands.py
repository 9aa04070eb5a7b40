"""Tasks from the command line: reports, gates, validation and recovery."""

import json
import xml.etree.ElementTree as ET

import pytest

from proctor.client import Client
from proctor.v1.run_pb2 import RunSpec
from tests.support.command import eventually
from tests.support.folders import write
from tests.support.tasks import REWARD, SOLVES, rewarding, task, task_set
from tests.support.virtualenvs import validate_atif
from tests.support.web import Answering, free_port, web_server

pytestmark = pytest.mark.slow


def test_one_task_gives_an_interval_and_a_comparison(proctor, tmp_path):
    assert "proctor validate mine" in proctor("init", "task", "mine").stdout
    write(tmp_path, {"idle.sh": "echo '<script>=1'"})
    agents = "--agent", "reference", "--agent", "idle.sh"
    text = proctor("run", "mine", *agents, "--repeat", 5).stdout
    assert "5 of 5     100%   56.6% to 100%" in text
    assert "reference is better than idle.sh: 1 against 0." in " ".join(text.split())
    assert "mine, idle.sh (5 times): the verifier gave reward 0" in text

    assert "&lt;script&gt;=1" in proctor("report", "latest", "--format", "html").stdout
    junit = ET.fromstring(proctor("report", "latest", "--format", "junit").stdout)
    assert len(junit.findall(".//failure")) == 5
    assert len(proctor("report", "latest", "--format", "csv").stdout.splitlines()) > 10
    assert "| 5 of 5 |" in proctor("report", "latest", "--format", "markdown").stdout
    proctor("report", "latest", "--format", "atif", "-o", "atif")
    assert validate_atif(list(tmp_path.glob("atif/*.json"))) == ""
    assert "the agent's sandbox, which is gone" in proctor("rescore", "latest", status=2).stderr


def test_a_gate_pairs_tasks_by_name(proctor, tmp_path):
    """All the tasks have one instruction, and the runs choose different ones."""
    write(tmp_path / "set", task_set(**{name: task(environment__name=name) for name in "abc"}))
    write(tmp_path, {"agent.sh": f"grep -q b name || {SOLVES}"})
    proctor("run", "set", "agent.sh", "--skip-task", "a")
    write(tmp_path, {"agent.sh": f"grep -q a name && {SOLVES}"})
    result = proctor.json("run", "set", "agent.sh", "--baseline", "latest", status=1)
    assert result["gate"]["reasons"] == [
        "agent.sh fails 1 case that passed before, and failed 3 rechecks too: c."
    ]


def test_validate_names_each_kind_of_bad_task(proctor, tmp_path):
    with web_server() as coin:
        coin.pages = Answering(lambda: (200, "text/plain", str(len(coin.requests) % 2)))
        flips = f"if [ -e greeting ]; then curl -s {coin.url}; else echo 0; fi > {REWARD}"
        tasks = task_set(
            easy=task(test=rewarding("true")),
            flaky=task(test=flips),
            sound=task(),
            wrong=task(solution="true"),
        )
        write(tmp_path / "set", tasks)
        options = {"status": 1, "PROCTOR_ALLOWED_HOSTS": coin.url}
        found = proctor.json("validate", "set", "--concurrency", 1, **options)["validation"]
    named = "tasks_passing_untouched", "flaky_tasks", "tasks_failing_solved"
    assert [found[each] for each in named] == [["easy"], ["flaky"], ["wrong"]]
    assert (
        "set is not sound. Earns a reward untouched: easy. Fails with its solution: wrong. "
        "Flaky: flaky."
    ) in proctor("report", "latest").stdout


def test_a_restarted_scheduler_restarts_no_agent(proctor, tmp_path):
    with web_server() as site:
        waits = f"curl -s {site.url}/start; until curl -sf {site.url}/go; do sleep 0.1; done"
        write(tmp_path, {"agent.sh": f"{waits}; {SOLVES}"})
        proctor.environment |= {
            "PROCTOR_ALLOWED_HOSTS": site.url,
            "PROCTOR_ALLOW_PUBLIC_NETWORK": "true",
            "PROCTOR_LEASE_SECONDS": "2",
        }
        address = f"127.0.0.1:{free_port()}"
        runner = proctor.serve("runner", "--scheduler", address)
        rest = (
            "scheduler",
            "scorer",
            "reporter",
            "--runner",
            runner.address,
            "--tester",
            runner.address,
        )
        first = proctor.serve(*rest, listen=address)
        with Client(address) as client:
            run = client.start(str(write(tmp_path / "one", task())), [str(tmp_path / "agent.sh")])
            eventually(lambda: "/start" in site.requests)
            first.kill()
            first.wait()
            proctor.serve(*rest, listen=address)
            site.pages["/go"] = 200, "text/plain", ""
            list(client.watch(run.id))
            assert [trial.score for trial in client.trials(run.id)] == [1]
        assert site.requests.count("/start") == 1


async def test_a_task_can_be_sent_inline(services):
    (trial,) = await services.trials(RunSpec(benchmark={"name": "inline", "files": task()}))
    assert (trial.case_id, trial.score) == ("inline", 1)
    assert json.loads(await services.client.report("latest", "json"))["run"]["kind"] == "task"
