"""Says how each test of a benchmark will run."""

import dataclasses
import itertools
import textwrap
from collections.abc import Sequence

from proctor.display import one_line
from proctor.kinds import kind_named
from proctor.v1.benchmark_pb2 import Benchmark

Row = dict[str, str]


def tests_of(benchmark: Benchmark) -> list[Row]:
    tests = kind_named(benchmark.kind_name).commands().outline(benchmark).tests
    return [{"benchmark": benchmark.name, **dataclasses.asdict(test)} for test in tests]


def as_text(rows: Sequence[Row]) -> str:
    blocks = []
    for benchmark, tests in itertools.groupby(rows, lambda row: row["benchmark"]):
        blocks.append(one_line(benchmark))
        for test in tests:
            details = (one_line(text, 5000) for text in (test["check"], f"Runs {test['how']}."))
            lines = [line for text in details for line in textwrap.wrap(text, 94)]
            heading = f"  {one_line(test['name'])} ({test['stage']})"
            blocks.append("\n".join([heading, *(f"    {line}" for line in lines)]))
    return "\n\n".join(blocks)
