"""Turns what a client asks for into a run, or refuses it before any work."""

import itertools
import secrets
from dataclasses import dataclass

from proctor import loader
from proctor.display import one_line
from proctor.errors import BadInput
from proctor.loader.agent_checks import public_url
from proctor.loader.folder import Folder
from proctor.messages import for_kind
from proctor.rpc.access import caller
from proctor.scheduler import checks, sources
from proctor.scheduler.artifacts import ArtifactStore
from proctor.scheduler.baseline import guarded_cases
from proctor.scheduler.pipeline import Pipeline
from proctor.scheduler.sealing import agents_of
from proctor.scheduler.validation import ValidationPipeline
from proctor.secrecy import HIDDEN
from proctor.v1 import run_pb2 as pb
from proctor.v1.benchmark_pb2 import Benchmark
from proctor_supervisor import archive

MAX_TRIALS = 1_000_000


@dataclass(frozen=True)
class Draft:
    run: pb.Run  # as clients see it
    spec: pb.RunSpec  # with the secrets that it holds
    pipeline: Pipeline


def draft(spec: pb.RunSpec, artifacts: ArtifactStore) -> Draft:
    """Fills in the spec's defaults."""
    sources.store_inline_files(spec.benchmark, artifacts)
    if not spec.benchmark.digest:
        if not spec.benchmark.name:
            raise BadInput("name a benchmark", field="spec.benchmark")
        folder = loader.read_bundled(spec.benchmark.name)
        spec.benchmark.name = folder.name
        spec.benchmark.digest = artifacts.put(archive.pack(folder.files))
    spec.benchmark.name = one_line(spec.benchmark.name) or "uploaded"
    benchmark = _load(spec, artifacts)
    kind = str(benchmark.WhichOneof("kind"))
    pipeline_type = _pipeline_type(benchmark, spec)
    checks.settle_numbers(spec, pipeline_type)
    spec.mode = spec.mode or pb.RUN_MODE_EVALUATE
    if spec.mode not in pb.RunMode.values():
        raise BadInput(f"there is no mode {spec.mode}", field="spec.mode")
    if spec.mode == pb.RUN_MODE_VALIDATE:
        del spec.agents[:]
    elif not spec.agents:
        _add_default_agent(spec, benchmark)
    checks.settle_agents(spec.agents, "spec.agents", spec, artifacts)
    checks.settle_agents(spec.extension.extenders, "spec.extension.extenders", spec, artifacts)
    for_rubrics = spec.self_report or spec.HasField("sheet")
    if kind != "rubric" and (for_rubrics or any(each.HasField("pasted") for each in spec.agents)):
        raise BadInput("only a rubric takes a response, a sheet or a self-report", field="spec")
    if spec.HasField("judge"):
        checks.check_model(spec.judge, "spec.judge", spec)
    if spec.testing.HasField("tester"):
        checks.check_model(spec.testing.tester, "spec.testing.tester", spec)
    pipeline = pipeline_type(benchmark, spec, artifacts)
    if (count := sum(1 for _ in itertools.islice(pipeline.trials(), MAX_TRIALS + 1))) > MAX_TRIALS:
        raise BadInput(f"a run can have at most {MAX_TRIALS:,} trials", field="spec.repeats")
    run = pb.Run(
        id=secrets.token_hex(6),
        state=pb.RUN_STATE_RUNNING,
        spec=spec,
        kind=kind,
        trial_count=count,
        submitter=caller.get().name,
        max_score=pipeline.max_score,
        warnings=benchmark.warnings,
    )
    guarded_cases(run, pipeline.trials(), artifacts)  # refuses a baseline that could gate nothing
    run.create_time.GetCurrentTime()
    _hide_secrets(run.spec)
    return Draft(run, spec, pipeline)


def pipeline_of(spec: pb.RunSpec, artifacts: ArtifactStore) -> Pipeline:
    benchmark = _load(spec, artifacts)
    return _pipeline_type(benchmark, spec)(benchmark, spec, artifacts)


def _pipeline_type(benchmark: Benchmark, spec: pb.RunSpec) -> type[Pipeline]:
    if spec.mode == pb.RUN_MODE_VALIDATE and benchmark.HasField("evolvability"):
        return ValidationPipeline
    found: type[Pipeline] = for_kind("scheduler", str(benchmark.WhichOneof("kind"))).PIPELINE
    return found


def derived_artifacts(spec: pb.RunSpec, artifacts: ArtifactStore) -> set[str]:
    """Those that are stored anew whenever its benchmark is loaded."""
    loader.load(folder := _folder(spec, artifacts))
    return set(folder.artifacts)


def _folder(spec: pb.RunSpec, artifacts: ArtifactStore) -> Folder:
    name = spec.benchmark.name
    files = artifacts.get_files(spec.benchmark.digest, "spec.benchmark.digest")
    return Folder(name, name, files, encoding=spec.benchmark.encoding)


def _load(spec: pb.RunSpec, artifacts: ArtifactStore) -> Benchmark:
    folder = _folder(spec, artifacts)
    try:
        benchmark = loader.load(folder)
    except BadInput as error:
        raise BadInput(str(error), field=error.field or "spec.benchmark.digest") from error
    spec.left_out[:] = list(dict.fromkeys([*spec.left_out, *folder.left_out]))
    for data in folder.artifacts.values():
        artifacts.put(data)
    return benchmark


def _add_default_agent(spec: pb.RunSpec, benchmark: Benchmark) -> None:
    if benchmark.HasField("suite") and (name := benchmark.default_reference):
        spec.agents.add().reference.name = name
        return
    stored = [f"--agent reference:{each.name}" for each in benchmark.references]
    hint = f", such as {' or '.join(stored)}" if stored else " with --agent"
    raise BadInput(f"name an agent to evaluate{hint}", field="spec.agents")


def _hide_secrets(spec: pb.RunSpec) -> None:
    for agent in agents_of(spec):
        for values in (agent.http.headers, agent.script.variables):
            for name in values:
                values[name] = HIDDEN
        if agent.HasField("http"):
            agent.http.url = public_url(agent.http.url)
