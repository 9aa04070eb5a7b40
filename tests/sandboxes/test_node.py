"""The Node that sandboxes get on a machine whose own is too old."""

import os
import re
import shutil

import pytest

from proctor.errors import Misconfigured
from proctor.sandboxes import node
from proctor.sandboxes.none import NoneBackend
from proctor.settings import Settings
from tests.support.apps import HELLO, page
from tests.support.coding import runs
from tests.support.debian import ProctorOnDebian
from tests.support.folders import BUILDS, EXTENDS, GREETER, write
from tests.support.services import embedded
from tests.support.web import web_server

SCRIPTS = {
    "build.sh": f"{BUILDS}node -v; npx -v",
    "extend.sh": EXTENDS,
    "say.sh": "node -v | cut -d. -f1",
}
CODING_RUN = "run", "greeter", "--agent", "build.sh", "--extender", "extend.sh", "--attempts", 1


@pytest.fixture
def proctor(tmp_path):
    with ProctorOnDebian(tmp_path) as command:
        write(tmp_path, SCRIPTS | {"cases.csv": "input,expected\nWhich Node?,v18\n"})
        write(tmp_path / "greeter", GREETER)
        yield command
    shutil.rmtree(command.installs, ignore_errors=True)  # the coding agents are large


@pytest.fixture
def empty_registry(monkeypatch, tmp_path):
    with web_server() as registry:
        monkeypatch.setenv("npm_config_registry", registry.url)
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm-cache"))
        monkeypatch.setenv("npm_config_update_notifier", "false")
        yield registry


@pytest.fixture
def old_node(monkeypatch, tmp_path):
    """The machine's Node, which now gives its version as 18."""
    script = f'#!/bin/sh\n[ "$1" = -v ] && exec echo v18.20.4\nexec {shutil.which("node")} "$@"\n'
    (write(tmp_path / "bin", {"node": script}) / "node").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("versions", "is_current"),
    [
        ("Node v18.20.4, npm 10.8.2", False),
        ("Node v20.18.3, npm 10.8.2", False),
        ("Node v20.19.0, npm 10.8.2", True),
        ("Node v20.19.2, npm 9.2.0", False),
        ("Node v21.7.3, npm 10.5.0", False),
        ("Node v22.11.0, npm 10.9.0", False),
        ("Node v22.12.0, npm 10.9.0", True),
        ("Node v24.0.0, npm 11.3.0", True),
        ("Node v24.0.0, npm missing", False),
    ],
)
def test_current_means_what_vite_needs(versions, is_current):
    assert node.is_current(versions) is is_current


@pytest.mark.slow
def test_the_coding_agents_install_with_debians_npm(proctor, provider):
    # A suite fetches no newer npm, so the install steps get npm 9.
    provider.otherwise = lambda request: runs(request)
    write(proctor.folder, {"cases.csv": "input,expected\nAre you done?,All done\n"})
    agents = "--agent", "claude-code", "--agent", "codex"
    summaries = proctor.json("run", "cases.csv", *agents)["summaries"]
    assert [each["passed"] for each in summaries] == [1, 1]
    assert not list(proctor.installs.glob("npm-*"))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["local", "none"])
def test_a_coding_run_gets_a_current_node_and_fetches_npm_once(proctor, backend):
    (trial,) = proctor.json(*CODING_RUN, "--sandbox", backend)["trials"]
    versions = "Node {}, npm {}".format(*trial["build"]["stdout"].split())
    assert (node.is_current(versions), trial["score"]) == (True, 9)
    with web_server() as registry:
        doctor = "doctor", "--sandbox", backend
        checks = proctor.json(*doctor, status=1, npm_config_registry=registry.url)["checks"]
    assert {"name": "node", "ok": True, "detail": versions} in checks
    assert "/npm" not in registry.requests


@pytest.mark.slow
def test_suites_and_stored_programs_fetch_nothing(proctor, empty_registry):
    assert proctor.json("run", "cases.csv", "--agent", "say.sh")["summaries"][0]["passed"] == 1
    write(proctor.folder / "greeter", {"references/plain/program/part.js": ""})
    assert proctor.json("run", "greeter", "--agent", "reference")["trials"][0]["score"] == 9
    assert empty_registry.requests == []


@pytest.mark.slow
def test_a_coding_run_is_refused_if_no_current_node_can_be_had(proctor, empty_registry):
    cause = r"\(Node v18\S+, npm 9\S+\) is too old.* 404 .*\n.*put Node 20.19\+ or 22.12\+"
    assert re.search(cause, proctor(*CODING_RUN, status=2).stderr)
    assert proctor.json("runs")["runs"] == []
    checks = {each["name"]: each for each in proctor.json("doctor", status=1)["checks"]}
    assert not checks["node"]["ok"]
    assert re.search(cause, checks["node"]["detail"])


async def test_the_workers_refuse_too(old_node, empty_registry, tmp_path):
    """A server has no command in front of it that would have checked."""
    async with embedded(tmp_path / "home", installs="") as services:
        agent = await services.script("builder", BUILDS)
        ended, _ = await services.run(await services.spec([agent], [agent]))
        assert "is too old for what agents build" in ended.reason
        with pytest.raises(AssertionError, match="is too old for what agents build"):
            await services.test(page(), HELLO)


async def test_an_old_node_is_found_from_inside_a_sandbox(old_node, tmp_path):
    async with NoneBackend(Settings(home=tmp_path, installs="")).start() as sandbox:
        with pytest.raises(Misconfigured, match=r"sandboxes have Node v18\.20\.4"):
            await node.check_inside(sandbox)


@pytest.mark.slow
def test_without_isolation_a_login_shell_keeps_the_current_node(proctor):
    """Codex runs its commands in one, and Debian's /etc/profile sets PATH anew."""
    write(proctor.folder, {"build.sh": f"{BUILDS}node -v; bash -lc 'node -v'"})
    (trial,) = proctor.json(*CODING_RUN, "--sandbox", "none")["trials"]
    plain, login = trial["build"]["stdout"].split()
    assert login == plain
