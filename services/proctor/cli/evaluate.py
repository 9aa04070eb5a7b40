"""The commands that start a run."""

import enum
from typing import Annotated

import typer

from proctor.cli import options


class TestStage(enum.StrEnum):
    base = "base"
    all = "all"


def run(
    benchmark: options.Benchmark,
    script: Annotated[
        str | None, typer.Argument(metavar="[SCRIPT]", help="Short for --agent SCRIPT.")
    ] = None,
    agents: Annotated[
        list[str] | None,
        typer.Option(
            "--agent", metavar="AGENT", help="A bash script or reference[:NAME]; may be repeated."
        ),
    ] = None,
    extenders: options.Extenders = None,
    attempts: options.Attempts = None,
    repeat: options.Repeat = 1,
    concurrency: options.Concurrency = 4,
    timeout: options.Timeout = 1800,
    fail_under: options.FailUnder = None,
    port: options.Port = None,
    tests_at_once: options.TestsAtOnce = 4,
    playwright_out_dir: options.PlaywrightOutDir = None,
    headed: options.Headed = False,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Evaluate agents on a benchmark.

    \b
    proctor run todolist-easy --agent reference:tidy --agent reference:tangled
    proctor run my-challenge/ build.sh --extender extend.sh --attempts 2
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, server, sandbox, headed)
    submission.evaluate([*filter(None, [script]), *(agents or [])])
    submission.extend(extenders or [], attempts, repeat, concurrency, timeout)
    submission.test(port, tests_at_once)
    submission.execute(json, playwright_out_dir, fail_under, detach)


def existing(
    benchmark: options.Benchmark,
    code_dir: options.CodeDir,
    extenders: options.Extenders = None,
    attempts: options.Attempts = None,
    repeat: options.Repeat = 1,
    concurrency: options.Concurrency = 4,
    timeout: options.Timeout = 1800,
    fail_under: options.FailUnder = None,
    port: options.Port = None,
    tests_at_once: options.TestsAtOnce = 4,
    playwright_out_dir: options.PlaywrightOutDir = None,
    headed: options.Headed = False,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Score code that already exists, by how easily it is extended.

    \b
    proctor existing todolist-easy ./my-app --extender extend.sh
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, server, sandbox, headed)
    submission.take(code_dir)
    submission.extend(extenders or [], attempts, repeat, concurrency, timeout)
    submission.test(port, tests_at_once)
    submission.execute(json, playwright_out_dir, fail_under, detach)


def test(
    benchmark: options.Benchmark,
    code_dir: options.CodeDir,
    stage: Annotated[TestStage, typer.Option(help="Which tests to run.")] = TestStage.all,
    port: options.Port = None,
    tests_at_once: options.TestsAtOnce = 4,
    playwright_out_dir: options.PlaywrightOutDir = None,
    headed: options.Headed = False,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Run a benchmark's tests on a program, and score nothing.

    \b
    proctor test todolist-easy ./my-app --stage base --playwright-out-dir failures
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, server, sandbox, headed)
    submission.take(code_dir)
    submission.only_test(base_only=stage is TestStage.base)
    submission.test(port, tests_at_once)
    submission.execute(json, playwright_out_dir)
