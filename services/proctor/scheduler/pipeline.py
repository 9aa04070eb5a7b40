"""What the scheduler needs of a benchmark kind."""

from collections.abc import Iterator
from typing import Protocol

from proctor.scheduler.artifacts import ArtifactFolder
from proctor.scheduler.journal import Journal
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.trial_pb2 import Trial


class Pipeline(Protocol):
    max_score: float

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactFolder) -> None:
        """Raises BadInput if the spec does not suit the benchmark."""

    def trials(self) -> Iterator[Trial]:
        """Every trial, numbered and not yet run. Always in the same order."""

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        """Returns the trial with its outcome. After a crash it is called again."""
