"""`proctor existing`"""

from proctor.cli import options
from proctor.cli.options import EXTENDING, SCORING, TESTING, Choices, taking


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
