import os

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
os.environ["GRPC_VERBOSITY"] = "NONE"
for variable in [name for name in os.environ if name.startswith("PROCTOR_")]:
    if variable != "PROCTOR_CHROMIUM":
        del os.environ[variable]

import hypothesis
import pytest

from proctor.rpc import logging
from tests.support.command import Proctor
from tests.support.services import embedded
from tests.support.web import web_server

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
logging.configure("warning")


@pytest.fixture
def proctor(tmp_path):
    """The real command, with a home of its own."""
    with Proctor(tmp_path) as command:
        yield command


@pytest.fixture(scope="session")
def site():
    """A web server that the shared services may reach."""
    with web_server() as server:
        yield server


@pytest.fixture(scope="session")
async def services(tmp_path_factory, site):
    async with embedded(tmp_path_factory.mktemp("home"), allowed_hosts=(site.url,)) as hosted:
        yield hosted
