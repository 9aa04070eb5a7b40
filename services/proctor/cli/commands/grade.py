"""`proctor grade`"""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options
from proctor.cli.options import JUDGING, SCORING, RunOptions, with_options


@with_options("encoding", *JUDGING, *SCORING)
def grade(
    run_options: RunOptions,
    benchmark: options.Benchmark,
    response_files: Annotated[
        list[Path], typer.Argument(metavar="RESPONSE_FILE", help="One or more text files.")
    ],
    system_prompt: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The chat's system prompt. Its tokens count too."),
    ] = None,
) -> None:
    """Score a response that was pasted from any chat, on a rubric.

    \b
    proctor grade express-cache answer.md --judge anthropic:claude-sonnet-5-5
    """
    from proctor.cli.reading import reading_files
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, run_options)
    with reading_files(run_options.encoding):
        submission.spec.agents.extend(
            submission.inputs.pasted(path, system_prompt) for path in response_files
        )
    submission.execute()
