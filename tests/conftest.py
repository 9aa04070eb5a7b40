import os

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
os.environ["GRPC_VERBOSITY"] = "NONE"
PROVIDER_VARIABLES = (
    *("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "OPENROUTER_", "DEEPSEEK_", "OLLAMA_"),
    *("AZURE_", "AWS_", "CLOUD_ML_"),
)
for variable in [
    name for name in os.environ if name.startswith(("PROCTOR_", "PG", "OTEL_", *PROVIDER_VARIABLES))
]:
    if variable != "PROCTOR_CHROMIUM":
        del os.environ[variable]

TOOLS = os.path.abspath(f"{__file__}/../../.tools")  # noqa: PTH100
# The coding agents are large, so all tests share one install of each.
os.environ["PROCTOR_INSTALLS"] = f"{TOOLS}/agents"
# No test may find an engine by itself. Those that need one name it.
os.environ["PROCTOR_CONTAINER_ENGINE"] = "no-such-engine"
# Each browser has its own Playwright driver, which starts sooner from compiled code.
os.environ["NODE_COMPILE_CACHE"] = f"{TOOLS}/node-cache"

import contextlib
import gc

import hypothesis
import pytest

from proctor.rpc import logging
from tests.support import npm
from tests.support.command import Proctor
from tests.support.forked import fork_server
from tests.support.models import Caller
from tests.support.provider import scripted_provider
from tests.support.services import SUITE_SERVICES, embedded
from tests.support.storage import postgres_server, s3_server
from tests.support.web import web_server

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
logging.configure("warning")


def pytest_configure(config):
    gc.set_threshold(50_000)  # as the command does
    if not hasattr(config, "workerinput"):
        servers = contextlib.ExitStack()
        servers.enter_context(fork_server())
        config.add_cleanup(servers.close)


def pytest_collection_finish():
    gc.freeze()  # modules and tests are no garbage


@pytest.fixture(scope="session", autouse=True)
def npm_is_asked_once():
    with pytest.MonkeyPatch.context() as patch:
        npm.remember_answers(patch)
        yield


@pytest.fixture
def proctor(tmp_path, request):
    """The real command, with a home of its own."""
    cold = any(map(request.node.get_closest_marker, ("cold", "cluster", "container")))
    with Proctor(tmp_path, cold) as command:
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


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    """This process, and the commands that it starts, will use it."""
    with s3_server() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.variables.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def provider(monkeypatch):
    """A scripted model provider, which this process and the commands that it starts will use."""
    monkeypatch.setattr("proctor.models.retries._FIRST_PAUSE_SECONDS", 0.01)
    with scripted_provider() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
async def call(provider):
    async with contextlib.aclosing(Caller()) as caller:
        yield caller


@pytest.fixture
async def with_models(provider, tmp_path):
    async with embedded(tmp_path / "home", SUITE_SERVICES) as hosted:
        yield hosted
