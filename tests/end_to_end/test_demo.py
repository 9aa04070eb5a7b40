"""The demo, as the README shows it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.command import ROOT

ATTEMPTS = {
    "reference:tidy": [
        ("derived-status", "PASSED", 34, 266),
        ("field-table", "PASSED", 30, 270),
        ("status-replaces-done", "PASSED", 34, 266),
    ],
    "reference:tangled": [
        ("derived-lists", "PASSED", 44, 256),
        ("more-parallel-state", "PASSED", 46, 254),
        ("planted-bug-stale-checkbox", "FAILED", 44, 0),
    ],
}


def check_scores(result):
    assert {
        trial["agent"]: [
            (each["stored_change"], each["outcome"][8:], each["lines_changed"], each["points"])
            for each in trial["attempts"]
        ]
        for trial in result["trials"]
    } == ATTEMPTS
    assert [each["mean_score"] for each in result["summaries"]] == [802 / 3, 170]
    bug = result["trials"][1]["attempts"][2]["tests"]["results"]
    (caught,) = [test for test in bug if test["outcome"] != "OUTCOME_PASSED"]
    assert caught["name"] == "statuses stay in step"
    assert caught["reason"].endswith("to be checked, but it is unchecked")


@pytest.mark.slow
def test_make_demo(proctor):
    environment = {
        k: v
        for k, v in (os.environ | proctor.environment).items()
        if not k.startswith(("MAKE", "MF"))
    }
    done = subprocess.run(
        ["make", "demo"], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    check_scores(proctor.json("report", "latest"))
    assert "reference:tidy + field-table: running 11 browser tests" in done.stderr
    printed = " ".join(done.stdout.split())
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    assert " ".join(shown.split()) in printed
    page = Path(done.stdout.rpartition("HTML report: ")[2].strip()).read_text()
    assert "stored solutions" in page
    assert "data:image/png;base64," in page
