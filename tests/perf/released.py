"""The part of the benchmark that runs today's code and the latest release's by turns."""

import compileall
import tempfile
from pathlib import Path

from tests.compatibility.releases import RELEASES, TODAY, unpack
from tests.perf.measuring import PROCTOR, cost_of, environment, medians, write_cases
from tests.support.command import TODOLIST

DEMO = "run", "todolist-easy", "--agent", "reference:tidy", "--agent", "reference:tangled"
_EXTRA_SANDBOXES = 40


def rows(port):
    with tempfile.TemporaryDirectory() as folder:
        versions = {"today": TODAY, "released": unpack(RELEASES[-1], Path(folder, "released"))}
        compileall.compile_dir(Path(folder, "released"), quiet=2)

        def by_turns(turns, *words):
            """Returns the median cost of a command for each version, in a home of its own."""
            costs = {name: [] for name in versions}
            for _ in range(turns):
                for name, version in versions.items():
                    variables = environment(f"{folder}/{name}-home", port) | version.variables
                    costs[name].append(cost_of([PROCTOR, *words], folder, variables))
            return [medians(each) for each in costs.values()]

        def sandboxes(count):
            write_cases(folder, count)
            return by_turns(3, "run", "cases.csv", "agent.sh")

        Path(folder, "agent.sh").write_text("echo Hello")
        pairs = zip(sandboxes(1), sandboxes(1 + _EXTRA_SANDBOXES), strict=True)
        extra = [(many.cpu_seconds - one.cpu_seconds) / _EXTRA_SANDBOXES for one, many in pairs]
        yield _row("CPU for a local sandbox's start and end", *extra)
        support = by_turns(5, "run", "support-agent")
        yield _row("`proctor run support-agent`", *(each.seconds for each in support))
        program = TODOLIST / "references/tidy/program"
        by_turns(1, "test", "todolist-easy", program, "--stage", "base")  # warms the installs
        yield _row("The warm demo", *(each.seconds for each in by_turns(1, *DEMO)))


def _row(name, today, released):
    return name, f"{today:.3g} s", f"{released:.3g} s", f"{today / released:.2f}"
