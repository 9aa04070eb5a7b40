"""`proctor refactor`"""

from typing import Annotated

import typer

from proctor.cli import options
from proctor.cli.options import EXTENDING, SCORING, TESTING, RunOptions, with_options


@with_options("encoding", *EXTENDING, *TESTING, *SCORING)
def refactor(
    run_options: RunOptions,
    benchmark: options.Benchmark,
    agents: Annotated[
        list[str],
        typer.Option("--agent", metavar="AGENT", help="An agent that refactors; may be repeated."),
    ],
) -> None:
    """Let agents refactor the premade program, and show their gain over it.

    \b
    proctor refactor room-booking --agent claude-code --tester anthropic:claude-sonnet-5-5
    proctor refactor todolist-easy --agent reference:tidy
    """
    from proctor.cli.submission import Submission

    Submission(benchmark, run_options, agents, mode="refactor").execute()
