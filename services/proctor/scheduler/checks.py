"""Checks the agents and numbers of a spec, and fills in their defaults."""

import json
import math
import re
from collections.abc import Sequence

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.gateway.egress import Address
from proctor.loader import agents as agent_files
from proctor.loader import providers
from proctor.messages import model_check
from proctor.models.prices import missing_price
from proctor.models.providers import no_such_provider
from proctor.models.providers.endpoints import Endpoint
from proctor.models.providers.provider import usable_apis
from proctor.scheduler.artifacts import ArtifactStore
from proctor.scheduler.pipeline import Pipeline
from proctor.settings import MAX_ARGUMENT_BYTES
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import Model
from proctor.v1.run_pb2 import RunSpec
from proctor_supervisor import archive, snapshot

# Chromium refuses to open these, and the program would get the blame.
_UNSAFE_PORTS = {1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, 6679, 6697}
_UNSAFE_PORTS |= {*range(6665, 6670), 10080}
_MAX_AGENTS = 100


def settle_numbers(spec: RunSpec, kind: type[Pipeline]) -> None:
    # Each number's default, which zero stands for, and its range.
    numbers = {
        "repeats": (1, 1, 1000),
        "concurrency": (kind.concurrency, 1, 10_000),
        "timeout_seconds": (kind.timeout_seconds, 0.001, 7 * 86_400),
        "budget_usd": (0, 0, 1e9),
        "extension.attempts": (0, 1, 100),
        "testing.port": (0, 1024, 65_535),
        "testing.max_concurrent_tests": (4, 1, 64),
    }
    for path, (default, least, most) in numbers.items():
        part, _, name = path.rpartition(".")
        message = getattr(spec, part) if part else spec
        if not (value := getattr(message, name)):
            setattr(message, name, default)
        elif not least <= value <= most:
            raise BadInput(
                f"{name} must be from {least} to {most:g}, not {value:g}", field=f"spec.{path}"
            )
    if spec.testing.port in _UNSAFE_PORTS:
        raise BadInput(f"browsers refuse port {spec.testing.port}", field="spec.testing.port")
    for name, price in spec.prices.items():
        if not all(0 <= value < math.inf for _, value in price.ListFields()):
            raise BadInput(f"the price of '{one_line(name)}' is not a price", field="spec.prices")


def settle_agents(
    agents: Sequence[Agent], list_field: str, spec: RunSpec, artifacts: ArtifactStore
) -> None:
    if len(agents) > _MAX_AGENTS:
        raise BadInput(f"a run can have at most {_MAX_AGENTS} agents", field=list_field)
    names = set()
    for index, agent in enumerate(agents):
        field = f"{list_field}[{index}]"
        if agent.HasField("bundled"):
            _spell_out(agent, field, artifacts)
        default_name = _settle_kind(agent, field, spec, artifacts)
        agent.name = one_line(agent.name or default_name)
        if agent.name in names:
            raise BadInput(
                f"'{agent.name}' is named twice; to run it again, use --repeat or --attempts",
                field=f"{field}.name",
            )
        names.add(agent.name)


def check_model(model: Model, field: str, spec: RunSpec) -> None:
    endpoint = _endpoint(model, field)
    if not model.name:
        raise BadInput("name a model", field=field)
    if not isinstance(options := _json(model.options_json or "{}", field), dict):
        raise BadInput("a model's options must be a JSON object", field=field)
    for key in options.keys() & agent_files.RESERVED_OPTIONS:
        raise BadInput(f"the option '{key}' is Proctor's to set", field=field)
    request = options | {"model": model.name}
    if spec.budget_usd and (lack := missing_price(endpoint.seller, request, spec.prices)):
        raise BadInput(lack, field="spec.prices")


def _endpoint(model: Model, field: str) -> Endpoint:
    if model.provider not in (known := providers.load()):
        raise no_such_provider(model.provider, known, field)
    return known[model.provider]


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


def _spell_out(agent: Agent, field: str, artifacts: ArtifactStore) -> None:
    """So a run keeps the version that it began with."""
    try:
        found = agent_files.load_bundled(agent.bundled.name, artifacts.put, providers.load())
    except BadInput as error:
        raise BadInput(str(error), field=f"{field}.bundled.name") from error
    found.script.variables.update(agent.bundled.more.variables)
    found.script.allowed_hosts.extend(agent.bundled.more.allowed_hosts)
    agent.name = agent.name or found.name
    agent.script.CopyFrom(found.script)


def _settle_kind(agent: Agent, field: str, spec: RunSpec, artifacts: ArtifactStore) -> str:
    """Returns the name that it has by default."""
    match agent.WhichOneof("kind"):
        case "script":
            artifacts.get(agent.script.script_digest, f"{field}.script.script_digest")
            if agent.script.files_digest:
                artifacts.get_files(agent.script.files_digest, f"{field}.script.files_digest")
            script = agent.script
            for text in (agent.system_prompt, script.install, *script.variables.values()):
                if len(text.encode()) > MAX_ARGUMENT_BYTES or "\0" in text:
                    raise BadInput("a script's prompt or variable is over 120 KiB", field=field)
            _check_script_model(agent, f"{field}.script.model", spec)
            return "script"
        case "reference":
            return f"reference:{agent.reference.name}".removesuffix(":")
        case "existing":
            given = artifacts.get_files(agent.existing.workspace_digest, f"{field}.existing")
            if not snapshot.counted(given):
                raise BadInput("the program's folder holds no source files", field=field)
            agent.existing.workspace_digest = artifacts.put(archive.pack(snapshot.program(given)))
            return "existing"
        case "pasted":
            return "response"
        case "model":
            check_model(agent.model, f"{field}.model", spec)
            return f"{agent.model.provider}:{agent.model.name}"
        case "http":
            _check_http(agent, f"{field}.http")
            return public_url(agent.http.url)
        case "python":
            return f"python:{agent.python.module}:{agent.python.function}"
    raise BadInput("say what kind of agent this is", field=field)


def public_url(url: str) -> str:
    """Without a password or a query, which may hold secrets."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)


def _check_http(agent: Agent, field: str) -> None:
    try:
        Address.of_web_url(agent.http.url)
    except ValueError as error:
        url = one_line(public_url(agent.http.url))
        raise BadInput(f"'{url}' is not a URL: {error}", field=f"{field}.url") from error
    _json(agent.http.request_json or "{}", f"{field}.request_json")
    for name, value in agent.http.headers.items():
        if re.search(r"[\r\n\0]", name + value):
            raise BadInput(f"the header '{one_line(name)}' has a line break", field=field)


def _json(text: str, field: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"this is not JSON: {error}", field=field) from error
