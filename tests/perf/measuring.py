"""Runs each harness on the same cases, and takes its time, processor time and memory."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.command import ROOT

PROCTOR = str(Path(sys.executable).with_name("proctor"))
_PEER = os.getenv("PEERS", str(ROOT / ".tools/peers")) + "/bin/python"
_SCRIPTS = Path(__file__).with_name("peers")
HARNESSES = {
    "Proctor": [
        PROCTOR,
        "run",
        "cases.csv",
        "--agent",
        "openai:gpt-6-luna",
        "--concurrency",
        "64",
    ],
    "yardstick": [_PEER, _SCRIPTS / "yardstick.py", "cases.csv"],
    "yardstick on aiohttp": [_PEER, _SCRIPTS / "yardstick.py", "cases.csv", "aiohttp"],
    "pydantic-evals": [_PEER, _SCRIPTS / "with_pydantic_evals.py", "cases.csv"],
    "Inspect": [_PEER, _SCRIPTS / "with_inspect.py", "cases.csv"],
}


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str = ""
    p50: float = 0
    p95: float = 0


def cost_of(argv, folder, variables):
    """Counts the process, and every process that it waits for."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(argv, stdout=output, stderr=errors, cwd=folder, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        for file in (output, errors):
            file.seek(0)
        assert status == 0, errors.read()[-2000:]
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def environment(folder, port, delay_ms=0):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PROCTOR_")}
    own = {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/{delay_ms}/v1", "OPENAI_API_KEY": "none"}
    return kept | own | {"PROCTOR_HOME": f"{folder}/home", "XDG_DATA_HOME": str(folder)}


def write_cases(folder, count, is_realistic=False):
    """A realistic case has a question of 2 kB, gets an answer of 4 kB, and needs a judge."""
    story = " I ordered a tent and two sleeping bags last month." * 40 if is_realistic else ""
    header, criterion = (
        (",expected_judge", ",It gives the time limit") if is_realistic else ("", "")
    )
    rows = (
        f"What does customer {number} want to know about returns?{story},Hello{criterion}\n"
        for number in range(count)
    )
    Path(folder, "cases.csv").write_text(f"input,expected{header}\n" + "".join(rows))


def run(name, count, port, delay_ms=0, options=(), is_realistic=False):
    if is_realistic and name == "Proctor":
        options = *options, "--judge", "openai:gpt-6-luna"
    with tempfile.TemporaryDirectory() as folder:
        write_cases(folder, count, is_realistic)
        variables = environment(folder, port, delay_ms)
        cost = cost_of([*HARNESSES[name], *options], folder, variables)
        passed, cost.p50, cost.p95 = _figures(name, cost.output, variables)
        assert passed == count, f"{name} passed {passed} of {count}"
        cost.output = ""  # a child's peak memory starts from ours
        return cost


def _figures(name, output, variables):
    if name != "Proctor":
        passes, latencies = zip(*json.loads(output), strict=True)
        cuts = statistics.quantiles(latencies, n=20)
        return sum(passes), cuts[9], cuts[18]
    report = [PROCTOR, "report", "latest", "--json"]
    with subprocess.Popen(
        report, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=variables, text=True
    ) as printing:
        head = "".join(itertools.takewhile('  "trials": [\n'.__ne__, printing.stdout))
    (summary,) = json.loads(head + '"trials": []}')["summaries"]
    return summary["passed"], summary["p50_latency_seconds"], summary["p95_latency_seconds"]


def medians(costs):
    figures = "seconds", "cpu_seconds", "peak_mib", "p50", "p95"
    return Cost(**{each: statistics.median(getattr(c, each) for c in costs) for each in figures})
