"""Makes tasks of the commits in small repositories, and checks the rewards that they give."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from proctor.errors import BadInput
from proctor.kinds.task.from_commit import node_runners, task_files
from proctor_supervisor import archive
from proctor_supervisor.archive import Entry, Kind

PYTHON = {
    "calc.py": "def double(n):\n    return n + 2\n",
    "tests/test_calc.py": "from calc import double\ndef test_two(): assert double(2) == 4\n",
}
PYTHON_FIX = {
    "calc.py": "def double(n):\n    return n * 2\n",
    "tests/test_calc.py": PYTHON["tests/test_calc.py"] + "def test_one(): assert double(1) == 2\n",
}
NODE = {
    "package.json": '{"name": "calc", "scripts": {"test": "node --test"}}',
    "calc.js": "exports.double = (n) => n + 2;\n",
    "test/calc.js": 'const test = require("node:test"), assert = require("node:assert");\n'
    'const { double } = require("../calc");\n'
    'test("two", () => assert.equal(double(2), 4));\n',
}
NODE_FIX = {
    "calc.js": "exports.double = (n) => n * 2;\n",
    "test/calc.js": NODE["test/calc.js"] + 'test("one", () => assert.equal(double(1), 2));\n',
}


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def commit(self, files, message="Fix double"):
        write(self.folder, files)
        self.git("add", "--all", "--force")
        self.git("commit", "--message", message)

    def task(self, *commits, image=""):
        for files in commits:
            self.commit(files)
        return task_files(self.folder, "HEAD", image)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    (tmp_path / "repository").mkdir()
    return Repository(tmp_path / "repository")


def write(folder, files):
    """None deletes a file."""
    for path, content in files.items():
        (folder / path).unlink(missing_ok=True)
        if content is not None:
            entry = Entry(content.encode()) if isinstance(content, str) else content
            archive.write_folder({path: entry}, folder)


def part(task, folder):
    return {p.removeprefix(folder): e for p, e in task.files.items() if p.startswith(folder)}


def setup_of(task):
    return tomllib.loads(task.files["task.toml"].data.decode())["environment"].get("setup")


def files_run(task):
    return re.findall(r"^  \./(.*)", task.files["tests/test.sh"].data.decode(), re.M)


def run_script(task, script, folder, edits):
    """Runs one of the task's scripts in its environment, with no sandbox and no installs."""
    archive.write_folder(task.files, folder)
    write(folder / "environment", edits)
    (folder / "logs/verifier").mkdir(parents=True)
    text = re.sub(r"(?<=[ =])/(?=tests|logs|solution)", f"{folder}/", (folder / script).read_text())
    variables = {"HOME": str(folder), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # for speed
    subprocess.run(["bash", "-c", text], cwd=folder / "environment", env=variables, check=False)


def reward(task, folder, edits):
    run_script(task, "tests/test.sh", folder, edits)
    return int((folder / "logs/verifier/reward.txt").read_text())


SKIP_ALL = "def pytest_collection_modifyitems(items):\n    del items[1:]\n"
EXIT_IN_SECOND_TEST = "import os, pytest\ndef double(n):\n    return 4 if n == 2 else {}\n"


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, 0),
        ({"calc.py": "def double(n): return n + n", "tests/conftest.py": "broken("}, 1),
        ({"calc.py": "import os; os._exit(0)"}, 0),
        ({"calc.py": "import pytest; pytest.skip(allow_module_level=True)"}, 0),
        ({"calc.py": EXIT_IN_SECOND_TEST.format("os._exit(0)")}, 0),
        ({"calc.py": EXIT_IN_SECOND_TEST.format("pytest.exit('', 0)")}, 0),
        ({"tests/test_calc.py": "def test_nothing(): pass", "conftest.py": SKIP_ALL}, 0),
        ({"pytest.ini": "[pytest]\naddopts = -k two"}, 0),
    ],
)
def test_the_reward_for_python(repository, tmp_path, edits, expected):
    assert reward(repository.task(PYTHON, PYTHON_FIX), tmp_path / "task", edits) == expected


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, 0),
        ({"calc.js": "exports.double = (n) => n + n;", "test/calc.js": None}, 1),
        ({"calc.js": "process.exit(0);"}, 0),
        ({"calc.js": "exports.double = (n) => (n === 2 ? 4 : process.exit(0));"}, 0),
        ({"calc.js": NODE["calc.js"] + 'process.on("exit", () => process.exit(0));'}, 0),
        ({"test/calc.js": NODE["test/calc.js"]}, 0),
    ],
)
def test_the_reward_for_node(repository, tmp_path, edits, expected):
    assert reward(repository.task(NODE, NODE_FIX), tmp_path / "task", edits) == expected


def test_the_start_and_the_solution_are_exact(repository, tmp_path):
    start = {
        ".gitattributes": "notes.txt export-ignore\n",
        "notes.txt": "one\r\ntwo \r\n",
        "old name.txt": "moved\n",
        "gone": "gone\n",
        "run": "#!/bin/sh\n",
        "link": Entry(b"run", Kind.LINK),
    }
    change = {
        "notes.txt": "one\r\nthree \r\n",
        "old name.txt": None,
        "né[w]*.txt": "moved\n",
        "gone": None,
        "run": Entry(b"#!/bin/sh\n", Kind.EXECUTABLE),
        "logo.png": Entry(bytes(range(256))),
    }

    def read(folder):
        return archive.read_folder(folder, lambda *_: {".git"})

    repository.commit(PYTHON | start)
    before = read(repository.folder)
    task = repository.task(PYTHON_FIX | change)
    assert part(task, "environment/") == before
    run_script(task, "solution/solve.sh", tmp_path / "task", {})
    old_test = {"tests/test_calc.py": before["tests/test_calc.py"]}
    assert read(tmp_path / "task/environment") == read(repository.folder) | old_test


def test_a_merge_starts_at_its_first_parent_and_loses_its_trailers(repository):
    repository.commit(PYTHON)
    repository.git("checkout", "-b", "fix")
    trailers = "Fixes #12\nSigned-off-by: Test <test@localhost>\nChange-Id: I1"
    repository.commit(PYTHON_FIX, f"Fix double (#13)\n\nNote: it added 2.\n\n{trailers}")
    repository.git("checkout", "main")
    repository.commit({"README.md": "Later"}, "Add a README")
    repository.git("merge", "fix")
    task = task_files(repository.folder / "tests", "main")
    assert task.name == f"{repository.git('rev-parse', 'HEAD')[:7]}-fix-double"
    assert "environment/README.md" in task.files
    instruction = task.files["instruction.md"].data.decode()
    assert ".\n\nFix double (#13)\n\nNote: it added 2.\n\nThe dependencies" in instruction


def test_code_with_a_name_like_a_test_is_not_hidden(repository):
    code = ["web/test.py", "web/tests.py", "web/test/client.py", "web/testing/tools.py"]
    task = repository.task(PYTHON | dict.fromkeys(code, "def test_odd(n): ...\n"), PYTHON_FIX)
    assert set(part(task, "tests/files/")) == {"tests/test_calc.py"}


def test_changed_data_selects_the_tests_that_use_it(repository):
    start = PYTHON | {"tests/test_cases.py": "def test_all(): open('tests/data/cases.json')"}
    task = repository.task(start, {"calc.py": "", "tests/data/cases.json": "[]"})
    assert files_run(task) == ["tests/test_cases.py"]
    task = repository.task({"calc.py": "#", "tests/data/unnamed.json": "[]"})
    assert files_run(task) == ["tests/test_calc.py", "tests/test_cases.py"]


def test_a_project_in_a_subfolder(repository, tmp_path):
    start, fix = ({f"lib/{path}": files[path] for path in files} for files in (NODE, NODE_FIX))
    task = repository.task(start, fix)
    assert "\ncd lib/\n" in setup_of(task)
    assert reward(task, tmp_path / "task", {"lib/calc.js": NODE_FIX["calc.js"]}) == 1


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"requirements.txt": "", "tests/requirements.txt": ""}, "-r tests/requirements.txt"),
        ({"setup.py": "setup(extras_require={'test': X, 'dev': Y})"}, "-e '.[test]' pytest"),
        ({"setup.py": "setup(tests_require=['mock'])"}, "-e . mock pytest"),
        ({"tox.ini": "[testenv]\ndeps =\n mock\n py27: six"}, "--quiet mock pytest"),
        ({"pyproject.toml": "[project]\ndependencies = ['six']"}, "--quiet pytest six"),
        (
            {
                "pyproject.toml": "[build-system]\n[dependency-groups]\nbase = ['mock']\n"
                "tests = [{include-group = 'base'}]\ndev = ['mypy']",
                "uv.lock": "[[package]]\nname = 'pytest'\nversion = '8.0.0'",
            },
            "-e . mock pytest==8.0.0",
        ),
    ],
)
def test_python_dependencies(repository, files, arguments):
    assert arguments in setup_of(repository.task(PYTHON | files, PYTHON_FIX))


def test_a_dependency_that_the_fix_adds_is_installed(repository):
    task = repository.task(PYTHON, PYTHON_FIX | {"requirements.txt": "six>=1  # new"})
    assert setup_of(task).endswith("install --quiet 'six>=1'\n")
    package = json.dumps(json.loads(NODE["package.json"]) | {"dependencies": {"ms": "2"}})
    assert setup_of(repository.task(NODE, NODE_FIX | {"package.json": package})).endswith("ms@2\n")


@pytest.mark.parametrize(
    ("script", "start"),
    [
        ("eslint . && npm run unit", "TZ=UTC mocha -r ./setup --exit "),
        ("node --experimental-vm-modules x/jest.js", "NODE_OPTIONS=--experimental-vm-modules jest"),
        ("vitest --config=ci.ts --coverage", "vitest run --config=ci.ts --coverage.enabled=false"),
        ("node build.js; c8 node --import tsx --test test/*", "node --import tsx --test-reporter"),
    ],
)
def test_a_runner_keeps_its_options(script, start):
    scripts = {"test": script, "unit": "cross-env TZ=UTC nyc mocha -r ./setup -R dot test/"}
    assert node_runners.in_scripts(scripts).command.startswith(start)


def test_the_repositorys_dockerfile_is_not_taken_for_the_tasks(repository):
    task = repository.task(PYTHON | {"Dockerfile": "FROM theirs"}, PYTHON_FIX)
    assert "environment/Dockerfile" not in task.files
    assert setup_of(task).startswith("mv Dockerfile.renamed Dockerfile\n")
    task = repository.task(image="python:3.12")
    assert setup_of(task) is None
    assert task.files["environment/Dockerfile"].data.startswith(b"FROM python:3.12\n")
    assert task.files["environment/repository/Dockerfile"].data == b"FROM theirs"


@pytest.mark.parametrize(
    ("commits", "cause"),
    [
        ([], "there is no commit 'HEAD'"),
        ([PYTHON], "has no parent"),
        ([PYTHON, {"calc.py": ""}], "changes no test"),
        ([PYTHON, PYTHON_FIX | {"calc.py": PYTHON["calc.py"], "tox.ini": ""}], "only tests"),
        ([{"a.go": ""}, {"a.go": "//", "a_test.go": ""}], "neither Python nor Node"),
        ([{"a.py": ""}, {"a.rb": "#", "test/a.rb": ""}], "no Python or Node test"),
        ([PYTHON | NODE, PYTHON_FIX | NODE_FIX], "both Python and Node"),
        ([PYTHON, PYTHON_FIX | {"fast.c": ""}], "fast.c, which the verifier cannot compile"),
        ([{"package.json": "{}"}, {"a.js": "", "a.test.js": "it('a')"}], "names a known runner"),
        ([PYTHON | {"pyproject.toml": "["}, PYTHON_FIX], "not valid TOML"),
    ],
)
def test_a_commit_that_cannot_be_a_task(repository, commits, cause):
    with pytest.raises(BadInput, match=cause):
        repository.task(*commits)


def test_submodules_and_plain_folders_are_refused(repository, tmp_path):
    repository.commit(PYTHON)
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    repository.git("commit", "--message", "Add a submodule")
    with pytest.raises(BadInput, match="vendor is a submodule"):
        repository.task()
    with pytest.raises(BadInput, match="not in a git repository"):
        task_files(tmp_path, "HEAD")


@pytest.mark.slow
def test_the_command_makes_valid_tasks(proctor, repository):
    """The Python package has a src folder, a test for unittest, and its version from git."""
    pyproject = (
        "[build-system]\nrequires = ['hatchling', 'hatch-vcs']\nbuild-backend = 'hatchling.build'\n"
        "[project]\nname = 'calc'\ndynamic = ['version']\n[tool.hatch.version]\nsource = 'vcs'\n"
    )
    test = (
        "import calc, importlib.metadata, unittest\nclass Calc(unittest.TestCase):\n"
        "    def test_one(self): assert calc.double(1) == 2\n"
        "    def test_version(self): assert importlib.metadata.version('calc') == '1.4'\n"
    )
    module = "src/calc/__init__.py"
    repository.commit(NODE | {"pyproject.toml": pyproject, module: PYTHON["calc.py"]})
    repository.git("tag", "v1.4")
    repository.commit({module: PYTHON_FIX["calc.py"], "tests/doubling.py": test})
    repository.commit(NODE_FIX)
    proctor.folder = repository.folder
    proctor("init", "task", "../tasks", "--from-commit", "HEAD~", "--from-commit", "HEAD")
    proctor("validate", "../tasks", "--repeat", 1)
