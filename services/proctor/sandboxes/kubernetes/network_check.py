"""Proves that a sandbox cannot connect out. Many clusters accept a NetworkPolicy and ignore it."""

import asyncio

from proctor.errors import NotReady
from proctor.sandboxes.kubernetes.api import Json
from proctor.sandboxes.kubernetes.manifests import LABELS
from proctor.sandboxes.sandbox import Sandbox

_CONNECT = 'exec 3<>"/dev/tcp/$0/$1"'
_SECONDS = 4
_OPT_OUT = "To run agents with an open network, set PROCTOR_POD_ALLOW_OPEN_NETWORK=true."


def check_policies(policies: list[Json], namespace: str) -> None:
    """The trial below covers one port. For all others, we have to read the rules."""
    rules = [policy for policy in policies if "Egress" in policy["spec"].get("policyTypes", [])]
    for policy in rules:
        if policy["spec"].get("egress") and _fits(policy["spec"]["podSelector"]) is not False:
            name = policy["metadata"]["name"]
            raise NotReady(f"the NetworkPolicy '{name}' lets sandboxes connect out. {_OPT_OUT}")
    if not any(_fits(policy["spec"]["podSelector"]) for policy in rules):
        raise NotReady(
            f"no NetworkPolicy in '{namespace}' keeps sandboxes from connecting out; "
            f"apply k8s/sandboxes. {_OPT_OUT}"
        )


async def check_enforced(sandbox: Sandbox, witness: Sandbox, host: str, port: int) -> None:
    """`host` and `port` are the witness's. It shows that the trial works, by reaching itself."""
    open_to_itself, open_to_others = await asyncio.gather(
        _connects(witness, host, port, 30), _connects(sandbox, host, port, _SECONDS)
    )
    if open_to_others:
        raise NotReady(
            "this cluster does not enforce NetworkPolicy: a sandbox connected to another pod. "
            f"Install a network plugin that does. {_OPT_OUT}"
        )
    if not open_to_itself:
        raise NotReady(f"cannot try the sandboxes' network: a pod cannot reach itself. {_OPT_OUT}")


async def _connects(sandbox: Sandbox, host: str, port: int, seconds: float) -> bool:
    execution = await sandbox.run(["bash", "-c", _CONNECT, host, str(port)], timeout=seconds)
    return execution.exit_code == 0


def _fits(selector: Json) -> bool | None:
    """None where it takes more than labels to say."""
    if not selector.get("matchLabels", {}).items() <= LABELS.items():
        return False
    return None if selector.get("matchExpressions") else True
