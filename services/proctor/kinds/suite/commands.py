"""What the `proctor` command says about a suite."""

from pathlib import Path

from proctor.kinds.commands import Commands, ListedTest, Outline
from proctor.kinds.suite.descriptions import describe_expectation, needs_judge
from proctor.messages import percent
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.suite_pb2 import Case
from proctor.v1.trial_pb2 import Trial


class SuiteCommands(Commands):
    def outline(self, benchmark: Benchmark) -> Outline:
        cases = benchmark.suite.cases
        has_judge = any(map(needs_judge, cases))
        has_user = any(case.question.HasField("user") for case in cases)
        needed = [flag for flag, is_due in (("--judge", has_judge), ("--user", has_user)) if is_due]
        return Outline(
            counts={"case": len(cases), "expectation": sum(len(c.expectations) for c in cases)},
            tests=map(_listed, cases),
            remarks=[f"It needs {' and '.join(needed)}."] if needed else [],
            takes_judge=has_judge,
            needs_judge=has_judge,
            needs_user=has_user,
        )

    def progress_line(self, trial: Trial) -> str:
        result = f"accuracy {percent(trial.score)}" if trial.HasField("score") else trial.reason
        return f"{trial.agent}, {trial.case_id}: {result}"

    def first_command(self, folder: Path, file_count: int) -> list[str]:
        return ["run", str(folder), "--agent", str(folder / "agent.sh")]


def _listed(case: Case) -> ListedTest:
    check = "; ".join(map(describe_expectation, case.expectations))
    how = "by a judge, in part" if needs_judge(case) else "by its expectations"
    return ListedTest(case.id, "case", check, how)
