import re
import shlex
import threading

import pytest
import typer

from proctor.cli.completion import FILES, candidates
from proctor.cli.main import app
from tests.support.command import need
from tests.support.folders import write
from tests.support.provider import Say
from tests.support.terminal import DOWN, ENTER, UP, Terminal

ROOT_COMMAND = typer.main.get_command(app)


@pytest.mark.slow
def test_the_wizard_builds_a_command_and_runs_it_with_live_progress(provider, proctor):
    held = threading.Event()
    provider.otherwise = lambda request: (request.prompt != "c" or held.wait(60)) and Say("yes")
    write(
        proctor.folder,
        {"my cases.csv": "id,input,expected\n\x1b[2J[red]a,a,yes\nb,b,no\nc,c,yes\n"},
    )
    with Terminal(proctor, "proctor", "--wizard") as terminal:
        terminal.answer("support-agent", UP + ENTER)
        terminal.answer("Where is it", "my cases.csv" + ENTER)
        terminal.answer("Which agent", ENTER)
        terminal.answer("Which model", "gpt-5.4-mini" + ENTER)
        terminal.answer("a model is PROVIDER:MODEL", "\x01openai:" + ENTER)
        terminal.answer("Another agent", DOWN + UP + ENTER)
        terminal.answer("How many trials", ENTER)
        terminal.answer("dollars", "2.5" + ENTER)
        terminal.answer("Gate it", ENTER)
        terminal.wait_for("^proctor run 'my cases.csv' --agent openai:gpt-5.4-mini --budget 2.5$")
        terminal.answer("Run it now", "y")
        terminal.wait_for(r"2/3  1 PASSED  1 FAILED  \$0\.0024 spent  about \d+:\d\d left")
        terminal.wait_for(r"PASSED openai:gpt-5.4-mini, \[red\]a: accuracy 100%")
        held.set()
        terminal.wait_for("HTML report")
        assert " left" not in terminal.text
    assert "needs a terminal" in proctor("--wizard", status=2).stderr


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", "source <(proctor --completions bash)"),
        ("zsh -f", "autoload compinit; compinit -D -u; source <(proctor --completions zsh)"),
        ("fish --no-config", "proctor --completions fish | source"),
    ],
)
def test_completions_in_a_real_shell(proctor, shell, setup):
    name, flag = shell.split()
    write(proctor.folder, {"my-bot.sh": ""})
    with Terminal(proctor, need(name), flag) as terminal:
        terminal.process.send(f"{setup}; echo is''ready{ENTER}")
        terminal.answer("isready", "proctor refa\t")
        terminal.answer("proctor refactor", "todol\t")
        terminal.answer("refactor todolist-easy", "--age\t")
        terminal.answer("todolist-easy --agent", "my-b\t")
        terminal.wait_for("--agent my-bot.sh")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["refactor", "retry", "rescore", "report"]),
        ("run --json e", ["evolvability", "expense-splitter", "express-cache", FILES]),
        ("run --repeat 2 sup", ["support-agent", "support-desk", FILES]),
        ("run support-agent sup", [FILES]),
        ("report l", ["latest"]),
        ("report latest --format j", ["json", "junit"]),
        ("serve runner sc", ["scheduler", "scorer"]),
        ("--completions ", ["bash", "zsh", "fish"]),
    ],
)
def test_what_is_offered(line, expected):
    assert candidates(ROOT_COMMAND, line.split(" ")) == expected


def test_every_help_has_examples_that_parse():
    for name, command in ROOT_COMMAND.commands.items():
        examples = re.findall(rf"^\s*proctor {name}\b(.*)", command.help, re.M)
        assert examples, name
        for example in examples:
            command.make_context(name, shlex.split(example, comments=True))
