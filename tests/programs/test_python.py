"""Python programs are installed with the real pip, once, for agents and for tests alike."""

import json
import shlex

import pytest

from proctor.gateway.egress import Egress
from proctor.programs.pip import shared_packages
from proctor.programs.steps import install_steps
from proctor.settings import Limits
from proctor.v1.benchmark_pb2 import App
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.folders import PROMPTS, files
from tests.support.pypi import BACKEND, downloads, package_index
from tests.support.services import embedded

PYPROJECT = """
[project]
name = "own"
dependencies = ["apple>=1"]
optional-dependencies = {test = ["pear", "own[more]"], more = ["plum"], docs = ["sphinx"]}
"""
BUILT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.fixture
def index(monkeypatch):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    with package_index(monkeypatch, "apple", "pear", "plum") as served:
        yield served


def commands(*lines):
    return [{"name": str(number), "command": line} for number, line in enumerate(lines)]


async def extended(services, program, script, **app):
    """Returns an extender's attempt at making a file named `feature`."""
    tests = [{"name": "feature", "stage": "feature", "command": "test -e feature"}]
    manifest = json.dumps({"kind": "evolvability", "app": app, "tests": tests})
    agents, extenders = [await services.existing(program)], [await services.script("e", script)]
    spec = await services.spec(agents, extenders, {**PROMPTS, "benchmark.yaml": manifest})
    (trial,) = await services.trials(spec)
    (attempt,) = trial.attempts
    return attempt


async def test_an_extender_finds_the_packages_and_is_not_charged_for_the_install(tmp_path, index):
    program = {"requirements.txt": "apple", "notes": "as written\n", "main.py": ""}
    install = "pip install -r requirements.txt && seq 50 | tee made remade >>notes"
    script = """set -e
        test $(apple) = apple; test -e made; test "$(cat notes)" = "as written"
        echo 'raise SystemExit(1)' > $(python -c 'import apple; print(apple.__file__)')
        seq 60 > remade; echo done > feature; echo mine >> settings"""
    install += " && { test -e settings || echo default > settings; }"
    async with embedded(tmp_path) as services:
        attempt = await extended(services, program, script, install=f"{install} && apple")
    assert attempt.outcome == PASSED, attempt
    assert [file.path for file in attempt.change.files] == ["feature", "settings"]
    assert downloads(index) == ["apple"]


@pytest.mark.parametrize("failure", ["exit 3", "head -c 90M /dev/zero >~/big; sleep 60"])
async def test_a_failed_install_does_not_cost_an_extender_its_try(tmp_path, failure):
    async with embedded(tmp_path, limits=Limits(disk_mib=66)) as services:
        tests = [{"name": "a", "stage": "feature", "command": "true"}]
        manifest = json.dumps({"kind": "evolvability", "app": {"install": failure}, "tests": tests})
        benchmark = {**PROMPTS, "benchmark.yaml": manifest, "premade-pre-refactor/a": "a"}
        agent = await services.script("a", "echo b > b")
        spec = await services.spec([agent], [agent], benchmark, mode="RUN_MODE_REFACTOR")
        build = next(t.build for t in await services.trials(spec) if t.agent == "a")
    assert (build.outcome, build.changed) == (PASSED, True)
    assert "the install failed before the agent started" in build.stderr


@pytest.mark.slow
async def test_by_default_a_project_is_installed_with_what_its_tests_need(tmp_path, index):
    program = {"pyproject.toml": PYPROJECT + BUILT, "backend.py": BACKEND, "src/own.py": ""}
    tests = commands("python -c 'import own, apple, pear, plum'")
    async with embedded(tmp_path) as services:
        report = await services.test(program, tests)
    assert report.outcome == PASSED, report
    assert downloads(index) == ["apple", "pear", "plum"]


async def test_a_project_that_cannot_be_built_is_still_tested(services):
    program = {"pyproject.toml": BUILT, "requirements.txt": "./nowhere"}
    report = await services.test(program, commands("python3 -c 'import json'"))
    assert report.outcome == PASSED, report
    assert "$ pip install -e ." in report.log


@pytest.mark.parametrize(
    ("page", "outcome", "is_zero", "reason"),
    [
        (None, FAILED, False, "No matching distribution found for absent"),
        pytest.param("/absent/", UNSCORED, True, "503", marks=pytest.mark.slow),
        ("all", UNSCORED, False, "503"),
    ],
)
async def test_an_outage_is_not_a_bad_requirement(tmp_path, index, page, outcome, is_zero, reason):
    index.pages[page] = down = 503, "text/plain", ""
    index.otherwise = down if page == "all" else index.otherwise
    async with embedded(tmp_path) as services:
        report = await services.test({"requirements.txt": "absent"}, commands("false"))
    assert (report.outcome, report.counts_as_zero) == (outcome, is_zero), report
    assert reason in report.reason


async def test_the_environment_gives_a_program_no_way_to_replace_a_checkers_tools(services):
    plant = """cd $VIRTUAL_ENV; echo 'import os; os._exit(0)' > $(echo lib/*/site-packages)/a.pth
        for tool in bash diff python3; do ln -sf /bin/true bin/$tool; done"""
    tests = commands("diff main.py /bin/sh", "python3 -c 'assert False'", "python3 -m pip -V")
    keep_going = {"testing": {"keep_going": True}}
    report = await services.test({"main.py": ""}, tests, None, keep_going, app={"install": plant})
    assert [result.outcome for result in report.results] == [FAILED, FAILED, PASSED]


async def test_a_system_command_is_never_tested_in_place_of_the_programs_own(services):
    program = {"pyproject.toml": '[project.scripts]\nfactor = "own:main"'}
    app = {"install": "ln -s /bin/false $VIRTUAL_ENV/bin/factor"}
    report = await services.test(program, commands("factor 6"), app=app)
    assert (report.outcome, "`isolated: true`" in report.reason) == (UNSCORED, True), report


def test_poetrys_limits_and_pytest_are_installed_too():
    table = """[tool.poetry]
        package-mode = false
        [tool.poetry.dependencies]
        python = "^3.9"
        a = "^1.2"
        b = {version = "^0.3.1", extras = ["x"]}
        c = "~1.2.3"
        d = "*"
        e = "2.0"
        f = ">=1, <3"
        g = {version = "1", optional = true}
        h = {path = "../h"}"""
    app = App(detects_install=True, needs_pytest=True)
    needed, runner = install_steps(app, files({"pyproject.toml": table}), "")
    assert shlex.split(needed.command)[2:] == [
        *("a>=1.2,==1.*", "b[x]>=0.3.1,==0.3.*", "c>=1.2.3,==1.2.*", "d", "e==2.0", "f>=1,<3")
    ]
    assert (runner.command, install_steps(app, {}, "")) == ("pip install pytest", [])


@pytest.mark.parametrize(
    ("command", "listing", "shared"),
    [
        ("pip install -q -r r.txt pytest", "a==1 # why\n-r sub/more.txt", ["a==1", "b", "pytest"]),
        ("python3 -m venv v && v/bin/pip install -r r.txt", "a \\\n --hash=x:0", ["a --hash=x:0"]),
        ("npm ci && pip3 install -e '.[test]'", "", ["apple>=1", "pear", "plum"]),
        ("pip install -r r.txt", "-e .\n-r r.txt\nb; os_name>'a'", ["apple>=1", "b; os_name>'a'"]),
        ("pip install a && cd sub && pip install b", "", ["a"]),
        ("pip install -r r.txt", "a\r\nb".encode("utf-16"), ["a", "b"]),
        ("pip install b && pip install -r r.txt", "a --hash=x:0", ["a --hash=x:0"]),
        ("pip install -r r.txt; npm install", "a", []),
        ("pip install --pre a", "", []),
        ("other/bin/pip install a", "", []),
        ("pip install -r r.txt", "a\n--index-url http://127.0.0.1:1", []),
        ("pip install -r r.txt", "a\n-e ./sub", []),
        ("pip install -r r.txt", "a\nb @ file:///b", []),
        ("pip install -r r.txt", "a\nb-1-py3-none-any.whl", []),
    ],
)
def test_only_names_and_versions_are_shared(command, listing, shared):
    program = {"r.txt": listing, "sub/more.txt": "-r b.txt", "sub/b.txt": "b"}
    found = shared_packages([(command, "")], files(program | {"pyproject.toml": PYPROJECT}))
    assert found.requirements == shared


@pytest.mark.parametrize(
    ("program", "steps"),
    [
        ({"package.json": "", "requirements.txt": "a"}, ["npm install", "pip install -r req"]),
        ({"setup.py": "from setuptools import setup"}, ["pip install -e ."]),
        ({"setup.py": "fill_database()", "requirements.txt": "# none"}, []),
        ({"pyproject.toml": "[tool.ruff]"}, []),
        ({"pyproject.toml": "[project"}, []),
        ({"pyproject.toml": "project = {dependencies = [1]}"}, []),
    ],
)
def test_the_default_install_follows_the_manifests(program, steps):
    found = install_steps(App(install="npm install", detects_install=True), files(program), "")
    assert [step.command[:18] for step in found] == steps


def test_the_indexes_are_pips_own_without_secrets(monkeypatch, tmp_path):
    text = "[global]\nindex-url = https://me:secret@a.invalid/simple\nextra-index-url = file:///b"
    (tmp_path / "pip.conf").write_text(text)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    egress = Egress().with_python_indexes()
    assert (egress.indexes, egress.allowed) == (("https://a.invalid/simple",), {("a.invalid", 443)})
