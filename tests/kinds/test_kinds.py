"""A benchmark kind is one folder and one entry in the registry."""

import json
import os
import subprocess
import sys

import pytest

from proctor import loader
from proctor.kinds import KINDS
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.scorer_pb2 import SummarizeRequest
from proctor.v1.scorer_pb2_grpc import ScorerServiceStub
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial
from tests.support.command import ROOT
from tests.support.services import SUITE_SERVICES, embedded

AGENTS = """
def parrot(word): return word
def lisps(word): return "thee" if word == "bee" else word
"""


def test_each_kind_in_the_api_is_registered_and_has_a_starter():
    assert set(KINDS) == {each.name for each in Benchmark.DESCRIPTOR.oneofs_by_name["kind"].fields}
    for name, kind in KINDS.items():
        starter = loader.load(loader.read(kind.folder / "starter"))
        assert starter.kind_name == starter.WhichOneof("kind") == name
        assert list(kind.commands().outline(starter).tests)


def test_the_registry_imports_no_part_of_a_kind():
    code = "import sys, proctor.kinds; print(*(m for m in sys.modules if 'proctor.' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    kinds = {f"proctor.kinds.{name}" for name in (*KINDS, "base")}
    assert set(loaded) == {*kinds, "proctor.kinds", "proctor.display", "proctor.errors"}


@pytest.fixture
def with_echo(tmp_path):
    (tmp_path / "agents.py").write_text(AGENTS)
    variables = os.environ | {"PROCTOR_HOME": str(tmp_path / "home"), "PYTHONPATH": str(ROOT)}

    def proctor(line, status=0):
        argv = [sys.executable, "-m", "tests.kinds.echo", *line.split()]
        done = subprocess.run(argv, capture_output=True, text=True, cwd=tmp_path, env=variables)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return proctor


def test_a_new_kind_runs_and_is_reported_and_gated(with_echo, proctor, tmp_path):
    assert "proctor validate zoo" in with_echo("init echo zoo").stdout
    assert with_echo("validate zoo").stdout == "zoo is a valid echo benchmark: 4 words.\n"

    first = with_echo("run zoo --agent python:agents:parrot --repeat 2 --json")
    (tmp_path / "first.json").write_text(first.stdout)
    assert "bee earns 5 stars" in first.stderr
    assert json.loads(first.stdout)["summaries"][0]["mean_score"] == 5

    second = with_echo("run zoo --agent python:agents:lisps --baseline first.json", status=1)
    assert "python:agents:lisps scores 3.75 stars." in second.stdout
    assert "FAILED python:agents:lisps: misheard bee" in second.stdout
    assert "fails 1 case that passed before, and failed 3 rechecks too: bee." in second.stdout
    assert "on new cases" in second.stdout  # it is paired by case, though it numbers none
    pages = [page.read_text() for page in tmp_path.glob("home/reports/*.html")]
    assert sum("It heard bee and said thee." in page for page in pages) == 1

    board = json.loads(with_echo("leaderboard zoo --json").stdout)
    assert [each["mean_score"] for each in board["standings"]] == [5, 3.75]

    # A Proctor without the kind says so, and does not guess.
    assert "does not know the kind 'echo'" in proctor("report", "latest", status=2).stderr


@pytest.mark.parametrize(
    ("kind", "details"),
    [
        ("suite", {"case_number": 1}),
        ("rubric", {"rubric": {"dimensions": [{"name": "style", "score": 1}]}}),
        ("evolvability", {}),
    ],
)
async def test_a_summary_is_the_same_for_a_scheduler_that_names_no_kind(kind, details, tmp_path):
    trials = [
        Trial(number=n, agent="a", case_id="c", outcome=OUTCOME_PASSED, score=n / 4, **details)
        for n in range(1, 5)
    ]
    async with embedded(tmp_path, SUITE_SERVICES) as services:
        summaries = {
            name: await ScorerServiceStub(services.channel).Summarize(
                [SummarizeRequest(kind=name, trials=trials, max_score=1)]
            )
            for name in ("", *KINDS)
        }
    assert summaries[""] == summaries[kind]
    assert summaries["suite"] != summaries["evolvability"]
