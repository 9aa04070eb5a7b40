"""Kills, restarts and Ctrl-C."""

import json
import os
import signal
import tempfile
from collections import Counter

import pytest

from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from tests.support.apps import page
from tests.support.command import alive, eventually, marker, sleeping
from tests.support.folders import BUILDS, EXTENDS, GREETER, PROMPTS, write
from tests.support.web import free_port, web_server

pytestmark = pytest.mark.slow

RUN = "run", "greeter", "build.sh", "--extender", "first.sh", "--extender", "second.sh"
RUN += "--attempts", 1


@pytest.fixture
def witness(proctor):
    """Counts each agent's starts from outside, and holds the second extender until released."""
    with web_server() as site:
        site.pages = {f"/{name}": (200, "text/plain", "") for name in ("build", "first", "second")}
        visit = f"curl -sf {site.url}"
        scripts = {
            "build.sh": f"{visit}/build; {BUILDS}",
            "first.sh": f"{visit}/first; {EXTENDS}",
            "second.sh": f"{visit}/second; until {visit}/go; do sleep 0.1; done; {EXTENDS}",
        }
        write(write(proctor.folder, scripts) / "greeter", GREETER)
        proctor.environment |= {"PROCTOR_ALLOWED_HOSTS": site.url, "PROCTOR_LEASE_SECONDS": "2"}
        site.release = lambda: site.pages.update({"/go": (200, "text/plain", "")})
        site.starts = lambda: Counter(path[1:] for path in site.requests if path != "/go")
        yield site


def start_and_hold(proctor, witness, *options):
    client = proctor.start(*RUN, "--json", *options)
    client.wait_for("PASSED build.sh \\+ first.sh")
    eventually(lambda: "/go" in witness.requests)
    return client


def kill(process):
    family = process.family()
    process.kill()
    process.wait()
    eventually(lambda: not alive(family))


def check_finished(client):
    result = json.loads(client.communicate()[0])
    assert client.returncode == 0
    assert [attempt["points"] for attempt in result["trials"][0]["attempts"]] == [9, 9]
    assert client.log.read_text().count("PASSED") == 3


async def test_a_killed_server_finishes_the_run_and_repeats_no_finished_step(proctor, witness):
    server = proctor.serve()
    client = start_and_hold(proctor, witness, "--server", server.address)
    kill(server)
    witness.release()
    proctor.serve(listen=server.address)
    check_finished(client)
    assert witness.starts() == {"build": 1, "first": 1, "second": 2}
    async with open_channel(server.address) as channel:
        events = [event async for event in AsyncClient(channel).watch("latest")]
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    steps = [event.step_finished.step for event in events if event.HasField("step_finished")]
    assert len(steps) == len(set(steps)) == 6


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda each: each.name)
def test_losing_the_scheduler_restarts_no_running_agent(proctor, witness, ending):
    address = f"127.0.0.1:{free_port()}"
    runner = proctor.serve("runner", "--scheduler", address)
    scheduler = proctor.serve("--runner", runner.address, listen=address)
    client = start_and_hold(proctor, witness, "--server", address)
    scheduler.send_signal(ending)
    scheduler.wait()
    witness.release()
    proctor.serve("--runner", runner.address, listen=address)
    check_finished(client)
    assert witness.starts() == {"build": 1, "first": 1, "second": 1}


def test_a_runner_that_never_comes_back_gives_unscored_not_zero(proctor, witness):
    address = f"127.0.0.1:{free_port()}"
    runner = proctor.serve("runner", "--scheduler", address)
    proctor.serve("--runner", runner.address, listen=address, PROCTOR_GRACE_SECONDS="0.1")
    client = start_and_hold(proctor, witness, "--server", address)
    kill(runner)
    (trial,) = json.loads(client.communicate()[0])["trials"]
    assert client.returncode == 3
    assert (trial["score"], trial["score_if_unscored_were_zero"]) == (9, 4.5)
    assert "cannot reach the runner" in trial["attempts"][1]["reason"]


def test_a_killed_embedded_run_waits_for_a_server(proctor, witness):
    kill(start_and_hold(proctor, witness))
    assert "`proctor serve` will finish it" in proctor("watch", "latest", status=2).stderr
    assert "no answers to rescore" in proctor("rescore", "latest", status=2).stderr
    assert "interrupted" in proctor("runs").stdout
    witness.release()
    proctor.serve()
    eventually(lambda: "completed" in proctor("runs").stdout)
    assert proctor.json("report", "latest")["summaries"][0]["mean_score"] == 9


def test_another_process_can_cancel_an_embedded_run(proctor, witness):
    client = start_and_hold(proctor, witness)
    assert "is cancelled" in proctor("cancel", "latest").stdout
    assert json.loads(client.communicate()[0])["run"]["state"] == "RUN_STATE_CANCELLED"
    assert client.returncode == 3


def test_a_detached_run_goes_on_when_its_watcher_leaves(proctor, witness):
    proctor.environment["PROCTOR_SERVER"] = proctor.serve().address
    run_id = proctor(*RUN, "--detach").stdout.strip()
    watcher = proctor.start("watch", run_id)
    watcher.wait_for("PASSED")
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait() == 3
    witness.release()
    assert "build.sh scores 9 of 10." in proctor("watch", run_id).stdout


@pytest.mark.parametrize("sandbox", ["local", "none"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_an_agent_an_app_and_a_browser_all_end_with_the_command(proctor, sandbox, ending):
    mark = marker()
    waits = {"name": "a", "stage": "base", "script": [{"expect": {"text": "Never"}}]}
    tests = [waits, {**waits, "name": "b", "stage": "feature"}]
    manifest = json.dumps({"kind": "evolvability", "tests": tests})
    program = {f"references/a/program/{path}": text for path, text in page().items()}
    write(proctor.folder / "web", PROMPTS | program | {"benchmark.yaml": manifest})
    write(proctor.folder, {"hangs.sh": f"setsid sleep {mark} & sleep {mark}"})
    with tempfile.TemporaryDirectory() as temporary:
        client = proctor.start(
            *("run", "web", "hangs.sh", "--agent", "reference", "--extender", "hangs.sh"),
            *("--sandbox", sandbox),
            TMPDIR=temporary,
        )
        client.wait_for("running 1 browser test")
        family = client.family()
        assert len(sleeping(mark)) == 2
        assert any("chrom" in process.name() for process in alive(family))
        os.killpg(client.pid, ending)  # as a terminal sends it
        output = client.communicate()[0]
        if ending == signal.SIGINT:
            assert (client.returncode, alive(family)) == (3, [])
            assert "The run is cancelled" in output
            assert "Traceback" not in client.log.read_text()
        else:
            eventually(lambda: not alive(family))
            proctor("runs", TMPDIR=temporary)
        assert [name for name in os.listdir(temporary) if "proctor" in name] == []  # noqa: PTH208
