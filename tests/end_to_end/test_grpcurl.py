"""Runs the commands that docs/api.md prints."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import ROOT, need
from tests.support.provider import Say


def documents(text):
    return [json.loads(document) for document in re.findall(r"^\{.*?^\}", text, re.S | re.M)]


@pytest.fixture
def recipes(provider, proctor):
    """Runs the blocks under a heading against a new server, and returns what each printed."""
    path = f"{Path(need('grpcurl')).parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    page = (ROOT / "docs/api.md").read_text().replace("127.0.0.1:50051", proctor.serve().address)

    def run(heading, only=""):
        section = page.split(f"# {heading}\n")[1].split("\n##")[0]
        return [
            subprocess.check_output(
                ["bash", "-o", "pipefail", "-ec", block],
                cwd=proctor.folder,
                env=proctor.environment | {"PATH": path},
                text=True,
            )
            for block in re.findall(r"```sh\n(.*?)```", section, re.S)
            if only in block
        ]

    return run


def test_a_bundled_benchmark(recipes):
    services, health = recipes("grpcurl")
    created, watched, summed = recipes("Run a bundled benchmark")
    names = "Scheduler", "Browse", "Review", "Artifact", "Runner", "Tester", "Scorer", "Reporter"
    assert set(services.split()) >= {f"proctor.v1.{name}Service" for name in names}
    assert json.loads(health) == {"status": "SERVING"}
    events = documents(watched)
    assert [int(event["sequence"]) for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["run_ended"]["id"] == json.loads(created)["id"]
    assert events[-1]["run_ended"]["state"] == "RUN_STATE_COMPLETED"
    assert json.loads(summed)["summaries"][0]["trials"] == 4


@pytest.mark.parametrize(
    ("heading", "name", "passed"),
    [("Run your own suite", "cases", 1), ("Upload a script agent or a folder", "my-suite", 2)],
)
def test_your_own_suite_and_its_report(recipes, provider, proctor, heading, name, passed):
    provider.otherwise = lambda _: Say("Paris")
    (created,) = map(json.loads, recipes(heading))
    source = created["spec"]["benchmark"]
    assert (source["name"], sorted(source)) == (name, ["digest", "name"])
    recipes("Run a bundled benchmark", only="WatchRun")
    first, *rest = documents(recipes("Fetch a report")[0])
    assert (first["run"]["id"], first["summaries"][0]["passed"]) == (created["id"], passed)
    assert sum(len(part["trials"]) for part in rest) == 2
    html = (proctor.folder / "report.html").read_text()
    assert created["id"] in html
    assert html.rstrip().endswith("</html>")
