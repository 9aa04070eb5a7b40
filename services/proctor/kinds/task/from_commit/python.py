"""Installs and tests a Python project. pytest runs unittest's tests too."""

import ast
import configparser
import contextlib
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import Any

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.kinds.task.from_commit.commit import Commit, folders_above, text, under
from proctor.kinds.task.from_commit.project import Project
from proctor_supervisor.archive import Files

_SETTINGS = "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml"
_CONFIGURATION = *_SETTINGS, ".pytest.toml", "conftest.py", "sitecustomize.py"
# Options in those files that pytest refuses without a plugin.
_PLUGINS = {"--cov": "pytest-cov", "asyncio_mode": "pytest-asyncio", "-n auto": "pytest-xdist"}
# Each major version of pytest breaks some of the tests that were written before its release.
_PYTEST_BEFORE = {"2024-01": "pytest<8", "2025-11": "pytest<9"}
_COMPILED = re.compile(r"\.(c|cc|cpp|h|hpp|pyx|pxd|rs)$")
_TEST, _DEVELOPMENT = "tests?|testing", "dev|develop|development"


def project(commit: Commit, tests: list[str], fix: list[str], prefix: str) -> Project:
    """`prefix` is the folder for the virtual environment."""
    if compiled := [path for path in fix if _COMPILED.search(path)]:
        raise BadInput(f"it changes {one_line(compiled[0])}, which the verifier cannot compile")
    manifests = "pyproject.toml", "setup.py", "requirements.txt"
    folders = [
        folder
        for folder in folders_above([*tests, *(path for path in fix if path.endswith(".py"))])
        if any(folder + name in commit.before for name in manifests)
    ]
    folder = folders[0] if folders else ""
    before, after = under(commit.before, folder), under(commit.after, folder)
    # Development dependencies are many, so they serve only where tests have no list of their own.
    purpose = _TEST if any(_for_purpose(before, _TEST)) else _DEVELOPMENT
    extras, requirement_files, requirements = _for_purpose(before, purpose)
    settings = "\n".join(text(after, name) for name in _SETTINGS)
    requirements += ["pytest", *(name for option, name in _PLUGINS.items() if option in settings)]
    requirements += [pytest for date, pytest in _PYTEST_BEFORE.items() if commit.date < date][:1]
    if _is_package(before):
        # A group may ask for the project's own extras, which pip would look for in the registry.
        own_name = _table(_toml(before, "pyproject.toml"), "project").get("name", "")
        for own in [each for each in requirements if each.startswith(f"{own_name}[")]:
            requirements.remove(own)
            extras.append(re.split(r"[][]", own)[1])
        arguments = ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        arguments, requirements = [], requirements + _declared(before, purpose)
    for path in _requirement_files(before, "") + requirement_files:
        arguments += ["-r", path]
    old = _declared(before, purpose)
    added = [each for each in _declared(after, purpose) if each not in old]
    pip = f"{prefix}/bin/python -m pip install --quiet"
    install = [f'"${{PYTHON:-python3}}" -m venv {prefix}']
    if folder:
        install.append(f"cd {shlex.quote(folder)}")
    install.append(f"{pip} {shlex.join(arguments + _locked(before, requirements))}")
    # Before version 7, pytest has no version_tuple, and seldom runs on a current Python.
    is_recent = f"{prefix}/bin/python -c 'from pytest import version_tuple'"
    install.append(f"{is_recent} || {pip} 'pytest==7.*'")
    if added:
        install.append(f"{pip} {shlex.join(added)}")
    # A few files cannot reach the coverage that the whole suite must have.
    coverage = " --no-cov" if "--cov" in settings else ""
    is_pytest = {"pytest.py", "pytest/__init__.py"} & after.keys()
    return Project(
        language="python",
        folder=folder,
        install=install,
        configuration=_CONFIGURATION,
        prepare=[] if is_pytest else ["rm -rf pytest pytest.py  # they would replace the real one"],
        command=f'python -m pytest{coverage} -o junit_logging=no --junitxml="$report" "$@"',
        passed="<testcase [^>]*/>",
        failed="<(failure|error)[ >]|<testcase time=",  # a test with no name was interrupted
        added_dependencies=added,
    )


def _is_package(files: Files) -> bool:
    pyproject = _toml(files, "pyproject.toml")
    if _table(pyproject, "tool", "poetry").get("package-mode") is False:
        return False
    has_source_folder = "project" in pyproject and bool(under(files, "src/"))
    return "setup.py" in files or "build-system" in pyproject or has_source_folder


def _for_purpose(files: Files, purpose: str) -> tuple[list[str], list[str], list[str]]:
    """Returns the extras, requirements files and requirements whose name matches `purpose`."""
    pyproject = _toml(files, "pyproject.toml")
    tool = _table(pyproject, "tool")

    def matching(table: dict[str, Any]) -> list[str]:
        return [name for name in table if re.fullmatch(purpose, name)]

    requirements: list[str] = []
    for groups in _table(pyproject, "dependency-groups"), _table(tool, "pdm", "dev-dependencies"):
        for name in matching(groups):
            requirements += _group(groups, name)
    for name in matching(_table(tool, "poetry", "group")):
        requirements += _table(tool, "poetry", "group", name, "dependencies")
    if purpose == _TEST:
        requirements += _setup_arguments(files).get("tests_require", [])
        requirements += _table(tool, "hatch", "envs", "test").get("dependencies", [])
    else:
        requirements += _table(tool, "poetry", "dev-dependencies")
        requirements += _table(tool, "uv").get("dev-dependencies", [])
        requirements += _table(tool, "hatch", "envs", "default").get("dependencies", [])
        requirements += _lines(_ini(files, "tox.ini", "testenv").get("deps", ""))
    return matching(_extras(files)), _requirement_files(files, purpose), requirements


def _declared(files: Files, purpose: str) -> list[str]:
    """Returns every requirement of the code and its tests that can be read without running code."""
    pyproject = _toml(files, "pyproject.toml")
    extras, requirement_files, found = _for_purpose(files, purpose)
    found += _table(pyproject, "project").get("dependencies", [])
    found += [
        name for name in _table(pyproject, "tool", "poetry", "dependencies") if name != "python"
    ]
    found += _setup_arguments(files).get("install_requires", [])
    found += _lines(_ini(files, "setup.cfg", "options").get("install_requires", ""))
    for extra in extras:
        found += _extras(files)[extra]
    for path in _requirement_files(files, "") + requirement_files:
        found += _lines(text(files, path))
    return found


def _extras(files: Files) -> dict[str, list[str]]:
    in_setup_py = re.findall(r"[\"'](\w+)[\"']\s*[]:]", text(files, "setup.py"))
    in_setup_cfg = _ini(files, "setup.cfg", "options.extras_require")
    return {
        **{name: [] for name in in_setup_py if "extras_require" in text(files, "setup.py")},
        **{name: _lines(value) for name, value in in_setup_cfg.items()},
        **_table(_toml(files, "pyproject.toml"), "project", "optional-dependencies"),
    }


def _requirement_files(files: Files, purpose: str) -> list[str]:
    names = f"requirements[-_./]({purpose})|({purpose})[-_/]requirements"
    pattern = rf"({names if purpose else 'requirements'})\.txt"
    return [path for path in files if re.fullmatch(pattern, path)]


def _group(groups: dict[str, Any], name: str) -> Iterator[str]:
    others = {other: items for other, items in groups.items() if other != name}
    for item in groups.get(name, []):
        yield from [item] if isinstance(item, str) else _group(others, item["include-group"])


def _locked(files: Files, requirements: list[str]) -> list[str]:
    """Pins bare names to the lock file's versions, as a newer pytest often breaks older tests."""
    locks = [_toml(files, name) for name in ("uv.lock", "poetry.lock", "pdm.lock")]
    packages = [package for lock in locks for package in lock.get("package", [])]

    def pinned(name: str) -> str:
        versions = [each.get("version") for each in packages if each["name"] == name.lower()]
        return f"{name}=={versions[0]}" if len(versions) == 1 and versions[0] else name

    return [pinned(requirement) for requirement in dict.fromkeys(requirements)]


def _setup_arguments(files: Files) -> dict[str | None, list[str]]:
    """Returns the keyword arguments in setup.py that are written as lists of strings."""
    try:
        nodes = ast.walk(ast.parse(text(files, "setup.py")))
    except (SyntaxError, ValueError):
        return {}
    return {
        node.arg: [str(each.value) for each in node.value.elts if isinstance(each, ast.Constant)]
        for node in nodes
        if isinstance(node, ast.keyword) and isinstance(node.value, ast.List | ast.Tuple)
    }


def _lines(listing: str) -> list[str]:
    """Returns the requirements, without comments, options, and tox's conditions and variables."""
    lines = [re.sub(r"(^|\s)#.*|\\$", "", line).strip() for line in listing.splitlines()]
    return [line for line in lines if re.fullmatch(r"\w[^{:/]*", line)]


def _toml(files: Files, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text(files, path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"its {path} is not valid TOML: {error}") from error


def _table(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key, {})
    return table


def _ini(files: Files, path: str, section: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with contextlib.suppress(configparser.Error):
        parser.read_string(text(files, path))
    return dict(parser[section]) if section in parser else {}
