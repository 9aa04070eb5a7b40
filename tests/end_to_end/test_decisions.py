"""Gates, comparisons and rankings, as a CI job and a person use them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.command import ROOT
from tests.support.folders import write
from tests.support.provider import Say

RETRIEVER = ROOT / "benchmarks/support-agent/references/retriever/program"
# The bundled agent as a function, so that 75 answers need no 75 sandboxes.
BOT = """
import subprocess, sys
def answer(question, messages):
    import json, tempfile
    with tempfile.NamedTemporaryFile("w") as turns:
        json.dump(messages, turns); turns.flush()
        argv = [sys.executable, "-S", "bot/agent.py", question]
        return subprocess.check_output(argv, text=True, env={"CONVERSATION": turns.name})
"""


@pytest.mark.slow
def test_the_documented_gate_catches_a_planted_regression_and_is_quiet_on_a_rerun(proctor):
    bot = shutil.copytree(RETRIEVER, proctor.folder / "bot")
    write(proctor.folder, {"support.py": BOT})
    page = (ROOT / "docs/ci.md").read_text()
    on_main, on_branch = re.findall(r"```sh\n(.*?)```", page, re.S)[:2]

    def job(script, name):
        """Each has a home of its own, as on a fresh machine."""
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables = {"PATH": path, "PROCTOR_HOME": str(proctor.folder / name)}
        argv = ["bash", "-ec", script]
        done = subprocess.run(
            argv, cwd=proctor.folder, env=os.environ | variables, capture_output=True, text=True
        )
        return done.returncode, done.stderr

    assert job(on_main, "main")[0] == 0
    rerun = (
        "run",
        "support-agent",
        "--agent",
        "python:support:answer",
        "--baseline",
        "baseline.json",
    )
    assert proctor.json(*rerun)["gate"]["outcome"] == "OUTCOME_PASSED"

    policy = bot / "policy.md"
    policy.write_text(policy.read_text().replace("fee of 15%", "fee of 25%"))
    status, said = job(on_branch, "branch")
    assert (status, "passed before, and failed 3 rechecks too: return-opened-tent" in said) == (
        1,
        True,
    ), said
    result = json.loads((proctor.folder / "result.json").read_text())
    (flip,) = result["gate"]["comparisons"][0]["flips"]
    assert ("15%" in flip["before_answer"], "25%" in flip["after_answer"]) == (True, True)
    assert (result["summaries"][0]["trials"], result["summaries"][0]["failed"]) == (25, 5)
    assert "the gate is FAILED" in (proctor.folder / "comment.md").read_text()
    junit = ElementTree.parse(proctor.folder / "junit.xml")
    assert junit.find("testsuite[@name='baseline']").get("failures") == "1"
    compared = proctor("compare", "baseline.json", "result.json").stdout
    assert "Cannot tell whether" in compared
    assert "return-opened-tent: passed, and now fails" in compared


def test_a_folder_is_planned_run_and_ranked(provider, proctor):
    provider.otherwise = lambda request: Say("yes" if request.body["model"] == "gpt-5.5" else "no")
    cases = "cases:\n" + "".join(f"  - {{input: q{n}, expect: 'yes'}}\n" for n in range(4))
    write(proctor.folder / "all", {"one/benchmark.yaml": cases, "two/benchmark.yaml": f"{cases}\n"})
    run = "run", "all", "--agent", "openai:gpt-5.4-mini", "--agent", "openai:gpt-5.5"
    assert "Estimated cost of all 2: unknown" in proctor(*run, "--dry-run").stdout
    assert provider.requests == []
    series = proctor.json(*run)
    assert [report["run"]["spec"]["benchmark"]["name"] for report in series["reports"]] == [
        "one",
        "two",
    ]
    ranks = [(each["agent"], each["rank"]) for each in series["leaderboard"]["standings"]]
    assert ranks == [("openai:gpt-5.5", 1), ("openai:gpt-5.4-mini", 2)]
    assert "openai:gpt-5.5 ranks first." in proctor("leaderboard", "all").stdout
    plan = proctor.json("run", "all/one", *run[2:], "--repeat", 3, "--dry-run")
    assert plan["estimated_cost_usd"] == pytest.approx(3 * series["reports"][0]["run"]["spent_usd"])
    write(proctor.folder, {"series.json": json.dumps(series)})
    provider.otherwise = lambda _: Say("no")
    assert "the gate is FAILED" in proctor(*run, "--baseline", "series.json", status=1).stdout


def test_the_documented_client_program(proctor):
    program = re.search(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S)[1]
    write(proctor.folder, {"cases.csv": "input,expected\nHi,hello\n", "bot.sh": "echo hello"})
    environment = os.environ | {"PROCTOR_SERVER": proctor.serve().address}
    said = subprocess.check_output(
        [sys.executable, "-c", program], cwd=proctor.folder, env=environment, text=True
    )
    assert len(program.strip().splitlines()) < 10
    assert said.split("\n")[:2] == ["case-1 1.0", "1.0"]
    assert r"**bot\.sh scores 100% average accuracy.**" in said
