"""Finds the test runner in a package's scripts, and makes a command of it for chosen files."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Runner:
    """See Project for the first four fields."""

    command: str
    passed: str = "^# pass +[1-9]"
    failed: str = "^# (fail|cancelled) +[1-9]"
    one_at_a_time: bool = False
    flags: str = ""  # a pattern for the options without a value that are kept from the script
    options: str = ""  # the same for those with a value


_TAP = '"$@" > "$report"'
_NOT_SKIPPED = r"([^#]|\\#)*(# time.*)?$"
_JSON = '"numPassedTests": ?[1-9]', '"success": ?false'
_JEST = '--ci --coverage=false --forceExit --json --outputFile="$report" --runTestsByPath "$@"'
_VITEST = '--coverage.enabled=false --reporter=default --reporter=json --outputFile="$report" "$@"'
_IMPORTS = "-r|--require|--import|--loader|--experimental-loader"
# `node --test` counts a file that exits early as passed. Run alone, such a file has no summary.
_NODE = Runner(
    f"node --test-reporter=tap {_TAP}",
    one_at_a_time=True,
    flags="--expose-gc|--experimental-(?!test-coverage).*",
    options=f"{_IMPORTS}|--conditions|--env-file",
)
RUNNERS = {
    "vitest": Runner(
        f"vitest run {_VITEST}",
        *_JSON,
        flags="--globals|--dom",
        options="-c|--config|--environment",
    ),
    "jest": Runner(f"jest {_JEST}", *_JSON, flags="-i|--runInBand", options="-c|--config|--env"),
    "react-scripts": Runner(f"react-scripts test {_JEST}", *_JSON, options="--env"),
    "mocha": Runner(
        f"mocha --exit --reporter tap {_TAP}",
        flags="--check-leaks|--expose-gc",
        options=f"{_IMPORTS}|-u|--ui|-t|--timeout|--config|--opts|--file|--compilers|--globals",
    ),
    "ava": Runner(f"ava --tap {_TAP}", flags="-s|--serial", options="--config|--timeout"),
    "tape": Runner(f"tape {_TAP}", one_at_a_time=True, options="-r|--require"),
    "tap": Runner(
        f"node {_TAP}", f"^ok {_NOT_SKIPPED}", f"^not ok {_NOT_SKIPPED}", one_at_a_time=True
    ),
    "jasmine": Runner(
        f"jasmine {_TAP}",
        passed="^[1-9][0-9]* specs?, 0 failures",
        failed=r"^Incomplete|^([0-9]+) specs?, 0 failures, \1 pending",
        options="--config|--require|--helper",
    ),
    "node": _NODE,
    "borp": _NODE,
    "tsx": replace(_NODE, command=f"tsx --test-reporter=tap {_TAP}"),
}


def in_scripts(scripts: dict[str, str]) -> Runner | None:
    names = sorted(name for name in scripts if re.match("test|unit", name))
    for words in (words for name in names for words in _commands(scripts, name)):
        for index, word in enumerate(words):
            name = re.sub(r"^.*/|\.[cm]?js$", "", word).removeprefix("_")
            if name in ("node", "tsx") and "--test" not in words:
                continue
            if name == "react-scripts" and "test" not in words:
                continue
            if name in RUNNERS:
                return _as_called(RUNNERS[name], words[:index], words[index + 1 :])
    return None


def _commands(scripts: dict[str, str], name: str) -> Iterator[list[str]]:
    """Yields the words of each command in a script, and in the scripts that it runs."""
    others = {other: script for other, script in scripts.items() if other != name}
    for command in re.split(r"&&|\|\|?|;", scripts[name]):
        try:
            words = shlex.split(command)
        except ValueError:
            continue
        runs_scripts = {"npm", "pnpm", "yarn", "run-s", "run-p", "npm-run-all"}.intersection(words)
        called = [word for word in words if runs_scripts and word in others]
        for other in called:
            yield from _commands(others, other)
        if not called:
            yield words


def _as_called(runner: Runner, before: list[str], after: list[str]) -> Runner:
    """Keeps the variables and the options that change how tests run, but not which ones run."""
    variables = dict(word.split("=", 1) for word in before if re.match(r"[A-Z_]+=", word))
    if node_flags := [word for word in before if word.startswith("--experimental-")]:
        variables["NODE_OPTIONS"] = " ".join(node_flags)
    kept = []
    for word, following in zip(after, [*after[1:], ""], strict=False):
        name, has_value, _ = word.partition("=")
        if runner.options and re.fullmatch(runner.options, name):
            kept += [word] if has_value else [word, following]
        elif runner.flags and re.fullmatch(runner.flags, name):
            kept.append(word)
    start = "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items())
    options = "".join(f" {shlex.quote(word)}" for word in kept)
    end = re.search(r' (--|"\$@")', runner.command)
    assert end
    program, rest = runner.command[: end.start()], runner.command[end.start() :]
    return replace(runner, command=start + program + options + rest)
