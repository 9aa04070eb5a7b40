"""What the harness adds to a trial of a task whose solution and test take no time."""

import asyncio
import json
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from proctor.errors import NotReady
from proctor.sandboxes.container.engine import Engine
from proctor.settings import ContainerSettings
from tests.perf.measuring import PROCTOR, cost_of, environment
from tests.support.folders import write
from tests.support.tasks import SOLVES, task

IMAGE = os.environ.get("TASK_IMAGE", "docker.io/library/debian:12-slim")
IN_IMAGE = task(
    f'[environment]\ndocker_image = "{IMAGE}"\nworkdir = "/tmp"\n',
    solution=f"#!/bin/bash\n{SOLVES}",
)
NO_NETWORK = "services: {main: {network_mode: none}}\n"


def rows(port):
    yield "A warm task, with no image", _per_trial(port, task(), _proctor, 11)
    try:
        engine = asyncio.run(Engine.find(ContainerSettings().engine))
    except NotReady as error:
        yield "A warm task, in its image", f"not measured: {error}"
        return
    name = "podman" if engine.is_podman else "docker"
    yield f"A warm task, in its image, on {name}", _per_trial(port, IN_IMAGE, _proctor, 11)
    if not shutil.which("harbor"):
        yield "The same under Harbor", "not measured: harbor is not on PATH"
        return
    yield "The same under Harbor", _per_trial(port, IN_IMAGE, lambda *a: _harbor(name, *a), 3)


def _per_trial(port, files, harness, many):
    """The time of several trials, one after another, less the time of one. A median of three."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "task"), files)
        Path(folder, "task/environment").mkdir()
        own = {k: v for k, v in os.environ.items() if "CONTAINER_" in k or "IMAGE_" in k}
        variables = environment(folder, port) | own | {"HARBOR_TELEMETRY": "0"}
        harness(folder, variables, 1)  # warms up
        times = [
            (harness(folder, variables, many) - harness(folder, variables, 1)) / (many - 1)
            for _ in range(3)
        ]
    return f"{statistics.median(times):.2f} s a trial"


def _proctor(folder, variables, count):
    argv = [PROCTOR, "run", "task", "--repeat", str(count), "--concurrency", "1", "--json"]
    cost = cost_of(argv, folder, variables)
    assert json.loads(cost.output)["summaries"][0]["passed"] == count
    return cost.seconds


def _harbor(engine, folder, variables, count):
    write(Path(folder), {"no-network.yaml": NO_NETWORK})
    shutil.rmtree(Path(folder, "jobs"), ignore_errors=True)
    # Without --no-delete, Harbor may remove the image that it ran.
    options = f"-a oracle -e {engine} -k {count} -n 1 -o jobs -y --no-delete"
    argv = ["harbor", "run", "-p", "task", "--extra-docker-compose", "no-network.yaml"]
    cost = cost_of([*argv, *options.split()], folder, variables)
    rewards = [path.read_text() for path in Path(folder).glob("jobs/*/*/verifier/reward.txt")]
    assert rewards == ["1\n"] * count
    return cost.seconds
