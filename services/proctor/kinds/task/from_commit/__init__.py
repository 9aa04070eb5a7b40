"""Makes a task out of a commit that fixed something and changed the tests to show it."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from proctor.display import one_line, plural
from proctor.errors import BadInput
from proctor.kinds.task.from_commit import commit as commits
from proctor.kinds.task.from_commit import find_tests, node, python, scripts
from proctor.kinds.task.from_commit.commit import Commit
from proctor.kinds.task.from_commit.project import Project
from proctor_supervisor.archive import Entry, Files, Kind

# At the top of environment/, a file with such a name would define the task's own container.
_CONTAINER_FILE = re.compile(r"Dockerfile|(docker|singularity)-compose\.ya?ml")
_DOCUMENTATION = re.compile(r"(?i)(readme|change\w+|history|news)(\.(md|rst|txt))?|\.github/.*")
_PYTHON_OR_NODE = re.compile(r"\.(py|[cm]?[jt]sx?)$")
_LFS_POINTER = re.compile(rb"version \S+git-lfs\S+\noid ")


@dataclass(frozen=True)
class CommitTask:
    name: str  # for the task's folder
    files: Files
    remarks: list[str]  # sentences for the user


def task_files(repository: Path, revision: str, image: str = "") -> CommitTask:
    """With an `image`, the task has a Dockerfile. Without one, it has a `setup` command."""
    if not re.fullmatch(r"[\w./:@-]*", image):
        raise BadInput(f"'{one_line(image)}' is not the name of an image")
    commit = commits.read(repository, revision)
    try:
        return _task(commit, image)
    except BadInput as error:
        raise BadInput(f"cannot make a task of commit {commit.id[:7]}: {error}") from error


def _task(commit: Commit, image: str) -> CommitTask:
    tests = find_tests.find(commit.after)
    old_tests = find_tests.find(commit.before) - commit.after.keys()
    changed = commit.changed()
    fix = [path for path in changed if path not in tests and path not in old_tests]
    changed_tests = [path for path in changed if path in tests]
    if not any(_PYTHON_OR_NODE.search(path) for path in commit.after):
        raise BadInput("the repository is neither Python nor Node")
    if not changed_tests:
        raise BadInput("it adds or changes no test, so nothing would check the agent's work")
    if not (to_run := find_tests.to_run(commit.after, tests, changed_tests)):
        raise BadInput("no Python or Node test was found for the test files that it changes")
    for path in changed:
        if _LFS_POINTER.match(commit.after.get(path, Entry()).data):
            raise BadInput(f"{one_line(path)} is in Git LFS, and a task cannot include such files")

    prefix = "/opt/task" if image else '"$HOME"/.local'
    project = _project(commit, to_run, fix, prefix)
    hidden = tests | {path for path in commit.after if _configures(project, path)}
    if all(_configures(project, path) or _DOCUMENTATION.fullmatch(path) for path in fix):
        raise BadInput("it changes only tests, their configuration or the change log")

    files = _environment(commit, project, image, prefix)
    files |= {f"tests/files/{path}": commit.after[path] for path in hidden}
    verifier = scripts.verifier(project, to_run, sorted(old_tests), prefix)
    files |= {
        "instruction.md": _entry(scripts.instruction(commit)),
        "tests/test.sh": _entry(verifier, Kind.EXECUTABLE),
        "solution/solve.sh": _entry(scripts.SOLVE, Kind.EXECUTABLE),
        "solution/fix.patch": Entry(commit.patch(fix)),
    }
    return CommitTask(_name(commit), files, _remarks(commit, project, to_run))


def _project(commit: Commit, tests: list[str], fix: list[str], prefix: str) -> Project:
    in_python = [path for path in tests if path.endswith(".py")]
    if not in_python:
        return node.project(commit, tests, prefix)
    if in_python != tests:
        raise BadInput("it has both Python and Node tests, and a task can run only one kind")
    return python.project(commit, tests, fix, prefix)


def _configures(project: Project, path: str) -> bool:
    return any(fnmatchcase(path.rpartition("/")[2], name) for name in project.configuration)


def _environment(commit: Commit, project: Project, image: str, prefix: str) -> Files:
    setup = scripts.setup(commit, project)
    if image:
        files = {f"environment/repository/{path}": entry for path, entry in commit.before.items()}
        files["environment/Dockerfile"] = _entry(scripts.dockerfile(image, prefix))
        files["environment/setup.sh"] = _entry("".join(f"{line}\n" for line in setup))
        return files | {"task.toml": _entry(scripts.task_toml(commit, project, []))}
    files = Files()
    for path, entry in commit.before.items():
        stored = f"{path}.renamed" if _CONTAINER_FILE.fullmatch(path) else path
        files[f"environment/{stored}"] = entry
        if stored != path:
            setup.insert(0, f"mv {stored} {path}")
    return files | {"task.toml": _entry(scripts.task_toml(commit, project, setup))}


def _name(commit: Commit) -> str:
    subject = re.sub(r"#\d+", "", commit.message.partition("\n")[0]).lower()
    return "-".join([commit.id[:7], *re.findall(r"[a-z0-9]+", subject)[:5]])[:48].rstrip("-")


def _remarks(commit: Commit, project: Project, tests: list[str]) -> list[str]:
    files = one_line(tests[0]) if len(tests) == 1 else plural(len(tests), "test file")
    remarks = [
        "Review instruction.md, which is the commit's message. It must say all that the hidden "
        "tests check, and must not give the fix away.",
        f"The verifier of {commit.id[:7]} runs {files}. You can add more in tests/test.sh.",
    ]
    if added := one_line(", ".join(project.added_dependencies)):
        remarks.append(f"The setup of {commit.id[:7]} also installs its new dependencies: {added}.")
    return remarks


def _entry(text: str, kind: Kind = Kind.FILE) -> Entry:
    return Entry(text.encode(errors="surrogateescape"), kind)
