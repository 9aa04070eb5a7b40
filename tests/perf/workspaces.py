"""The memory that an evolvability run with 4 attempts takes, when its workspace is large."""

import json
import tempfile
from pathlib import Path

from tests.perf.measuring import PROCTOR, cost_of, environment
from tests.support.folders import BUILDS, EXTENDS, GREETER, write

# What the builder adds to its program, given a number of megabytes.
SHAPES = {
    "2 binary files": "for n in 1 2; do head -c $(({} * 500000)) /dev/urandom > $n.bin; done\n",
    "10,000 text files": "mkdir data; base64 /dev/urandom | head -c {0}000000 | "
    "split -a 4 -b {0}00 - data/\n",
}


def cost(port, shape, megabytes, attempts=4):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "greeter"), GREETER)
        builds = BUILDS + SHAPES[shape].format(megabytes)
        write(Path(folder), {"build.sh": builds, "extend.sh": EXTENDS})
        agents = "--agent", "build.sh", "--extender", "extend.sh"
        argv = [PROCTOR, "run", "greeter", *agents, "--attempts", str(attempts), "--json"]
        found = cost_of(argv, folder, environment(folder, port))
    (trial,) = json.loads(found.output)["trials"]
    assert [attempt["points"] for attempt in trial["attempts"]] == [9] * attempts, trial
    return found


def rows(port):
    for shape in SHAPES:
        found = cost(port, shape, 100)
        times = f"{found.seconds:.0f} s, and {found.cpu_seconds:.0f} s of CPU"
        yield f"A 100 MB workspace of {shape}", f"{found.peak_mib:.0f} MiB, {times}"
