"""Plans the attempts on each program of an evolvability run, and rejects invalid runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proctor import changes
from proctor.display import plural
from proctor.errors import BadInput
from proctor.scheduler.runs import checks
from proctor.scheduler.runs.pipeline import reference_of
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.v1.agent_pb2 import Agent, BundledAgent, ReferenceAgent
from proctor.v1.benchmark_pb2 import STAGE_FEATURE, Benchmark, StoredChange
from proctor.v1.run_pb2 import RUN_MODE_TEST, RunSpec
from proctor_supervisor.archive import MAX_WORKSPACE_BYTES

_DEFAULT_EXTENDERS = "claude-code", "codex"
_DEFAULT_ATTEMPTS = 3


@dataclass(frozen=True)
class PlannedAttempt:
    position: int  # among all the attempts on the same program, counted from 1
    extender: Agent
    number: int
    stored_changes: Sequence[StoredChange]  # one for each feature, if the extender is a reference

    def __str__(self) -> str:
        if self.stored_changes:
            return self.stored_changes[0].name
        return f"{self.extender.name} #{self.number}"


def plan_attempts(
    benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore
) -> dict[str, list[PlannedAttempt]]:
    """Returns the planned attempts, keyed by the name of the agent whose program they extend."""
    for agent in (*spec.agents, *spec.extension.extenders):
        if agent.WhichOneof("kind") not in ("script", "reference", "existing"):
            raise BadInput(
                f"'{agent.name}' writes no files; use a script, or an agent such as codex",
                field="spec.agents",
            )
    if any(extender.HasField("existing") for extender in spec.extension.extenders):
        raise BadInput(
            "an existing program cannot be an extender", field="spec.extension.extenders"
        )
    for agent in spec.agents:
        if agent.HasField("reference"):
            reference_of(agent, benchmark)
    stages = {test.stage for test in benchmark.evolvability.test_plan.tests}
    if spec.mode == RUN_MODE_TEST:
        if spec.testing.stage and spec.testing.stage not in stages:
            raise BadInput("the benchmark has no test of that stage", field="spec.testing.stage")
        updates = len(benchmark.evolvability.update_prompts)
        if not 0 <= spec.testing.update <= updates:
            raise BadInput(
                f"the benchmark has {plural(updates, 'update')}", field="spec.testing.update"
            )
        return {agent.name: [] for agent in spec.agents}
    if STAGE_FEATURE not in stages:
        raise BadInput(
            "the benchmark has no test with 'stage: feature', so changing nothing would earn "
            "full points",
            field="spec.benchmark",
        )
    plans = {}
    for name, extenders in _extenders(benchmark, spec, artifacts).items():
        attempts = _attempts(extenders, spec.extension.attempts, benchmark)
        plans[name] = [PlannedAttempt(n, *each) for n, each in enumerate(attempts, start=1)]
    return plans


def _extenders(
    benchmark: Benchmark, spec: RunSpec, artifacts: ArtifactStore
) -> dict[str, Sequence[Agent]]:
    if named := spec.extension.extenders:
        return {agent.name: named for agent in spec.agents}
    own = {agent.name: _stored_extender(agent, benchmark, artifacts) for agent in spec.agents}
    defaults = spec.extension.default_extenders
    if not all(own.values()):
        # A gain means nothing unless the control and the other programs get the same extenders.
        if any(agent.control for agent in spec.agents):
            own = dict.fromkeys(own)
        if not defaults:
            defaults.extend(Agent(bundled=BundledAgent(name=name)) for name in _DEFAULT_EXTENDERS)
        checks.resolve_agents(defaults, "spec.extension.default_extenders", spec, artifacts)
    return {name: [stored] if stored else defaults for name, stored in own.items()}


def _stored_extender(agent: Agent, benchmark: Benchmark, artifacts: ArtifactStore) -> Agent | None:
    name = ""
    if agent.HasField("reference"):
        name = reference_of(agent, benchmark).name
    elif agent.HasField("existing"):
        files = artifacts.get_files(agent.existing.workspace_digest, "spec", MAX_WORKSPACE_BYTES)
        found = changes.fingerprint(files)
        same = [
            each
            for each in benchmark.references
            if each.fingerprint == found
            # Equal fingerprints are not enough: they omit source that is named like build output.
            if not changes.differs(artifacts.get_files(each.workspace_digest, "spec"), files)
        ]
        same.sort(key=lambda each: sum(change.planted_bug for change in each.changes))
        name = same[0].name if same else ""
    return Agent(name=f"reference:{name}", reference=ReferenceAgent(name=name)) if name else None


def _attempts(
    extenders: Sequence[Agent], each: int, benchmark: Benchmark
) -> Iterator[tuple[Agent, int, Sequence[StoredChange]]]:
    for extender in extenders:
        if not extender.HasField("reference"):
            yield from ((extender, n + 1, ()) for n in range(each or _DEFAULT_ATTEMPTS))
            continue
        stored = _chains(extender, benchmark)
        if len(stored) < (each or 1):
            raise BadInput(
                f"{extender.name} has {plural(len(stored), 'stored change')}, "
                f"which is too few for {plural(each or 1, 'attempt')}",
                field="spec.extension.attempts",
            )
        yield from ((extender, n + 1, change) for n, change in enumerate(stored[: each or None]))


def _chains(extender: Agent, benchmark: Benchmark) -> list[list[StoredChange]]:
    """Returns each of a reference's stored ways to add all the features."""
    stored = reference_of(extender, benchmark, "spec.extension.extenders").changes
    if not benchmark.evolvability.update_prompts[1:]:
        return [[change] for change in stored]
    chains: dict[str, list[StoredChange]] = {}
    for change in stored:
        if not change.planted_bug:
            chains.setdefault(change.name, []).append(change)
    return list(chains.values())
