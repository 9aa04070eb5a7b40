"""Checks the agents and numbers of a spec, and fills in their defaults."""

import contextlib
import json
from collections.abc import Iterator, Sequence

from proctor.changes import supplied
from proctor.display import one_line
from proctor.errors import BadInput
from proctor.loader import agent_checks, providers
from proctor.loader import agents as agent_files
from proctor.messages import model_name
from proctor.models.prices import missing_price
from proctor.models.providers import no_such_provider
from proctor.models.providers.endpoints import Endpoint
from proctor.models.providers.provider import usable_apis
from proctor.scheduler.runs.pipeline import Pipeline
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.specs import model_check
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import Model
from proctor.v1.run_pb2 import RunSpec
from proctor_supervisor import archive, snapshot

# Chromium refuses to open these, and the program would get the blame.
_UNSAFE_PORTS = {1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, 6679, 6697}
_UNSAFE_PORTS |= {*range(6665, 6670), 10080}
_MAX_AGENTS = 100
_HTTP_FIELDS = {"agent": ".http.url", "request": ".http.request_json"}


def apply_number_defaults(spec: RunSpec, kind: type[Pipeline]) -> None:
    # Each number's default, minimum and maximum. A value of zero selects the default.
    numbers = {
        "repeats": (kind.repeats, 1, 1000),
        "concurrency": (kind.concurrency, 1, 10_000),
        "timeout_seconds": (kind.timeout_seconds, 0.001, 7 * 86_400),
        "budget_usd": (0, 0, 1e9),
        "extension.attempts": (0, 1, 100),
        "testing.port": (0, 1024, 65_535),
        "testing.max_concurrent_tests": (4, 1, 64),
    }
    for path, (default, minimum, maximum) in numbers.items():
        part, _, name = path.rpartition(".")
        message = getattr(spec, part) if part else spec
        if not (value := getattr(message, name)):
            setattr(message, name, default)
        elif not minimum <= value <= maximum:
            raise BadInput(
                f"{name} must be from {minimum} to {maximum:g}, not {value:g}", field=f"spec.{path}"
            )
    if spec.testing.port in _UNSAFE_PORTS:
        raise BadInput(f"browsers refuse port {spec.testing.port}", field="spec.testing.port")
    for name, price in spec.prices.items():
        if not all(0 <= value <= agent_checks.MAX_PRICE for _, value in price.ListFields()):
            raise BadInput(
                f"the prices of '{one_line(name)}' must be from 0 to {agent_checks.MAX_PRICE:,.0f}",
                field="spec.prices",
            )


def resolve_agents(
    agents: Sequence[Agent], list_field: str, spec: RunSpec, artifacts: ArtifactStore
) -> None:
    if len(agents) > _MAX_AGENTS:
        raise BadInput(f"a run can have at most {_MAX_AGENTS} agents", field=list_field)
    names = set()
    for index, agent in enumerate(agents):
        field = f"{list_field}[{index}]"
        _check_agent(agent, field)
        if agent.HasField("bundled"):
            _expand_bundled(agent, field, artifacts)
        default_name = _resolve_kind(agent, field, spec, artifacts)
        agent.name = one_line(agent.name or default_name)
        if agent.name in names:
            raise BadInput(
                f"'{agent.name}' is named twice; to run it again, use --repeat or --attempts",
                field=f"{field}.name",
            )
        names.add(agent.name)


def check_model(model: Model, field: str, spec: RunSpec) -> None:
    endpoint = _endpoint(model, field)
    with _as_field_error(field):
        agent_checks.check_model(model)
    request = json.loads(model.options_json or "{}") | {"model": model.name}
    if spec.budget_usd and (problem := missing_price(endpoint.seller, request, spec.prices)):
        raise BadInput(problem, field="spec.prices")


def _check_agent(agent: Agent, field: str) -> None:
    try:
        agent_checks.check_agent(agent)
    except BadInput as error:
        part = ".model" if agent.HasField("model") else ""
        part = _HTTP_FIELDS.get(error.field, ".http") if agent.HasField("http") else part
        raise BadInput(str(error), field=field + part) from error


def _endpoint(model: Model, field: str) -> Endpoint:
    if model.provider not in (known := providers.load()):
        raise no_such_provider(model.provider, known, field)
    return known[model.provider]


def _leave_out_generated(files: archive.Files, agent: Agent, spec: RunSpec) -> archive.Files:
    taken = supplied.from_files(files)
    spec.left_out.extend(f"{one_line(agent.name or 'existing')}/{path}" for path in taken.left_out)
    agent.existing.keep_all = taken.is_unusual  # a retry filters these files again
    return taken.files


def _check_script_model(agent: Agent, field: str, spec: RunSpec) -> None:
    model, apis = agent.script.model, agent.script.apis
    if (model.provider or apis) and not usable_apis(_endpoint(model, field), apis):
        raise BadInput(
            f"{one_line(agent.name or 'the script')} cannot work with the provider "
            f"{model.provider}, which does not speak {one_line(' or '.join(apis))}",
            field=field,
        )
    if check := model_check(agent):
        check_model(check.model, field, spec)


def _expand_bundled(agent: Agent, field: str, artifacts: ArtifactStore) -> None:
    """Replaces a bundled agent with its script, so that an upgrade cannot change the run."""
    try:
        found = agent_files.load_bundled(agent.bundled.name, artifacts.put, providers.load())
    except BadInput as error:
        raise BadInput(str(error), field=f"{field}.bundled.name") from error
    found.script.variables.update(agent.bundled.more.variables)
    found.script.allowed_hosts.extend(agent.bundled.more.allowed_hosts)
    agent.name = agent.name or found.name
    agent.script.CopyFrom(found.script)


def _resolve_kind(agent: Agent, field: str, spec: RunSpec, artifacts: ArtifactStore) -> str:
    """Checks and resolves the fields of the agent's kind. Returns the agent's default name."""
    match agent.WhichOneof("kind"):
        case "script":
            script = artifacts.get(agent.script.script_digest, f"{field}.script.script_digest")
            with _as_field_error(f"{field}.script.script_digest"):
                agent_checks.check_bash(script)
            if agent.script.files_digest:
                artifacts.get_files(agent.script.files_digest, f"{field}.script.files_digest")
            _check_script_model(agent, f"{field}.script.model", spec)
            return "script"
        case "reference":
            return f"reference:{agent.reference.name}".removesuffix(":")
        case "existing":
            digest, limit = agent.existing.workspace_digest, archive.MAX_WORKSPACE_BYTES
            given = artifacts.get_files(digest, f"{field}.existing", limit)
            if not agent.existing.keep_all:
                given = _leave_out_generated(given, agent, spec)
            if not snapshot.counted(given, keep=given):
                raise BadInput("the program's folder holds no source files", field=field)
            agent.existing.workspace_digest = artifacts.put_files(snapshot.program(given, given))
            return "existing"
        case "pasted":
            return "response"
        case "model":
            check_model(agent.model, f"{field}.model", spec)
            return model_name(agent.model)
        case "http":
            return agent_checks.public_url(agent.http.url)
        case "python":
            return f"python:{agent.python.module}:{agent.python.function}"
    raise BadInput("say what kind of agent this is", field=field)


@contextlib.contextmanager
def _as_field_error(field: str) -> Iterator[None]:
    """Attributes a BadInput to the request's `field`.

    The loader's checks name a key of an agent file, which a caller of the API does not have.
    """
    try:
        yield
    except BadInput as error:
        raise BadInput(str(error), field=field) from error
