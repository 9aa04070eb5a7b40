"""`proctor grade`"""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options
from proctor.cli.options import JUDGING, SCORING, Choices, taking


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
