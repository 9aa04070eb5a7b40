"""What the `proctor` command says about a suite."""

from pathlib import Path

from proctor.kinds.commands import Commands, ListedTest, Outline
from proctor.kinds.suite.descriptions import describe_expectation
from proctor.messages import percent
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.suite_pb2 import Case
from proctor.v1.trial_pb2 import Trial


class SuiteCommands(Commands):
    def outline(self, benchmark: Benchmark) -> Outline:
        cases = benchmark.suite.cases
        needs_judge = any(map(_needs_judge, cases))
        return Outline(
            counts={"case": len(cases), "expectation": sum(len(c.expectations) for c in cases)},
            tests=[_listed(case) for case in cases],
            remarks=["It needs --judge."] if needs_judge else [],
            takes_judge=needs_judge,
            needs_judge=needs_judge,
        )

    def progress_line(self, trial: Trial) -> str:
        result = f"accuracy {percent(trial.score)}" if trial.HasField("score") else trial.reason
        return f"{trial.agent}, {trial.case_id}: {result}"

    def first_command(self, folder: Path, file_count: int) -> list[str]:
        return ["run", str(folder), "--agent", str(folder / "agent.sh")]


def _listed(case: Case) -> ListedTest:
    check = "; ".join(map(describe_expectation, case.expectations))
    how = "by a judge, in part" if _needs_judge(case) else "by its expectations"
    return ListedTest(case.id, "case", check, how)


def _needs_judge(case: Case) -> bool:
    return any(expectation.HasField("judge") for expectation in case.expectations)
