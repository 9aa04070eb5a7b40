"""What the `proctor` command says about a rubric."""

from pathlib import Path

from proctor.kinds.commands import Commands, ListedTest, Outline
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.rubric_pb2 import Criterion, Sheet
from proctor.v1.trial_pb2 import Trial


class RubricCommands(Commands):
    def outline(self, benchmark: Benchmark) -> Outline:
        rubric = benchmark.rubric
        return Outline(
            counts={"dimension": len(rubric.dimensions)},
            tests=[
                ListedTest(criterion.name, dimension.name, criterion.ask, _how_decided(criterion))
                for dimension in rubric.dimensions
                for criterion in dimension.criteria
            ],
            takes_judge=True,
            needs_node=rubric.language in ("javascript", "typescript"),
            counts_tokens=True,
        )

    def progress_line(self, trial: Trial) -> str:
        result = f"score {trial.score:g}" if trial.HasField("score") else trial.reason
        return f"{trial.agent}: {result}"

    def first_command(self, folder: Path, file_count: int) -> list[str]:
        return ["run", str(folder), "--agent", "reference"]

    def read_sheet(self, path: Path) -> Sheet:
        from proctor.kinds.rubric.load import sheets

        return sheets.load(path)


def _how_decided(criterion: Criterion) -> str:
    if criterion.measure:
        return f"by counting {criterion.measure}"
    probes = ", ".join([*criterion.probes, *criterion.refuted_by])
    return f"by probing {probes}, or else by the judge" if probes else "by the judge"
