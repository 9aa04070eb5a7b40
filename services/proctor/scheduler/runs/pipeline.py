"""What the scheduler needs from a benchmark kind."""

import abc
import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar

from google.protobuf.message import Message

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.scheduler.runs.journal import Journal
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import Benchmark, Reference
from proctor.v1.review_pb2 import Review
from proctor.v1.rubric_pb2 import Sheet
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.runner_pb2 import CheckAgentRequest
from proctor.v1.trial_pb2 import Trial


class Pipeline(abc.ABC):
    max_score: float
    concurrency: ClassVar[int]  # the default for a run
    timeout_seconds: ClassVar[int]  # the default for a run
    repeats: ClassVar[int] = 1  # the default for a run
    trial_usd: ClassVar[float]  # a budget's estimate of a trial's cost, until one has ended
    # A run that names no agent evaluates the benchmark's default reference.
    defaults_to_reference: ClassVar[bool] = False
    # Whether the kind accepts pasted responses, scoring sheets and self-reports.
    grades_responses: ClassVar[bool] = False
    simulates_users: ClassVar[bool] = False
    selects_tasks: ClassVar[bool] = False

    @abc.abstractmethod
    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        """Adds the kind's defaults to the spec. Raises BadInput if the spec does not suit it."""

    @abc.abstractmethod
    def agents_to_check(self) -> list[Agent]:
        """Returns the agents to try before the run: the same objects that `run` will send."""

    def runner_checks(self) -> list[tuple[str, Message]]:
        """Returns the methods of RunnerService, and their requests, that must succeed first."""
        return [("CheckAgent", CheckAgentRequest(agent=each)) for each in self.agents_to_check()]

    @abc.abstractmethod
    def trials(self) -> Iterator[Trial]:
        """Yields every trial, numbered and not yet run, always in the same order."""

    @abc.abstractmethod
    async def run(self, trial: Trial, journal: Journal) -> Trial:
        """Returns the trial with its outcome. After a crash it is called again."""

    @classmethod
    def check_sheet(cls, sheet: Sheet, run_id: str, trials: Sequence[Trial]) -> None:
        """Raises BadInput if the scoring sheet is not about these trials."""
        return

    @classmethod
    def reviews_from(cls, sheet: Sheet, run_id: str, trials: Sequence[Trial]) -> list[Review]:
        """Turns a scoring sheet's marks into reviews of these trials."""
        raise BadInput("this run's kind of benchmark has no scoring sheet", field="sheet")


def reference_of(agent: Agent, benchmark: Benchmark, field: str = "spec.agents") -> Reference:
    references = {reference.name: reference for reference in benchmark.references}
    name = agent.reference.name or benchmark.default_reference
    if name not in references:
        wanted = f"reference '{one_line(name)}'" if name else "default reference"
        hint = suggestion(name, references)
        raise BadInput(f"the benchmark has no {wanted}; {hint}", field=field)
    return references[name]


def one_task(name: str, spec: RunSpec) -> Iterator[Trial]:
    """The trials of a benchmark that has a single case."""
    pairs = itertools.product(range(1, spec.repeats + 1), spec.agents)
    for number, (repeat, agent) in enumerate(pairs, start=1):
        yield Trial(number=number, agent=agent.name, case_id=name, repeat=repeat)
