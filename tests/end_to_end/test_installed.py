"""Proctor as a user installs it, away from the checkout."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.command import ROOT, need

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.challenges)])
def test_an_installed_proctor_runs_the_bundled_benchmarks(source, tmp_path):
    def uv(*arguments):
        subprocess.run([need("uv"), "--quiet", *arguments], cwd=tmp_path, check=True)

    def proctor(*arguments, **variables):
        argv = [tmp_path / "venv/bin/proctor", *arguments, "--json"]
        environment = os.environ | {"PROCTOR_HOME": str(tmp_path / "home"), **variables}
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            environment.pop(name, None)
        return json.loads(
            subprocess.run(argv, cwd=tmp_path, env=environment, stdout=subprocess.PIPE).stdout
        )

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
    assert f"{tmp_path}/venv/share/tiktoken" in bare["tokens"]
