"""All that a release offered to programs is still offered, and its files are read as they were."""

import json
import shlex

import pytest
import typer

from proctor.cli.main import app
from tests.compatibility.releases import PROGRAMS, RELEASES, TODAY, Installed, lost, unpack
from tests.support.folders import PROMPTS, write


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp("release") / "tree")


@pytest.fixture(scope="module")
def surfaces(release, tmp_path_factory):
    """The release's, and today's."""
    folder = tmp_path_factory.mktemp("examples")
    paths = "run.sh install.sh agent.py documents/a policy.md tests/check.py"
    named = dict.fromkeys(paths.split(), "true")
    for number, block in enumerate(release.blocks("yaml")):
        if name := {"kind": "benchmark.yaml", "agent": "agent.yaml"}.get(block.split(":")[0]):
            write(folder / str(number), PROMPTS | named | {name: block})
    files = []
    for top in (release.tree, folder):
        for name in ("benchmark.yaml", "agent.yaml"):
            files += (found := sorted(top.rglob(name)))
            assert found
    return [
        json.loads(Installed(version, folder).python(PROGRAMS / "surface.py", *files))
        for version in (release, TODAY)
    ]


def test_each_command_flag_setting_and_python_name_is_still_there(surfaces):
    then, now = (set(surface["offers"]) for surface in surfaces)
    assert then >= {
        "proctor report --format may be junit",
        "proctor runs --server reads PROCTOR_SERVER",
        "PROCTOR_POD_DEADLINE_SECONDS=77 changes a setting",
        "proctor.client.Client.__init__ takes patience=",
        "proctor.errors.NotFound is a BadInput",
    }
    assert sorted(then - now) == []


def test_each_benchmark_and_agent_file_is_read_as_it_was(surfaces):
    then, now = surfaces
    assert lost(then["files"], now["files"]) == {}


def test_each_printed_command_still_parses(release):
    proctor = typer.main.get_command(app)
    lines = release.commands()
    assert len(lines) > 50
    for line in lines:
        name, *words = shlex.split(line)
        if name.startswith("-"):
            proctor.make_context("proctor", [name, *words])
        else:
            proctor.commands[name].make_context(name, words)
