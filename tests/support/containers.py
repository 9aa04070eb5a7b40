"""The container engine and the images that `make test-cluster` provides."""

import os
import shlex
import subprocess

from proctor.settings import ContainerSettings
from tests.support.cluster import image

BASE = "debian:12-slim"  # what the tests' Dockerfiles build on; it has neither Node nor Python


def variables():
    sandbox, stand_in = image("sandbox"), os.environ.get("TEST_BARE_IMAGE")
    return {
        "PROCTOR_CONTAINER_ENGINE": os.environ["TEST_ENGINE"],
        "PROCTOR_CONTAINER_IMAGE": sandbox,
        "PROCTOR_IMAGE_ALIASES": f"{BASE}={stand_in or BASE}",
    }


def settings():
    engine, sandbox, alias = variables().values()
    return ContainerSettings(engine, sandbox, (alias,))


def engine(*arguments):
    argv = [*shlex.split(os.environ["TEST_ENGINE"]), *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout
