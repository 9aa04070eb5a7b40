"""Installs and tests a Python project. pytest runs unittest's tests too."""

import re
import shlex

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.kinds.task.from_commit.commit import Commit, folders_above
from proctor.kinds.task.from_commit.project import Project
from proctor.programs import python_project
from proctor.programs.files import text, under
from proctor_supervisor.archive import Files

_SETTINGS = "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml"
_CONFIGURATION = *_SETTINGS, ".pytest.toml", "conftest.py", "sitecustomize.py"
# Options in those files that pytest refuses without a plugin.
_PLUGINS = {"--cov": "pytest-cov", "asyncio_mode": "pytest-asyncio", "-n auto": "pytest-xdist"}
# Each major version of pytest breaks some of the tests that were written before its release.
_PYTEST_BEFORE = {"2024-01": "pytest<8", "2025-11": "pytest<9"}
_COMPILED = re.compile(r"\.(c|cc|cpp|h|hpp|pyx|pxd|rs)$")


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
    purpose = python_project.purpose_of_tests(before)
    extras, requirement_files, requirements = python_project.for_purpose(before, purpose)
    settings = "\n".join(text(after, name) for name in _SETTINGS)
    requirements += ["pytest", *(name for option, name in _PLUGINS.items() if option in settings)]
    requirements += [pytest for date, pytest in _PYTEST_BEFORE.items() if commit.date < date][:1]
    if python_project.is_package(before):
        # A group may ask for the project's own extras, which pip would look for in the registry.
        own_name = python_project.name_of(before)
        for own in [each for each in requirements if each.startswith(f"{own_name}[")]:
            requirements.remove(own)
            extras.append(re.split(r"[][]", own)[1])
        arguments = ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        arguments, requirements = [], requirements + python_project.declared(before, purpose)
    for path in python_project.requirements_files(before, "") + requirement_files:
        arguments += ["-r", path]
    old = python_project.declared(before, purpose)
    added = [each for each in python_project.declared(after, purpose) if each not in old]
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


def _locked(files: Files, requirements: list[str]) -> list[str]:
    """Pins bare names to the lock file's versions, as a newer pytest often breaks older tests."""
    locks = [python_project.toml(files, name) for name in ("uv.lock", "poetry.lock", "pdm.lock")]
    packages = [package for lock in locks for package in lock.get("package", [])]

    def pinned(name: str) -> str:
        versions = [each.get("version") for each in packages if each["name"] == name.lower()]
        return f"{name}=={versions[0]}" if len(versions) == 1 and versions[0] else name

    return [pinned(requirement) for requirement in dict.fromkeys(requirements)]
