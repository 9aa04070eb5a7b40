"""The docs' links lead somewhere, and their commands parse. Other tests run those that can be."""

import re
import shlex

import pytest
import typer

from proctor.cli.main import app
from tests.support.command import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}


def test_each_printed_command_parses():
    commands = typer.main.get_command(app).commands
    texts = [page.read_text() for page in PAGES] + [each.help for each in commands.values()]
    lines = re.findall(r"^ *proctor ([a-z].*)", "\n".join(texts).replace("\\\n", ""), re.M)
    assert len(lines) > 60
    for line in lines:
        name, *words = shlex.split(re.split(r" [>&|]", line)[0], comments=True)
        commands[name].make_context(name, words)
