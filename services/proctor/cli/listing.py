"""Says how each test of a benchmark will run."""

import itertools
import textwrap
from collections.abc import Sequence

from proctor.display import one_line
from proctor.messages import describe_expectation, stage_name
from proctor.v1.benchmark_pb2 import STAGE_BASE, Benchmark, Test
from proctor.v1.rubric_pb2 import Criterion

Row = dict[str, str]


def tests_of(benchmark: Benchmark) -> list[Row]:
    cases = [
        {
            "name": case.id,
            "stage": "case",
            "check": "; ".join(map(describe_expectation, case.expectations)),
            "how": "by a judge, in part"
            if any(each.HasField("judge") for each in case.expectations)
            else "by its expectations",
        }
        for case in benchmark.suite.cases
    ]
    tests = [
        {
            "name": test.name,
            "stage": stage_name(test.stage),
            "check": test.command or test.browser.check,
            "how": _how(test),
        }
        for test in benchmark.evolvability.test_plan.tests
    ]
    criteria = [
        {"name": each.name, "stage": dimension.name, "check": each.ask, "how": _how_decided(each)}
        for dimension in benchmark.rubric.dimensions
        for each in dimension.criteria
    ]
    return [{"benchmark": benchmark.name, **row} for row in (*cases, *tests, *criteria)]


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


def _how_decided(criterion: Criterion) -> str:
    if criterion.measure:
        return f"by counting {criterion.measure}"
    probes = ", ".join([*criterion.probes, *criterion.refuted_by])
    return f"by probing {probes}, and else by the judge" if probes else "by the judge"


def _how(test: Test) -> str:
    browser = test.browser
    if test.command:
        return "as a command"
    if browser.script and browser.exact:
        return "by its script, which is final on any program"
    if not browser.check:
        return "by its script. It has no check, so on other interfaces it is UNSCORED"
    model = "by the --tester model"
    if browser.per_control:
        model += f", once for each control that changes {browser.per_control}, discovered afresh"
        return f"by its script on the references; elsewhere {model}" if browser.script else model
    if test.stage == STAGE_BASE:
        model += ", whose recording is replayed on the attempts"
    return f"by its script; where that does not fit, {model}" if browser.script else model
