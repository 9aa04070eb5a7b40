"""The commands that start a run."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options


class TestStage(enum.StrEnum):
    base = "base"
    all = "all"


def run(
    benchmark: options.Benchmark,
    script: Annotated[
        str | None, typer.Argument(metavar="SCRIPT", help="Short for --agent SCRIPT.")
    ] = None,
    agents: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            metavar="AGENT",
            help="claude-code, codex or mini-swe-agent, each with an optional :MODEL; a script, "
            "openai:MODEL, anthropic:MODEL, a URL, python:MODULE:FUNCTION, "
            "reference[:NAME] or a .yaml file; may be repeated.",
        ),
    ] = None,
    judge: options.Judge = None,
    self_report: options.SelfReport = False,
    notes: options.Notes = None,
    tags: Annotated[
        list[str] | None,
        typer.Option("--tag", metavar="TAG", help="Only a suite's cases with it; may be repeated."),
    ] = None,
    extenders: options.Extenders = None,
    attempts: options.Attempts = None,
    repeat: options.Repeat = 1,
    concurrency: options.Concurrency = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    prices: options.Prices = None,
    fail_under: options.FailUnder = None,
    tester: options.Tester = None,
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
    proctor run support-agent
    proctor run cases.csv --agent openai:gpt-4o-mini --agent http://localhost:8000/chat
    proctor run todolist-easy --agent reference:tidy --agent reference:tangled
    proctor run room-booking --agent claude-code --tester anthropic:claude-sonnet-4-5
    proctor run express-cache --agent terse.yaml --agent thorough.yaml --judge openai:gpt-5
    proctor run my-challenge/ build.sh --extender extend.sh --attempts 2
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, server, sandbox, headed)
    submission.evaluate([*filter(None, [script]), *(agents or [])], judge, tags or [])
    submission.annotate(self_report, notes)
    submission.extend(extenders or [], attempts)
    submission.limit(repeat, concurrency, timeout, budget, prices)
    submission.test(tester, port, tests_at_once)
    submission.execute(json, playwright_out_dir, fail_under, detach)


def existing(
    benchmark: options.Benchmark,
    code_dir: options.CodeDir,
    extenders: options.Extenders = None,
    attempts: options.Attempts = None,
    repeat: options.Repeat = 1,
    concurrency: options.Concurrency = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    prices: options.Prices = None,
    fail_under: options.FailUnder = None,
    tester: options.Tester = None,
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
    submission.extend(extenders or [], attempts)
    submission.limit(repeat, concurrency, timeout, budget, prices)
    submission.test(tester, port, tests_at_once)
    submission.execute(json, playwright_out_dir, fail_under, detach)


def refactor(
    benchmark: options.Benchmark,
    agents: Annotated[
        list[str], typer.Option("--agent", metavar="AGENT", help="Who refactors; may be repeated.")
    ],
    extenders: options.Extenders = None,
    attempts: options.Attempts = None,
    repeat: options.Repeat = 1,
    concurrency: options.Concurrency = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    prices: options.Prices = None,
    fail_under: options.FailUnder = None,
    tester: options.Tester = None,
    port: options.Port = None,
    tests_at_once: options.TestsAtOnce = 4,
    playwright_out_dir: options.PlaywrightOutDir = None,
    headed: options.Headed = False,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Let agents refactor the premade program, and show their gain over it.

    \b
    proctor refactor room-booking --agent claude-code --tester anthropic:claude-sonnet-4-5
    proctor refactor todolist-easy --agent reference:tidy
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, server, sandbox, headed)
    submission.evaluate(agents, None, [])
    submission.set_mode("refactor")
    submission.extend(extenders or [], attempts)
    submission.limit(repeat, concurrency, timeout, budget, prices)
    submission.test(tester, port, tests_at_once)
    submission.execute(json, playwright_out_dir, fail_under, detach)


def grade(
    benchmark: options.Benchmark,
    response_files: Annotated[
        list[Path], typer.Argument(metavar="RESPONSE_FILE", help="One or more, as text.")
    ],
    judge: options.Judge = None,
    system_prompt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The chat's own, whose tokens count.")
    ] = None,
    self_report: options.SelfReport = False,
    notes: options.Notes = None,
    budget: options.Budget = None,
    prices: options.Prices = None,
    fail_under: options.FailUnder = None,
    sandbox: options.Sandbox = None,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Score a response that was pasted from any chat, on a rubric.

    \b
    proctor grade express-cache answer.md --judge anthropic:claude-sonnet-4-5
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, server, sandbox, headed=False)
    submission.evaluate([], judge, [])
    submission.paste(response_files, system_prompt)
    submission.annotate(self_report, notes)
    submission.limit(1, None, None, budget, prices)
    submission.execute(json, None, fail_under, detach)


def test(
    benchmark: options.Benchmark,
    code_dir: options.CodeDir,
    stage: Annotated[TestStage, typer.Option(help="Which tests to run.")] = TestStage.all,
    tester: options.Tester = None,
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
    submission.test(tester, port, tests_at_once)
    submission.execute(json, playwright_out_dir)
