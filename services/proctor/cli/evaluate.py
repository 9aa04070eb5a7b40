"""The commands that start a run."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options
from proctor.cli.options import EXTENDING, JUDGING, SCORING, TESTING, Choices, taking


class TestStage(enum.StrEnum):
    base = "base"
    all = "all"


@taking(*JUDGING, "tags", "encoding", *EXTENDING, *TESTING, *SCORING)
def run(
    chosen: Choices,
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
            "PROVIDER:MODEL, a URL, python:MODULE:FUNCTION, "
            "reference[:NAME] or a .yaml file; may be repeated.",
        ),
    ] = None,
) -> None:
    """Evaluate agents on a benchmark, or on each in a folder of them.

    \b
    proctor run support-agent
    proctor run support-agent --agent bot.yaml --baseline main.json
    proctor run cases.csv --agent openai:gpt-6-luna --agent http://localhost:8000/chat
    proctor run todolist-easy --agent reference:tidy --agent reference:tangled
    proctor run room-booking --agent claude-code --tester anthropic:claude-sonnet-5-5
    proctor run express-cache --agent terse.yaml --agent thorough.yaml --judge openai:gpt-6.1-sol
    proctor run my-challenge/ build.sh --extender extend.sh --attempts 2
    proctor run evolvability --agent claude-code --agent codex --dry-run
    """
    from proctor.cli import series
    from proctor.cli.submission import Submission
    from proctor.client.inputs import members_of

    named, members = [*filter(None, [script]), *(agents or [])], members_of(benchmark)
    if members:
        series.execute([Submission(member, chosen, named) for member in members], chosen)
    Submission(benchmark, chosen, named).execute()


@taking("encoding", *EXTENDING, *TESTING, *SCORING)
def existing(chosen: Choices, benchmark: options.Benchmark, code_dir: options.CodeDir) -> None:
    """Score code that already exists, by how easily it is extended.

    \b
    proctor existing todolist-easy ./my-app --extender extend.sh
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, chosen)
    submission.take(code_dir)
    submission.execute()


@taking("encoding", *EXTENDING, *TESTING, *SCORING)
def refactor(
    chosen: Choices,
    benchmark: options.Benchmark,
    agents: Annotated[
        list[str], typer.Option("--agent", metavar="AGENT", help="Who refactors; may be repeated.")
    ],
) -> None:
    """Let agents refactor the premade program, and show their gain over it.

    \b
    proctor refactor room-booking --agent claude-code --tester anthropic:claude-sonnet-5-5
    proctor refactor todolist-easy --agent reference:tidy
    """
    from proctor.cli.submission import Submission

    Submission(benchmark, chosen, agents, mode="refactor").execute()


@taking("encoding", *JUDGING, *SCORING)
def grade(
    chosen: Choices,
    benchmark: options.Benchmark,
    response_files: Annotated[
        list[Path], typer.Argument(metavar="RESPONSE_FILE", help="One or more, as text.")
    ],
    system_prompt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The chat's own, whose tokens count.")
    ] = None,
) -> None:
    """Score a response that was pasted from any chat, on a rubric.

    \b
    proctor grade express-cache answer.md --judge anthropic:claude-sonnet-5-5
    """
    from proctor.cli.submission import Submission, reading_files

    submission = Submission(benchmark, chosen)
    with reading_files(chosen.encoding):
        submission.spec.agents.extend(
            submission.inputs.pasted(path, system_prompt) for path in response_files
        )
    submission.execute()


@taking("encoding", *TESTING)
def test(
    chosen: Choices,
    benchmark: options.Benchmark,
    code_dir: options.CodeDir,
    stage: Annotated[TestStage, typer.Option(help="Which tests to run.")] = TestStage.all,
) -> None:
    """Run a benchmark's tests on a program, and score nothing.

    \b
    proctor test todolist-easy ./my-app --stage base --playwright-out-dir failures
    """
    from proctor.cli.submission import Submission
    from proctor.v1.benchmark_pb2 import STAGE_BASE

    submission = Submission(benchmark, chosen, mode="test")
    submission.take(code_dir)
    if stage is TestStage.base:
        submission.spec.testing.stage = STAGE_BASE
    submission.execute()
