"""Proctor as a user installs it, away from the checkout."""

import json
import os
import subprocess
import sys

import pytest

from proctor.models import tokens
from tests.support.command import ROOT, need
from tests.support.provider import verdict
from tests.support.web import web_server

pytestmark = pytest.mark.slow


@pytest.fixture
def mirror(monkeypatch):
    """Stands in for the host of tiktoken's vocabulary. At first it does not have the file."""
    with web_server() as server:
        monkeypatch.setenv("PROCTOR_VOCABULARY_URL", f"{server.url}/vocabulary")
        yield server


@pytest.mark.timeout(1200)  # in CI, it shares two cores with the build of the images
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.challenges)])
def test_an_installed_proctor_runs_the_bundled_benchmarks(source, tmp_path, mirror, provider):
    def uv(*arguments):
        subprocess.run([need("uv"), "--quiet", *arguments], cwd=tmp_path, check=True)

    def run(*arguments, **variables):
        argv = [tmp_path / "venv/bin/proctor", *arguments, "--json"]
        environment = os.environ | {"PROCTOR_HOME": str(tmp_path / "home"), **variables}
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "TIKTOKEN_CACHE_DIR"):
            environment.pop(name, None)
        return subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)

    def proctor(*arguments, **variables):
        done = run(*arguments, **variables)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    wanted = f"git+file://{ROOT}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", ".", ROOT)
        (wanted,) = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", "--constraint", ROOT / "constraints.txt", wanted)

    assert proctor("run", "support-agent")["summaries"][0]["passed"] == 21
    demo = proctor("run", "todolist-easy", "--agent", "reference:tidy", "--attempts", "1")
    assert demo["summaries"][0]["mean_score"] == 266
    assert len(list(tmp_path.glob("home/reports/*.html"))) == 2
    bare = {each["name"]: each["detail"] for each in proctor("doctor", PATH="/nowhere")["checks"]}
    for check, program in ("git", "git"), ("sandbox", "bubblewrap"), ("node", "nodejs npm"):
        assert f"sudo apt-get install {program}" in bare[check]
    assert f"{tmp_path}/home/tiktoken" in bare["tokens"]

    judge = "--judge", "openai:gpt-6-luna"
    refused = run("run", "merge-ranges", "--agent", "openai:gpt-6-luna", *judge)
    assert (refused.returncode, provider.requests) == (2, [])
    assert "vocabulary, which could not be downloaded" in refused.stderr
    mirror.pages["/vocabulary"] = 200, "text/plain", tokens.vocabulary().read_text()
    provider.otherwise = lambda _: verdict("yes")
    answer = ROOT / "benchmarks/merge-ranges/references/sorted-sweep.md"
    (trial,) = proctor("grade", "merge-ranges", answer, *judge)["trials"]
    assert trial["outcome"] == "OUTCOME_PASSED"
    assert trial["rubric"]["output_tokens"] == tokens.count(answer.read_text().strip())
