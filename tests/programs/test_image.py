"""A challenge that names an image."""

import json

import pytest

from proctor.errors import BadInput, NotReady
from proctor.v1.agent_pb2 import Agent
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from tests.support import containers
from tests.support.coding import CLIS, runs
from tests.support.folders import PROMPTS
from tests.support.services import embedded

DOCKERFILE = f"""\
FROM {containers.BASE}
RUN useradd --create-home worker && echo green > /colour
WORKDIR /usr
USER worker
"""
IS_INSTALLED = "grep -q green installed"
TESTS = [
    {"name": "beside", "stage": "base", "command": IS_INSTALLED},
    {"name": "apart", "stage": "feature", "isolated": True, "command": "$RUN cmp feature /colour"},
]


def challenge(**app):
    manifest = json.dumps({"kind": "evolvability", "app": app, "tests": TESTS})
    return {**PROMPTS, "benchmark.yaml": manifest, "environment/Dockerfile": DOCKERFILE}


@pytest.mark.parametrize(
    ("image", "error", "message"),
    [("debian", NotReady, "image could not be made ready"), ("../a", BadInput, "name of an image")],
)
async def test_an_image_that_cannot_run_is_refused_at_once(services, image, error, message):
    agent = await services.script("a", "touch a")
    spec = await services.spec([agent], [agent], challenge(image=image))
    with pytest.raises(error, match=message):
        await services.client.create_run(spec)


@pytest.mark.container
async def test_agents_installs_and_tests_run_in_an_image_without_python_or_node(tmp_path, provider):
    provider.otherwise = lambda request: runs(request, f"{IS_INSTALLED} && cp /colour feature")
    async with embedded(tmp_path, containers=containers.settings()) as services:
        agent = await services.script("a", "test $(whoami) = worker && echo hello > main.py")
        extenders = [Agent(bundled={"name": name}) for name in CLIS]
        benchmark = challenge(image="./environment", install="cp /colour installed")
        (trial,) = await services.trials(await services.spec([agent], extenders, benchmark))
        results = [(attempt.outcome, attempt.lines_changed) for attempt in trial.attempts]
        assert results == [(OUTCOME_PASSED, 1)] * len(CLIS), trial

        needs_npm = challenge(image="./environment", install="npm ci")
        with pytest.raises(NotReady, match="image cannot run npm"):
            await services.client.create_run(await services.spec([agent], extenders, needs_npm))
