"""`proctor existing`"""

from proctor.cli import options
from proctor.cli.options import EXTENDING, SCORING, TESTING, RunOptions, with_options


@with_options("encoding", *EXTENDING, *TESTING, *SCORING)
def existing(
    run_options: RunOptions, benchmark: options.Benchmark, code_dir: options.CodeDir
) -> None:
    """Score code that already exists, by how easily it is extended.

    \b
    proctor existing todolist-easy ./my-app --extender extend.sh
    """
    from proctor.cli.submission import Submission

    submission = Submission(benchmark, run_options)
    submission.add_program(code_dir)
    submission.execute()
