"""Writes a failure as a benchmark with one test, so that a person can reproduce it."""

import io
from collections.abc import Sequence

from ruamel.yaml import YAML

from proctor.loader import scripts
from proctor.v1.benchmark_pb2 import ACTION_EXPECT, App, Assertion, BrowserStep, Target, Test
from proctor.v1.trial_pb2 import TestResult

_HEADING = """\
# The steps that led to a failure. To watch them:
#   proctor test script.yaml PROGRAM_FOLDER --headed --port 3000
"""
_PAGE_SHOWS = BrowserStep(
    action=ACTION_EXPECT, target=Target(css="html"), assertion=Assertion(visible=True)
)


def as_benchmark(test: Test, result: TestResult, steps: Sequence[BrowserStep], app: App) -> str:
    if not steps or steps[-1].action != ACTION_EXPECT:
        steps = [*steps, _PAGE_SHOWS]  # a browser script must have an assertion
    only_test = {
        "name": result.name,
        "stage": "base",
        "check": test.browser.check or result.name,
        "exact": True,
        "timeout": test.timeout_seconds,
        "script": [scripts.as_data(step) for step in steps],
    }
    commands = {"start": app.start}
    if not app.detects_install:
        commands["install"] = app.install
    if app.image.name:
        commands["image"] = app.image.name
    document = {
        "kind": "evolvability",
        "description": result.reason,
        "app": commands | {"start_timeout": app.start_timeout_seconds},
        "tests": [only_test],
    }
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100
    yaml.dump(document, text)
    return _HEADING + text.getvalue()
