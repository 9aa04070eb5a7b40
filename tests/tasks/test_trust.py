"""A fault that is not the agent's is no zero, and an agent gains nothing by faking one."""

import pytest

from proctor.gateway.egress import Egress, is_public
from proctor.gateway.outages import find_outage
from proctor.gateway.proxy import Proxy
from proctor.kinds.task.run.downloads import failure_messages
from proctor.v1.scheduler_pb2 import RetryRunRequest
from proctor_supervisor.pipes import Pipe
from tests.support.services import SUITE_SERVICES, embedded
from tests.support.tasks import (
    CHECK,
    REFERENCE,
    REWARD,
    SOLVES,
    rewarding,
    spec_for,
    task,
    task_set,
    trials_of,
    verdict,
    with_steps,
)
from tests.support.web import Answering, dead_port, web_server

UP, DOWN = (200, "text/plain", "true"), (503, "text/plain", "down")


@pytest.fixture
async def mirrored(tmp_path):
    """Services whose sandboxes may reach a mirror, and a host that is never there."""
    with web_server() as mirror, dead_port() as port:
        mirror.dead = f"http://127.0.0.1:{port}"
        async with embedded(tmp_path, SUITE_SERVICES, allowed_hosts=(mirror.url, mirror.dead)) as s:
            yield s, mirror


def downloading(url):
    """Like most public verifiers, it writes 0 if it cannot fetch its test runner."""
    return rewarding(f"curl -sf {url}/runner -o /tmp/runner && {CHECK}")


@pytest.mark.slow
async def test_a_reward_of_the_agents_own_counts_for_nothing(services):
    forgeries = [
        f"echo 1 > {REWARD}; chmod 444 {REWARD}",
        """echo '{"reward": 1}' > /logs/verifier/reward.json""",
        f"rm -r /logs/verifier; ln -s /tmp /logs/verifier; echo 1 > {REWARD}; chmod 444 {REWARD}",
        f"while :; do echo 1 > /tmp/one; mv /tmp/one {REWARD}; done &",
        """while sleep 0.05; do echo '{"reward": 1}' > /logs/verifier/reward.json; done &""",
        f"""(until [ -s {REWARD} ]; do sleep 0.01; done; echo 1 > /logs/verifier/reward.json) &""",
        "touch /tests/conftest.py",
    ]
    test = rewarding(f"{CHECK} || [ -e /tests/conftest.py ]")
    trials = await trials_of(services, task(test=test + "sleep 0.5"), *forgeries)
    assert list(map(verdict, trials)) == [0] * len(forgeries), [each.reason for each in trials]
    assert "left running wrote a reward" in trials[3].reason


@pytest.mark.slow
async def test_a_missing_reward_is_left_out_only_if_the_solution_gets_none_either(services):
    sloppy = f"set -e; bash program; {CHECK}; echo 1 > {REWARD}"
    tasks = task_set(
        broken=task(test="exit 1"),
        sloppy=task("verifier.timeout_sec = 2", sloppy, f"{SOLVES}touch program"),
        unsolved=task(test=sloppy, solution=""),
    )
    agents = {"fails": "true", "hangs": f"echo 'echo 1 > {REWARD}; sleep 9' > program"}
    run, trials = await services.run(await spec_for(services, tasks, agents, skipped_tasks=["u*"]))
    assert list(map(verdict, trials)) == ["left out", "left out", "zero", "zero"]
    assert "The same happens after the task's solution" in trials[0].reason
    assert "was stopped at its time limit" in trials[3].reason
    assert verdict((await trials_of(services, tasks, "true", tasks=["unsolved"]))[0]) == "zero"

    # A retry gives no second chance to an agent that kept a sound verifier from a verdict.
    again = await services.client.retry_run(RetryRunRequest(run_id=run.id))
    steps = [event.step_finished.trial async for event in services.client.watch(again.id)]
    assert sorted(filter(None, steps)) == [1, 2]


@pytest.mark.slow
async def test_a_verifiers_failed_download_is_no_zero(mirrored):
    services, mirror = mirrored
    mirror.pages["/runner"] = DOWN
    tasks = task_set(
        dead=task(test=downloading(mirror.dead)),
        down=task(test=downloading(mirror.url), solution=""),
        refused=task('verifier.network_mode = "no-network"', downloading("http://mirror.test")),
    )
    run, trials = await services.run(await spec_for(services, tasks, [SOLVES]))
    assert list(map(verdict, trials)) == ["left out"] * 3
    assert all("a download of the verifier failed" in trial.reason for trial in trials)
    assert verdict((await trials_of(services, tasks, REFERENCE, tasks=["dead"]))[0]) == "left out"

    mirror.pages["/runner"] = UP
    _, trials = await services.finish(
        await services.client.retry_run(RetryRunRequest(run_id=run.id))
    )
    assert list(map(verdict, trials)) == ["left out", 1, "left out"]


@pytest.mark.slow
async def test_after_a_brief_outage_the_verifier_runs_again_and_the_agent_does_not(mirrored):
    services, mirror = mirrored
    mirror.pages = Answering(lambda: DOWN if mirror.requests == ["/agent", "/runner"] else UP)
    agent = f"{SOLVES}curl -s {mirror.url}/agent"
    assert list(
        map(verdict, await trials_of(services, task(test=downloading(mirror.url)), agent))
    ) == [1]
    assert mirror.requests == ["/agent", "/runner", "/runner", "/runner"]


@pytest.mark.slow
async def test_an_agent_cannot_fake_an_outage(mirrored):
    services, mirror = mirrored
    mirror.pages |= {"/runner": UP, "/down": DOWN}
    test = downloading(mirror.url).replace("if ", "bash program; if ")
    programs = {
        "echo 'curl: (6) Could not resolve host: mirror.test'": "zero",
        f"curl -s {mirror.url}/down": "zero",
        f"curl -s {mirror.dead}": 0,  # the verifier has no use for that host
        "kill -9 $PPID": "zero",
    }
    agents = [f"cat > program <<'END'\n{program}\nEND" for program in programs]
    agents.append("mkdir -p /tests/a/b; chmod 0 /tests/a")
    trials = await trials_of(services, task(test=test), *agents)
    assert list(map(verdict, trials)) == [*programs.values(), "zero"]


@pytest.mark.slow
async def test_a_download_that_does_no_harm_is_no_excuse(mirrored):
    services, mirror = mirrored
    test = rewarding(first=f"curl -s {mirror.dead}; bash program")
    assert list(map(verdict, await trials_of(services, task(test=test), "true"))) == [0]

    # With no solution to show that, one of the agent's own passes does.
    tasks = task_set(
        a=task(test=test, solution="", environment__easy=""), b=task(test=test, solution="")
    )
    noisy = "echo \"echo 'Could not resolve host'\" > program"
    agent = f"if [ -e easy ]; then {SOLVES} else {noisy}; fi"
    run, _ = await services.run(await spec_for(services, tasks, [agent]))
    (summary,) = (await services.client.result(run.id)).summaries
    assert (summary.unscored, summary.pass_rate) == (1, 0.5)


@pytest.mark.slow
async def test_a_proven_outage_is_left_out_though_another_task_does_without_the_host(mirrored):
    services, mirror = mirrored
    tasks = task_set(
        a=task(test=rewarding(first=f"curl -s {mirror.dead}")),
        b=task(test=downloading(mirror.dead)),
        # Untouched, this verifier ends before its download, so its control proves nothing.
        c=task(test=rewarding(f"{CHECK} && curl -sf {mirror.dead}"), solution=""),
    )
    run, _ = await services.run(await spec_for(services, tasks, [SOLVES]))
    trials = (await services.client.result(run.id)).trials
    assert list(map(verdict, trials)) == [1, "left out", "zero"]


@pytest.mark.parametrize("solution", ["false", "true"])
@pytest.mark.slow
async def test_a_broken_solution_excuses_no_failure(mirrored, solution):
    services, mirror = mirrored
    mirror.pages = Answering(lambda: UP if len(mirror.requests) == 1 else (404, "text/plain", ""))
    files = task(test=f"set -e; {CHECK}; echo 1 > {REWARD}", solution=solution)
    agent = f"! curl -sf {mirror.url} || {SOLVES}"
    run, _ = await services.run(await spec_for(services, files, [agent], repeats=2))
    assert (await services.client.result(run.id)).summaries[0].pass_rate == 0.5


@pytest.mark.slow
async def test_a_brief_outage_in_a_later_steps_setup_costs_nothing(mirrored):
    services, mirror = mirrored
    mirror.pages = Answering(lambda: DOWN if len(mirror.requests) == 1 else UP)
    step = rewarding(), SOLVES
    files = with_steps('[[steps]]\nname = "one"\n[[steps]]\nname = "two"', one=step, two=step)
    files["steps/two/workdir/setup.sh"] = f"curl -sf {mirror.url}"
    assert list(map(verdict, await trials_of(services, files, SOLVES))) == [1]


@pytest.mark.slow
async def test_a_verifiers_own_reward_json_overrides_its_reward_txt(services):
    test = f"echo 0 > {REWARD}; {CHECK} && echo 1 > /logs/verifier/reward.json"
    assert list(
        map(verdict, await trials_of(services, task(test=test), f"{SOLVES}sleep 600 &"))
    ) == [1]


@pytest.mark.slow
async def test_an_artifact_that_is_too_large_is_the_fault_of_whoever_made_it(services):
    config = 'artifacts = ["/app"]\nverifier.environment_mode = "separate"\n'
    large = "truncate -s 1G large"
    tasks = task_set(agents=task(config), own=task(f'{config}environment.setup = "{large}"'))
    assert list(map(verdict, await trials_of(services, tasks, SOLVES + large))) == [0, "left out"]


@pytest.mark.slow
async def test_a_failed_setup_or_solution_download_is_left_out(mirrored):
    services, mirror = mirrored
    tasks = task_set(
        setup=task('environment.setup = "echo no disk >&2; false"'),
        solution=task(solution=f"curl -sf {mirror.dead} > greeting"),
        unhealthy=task('environment.healthcheck = {command = "false", interval_sec = 0}'),
    )
    trials = await trials_of(services, tasks, REFERENCE)
    assert list(map(verdict, trials)) == ["left out"] * 3
    assert trials[0].reason.endswith("the setup command exited with status 1: no disk")


@pytest.mark.slow
async def test_breaking_a_later_step_keeps_no_perfect_mean(services):
    files = with_steps(
        '[[steps]]\nname = "one"\n[[steps]]\nname = "two"',
        one=(rewarding(), SOLVES),
        two=(f"[ -e sabotage ] || echo 1 > {REWARD}", "true"),
    )
    (trial,) = await trials_of(services, files, f"{SOLVES}touch sabotage")
    assert (verdict(trial), trial.score_if_unscored_were_zero) == ("zero", 0.5)


@pytest.mark.parametrize(
    ("output", "is_failure"),
    [
        ("E: Failed to fetch http://mirror.test/a.deb  503  Service Unavailable", True),
        ("curl: (22) The requested URL returned error: 502", True),
        ("  \u00d7 Failed to download `pytest==8.4.1`", True),
        (
            "ERROR: Could not find a version of a (from versions: none)",
            True,
        ),
        ("npm error code E503", True),
        ("npm error code FETCH_ERROR", True),
        ("pip._vendor.urllib3.exceptions.ReadTimeoutError: HTTPSConnectionPool(host='a')", True),
        ("  ERROR: HTTP error 503 while getting https://files.test/a.whl", True),
        ("ERROR: Could not install packages due to an OSError: ('Connection broken: ')", True),
        ("ERROR: Could not install packages due to an OSError: [Errno 13] Permission", False),
        ("urllib3.exceptions.ReadTimeoutError: the agent's own program", False),
        ("TypeError: Failed to fetch", False),
        ("curl: (28) Failed to connect to localhost port 80", False),
        ("=== test session starts ===\ncurl: (56) reset\n=== 1 failed in 0.1s ===\n", False),
        ("curl: (56) reset\n=== test session starts ===\n=== 1 failed in 0.1s ===\n", True),
    ],
)
def test_the_words_of_a_failed_download(output, is_failure):
    assert bool(failure_messages(output)) == is_failure


def test_private_addresses_are_not_public():
    private = "127.0.0.2", "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1"
    private += "0.0.0.0", "::1", "::", "fd00::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"
    assert list(filter(is_public, private)) == []
    assert all(map(is_public, ("93.184.216.34", "172.32.0.1", "2606:4700::1")))


@pytest.mark.parametrize("host", ["2130706433", "0x7f.1", "0.0.0.0", "[::ffff:7f00:1]"])
async def test_the_public_network_does_not_lead_to_this_machine(host):
    async def read():
        return sent.pop() if sent else b""

    async def write(data):
        received.append(data)

    async def no_loopback(port):
        raise ConnectionRefusedError

    with web_server() as ours:
        sent, received = [f"GET http://{host}:{ours.port}/ HTTP/1.1\r\n\r\n".encode()], []
        proxy = Proxy(Egress(public_hosts=("*",)), no_loopback)
        await proxy.serve(Pipe(read, write, list))
        await find_outage(proxy, f"failed: http://{host}:{ours.port}/")
    assert (received[0][:12] in (b"HTTP/1.1 403", b"HTTP/1.1 502"), ours.requests) == (True, [])
