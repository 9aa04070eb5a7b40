"""Checks what a client asks for, before any work, and fills in the defaults."""

import secrets
from collections.abc import Sequence

from proctor import loader
from proctor.display import one_line
from proctor.errors import BadInput
from proctor.loader.folder import Folder
from proctor.scheduler.artifacts import ArtifactFolder
from proctor.scheduler.evolvability import EvolvabilityPipeline
from proctor.scheduler.pipeline import Pipeline
from proctor.v1 import run_pb2 as pb
from proctor.v1.agent_pb2 import Agent
from proctor.v1.benchmark_pb2 import Benchmark
from proctor_supervisor import archive, snapshot

_PIPELINES: dict[str, type[Pipeline]] = {"evolvability": EvolvabilityPipeline}
# Each number's default, which zero stands for, and its range.
_NUMBERS = {
    "repeats": (1, 1, 1000),
    "concurrency": (4, 1, 10_000),
    "timeout_seconds": (1800, 0.001, 7 * 86_400),
    "extension.attempts": (0, 1, 100),
    "testing.port": (0, 1024, 65_535),
    "testing.max_concurrent_tests": (4, 1, 64),
}
# Chromium refuses to open these, and the program would get the blame.
_UNSAFE_PORTS = {
    1719,
    1720,
    1723,
    2049,
    3659,
    4045,
    4190,
    5060,
    5061,
    6000,
    6566,
    6679,
    6697,
    10080,
}
_UNSAFE_PORTS.update(range(6665, 6670))


def new_run(asked: pb.RunSpec, artifacts: ArtifactFolder) -> pb.Run:
    run = pb.Run(id=secrets.token_hex(6), state=pb.RUN_STATE_RUNNING, spec=asked)
    spec = run.spec
    if not spec.benchmark.digest:
        if not spec.benchmark.name:
            raise BadInput("name a benchmark", field="spec.benchmark")
        folder = loader.read_bundled(spec.benchmark.name)
        spec.benchmark.name = folder.name
        spec.benchmark.digest = artifacts.put(archive.pack(folder.files))
    spec.benchmark.name = one_line(spec.benchmark.name) or "uploaded"
    benchmark = _load(spec, artifacts)
    _settle_numbers(spec)
    spec.mode = spec.mode or pb.RUN_MODE_EVALUATE
    if spec.mode not in pb.RunMode.values():
        raise BadInput(f"there is no mode {spec.mode}", field="spec.mode")
    if not spec.agents:
        stored = [f"--agent reference:{each.name}" for each in benchmark.evolvability.references]
        hint = f", such as {' or '.join(stored)}" if stored else " with --agent"
        raise BadInput(f"name an agent to evaluate{hint}", field="spec.agents")
    _settle_agents(spec.agents, "spec.agents", artifacts)
    _settle_agents(spec.extension.extenders, "spec.extension.extenders", artifacts)
    if any(extender.HasField("existing") for extender in spec.extension.extenders):
        raise BadInput("an existing program cannot extend", field="spec.extension.extenders")
    run.kind = str(benchmark.WhichOneof("kind"))
    pipeline = _PIPELINES[run.kind](benchmark, spec, artifacts)
    run.trial_count = sum(1 for _ in pipeline.trials())
    run.max_score = pipeline.max_score
    run.create_time.GetCurrentTime()
    return run


def pipeline_of(run: pb.Run, artifacts: ArtifactFolder) -> Pipeline:
    return _PIPELINES[run.kind](_load(run.spec, artifacts), run.spec, artifacts)


def _load(spec: pb.RunSpec, artifacts: ArtifactFolder) -> Benchmark:
    name = spec.benchmark.name
    folder = Folder(name, name, artifacts.get_files(spec.benchmark.digest, "spec.benchmark.digest"))
    try:
        benchmark = loader.load(folder)
    except BadInput as error:
        raise BadInput(str(error), field="spec.benchmark.digest") from error
    for data in folder.artifacts.values():
        artifacts.put(data)
    return benchmark


def _settle_numbers(spec: pb.RunSpec) -> None:
    for path, (default, least, most) in _NUMBERS.items():
        part, _, name = path.rpartition(".")
        message = getattr(spec, part) if part else spec
        if not (value := getattr(message, name)):
            setattr(message, name, default)
        elif not least <= value <= most:
            raise BadInput(
                f"{name} must be from {least} to {most}, not {value:g}", field=f"spec.{path}"
            )
    if spec.testing.port in _UNSAFE_PORTS:
        raise BadInput(f"browsers refuse port {spec.testing.port}", field="spec.testing.port")


def _settle_agents(agents: Sequence[Agent], list_field: str, artifacts: ArtifactFolder) -> None:
    names = set()
    for index, agent in enumerate(agents):
        field = f"{list_field}[{index}]"
        kind = agent.WhichOneof("kind")
        default_name = str(kind)
        if kind == "script":
            artifacts.get(agent.script.script_digest, f"{field}.script.script_digest")
        elif kind == "reference":
            default_name = f"reference:{agent.reference.name}".removesuffix(":")
        elif kind == "existing":
            given = artifacts.get_files(agent.existing.workspace_digest, f"{field}.existing")
            if not snapshot.counted(given):
                raise BadInput("the program's folder holds no source files", field=field)
            agent.existing.workspace_digest = artifacts.put(archive.pack(snapshot.program(given)))
        else:
            raise BadInput("say what kind of agent this is", field=field)
        agent.name = one_line(agent.name or default_name)
        if agent.name in names:
            raise BadInput(
                f"'{agent.name}' is named twice; to run it again, use --repeat or --attempts",
                field=f"{field}.name",
            )
        names.add(agent.name)
