"""Which attempts each program of an evolvability run gets. A run that makes no sense is refused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proctor import changes
from proctor.display import one_line, plural, suggestion
from proctor.errors import BadInput
from proctor.scheduler.artifacts import ArtifactFolder
from proctor.v1.agent_pb2 import Agent, ReferenceAgent
from proctor.v1.benchmark_pb2 import STAGE_FEATURE, Evolvability, Reference, StoredChange
from proctor.v1.run_pb2 import RUN_MODE_TEST, RunSpec

_DEFAULT_ATTEMPTS = 3


@dataclass(frozen=True)
class PlannedAttempt:
    position: int  # among all the attempts on its program, from 1
    extender: Agent
    number: int
    stored_change: StoredChange | None

    def __str__(self) -> str:
        if self.stored_change:
            return self.stored_change.name
        return f"{self.extender.name} #{self.number}"


def plan_attempts(
    challenge: Evolvability, spec: RunSpec, artifacts: ArtifactFolder
) -> dict[str, list[PlannedAttempt]]:
    """By the name of the agent whose program they extend."""
    for agent in spec.agents:
        if agent.HasField("reference"):
            reference_of(agent, challenge)
    stages = {test.stage for test in challenge.test_plan.tests}
    if spec.mode == RUN_MODE_TEST:
        if spec.testing.stage and spec.testing.stage not in stages:
            raise BadInput("the benchmark has no test of that stage", field="spec.testing.stage")
        return {agent.name: [] for agent in spec.agents}
    if STAGE_FEATURE not in stages:
        raise BadInput(
            "the benchmark has no test with 'stage: feature', so changing nothing would earn "
            "full points",
            field="spec.benchmark",
        )
    plans = {}
    for agent in spec.agents:
        extenders = spec.extension.extenders or [_own_changes(agent, challenge, artifacts)]
        attempts = _attempts(extenders, spec.extension.attempts, challenge)
        plans[agent.name] = [PlannedAttempt(n, *each) for n, each in enumerate(attempts, start=1)]
    return plans


def reference_of(agent: Agent, challenge: Evolvability, field: str = "spec.agents") -> Reference:
    references = {reference.name: reference for reference in challenge.references}
    name = agent.reference.name or challenge.default_reference
    if name not in references:
        wanted = f"reference '{one_line(name)}'" if name else "default reference"
        hint = suggestion(name, references)
        raise BadInput(f"the benchmark has no {wanted}; {hint}", field=field)
    return references[name]


def _own_changes(agent: Agent, challenge: Evolvability, artifacts: ArtifactFolder) -> Agent:
    name = ""
    if agent.HasField("reference"):
        name = reference_of(agent, challenge).name
    elif agent.HasField("existing"):
        found = changes.fingerprint(artifacts.get_files(agent.existing.workspace_digest, "spec"))
        name = next((each.name for each in challenge.references if each.fingerprint == found), "")
    if not name:
        raise BadInput(
            f"someone must extend the program of '{agent.name}': name a script with --extender",
            field="spec.extension.extenders",
        )
    return Agent(name=f"reference:{name}", reference=ReferenceAgent(name=name))


def _attempts(
    extenders: Sequence[Agent], each: int, challenge: Evolvability
) -> Iterator[tuple[Agent, int, StoredChange | None]]:
    for extender in extenders:
        if not extender.HasField("reference"):
            yield from ((extender, n + 1, None) for n in range(each or _DEFAULT_ATTEMPTS))
            continue
        stored = reference_of(extender, challenge, "spec.extension.extenders").changes
        if len(stored) < (each or 1):
            raise BadInput(
                f"{extender.name} has {plural(len(stored), 'stored change')}, "
                f"which is too few for {plural(each or 1, 'attempt')}",
                field="spec.extension.attempts",
            )
        yield from ((extender, n + 1, change) for n, change in enumerate(stored[: each or None]))
