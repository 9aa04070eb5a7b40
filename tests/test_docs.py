"""The docs' links lead somewhere, and their commands parse. Other tests run those that can be."""

import ast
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


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", prose(ROOT / "README.md")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_troubleshooting_quotes_real_messages():
    """Names, numbers and `...` stand for the parts of a message that vary."""
    texts = "\n".join(
        node.value
        for path in ROOT.glob("services/proctor/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quoted = "\n".join(re.findall(r"`(.*?)`", "".join(cells)))
    parts = re.split(r"\n|\.\.\.|(?<= )'.*?'|\b[A-Z_]{4,}\b|\d+|[:;]", quoted)
    fixed = [part.strip(" ,") for part in parts if len(part.split()) > 2]
    assert len(fixed) > 30
    assert [part for part in fixed if part not in texts] == []
