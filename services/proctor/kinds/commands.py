"""What the `proctor` command needs from a benchmark kind."""

import abc
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from proctor.errors import BadInput
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.rubric_pb2 import Sheet
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.task_pb2 import Environment
from proctor.v1.trial_pb2 import Trial
from proctor_supervisor import archive, snapshot


@dataclass(frozen=True)
class ListedTest:
    """One row of `proctor list-tests`."""

    name: str
    stage: str
    check: str
    how: str


@dataclass(frozen=True)
class Outline:
    """What one benchmark contains, and what a run of it needs."""

    counts: dict[str, int]  # keyed by a singular noun, such as {"case": 25}
    tests: Iterable[ListedTest]  # can be read once
    remarks: list[str] = field(default_factory=list)  # sentences for `proctor validate` to print
    has_programs_to_validate: bool = False
    takes_judge: bool = False
    needs_judge: bool = False
    needs_user: bool = False
    app_start_command: str = ""  # empty unless its programs are web apps
    may_need_tester_model: bool = False
    needs_node: bool = False
    counts_tokens: bool = False


class Commands(abc.ABC):
    @abc.abstractmethod
    def outline(self, benchmark: Benchmark) -> Outline: ...

    @abc.abstractmethod
    def progress_line(self, trial: Trial) -> str:
        """Describes a finished trial. The trial comes from an event, so it lacks its long texts."""

    @abc.abstractmethod
    def first_command(self, folder: Path, file_count: int) -> list[str]:
        """Returns the arguments that `proctor init` suggests once it has written the files."""

    def starter_files(self, starter: Path, destination: Path) -> dict[str, bytes]:
        """Returns the files that `proctor init` writes into `destination`."""
        files = archive.read_folder(starter, lambda *_: snapshot.CACHES)
        return {name: entry.data for name, entry in files.items()}

    def files_from_commits(
        self, revisions: Sequence[str], image: str
    ) -> tuple[archive.Files, list[str]]:
        """Returns the files that `proctor init --from-commit` writes, and remarks on them."""
        raise BadInput("--from-commit makes a task; use `proctor init task`")

    def images(self, benchmark: Benchmark, spec: RunSpec) -> list[tuple[str, Environment]]:
        """Returns the environments that have their own image, each with its task's name."""
        return []

    def read_sheet(self, path: Path) -> Sheet:
        """Reads the filled-in scoring sheet that `proctor rescore --sheet` names."""
        raise BadInput("this run's kind of benchmark has no scoring sheet")
