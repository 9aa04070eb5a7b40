"""What a leaderboard costs when it pools many runs."""

import json
import sys
import tempfile

from tests.perf.measuring import PROCTOR, cost_of, environment, medians
from tests.support.command import ROOT

POOLED_RUNS, POOLED_TRIALS = 1000, 150


def fill(part, folder, variables):
    """Fills the store for one part of the benchmark, and returns the ids that it printed."""
    argv = [sys.executable, "-m", "tests.perf.filling", part]
    return cost_of(argv, folder, variables | {"PYTHONPATH": str(ROOT)}).output.split()


def leaderboard(port):
    """The first call finds no stored figures, as after an upgrade."""
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(folder, port)
        fill("leaderboard", folder, variables)
        argv = [PROCTOR, "leaderboard", "pooled", "--json"]
        first, *later = (cost_of(argv, folder, variables) for _ in range(4))
    standings = json.loads(first.output)["standings"]
    assert sum(each["trials"] for each in standings) == POOLED_RUNS * POOLED_TRIALS
    assert all(each.output == first.output for each in later)
    for name, cost in ("first call", first), ("later calls", medians(later)):
        yield (
            f"A leaderboard of {POOLED_RUNS:,} runs of {POOLED_TRIALS} trials, {name}",
            f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, in {cost.peak_mib:.0f} MiB",
        )
