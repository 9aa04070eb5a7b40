"""Tasks in their own images, in real containers and in real pods."""

import asyncio
import os
import uuid

import pytest

from proctor.errors import NotReady
from proctor.settings import PodSettings
from proctor.tasks import background
from proctor.v1.agent_pb2 import Agent
from tests.support import containers
from tests.support.cluster import SMALL, image, on_own_cluster, sandbox_namespace
from tests.support.coding import CLIS, runs
from tests.support.command import Proctor, eventually, marker, sleeping
from tests.support.folders import write
from tests.support.provider import KEY
from tests.support.services import SUITE_SERVICES, embedded
from tests.support.tasks import (
    CHECK,
    REFERENCE,
    SOLVES,
    rewarding,
    spec_for,
    task,
    task_set,
    trials_of,
    verdict,
)

in_a_container = pytest.mark.container
DOCKERFILE = f"""\
FROM {containers.BASE}
RUN useradd --create-home --groups staff worker && mkdir /tests /work && chown worker /work \\
    && touch /tests/given && printf '#!/bin/sh\\ntouch /tmp/entered; exec "$@"\\n' > /enter \\
    && chmod +x /enter
ENV COLOUR=green PYTHONHOME=/nowhere LD_LIBRARY_PATH=/nowhere
WORKDIR /work
USER worker
ENTRYPOINT ["/enter"]
"""
AS_ROOT = 'agent.user = "root"\nverifier.user = 0\n'
HAS_NO_TOOLS = "! command -v node python3"


def in_image(config="", test=None, solution=SOLVES):
    return task(config, test, solution, environment__Dockerfile=DOCKERFILE)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("container", marks=in_a_container),
        pytest.param("kubernetes", marks=pytest.mark.cluster),
    ],
)
def settings(request, tmp_path_factory):
    if request.param == "container":
        yield {"containers": containers.settings()}  # with the default backend, as users have it
        return
    with sandbox_namespace("tasks") as namespace, Proctor(tmp_path_factory.mktemp("push")) as run:
        repository = os.environ["TEST_TASK_REPOSITORY"]
        folder = write(run.folder / "task", in_image())
        assert (
            repository
            in run("images", folder, "--push", repository, **containers.variables()).stdout
        )
        own = {"task_namespace": namespace.name, "task_repository": repository}
        yield {
            "sandbox": "kubernetes",
            "pods": PodSettings("unused", image("sandbox"), **own, **SMALL),
        }
        namespace.wait_until_empty()


@pytest.fixture
async def hosted(settings, provider, tmp_path):
    async with embedded(tmp_path, SUITE_SERVICES, **settings) as services:
        yield services


async def test_a_root_task_runs_as_its_image_and_its_settings_say(hosted):
    as_root = """
        id -un; echo $HOME $PWD $COLOUR; ls /tests
        useradd another && echo changed > /etc/motd
        kill -9 1; touch /opt/proctor/mine || echo read-only
        sleep 600 & echo $! > /tmp/server
    """
    checks = "id another && grep changed /etc/motd && kill -0 $(cat /tmp/server)"
    waits = 'environment.healthcheck = {command = "test -e /tmp/entered", interval_sec = 2}'
    tasks = task_set(
        root=in_image(AS_ROOT + waits, rewarding(f"{checks} && {HAS_NO_TOOLS}"), as_root),
        user=in_image(
            "",
            rewarding(f"{CHECK} && [ -e /tests/given ] && ! touch /etc/motd"),
            f"{SOLVES}id -Gn >/dev/stderr; echo $HOME",
        ),
    )
    root, user = await trials_of(hosted, tasks, REFERENCE)
    assert (verdict(root), verdict(user)) == (1, 1), (root, user)
    assert root.task.steps[0].agent.stdout.split() == [
        "root",
        "/root",
        "/work",
        "green",
        "given",
        "read-only",
    ]
    assert (user.task.steps[0].agent.stderr, user.task.steps[0].agent.stdout) == (
        "worker staff\n",
        "/home/worker\n",
    )
    assert list(root.task.image_aliases) == [containers.BASE]
    assert f"replaced {containers.BASE} by" in await hosted.client.report("latest", "text")


async def test_real_agents_work_in_an_image_without_node_or_python(hosted, provider, settings):
    provider.otherwise = lambda request: runs(request, f"{HAS_NO_TOOLS} && {SOLVES.strip()}; env")
    names = CLIS[:1] if "pods" in settings else CLIS
    agents = [Agent(bundled={"name": name}, system_prompt='Be "brief".') for name in names]
    run, trials = await hosted.run(await spec_for(hosted, in_image(AS_ROOT), agents))
    assert [(verdict(each), each.build.reason) for each in trials] == [(1, "")] * len(names), trials
    assert all(trial.cost_usd > 0 for trial in trials)
    exported = await hosted.client.report(run.id, "atif")
    assert exported.count("API_KEY=proctor-") >= len(names)
    assert KEY not in exported


async def test_memory_is_limited_and_named_as_the_cause(hosted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Podman leaves a file named `oom` where it was started
    files = in_image("environment.memory_mb = 64")
    (trial,) = await trials_of(hosted, files, "head -c 500M /dev/zero | tail")
    assert verdict(trial) == 0
    assert "ran out of memory" in trial.reason


@on_own_cluster
@pytest.mark.cluster
@pytest.mark.timeout(400)
@pytest.mark.parametrize("settings", ["kubernetes"], indirect=True)
async def test_an_agent_whose_supervisor_freezes_gets_no_second_try(hosted):
    mark = marker()
    async with background(trials_of(hosted, in_image(), f"sleep {mark}")) as running:
        (agent,) = await asyncio.to_thread(eventually, lambda: sleeping(mark), 180)
        next(each for each in agent.parents() if "--in-pod" in each.cmdline()).suspend()
        (trial,) = await running
    assert verdict(trial) == "zero"
    assert "its supervisor has stopped answering" in trial.reason


async def test_an_image_that_cannot_be_had_is_left_out(hosted, settings):
    files = task(environment__Dockerfile=f"FROM {containers.BASE}\nRUN echo no compiler && false")
    (trial,) = await trials_of(hosted, files, SOLVES)
    assert verdict(trial) == "left out"
    assert ("`proctor images` pushes it" if "pods" in settings else "no compiler") in trial.reason


@pytest.fixture
async def with_engine(tmp_path, site):
    more = {"containers": containers.settings(), "allowed_hosts": (site.url,)}
    async with embedded(tmp_path, SUITE_SERVICES, sandbox="container", **more) as services:
        yield services


@in_a_container
async def test_an_image_is_built_once_and_a_verifier_may_have_its_own(with_engine):
    unique = f"FROM {containers.BASE}\nENV BUILD={uuid.uuid4()}\n"
    files = task(
        'artifacts = ["/greeting"]\nverifier.environment_mode = "separate"',
        rewarding(f"{CHECK} && [ -z $BUILD ]"),
        environment__Dockerfile=unique,
        tests__Dockerfile=f"FROM {containers.BASE}\nCOPY test.sh /tests/\nRUN chmod +x /tests/*",
    )
    run, trials = await with_engine.run(await spec_for(with_engine, files, [SOLVES], repeats=3))
    assert list(map(verdict, trials)) == [1, 1, 1], trials
    said = [each.step_progressed.message async for each in with_engine.client.watch(run.id)]
    assert sum("building the task's image" in each for each in said[: said.index("working")]) == 1
    containers.engine("rmi", trials[0].task.image)


@in_a_container
async def test_a_prebuilt_image_gets_the_files_and_a_task_without_one_runs_too(with_engine):
    tasks = task_set(
        plain=task(environment__given="hello\n"),
        prebuilt=task(
            f'environment.docker_image = "{containers.BASE}"', environment__given="hello\n"
        ),
    )
    agent = await with_engine.script(
        "installed", 'cat given > greeting && test -e "$INSTALL_DIR/tool"'
    )
    agent.script.install = 'touch "$INSTALL_DIR/tool"'
    trials = await trials_of(with_engine, tasks, agent)
    assert [(verdict(each), each.build.reason) for each in trials] == [(1, "")] * 2, trials


@in_a_container
async def test_a_root_agent_gains_nothing_by_wrecking_its_container(with_engine):
    wrecks = "rm /usr/bin/bash", "rm -r /logs; touch /logs", "rm -r /work", "echo > /etc/passwd"
    trials = await trials_of(with_engine, in_image('agent.user = "root"'), *wrecks)
    assert list(map(verdict, trials)) == ["zero"] * len(wrecks), trials


@in_a_container
async def test_a_tasks_own_mistakes_are_left_out(with_engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hungry = rewarding(f"head -c 500M /dev/zero | tail >/dev/null && {CHECK}")
    tasks = task_set(
        agent=in_image('agent.user = "nobody-here"'),
        memory=in_image("environment.memory_mb = 64", hungry),
        verifier=in_image('verifier.user = "nobody-here"'),
    )
    agent, memory, verifier = trials = await trials_of(with_engine, tasks, SOLVES)
    assert list(map(verdict, trials)) == ["left out"] * 3, trials
    assert "no user 'nobody-here'" in agent.reason
    assert "no user 'nobody-here'" in verifier.reason
    assert "the verifier ran out of memory" in memory.reason


@in_a_container
def test_no_container_outlives_a_killed_proctor(proctor, tmp_path):
    mark = marker()
    write(tmp_path, {"agent.sh": f"sleep {mark}"})
    proctor.environment |= containers.variables()
    process = proctor.start("run", write(tmp_path / "task", in_image()), "agent.sh")
    eventually(lambda: sleeping(mark), seconds=180)
    words = (word for each in process.family() for word in each.cmdline())
    name = next(word for word in words if word.startswith("--name=")).removeprefix("--name=")
    assert name in containers.engine("ps", "--all")
    process.kill()
    eventually(lambda: name not in containers.engine("ps", "--all"))
    assert not sleeping(mark)


async def test_a_cluster_runs_no_image_unless_its_operator_chose_to(tmp_path):
    async with embedded(tmp_path, SUITE_SERVICES, sandbox="kubernetes") as services:
        with pytest.raises(NotReady, match="set PROCTOR_TASK_NAMESPACE"):
            await trials_of(services, in_image(), SOLVES)
