"""What the operator lets a task have: images, memory, hosts and the runner's variables."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping

from proctor.errors import Misconfigured
from proctor.gateway.egress import Address, Egress
from proctor.kinds.task.selection import environments_of
from proctor.secrecy import Redactor
from proctor.settings import Settings
from proctor.v1.task_pb2 import Network, Task

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
# The gateway answers for these, so no key enters a sandbox.
_MODEL_VARIABLE = re.compile(r"(OPENAI|ANTHROPIC)_(API_KEY|BASE_URL|API_BASE)")


def check(task: Task, settings: Settings, granted: Egress) -> None:
    for refusal in _refusals(task, settings, granted):
        raise Misconfigured(f"the task {task.name} {refusal}")


def egress_for(network: Network, granted: Egress, own_hosts: frozenset[Address]) -> Egress:
    """Only the operator's own list leads into a private network. `own_hosts` are the agent's."""
    patterns = ("*",) if network.public else tuple(network.allowed_hosts)
    egress = dataclasses.replace(granted, public_hosts=patterns)
    listed = frozenset(each for each in granted.allowed if egress.allows_if_public(each.host))
    has_registry = granted.registry and Address.of(granted.registry) in listed
    registry = granted.registry if has_registry else ""
    return dataclasses.replace(egress, allowed=listed | own_hosts, registry=registry)


def resolve(
    variables: Mapping[str, str], settings: Settings, gateway: Mapping[str, str]
) -> dict[str, str]:
    """Fills in each `${NAME}`. `gateway` has the variables of a model gateway, if there is one."""
    resolved = dict(variables)
    for variable, name, default in _templates(variables):
        source = gateway if _MODEL_VARIABLE.fullmatch(name) else lent_variables(settings)
        resolved[variable] = source.get(name, default or "")
    return resolved


def calls_models(variables: Mapping[str, str]) -> bool:
    return any(_MODEL_VARIABLE.fullmatch(name) for _, name, _ in _templates(variables))


def lent_variables(settings: Settings) -> dict[str, str]:
    return {name: os.environ[name] for name in settings.task_variables if name in os.environ}


def redactor(settings: Settings) -> Redactor:
    return Redactor(lent_variables(settings).values())


def _templates(variables: Mapping[str, str]) -> Iterator[tuple[str, str, str | None]]:
    for variable, value in variables.items():
        if found := _TEMPLATE.fullmatch(value):
            yield variable, found[1], found[2]


def _refusals(task: Task, settings: Settings, granted: Egress) -> Iterator[str]:
    environments = environments_of(task)
    phases = [phase for step in task.steps for phase in (step.agent, step.verifier.phase)]
    tables = [each.variables for each in environments] + [each.variables for each in phases]
    tables += [step.solution_variables for step in task.steps]
    for _, name, default in (each for table in tables for each in _templates(table)):
        is_known = name in lent_variables(settings) or _MODEL_VARIABLE.fullmatch(name)
        if default is None and not is_known:
            yield f"needs the variable {name}. Set it, and name it in PROCTOR_TASK_VARIABLES"
    if settings.embedded:
        return
    if not settings.may_run_images and any(each.HasField("image") for each in environments):
        yield "has its own image; this server's operator can set PROCTOR_ALLOW_IMAGES=true"
    if (memory := max(each.memory_mib for each in environments)) > settings.limits.memory_mib:
        yield f"needs {memory:,} MiB; this server's operator can raise PROCTOR_SANDBOX_MEMORY_MIB"
    if settings.allow_public_network:
        return
    allowed = {address.host for address in granted.allowed}
    networks = [each.network for each in environments] + [each.network for each in phases]
    networks += [hook.phase.network for step in task.steps for hook in step.verifier.collect]
    for network in networks:
        if network.public:
            yield (
                "needs the public network; this server's operator can set "
                "PROCTOR_ALLOW_PUBLIC_NETWORK=true"
            )
        for host in set(network.allowed_hosts) - allowed:
            yield f"needs {host}; this server's operator can add it to PROCTOR_ALLOWED_HOSTS"
