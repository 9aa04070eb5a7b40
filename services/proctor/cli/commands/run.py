"""`proctor run`"""

from typing import Annotated

import typer

from proctor.cli import options
from proctor.cli.options import (
    EXTENDING,
    JUDGING,
    SCORING,
    TASKS,
    TESTING,
    RunOptions,
    with_options,
)


@with_options(*JUDGING, "user", "tags", *TASKS, "encoding", *EXTENDING, *TESTING, *SCORING)
def run(
    run_options: RunOptions,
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
            "PROVIDER:MODEL, a URL, python:MODULE:FUNCTION, VENV/bin/python:MODULE:FUNCTION, "
            "reference[:NAME] or a .yaml file; may be repeated.",
        ),
    ] = None,
) -> None:
    """Evaluate agents on a benchmark, or on each in a folder of them.

    \b
    proctor run support-agent
    proctor run support-desk --agent .venv/bin/python:app:agent
    proctor run support-agent --agent bot.yaml --baseline main.json
    proctor run cases.csv --agent openai:gpt-6-luna --agent http://localhost:8000/chat
    proctor run coding-tasks --agent claude-code --agent codex --repeat 5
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
        series.execute([Submission(member, run_options, named) for member in members], run_options)
    Submission(benchmark, run_options, named).execute()
