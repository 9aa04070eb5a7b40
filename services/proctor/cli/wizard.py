"""Builds a command by asking, and prints it."""

import contextlib
import math
import os
import shlex
import sys
from collections.abc import Callable
from typing import Any

import questionary
from prompt_toolkit.output import create_output

from proctor import loader
from proctor.cli.process import INCOMPLETE
from proctor.client.inputs import Inputs
from proctor.display import one_line
from proctor.errors import BadInput
from proctor.kinds import kind_named
from proctor.loader import agents as agent_files
from proctor.v1.benchmark_pb2 import Benchmark

_OWN, _DONE = "a file or folder of my own", "no more"
_ASKED_FOR = {
    "a model": "Which model? (PROVIDER:MODEL, such as openai:gpt-6-luna)",
    "a web service": "At which URL?",
    "a Python function": "Which? (python:MODULE:FUNCTION)",
    "a script or an agent file": "At which path?",
}


def main() -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise BadInput("--wizard needs a terminal; `proctor run --help` has examples")
    words = _build()
    print(shlex.join(["proctor", *words]), flush=True)
    if _ask(questionary.confirm, "Run it now?", default=False):
        os.execv(sys.executable, [sys.executable, "-m", "proctor", *words])


def _build() -> list[str]:
    name = _ask(questionary.select, "Which benchmark?", choices=[*loader.bundled(), _OWN])
    if name == _OWN:
        name = os.path.expanduser(_ask(questionary.path, "Where is it?", validate=_valid(_load)))  # noqa: PTH111
    benchmark = _load(name)
    kind = kind_named(benchmark.kind_name)
    outline = kind.commands().outline(benchmark)
    agents = _agents("agent", benchmark)
    words = ["run", name, *_repeated("--agent", agents)]
    if kind.has_extenders and not all(agent.startswith("reference") for agent in agents):
        default = "claude-code and codex"
        words += _repeated("--extender", _agents("extender", benchmark, default))
        if outline.app_start_command:
            words += _option("--tester", "Which model tests the apps?", agent_files.model)
    if outline.takes_judge:
        words += _option(
            "--judge", "Which model judges?", agent_files.model, needed=outline.needs_judge
        )
    words += _option("--repeat", "How many trials per agent and case?", _count)
    words += _option("--budget", "At most how many dollars?", _amount)
    return words + _option("--baseline", "Gate it on which run or --json file?", Inputs().results)


def _agents(role: str, benchmark: Benchmark, default: str = "") -> list[str]:
    ready = [f"reference:{each.name}" for each in benchmark.references if role == "agent"]
    kind = kind_named(benchmark.kind_name)
    ready += agent_files.bundled() if kind.tests_programs else []
    # Only a script can leave files for the extenders.
    others = list(_ASKED_FOR)[-1:] if kind.has_extenders else list(_ASKED_FOR)
    chosen: list[str] = []
    while True:
        enough = [_DONE] if chosen else [default] * bool(default)
        choices = [*enough, *(each for each in ready if each not in chosen), *others]
        question = f"Another {role}?" if chosen else f"Which {role}?"
        if (answer := _ask(questionary.select, question, choices=choices)) in enough:
            return chosen
        if answer in _ASKED_FOR:
            is_model = answer == "a model"
            check = _valid(agent_files.model if is_model else lambda text: Inputs().agents([text]))
            answer = _ask(questionary.text, _ASKED_FOR[answer], validate=check)
        chosen += [answer] * (answer not in chosen)


def _option(
    flag: str, question: str, read: Callable[[str], object], needed: bool = False
) -> list[str]:
    check = _valid(read, may_be_empty=not needed)
    hint = None if needed else "(Enter to skip)"
    answer = _ask(questionary.text, question, instruction=hint, validate=check)
    return [flag, answer] if answer else []


def _ask(kind: Callable[..., questionary.Question], question: str, **options: Any) -> Any:
    """On standard error, so that the command is all that a pipe gets."""
    try:
        answer = kind(question, output=create_output(sys.stderr), **options).unsafe_ask()
    except (KeyboardInterrupt, EOFError):
        sys.exit(INCOMPLETE)
    return answer.strip() if isinstance(answer, str) else answer


def _valid(
    read: Callable[[str], object], may_be_empty: bool = False
) -> Callable[[str], bool | str]:
    def check(text: str) -> bool | str:
        try:
            if text.strip():
                read(text.strip())
        except BadInput as error:
            return one_line(str(error))
        return bool(text.strip()) or may_be_empty or "this needs an answer"

    return check


def _load(given: str) -> Benchmark:
    (inputs := Inputs()).benchmark(given, has_server=False)
    assert inputs.loaded
    return inputs.loaded


def _count(text: str) -> None:
    if not (text.isascii() and text.isdigit() and len(text) < 5 and 1 <= int(text) <= 1000):
        raise BadInput("give a whole number from 1 to 1000")


def _amount(text: str) -> None:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return
    raise BadInput("give a number above 0, like 2.50")


def _repeated(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
