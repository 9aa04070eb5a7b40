"""Follows pages of the docs as a reader would, and compares the output with what they show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import ROOT
from tests.support.folders import write

pytestmark = pytest.mark.slow

BLOCK = re.compile(r"(?:Save\sthis\sas\s`([^`]+)`:\n\n)?^(```+)(\w+)\n(.*?)^\2$", re.M | re.S)


def comparable(text):
    """Leaves out what differs between runs: ids, times, and the widths of tables."""
    return " ".join(re.sub(r"\b[0-9a-f]{12}\b|\d+\.\d+ s\b|─+", "_", text).split())


def follow(text, proctor):
    """Saves each file and runs each `sh` block. A `text` block shows parts of the last output."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    printed, compared = "", 0
    for name, _, language, block in BLOCK.findall(text):
        if name:
            write(proctor.folder, {name: block})
        elif language == "sh":
            done = subprocess.run(
                ["bash", "-c" if "$?" in block else "-ec", block],
                cwd=proctor.folder,
                env=os.environ | proctor.environment | {"PATH": path},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, block + done.stdout + done.stderr
            printed = done.stdout
        elif language == "text":
            for part in block.split("\n\n"):
                assert comparable(part) in comparable(printed), printed
            compared += 1
    assert compared


def test_the_tutorial(proctor):
    follow((ROOT / "docs/tutorial.md").read_text(), proctor)
    for name in "report.html", "junit.xml", "comment.md":
        assert (proctor.folder / name).stat().st_size


@pytest.mark.parametrize(
    "page", ["agents", "case-files", "conversations", "expectations", "rubrics", "suites", "tools"]
)
def test_the_opening_example_of_a_guide(proctor, page):
    opening, _, _ = (ROOT / f"docs/{page}.md").read_text().partition("\n## ")
    follow(opening, proctor)
