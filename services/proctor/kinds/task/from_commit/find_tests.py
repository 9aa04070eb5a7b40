"""Tells a repository's tests from its other files, and chooses the tests to run."""

import re
from pathlib import PurePosixPath

from proctor.kinds.task.from_commit.commit import folders_above
from proctor.programs.files import text
from proctor_supervisor.archive import Files

_SCRIPT = r"\.[cm]?[jt]sx?"
_TEST_FOLDER = re.compile(r"tests|__(tests?|snapshots|mocks|fixtures)__|test_?data|test-d")
# Libraries also ship code in folders with these names, such as django/test.
_LIKELY_TEST_FOLDER = re.compile(r"test|testing|specs?|unit_?tests?")
_SUPPORT_FOLDER = re.compile(r"(^|/)_*(fixtures?|support|helpers?|mocks|(test_?)?data)_*/")
_TEST_NAME = re.compile(
    rf"(^|/)((test_[^/]*|[^/]*_tests?|tests?)\.py|(tests?|test[-_.][^/]*|[^/]*[-_]test){_SCRIPT})$"
)
_CERTAIN_NAME = re.compile(rf"(^|/)conftest\.py$|\.(test|spec|test-d|tst){_SCRIPT}(\.snap)?$")
_TYPE_TEST = re.compile(r"\.(d|test-d|tst)\.[cm]?tsx?$|(^|/)test-d/")
_PYTHON_TEST = re.compile(r"^\s*(async )?def test|^class \w*Test\w*\(", re.MULTILINE)
_SCRIPT_TEST = re.compile(
    r"(?<![\w.])((t|tap)\.)?(test|it|describe|suite|tape)(\.\w+)*(\(\s*['\"`\[]|\.each\b)"
    r"|(require\(|from )['\"](node:test|tape?|ava)['\"]"
)
_ASSERTION = re.compile(r"\b(assert\w*|expect|should|pytest|TestCase|tape?|ava)\b")


def find(files: Files) -> set[str]:
    """Returns the tests, with their helpers and data."""
    named = {path for path in files if _has_test_name(files, path)}
    with_tests = {folder for path in named for folder in folders_above([path])}

    def is_test_folder(folder: str) -> bool:
        name = folder.removesuffix("/").rpartition("/")[2]
        parent = folder.removesuffix(f"{name}/")
        is_at_top = not parent or f"{parent}package.json" in files
        is_likely = _LIKELY_TEST_FOLDER.fullmatch(name) and (is_at_top or folder in with_tests)
        return bool(is_likely or _TEST_FOLDER.fullmatch(name))

    return named | {path for path in files if any(map(is_test_folder, folders_above([path])))}


def to_run(files: Files, tests: set[str], changed: list[str]) -> list[str]:
    """Returns the changed files that hold tests, or else the tests that use the changed data."""
    runnable = sorted(path for path in tests if _is_runnable(files, path))
    if chosen := [path for path in runnable if path in changed]:
        return chosen
    names = [PurePosixPath(path).stem for path in changed]
    users = [[path for path in runnable if name in text(files, path)] for name in names]
    if all(users):
        return sorted({path for paths in users for path in paths})
    for folder in folders_above(changed):
        if nearest := [path for path in runnable if path.startswith(folder)]:
            return nearest
    return []


def _has_test_name(files: Files, path: str) -> bool:
    if _CERTAIN_NAME.search(path):
        return True
    # The name is not enough: werkzeug/test.py and jinja2/tests.py are not tests.
    return bool(
        _TEST_NAME.search(path)
        and _defines_tests(files, path)
        and _ASSERTION.search(text(files, path))
    )


def _is_runnable(files: Files, path: str) -> bool:
    if _SUPPORT_FOLDER.search(path) and not _has_test_name(files, path):
        return False
    if path.endswith(".py") and not _TEST_NAME.search(path):
        # unittest's suites use any file name.
        return "TestCase" in text(files, path) and "def test" in text(files, path)
    return _defines_tests(files, path) and not _TYPE_TEST.search(path)


def _defines_tests(files: Files, path: str) -> bool:
    if path.endswith(".py"):
        return bool(_PYTHON_TEST.search(text(files, path)))
    return bool(re.search(f"{_SCRIPT}$", path) and _SCRIPT_TEST.search(text(files, path)))
