"""`make bench`. It prints the figures of docs/performance.md. Arguments pick some of its parts."""

import contextlib
import functools
import subprocess
import sys
import tempfile

from tests.perf import growth as growing
from tests.perf import pages as web_pages
from tests.perf import released as beside_the_release
from tests.perf import sandboxed, watching
from tests.perf import tasks as task_trials
from tests.perf import thousand as many_steps
from tests.perf import traces as tracing_cost
from tests.perf import workspaces as large_workspaces
from tests.perf.measuring import HARNESSES, PROCTOR, cost_of, environment, medians, run


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def peers(port):
    """The harnesses take turns, so that the machine's moods fall on all alike."""
    small, slow = {name: [] for name in HARNESSES}, {name: [] for name in HARNESSES}
    large = {name: [] for name in HARNESSES}
    # Inspect would take five minutes over 10,000 cases.
    sizes = dict.fromkeys(HARNESSES, 10_000) | {"Inspect": 2000}
    for turn in range(5):
        for name in HARNESSES:
            small[name].append(run(name, 10, port))
            if turn < (3 if name in ("Proctor", "yardstick") else 1):
                large[name].append(run(name, sizes[name], port))
                slow[name].append(run(name, 1000, port, delay_ms=200))
    row("", "CPU per extra case", "10 cases", "Peak memory", "p50", "p95")
    for name, size in sizes.items():
        few, many, timed = (medians(costs[name]) for costs in (small, large, slow))
        row(
            name,
            f"{(many.cpu_seconds - few.cpu_seconds) / (size - 10) * 1000:.2f} ms",
            *(f"{few.seconds:.2f} s", f"{many.peak_mib:.0f} MiB at {size:,} cases"),
            *(f"{timed.p50 * 1000:.0f} ms", f"{timed.p95 * 1000:.0f} ms"),
        )


def realistic(port):
    size, costs = 3000, {name: ([], []) for name in ("Proctor", "yardstick")}
    for _ in range(3):
        for name, (small, large) in costs.items():
            small.append(run(name, 10, port, is_realistic=True))
            large.append(run(name, size, port, is_realistic=True))
    for name, (small, large) in costs.items():
        extra = medians(large).cpu_seconds - medians(small).cpu_seconds
        row(name, f"{extra / (size - 10) * 1000:.2f} ms of CPU per extra realistic case")


def released(port):
    row("", "Today", "The release", "Ratio")
    for cells in beside_the_release.rows(port):
        row(*cells)


def scale(port):
    many, most = run("Proctor", 10_000, port), run("Proctor", 100_000, port)
    times = f"{most.seconds / many.seconds:.1f} times that of 10,000"
    row("100,000 cases", f"{most.seconds:.0f} s, {times}, in {most.peak_mib:.0f} MiB")


def growth(port):
    for cells in growing.leaderboard(port):
        row(*cells)


def budget(port):
    turns = [
        [run("Proctor", 2000, port, 500, options) for options in ([], ["--budget", "10"])]
        for _ in range(3)
    ]
    free, limited = (medians(costs).seconds for costs in zip(*turns, strict=True))
    row("A budget", f"{limited:.1f} s, and {free:.1f} s without")


def start(port):
    with tempfile.TemporaryDirectory() as folder:
        once = functools.partial(cost_of, [PROCTOR, "--help"], folder, environment(folder, port))
        row("`proctor --help`", f"{medians([once() for _ in range(9)]).seconds:.2f} s")


def gateway(port):
    row("The gateway", sandboxed.first_token(port))


def watchers(port):
    row("200 watchers", watching.slowdown(port))


def evolvability(port):
    row("A warm trial", sandboxed.overhead(port))
    row("The demo", sandboxed.sharing(port))


def sandboxes(port):
    row("A sandbox", sandboxed.one_sandbox(port))


def tasks(port):
    for cells in task_trials.rows(port):
        row(*cells)


def traces(port):
    for cells in tracing_cost.rows(port):
        row(*cells)


def workspaces(port):
    for cells in large_workspaces.rows(port):
        row(*cells)


def pages(port):
    row("Page", "First view", "Later views")
    for cells in web_pages.rows(port):
        row(*cells)


def thousand(_):
    many_steps.report(row)


PARTS = [
    *(peers, realistic, released, scale, growth, budget, start, gateway, watchers, traces),
    *(pages, sandboxes, tasks, evolvability, workspaces, thousand),
]

if __name__ == "__main__":
    argv = [sys.executable, "-m", "tests.perf.provider"]
    with (
        subprocess.Popen(argv, stdout=subprocess.PIPE) as provider,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(provider.kill)
        port = int(provider.stdout.readline())
        for part in PARTS:
            if part.__name__ in sys.argv or not sys.argv[1:]:
                part(port)
