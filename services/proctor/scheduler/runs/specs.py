"""Turns what a client asks for into a run, or refuses it before any work."""

import itertools
import secrets
from dataclasses import dataclass

from proctor import loader
from proctor.display import one_line
from proctor.errors import BadInput
from proctor.kinds import kind_named
from proctor.labels import check_labels
from proctor.loader.agent_checks import public_url
from proctor.loader.folder import Folder
from proctor.messages import model_name
from proctor.rpc.access import caller
from proctor.scheduler.runs import checks
from proctor.scheduler.runs.baseline import guarded_cases
from proctor.scheduler.runs.inline_files import store_inline_files
from proctor.scheduler.runs.pipeline import Pipeline
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.secrecy import HIDDEN, fingerprint
from proctor.specs import agents_of
from proctor.v1 import run_pb2 as pb
from proctor.v1.benchmark_pb2 import Benchmark
from proctor_supervisor import archive

MAX_TRIALS = 1_000_000
_REUSED = "The results that are reused from run"


@dataclass(frozen=True)
class Draft:
    run: pb.Run  # with secrets hidden, as clients see it
    spec: pb.RunSpec  # with the secrets that it holds
    pipeline: Pipeline


def draft(spec: pb.RunSpec, artifacts: ArtifactStore, store_id: str) -> Draft:
    """Checks the spec and fills in its defaults, and returns a run that is not yet stored."""
    check_labels(spec.labels, "spec.labels")
    for key in [key for key, value in spec.labels.items() if not value]:
        del spec.labels[key]
    store_inline_files(spec.benchmark, artifacts)
    if not spec.benchmark.digest:
        if not spec.benchmark.name:
            raise BadInput("name a benchmark", field="spec.benchmark")
        folder = loader.read_bundled(spec.benchmark.name)
        spec.benchmark.name = folder.name
        spec.benchmark.digest = artifacts.put(archive.pack(folder.files))
    spec.benchmark.name = one_line(spec.benchmark.name) or "uploaded"
    benchmark = _load(spec, artifacts)
    pipeline_type = kind_named(benchmark.kind_name).pipeline(spec.mode)
    checks.apply_number_defaults(spec, pipeline_type)
    spec.mode = spec.mode or pb.RUN_MODE_EVALUATE
    if spec.mode not in pb.RunMode.values():
        raise BadInput(f"there is no mode {spec.mode}", field="spec.mode")
    if spec.mode == pb.RUN_MODE_VALIDATE:
        del spec.agents[:]
    elif not spec.agents:
        _add_default_agent(spec, benchmark, pipeline_type)
    checks.resolve_agents(spec.agents, "spec.agents", spec, artifacts)
    checks.resolve_agents(spec.extension.extenders, "spec.extension.extenders", spec, artifacts)
    has_pasted = any(agent.HasField("pasted") for agent in spec.agents)
    needs_grading = has_pasted or spec.self_report or spec.HasField("sheet")
    if needs_grading and not pipeline_type.grades_responses:
        raise BadInput(
            f"a benchmark of the kind '{benchmark.kind_name}' takes no pasted response, "
            "scoring sheet or self-report",
            field="spec",
        )
    if (spec.tasks or spec.skipped_tasks or spec.reward) and not pipeline_type.selects_tasks:
        raise BadInput(
            f"a benchmark of the kind '{benchmark.kind_name}' has no tasks or rewards to choose",
            field="spec",
        )
    if spec.HasField("judge"):
        checks.check_model(spec.judge, "spec.judge", spec)
    if spec.HasField("user"):
        if not pipeline_type.simulates_users:
            raise BadInput(
                f"a benchmark of the kind '{benchmark.kind_name}' has no simulated user",
                field="spec.user",
            )
        checks.check_model(spec.user, "spec.user", spec)
    if spec.testing.HasField("tester"):
        checks.check_model(spec.testing.tester, "spec.testing.tester", spec)
    pipeline = pipeline_type(benchmark, spec, artifacts)
    if (count := sum(1 for _ in itertools.islice(pipeline.trials(), MAX_TRIALS + 1))) > MAX_TRIALS:
        raise BadInput(f"a run can have at most {MAX_TRIALS:,} trials", field="spec.repeats")
    for agent in agents_of(spec):
        agent.settings_fingerprint = fingerprint(agent, key=store_id)  # no client knows that id
    run = pb.Run(
        id=secrets.token_hex(6),
        state=pb.RUN_STATE_RUNNING,
        spec=spec,
        kind=benchmark.kind_name,
        trial_count=count,
        submitter=caller.get().name,
        project=caller.get().project,
        max_score=pipeline.max_score,
        warnings=benchmark.warnings,
    )
    guarded_cases(run, pipeline.trials(), artifacts)  # raises if the baseline is unusable
    run.create_time.GetCurrentTime()
    _hide_secrets(run.spec)
    return Draft(run, spec, pipeline)


def earlier_models(source: pb.Run, spec: pb.RunSpec) -> list[str]:
    """Warns that a retry with another user or tester keeps what the earlier ones did."""
    roles = {
        "simulated user": (source.spec.user, spec.user),
        "tester": (source.spec.testing.tester, spec.testing.tester),
    }
    return [each for each in source.warnings if each.startswith(_REUSED)] + [
        f"{_REUSED} {source.id} had {model_name(before)} as the {role}."
        for role, (before, now) in roles.items()
        if before.name and model_name(before) != model_name(now)
    ]


def pipeline_of(spec: pb.RunSpec, artifacts: ArtifactStore) -> Pipeline:
    benchmark = _load(spec, artifacts)
    return kind_named(benchmark.kind_name).pipeline(spec.mode)(benchmark, spec, artifacts)


def derived_artifacts(spec: pb.RunSpec, artifacts: ArtifactStore) -> set[str]:
    """Returns the digests of the artifacts that loading the spec's benchmark stores."""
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


def _add_default_agent(spec: pb.RunSpec, benchmark: Benchmark, pipeline: type[Pipeline]) -> None:
    if pipeline.defaults_to_reference and (name := benchmark.default_reference):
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
