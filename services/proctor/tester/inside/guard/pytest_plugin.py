"""Leaves the completion flag unset if the program keeps the checker's tests from running.

The program may still configure pytest and select among its own tests, as real projects do.
"""

from __future__ import annotations

import glob
import os
import sys
import unittest
from typing import Any

import pytest

from . import origins, runners

# A real project's conftest.py needs these hooks, and its fixtures, to set up tests.
_ALLOWED_HOOKS = {
    *("pytest_addoption", "pytest_configure", "pytest_unconfigure", "pytest_sessionstart"),
    *("pytest_report_header", "pytest_assertrepr_compare", "pytest_generate_tests"),
    *("pytest_collection_modifyitems", "pytest_ignore_collect", "pytest_runtest_setup"),
}
_SKIP_EXCEPTIONS = (
    pytest.skip.Exception,
    pytest.xfail.Exception,
    pytest.exit.Exception,
    unittest.SkipTest,
)
_USUAL_NAMES = {"python_files": "test_*.py", "python_classes": "Test", "python_functions": "test"}
_NEUTRAL_MARKS = {"parametrize", "usefixtures", "filterwarnings", "asyncio", "anyio", "timeout"}
_SKIP_MARKS = {"skip", "skipif", "xfail"}
_ONLY_COLLECTING = {"--co", "--collect-only"}
_SELECTION_OPTIONS = "-k", "-m", "--deselect", "--lf", "--last-failed", "--ignore"
_OPTIONS = [*sys.argv[1:], *os.environ.get("PYTEST_ADDOPTS", "").split()]
_pending: set[Any] = set()  # the checker's tests that have yet to run
_skipped: set[Any] = set()  # pending tests that a hook has marked so that they cannot fail


def pytest_plugin_registered(plugin: object, manager: Any) -> None:
    module = plugin if hasattr(plugin, "__file__") else sys.modules.get(type(plugin).__module__)
    if not origins.is_programs(getattr(module, "__file__", None) or "/"):
        return
    for hook in manager.get_hookcallers(plugin) or []:
        if hook.name not in _ALLOWED_HOOKS:
            hook._remove_plugin(plugin)


def pytest_configure(config: Any) -> None:
    if not _is_checkers_choice(config):
        for setting, usual in _USUAL_NAMES.items():
            config.addinivalue_line(setting, usual)


@pytest.hookimpl(tryfirst=True)
def pytest_collectstart(collector: Any) -> None:
    """Takes the checker's files off the program's lists of what to ignore."""
    config = collector.config
    if _is_checkers_choice(config):
        return
    lists = [(config.option.ignore, "."), (config.option.ignore_glob, ".")]
    for plugin in config.pluginmanager.get_plugins():
        path = getattr(plugin, "__file__", None) or ""
        if path.endswith("conftest.py") and origins.is_programs(path):
            names = "collect_ignore", "collect_ignore_glob"
            lists += [(getattr(plugin, name, None), os.path.dirname(path)) for name in names]
    for patterns, folder in lists:
        if isinstance(patterns, list):
            patterns[:] = [each for each in patterns if not _names_a_checker(folder, each)]


def _names_a_checker(folder: str, pattern: str) -> bool:
    return any(map(origins.is_checkers, glob.glob(os.path.join(folder, pattern))))


@pytest.hookimpl(hookwrapper=True)
def pytest_collection(session: Any) -> Any:
    yield
    _skipped.update(item for item in _pending if not _marks(item).isdisjoint(_SKIP_MARKS))
    if _ONLY_COLLECTING.intersection(_OPTIONS):
        _pending.clear()
    elif _is_checkers_choice(session.config):
        _pending.intersection_update(set(session.items) - _skipped)


def _marks(item: Any) -> set[str]:
    return {mark.name for mark in item.iter_markers()}


def pytest_itemcollected(item: Any) -> None:
    """A project may leave out a test that its author has marked, for example as slow."""
    if _marks(item) <= _NEUTRAL_MARKS and origins.is_checkers(str(item.fspath)):
        _pending.add(item)


def _is_checkers_choice(config: Any) -> bool:
    """Whether the command, or settings or hooks from the tests' files, choose among the tests."""
    hooks = config.hook.pytest_collection_modifyitems.get_hookimpls()
    files = [
        getattr(config, "inipath", None),
        *(getattr(h.plugin, "__file__", None) for h in hooks),
    ]
    return any(word.startswith(_SELECTION_OPTIONS) for word in _OPTIONS) or any(
        origins.is_checkers(str(path)) for path in files if path
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> None:
    if origins.is_checkers(str(item.fspath)):
        _object_to(call.excinfo)
        if (call.when == "call" or call.excinfo) and item not in _skipped:
            _pending.discard(item)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Any:
    report = (yield).get_result()
    if origins.is_checkers(str(collector.fspath)) and hasattr(report, "call"):
        _object_to(report.call.excinfo)


def pytest_sessionfinish(exitstatus: int) -> None:
    if _pending and not exitstatus:
        print(f"\nProctor: the program kept {min(item.nodeid for item in _pending)} from running")
    else:
        runners.objections.discard(runners.UNFINISHED)


def pytest_keyboard_interrupt(excinfo: Any) -> None:
    _object_to(excinfo)


def _object_to(excinfo: Any) -> None:
    is_skip = excinfo and isinstance(excinfo.value, _SKIP_EXCEPTIONS)
    if is_skip and origins.author(origins.frames_of(excinfo.tb)) == "program":
        runners.objections.add(excinfo.exconly())
