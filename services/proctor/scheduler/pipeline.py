"""What the scheduler needs of a benchmark kind."""

import itertools
from collections.abc import Iterator
from typing import ClassVar, Protocol

from proctor.display import one_line, suggestion
from proctor.errors import BadInput
from proctor.scheduler.artifacts import ArtifactStore
from proctor.scheduler.journal import Journal
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import Benchmark, Reference
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.trial_pb2 import Trial


class Pipeline(Protocol):
    max_score: float
    concurrency: ClassVar[int]  # by default, like the next
    timeout_seconds: ClassVar[int]
    trial_usd: ClassVar[float]  # what a budget expects a trial to cost, until one has ended

    def __init__(self, benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore) -> None:
        """Adds its kind's defaults to the spec. Raises BadInput if that does not suit it."""

    def agents_to_check(self) -> list[Agent]:
        """Those that the runner can try out first: the very objects that `run` will send it."""

    def trials(self) -> Iterator[Trial]:
        """Every trial, numbered and not yet run. Always in the same order."""

    async def run(self, trial: Trial, journal: Journal) -> Trial:
        """Returns the trial with its outcome. After a crash it is called again."""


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
