"""`proctor existing`"""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli import options
from proctor.cli.options import EXTENDING, SCORING, TESTING, RunOptions, with_options


@with_options("encoding", *EXTENDING, *TESTING, *SCORING)
def existing(
    run_options: RunOptions,
    benchmark: options.Benchmark,
    code_dirs: Annotated[
        list[Path],
        typer.Argument(
            metavar="CODE_DIR...",
            help="A program's folder. Further ones are compared with the first.",
        ),
    ],
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse", help="Exit with 1 if a program is dearer to extend than the first."
        ),
    ] = False,
) -> None:
    """Score code that already exists, by how easily it is extended.

    The benchmark is a challenge, or a folder of them.

    \b
    proctor existing todolist-easy ./my-app --extender extend.sh
    proctor existing challenges/ before/ after/ --fail-if-worse
    """
    from proctor.cli import series
    from proctor.cli.submission import Submission
    from proctor.client.challenges import Challenges
    from proctor.client.inputs import folder_of, members_of

    members = members_of(benchmark)
    submissions = [Submission(each, run_options) for each in members or [benchmark]]
    for submission in submissions:
        submission.add_programs(code_dirs, Challenges.at(folder_of(benchmark), code_dirs))
        submission.spec.extension.fail_if_worse = fail_if_worse
    if members:
        series.execute(submissions, run_options)
    submissions[0].execute()
