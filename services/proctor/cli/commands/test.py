"""`proctor test`"""

import enum
from typing import Annotated

import typer

from proctor.cli import options
from proctor.cli.options import TESTING, RunOptions, with_options


class TestStage(enum.StrEnum):
    base = "base"
    all = "all"


@with_options("encoding", *TESTING)
def test(
    run_options: RunOptions,
    benchmark: options.Benchmark,
    code_dir: options.CodeDir,
    stage: Annotated[TestStage, typer.Option(help="Which tests to run.")] = TestStage.all,
    update: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, metavar="N", help="In a chain, test only up to this feature."
        ),
    ] = None,
) -> None:
    """Run a benchmark's tests on a program, and score nothing.

    \b
    proctor test todolist-easy ./my-app --stage base --playwright-out-dir failures
    """
    from proctor.cli.submission import Submission
    from proctor.v1.benchmark_pb2 import STAGE_BASE

    submission = Submission(benchmark, run_options, mode="test")
    submission.add_programs([code_dir])
    submission.spec.testing.update = update or 0
    if stage is TestStage.base:
        submission.spec.testing.stage = STAGE_BASE
    submission.execute()
