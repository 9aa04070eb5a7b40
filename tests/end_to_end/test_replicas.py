"""Several schedulers on PostgreSQL and S3, and several workers."""

import json
import signal
import subprocess
from collections import Counter

import pytest

from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from tests.support.command import eventually
from tests.support.folders import write
from tests.support.provider import Say
from tests.support.web import free_port, web_server

pytestmark = pytest.mark.slow


@pytest.fixture
def gate(proctor):
    """`agent.sh` reports its question here, and answers once /go is open."""
    with web_server() as site:
        site.otherwise, site.pages["/go"] = (200, "text/plain", ""), (404, "text/plain", "")
        visit = f"curl -sf {site.url}"
        script = f"{visit}/$1; until {visit}/go; do sleep 0.5; done; echo hello\n"
        write(proctor.folder, {"agent.sh": script})
        proctor.environment |= {"PROCTOR_ALLOWED_HOSTS": site.url, "PROCTOR_LEASE_SECONDS": "3"}
        site.script = script
        site.open = lambda: site.pages.pop("/go")
        site.asked = lambda: Counter(path[1:] for path in site.requests if path != "/go")
        yield site


@pytest.fixture
def shared(proctor, postgres, s3):
    proctor.environment |= {
        "PROCTOR_DATABASE_URL": postgres.new_database(),
        "PROCTOR_ARTIFACTS_URL": s3.new_prefix(),
        "PROCTOR_TOKEN": "a-token",
        "PROCTOR_SERVICE_TOKEN": "the-services-token",
    }


def cases(proctor, name, count):
    rows = "".join(f"{name}{number},hello\n" for number in range(count))
    write(proctor.folder, {f"{name}.csv": f"input,expected\n{rows}"})
    return f"{name}.csv"


def once_each(name, count):
    return {f"{name}{number}": 1 for number in range(count)}


def start_runners(proctor, scheduler, *capacities, **variables):
    runners = [
        proctor.serve(
            "runner", "--scheduler", scheduler, PROCTOR_RUNNER_CAPACITY=str(capacity), **variables
        )
        for capacity in capacities
    ]
    proctor.environment["PROCTOR_RUNNER"] = ",".join(runner.address for runner in runners)
    return runners


def steps_started(runner):
    return runner.log.read_text().count("step started")


def passed(client):
    output = client.communicate()[0]
    assert client.returncode == 0, client.log.read_text()
    return json.loads(output)["summaries"][0]["passed"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=lambda each: each.name)
async def test_another_replica_takes_over_and_asks_no_agent_again(
    proctor, shared, gate, provider, fault
):
    def hold(request):
        eventually(lambda: "/go" not in gate.pages)
        return Say()

    provider.otherwise = hold
    address = f"127.0.0.1:{free_port()}"
    start_runners(proctor, address, 2, 2)
    owner, other = proctor.serve(), proctor.serve(listen=address)
    agents = "--agent", "agent.sh", "--agent", "openai:gpt-5.4-mini"
    proctor("run", cases(proctor, "q", 3), *agents, "--server", owner.address, "--detach")
    watcher = proctor.start("watch", "latest", "--json", "--server", other.address)
    eventually(lambda: len(gate.asked()) == len(provider.requests) == 3)
    owner.send_signal(fault)
    other.wait_for("taking over")
    gate.open()
    owner.send_signal(signal.SIGCONT)
    assert passed(watcher) == 3
    assert gate.asked() == Counter(each.prompt for each in provider.requests) == once_each("q", 3)
    if fault == signal.SIGSTOP:
        owner.wait_for("another scheduler has taken this run over")
    async with open_channel(address, "a-token") as channel:
        events = [event async for event in AsyncClient(channel).watch("latest")]
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    finished = [each.trial_finished.number for each in events if each.HasField("trial_finished")]
    assert sorted(finished) == [1, 2, 3, 4, 5, 6]


def test_a_run_outlasts_its_storage_and_goes_on_from_a_backup(proctor, shared, gate, postgres, s3):
    server, dump = proctor.serve(), proctor.folder / "proctor.dump"
    run = "run", cases(proctor, "q", 2), "agent.sh", "--json", "--server", server.address
    client = proctor.start(*run)
    eventually(lambda: len(gate.asked()) == 2)
    url, restored = proctor.environment["PROCTOR_DATABASE_URL"], postgres.new_database()
    subprocess.check_call(["pg_dump", "--format", "custom", "--file", dump, url])
    with postgres.stopped(), s3.stopped():
        gate.open()
        server.wait_for("left for a takeover")
    assert (passed(client), gate.asked()) == (2, once_each("q", 2))

    subprocess.check_call(["pg_restore", "--dbname", restored, dump])
    address = proctor.serve(PROCTOR_DATABASE_URL=restored).address
    assert passed(proctor.start("watch", "latest", "--json", "--server", address)) == 2
    assert gate.asked().total() == 4


def test_any_replica_can_cancel_and_report(proctor, shared, gate):
    owner, other = proctor.serve(), proctor.serve()
    client = proctor.start("run", cases(proctor, "q", 1), "agent.sh", "--server", owner.address)
    eventually(gate.asked)
    assert "is cancelled" in proctor("cancel", "latest", "--server", other.address).stdout
    assert client.wait() == 3
    assert "cancelled" in proctor("report", "latest", "--server", other.address).stdout
    assert not list(proctor.home.glob("[ap]*"))  # neither artifacts nor proctor.db


def test_work_spreads_by_free_capacity_and_leaves_a_runner_that_dies(proctor, gate):
    address = f"127.0.0.1:{free_port()}"
    large, small = start_runners(proctor, address, 4, 2)
    proctor.serve(listen=address)
    client = proctor.start("run", cases(proctor, "q", 3), "agent.sh", "--json", "--server", address)
    eventually(lambda: len(gate.asked()) == 3)
    assert (steps_started(large), steps_started(small)) == (2, 1)
    small.kill()
    eventually(lambda: gate.asked().total() == 4)
    gate.open()
    assert passed(client) == 3
    assert sorted(gate.asked().values()) == [1, 1, 2]


def test_a_draining_runner_finishes_its_agent_and_takes_no_other(proctor, gate):
    address = f"127.0.0.1:{free_port()}"
    leaving, staying = start_runners(proctor, address, 1, 1, PROCTOR_DRAIN_SECONDS="300")
    proctor.serve(listen=address)
    client = proctor.start("run", cases(proctor, "q", 4), "agent.sh", "--json", "--server", address)
    eventually(lambda: len(gate.asked()) == 2)
    leaving.terminate()
    leaving.wait_for("draining")
    gate.open()
    assert (passed(client), leaving.wait(60)) == (4, 0)
    assert gate.asked() == once_each("q", 4)
    assert (steps_started(leaving), steps_started(staying)) == (1, 3)


@pytest.mark.parametrize("agent", ["agent.sh", "openai:gpt-5.4-mini"])
def test_ten_cases_do_not_wait_behind_ten_thousand(proctor, shared, gate, provider, agent):
    """The two runs belong to different schedulers, so only the runner can be fair to them."""
    provider.otherwise = lambda _: Say(delay=0.5)
    gate.open()
    address = f"127.0.0.1:{free_port()}"
    start_runners(proctor, address, 2)
    one, other = proctor.serve(listen=address), proctor.serve()
    big = cases(proctor, "big", 10_000), "--agent", agent, "--concurrency", 50
    run_id = proctor("run", *big, "--server", one.address, "--detach").stdout.strip()

    def asked():
        return [*gate.asked(), *(request.prompt for request in provider.requests)]

    eventually(asked)
    small = cases(proctor, "small", 10), "--agent", agent, "--server", other.address
    assert proctor.json("run", *small)["summaries"][0]["passed"] == 10
    proctor("cancel", run_id, "--server", other.address)
    turns = "".join(question[0] for question in asked())
    assert turns.count("b") < 2000
    if agent == "agent.sh":  # while both waited, they shared the two places
        assert turns.strip("b").count("b") < 20


def test_agents_whose_turn_has_not_come_again_are_kept_after_a_takeover(proctor, gate):
    """A new owner of a run with a small budget lets one trial run until it knows what they cost."""
    address = f"127.0.0.1:{free_port()}"
    proctor.environment["PROCTOR_GRACE_SECONDS"] = "4"
    start_runners(proctor, address, 4)
    owner, _ = proctor.serve(), proctor.serve(listen=address)
    write(proctor.folder, {"agent.sh": f'[ "$1" = q0 ] && exec echo hello\n{gate.script}'})
    run = "run", cases(proctor, "q", 4), "agent.sh", "--budget", 0.01, "--detach"
    proctor(*run, "--server", owner.address)
    eventually(lambda: len(gate.asked()) == 3)
    owner.terminate()
    watcher = proctor.start("watch", "latest", "--json", "--server", address)
    with pytest.raises(subprocess.TimeoutExpired):
        watcher.wait(7)
    gate.open()
    assert (passed(watcher), gate.asked().total()) == (4, 3)
