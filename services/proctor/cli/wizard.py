"""Builds a `proctor run` command from the user's answers to questions, and prints it."""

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
_QUESTIONS = {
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
        path = _ask(questionary.path, "Where is it?", validate=_validator(_load))
        name = os.path.expanduser(path)  # noqa: PTH111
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
    if outline.needs_user:
        words += _option("--user", "Which model plays the user?", agent_files.model, needed=True)
    words += _option("--repeat", "How many trials per agent and case?", _count)
    words += _option("--budget", "At most how many dollars?", _amount)
    return words + _option("--baseline", "Gate it on which run or --json file?", Inputs().results)


def _agents(role: str, benchmark: Benchmark, default: str = "") -> list[str]:
    ready = [f"reference:{each.name}" for each in benchmark.references if role == "agent"]
    kind = kind_named(benchmark.kind_name)
    ready += agent_files.bundled() if kind.takes_coding_agents else []
    # Only a script agent can leave files for the extenders.
    others = list(_QUESTIONS)[-1:] if kind.has_extenders or kind.marker else list(_QUESTIONS)
    defaults = [default] if default else []
    selected: list[str] = []
    while True:
        final_choices = [_DONE] if selected else defaults
        choices = [*final_choices, *(each for each in ready if each not in selected), *others]
        question = f"Another {role}?" if selected else f"Which {role}?"
        if (answer := _ask(questionary.select, question, choices=choices)) in final_choices:
            return selected
        if answer in _QUESTIONS:
            is_model = answer == "a model"
            check = _validator(
                agent_files.model if is_model else lambda text: Inputs().agents([text])
            )
            answer = _ask(questionary.text, _QUESTIONS[answer], validate=check)
        if answer not in selected:
            selected.append(answer)


def _option(
    flag: str, question: str, read: Callable[[str], object], needed: bool = False
) -> list[str]:
    check = _validator(read, may_be_empty=not needed)
    hint = None if needed else "(Enter to skip)"
    answer = _ask(questionary.text, question, instruction=hint, validate=check)
    return [flag, answer] if answer else []


def _ask(kind: Callable[..., questionary.Question], question: str, **options: Any) -> Any:
    """Asks on standard error, so that standard output holds only the finished command."""
    try:
        answer = kind(question, output=create_output(sys.stderr), **options).unsafe_ask()
    except (KeyboardInterrupt, EOFError):
        sys.exit(INCOMPLETE)
    return answer.strip() if isinstance(answer, str) else answer


def _validator(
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
