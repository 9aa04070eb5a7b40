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
    """Reads the policies' rules, because `check_enforced` tries only one port."""
    rules = [policy for policy in policies if "Egress" in policy["spec"].get("policyTypes", [])]
    for policy in rules:
        if (
            policy["spec"].get("egress")
            and _matches_sandboxes(policy["spec"]["podSelector"]) is not False
        ):
            name = policy["metadata"]["name"]
            raise NotReady(f"the NetworkPolicy '{name}' lets sandboxes connect out. {_OPT_OUT}")
    if not any(_matches_sandboxes(policy["spec"]["podSelector"]) for policy in rules):
        raise NotReady(
            f"no NetworkPolicy in '{namespace}' keeps sandboxes from connecting out; "
            f"apply k8s/sandboxes. {_OPT_OUT}"
        )


async def check_enforced(sandbox: Sandbox, target: Sandbox, host: str, port: int) -> None:
    """Checks that `sandbox` cannot connect to `target`, which listens at `host` and `port`.

    The target also connects to itself, which proves that the check can detect an open network.
    """
    open_to_itself, open_to_others = await asyncio.gather(
        _connects(target, host, port, 30), _connects(sandbox, host, port, _SECONDS)
    )
    if open_to_others:
        raise NotReady(
            "this cluster does not enforce NetworkPolicy: a sandbox connected to another pod. "
            f"Install a network plugin that does. {_OPT_OUT}"
        )
    if not open_to_itself:
        raise NotReady(
            f"cannot check the sandboxes' network: a pod cannot reach itself. {_OPT_OUT}"
        )


async def _connects(sandbox: Sandbox, host: str, port: int, seconds: float) -> bool:
    execution = await sandbox.run(["bash", "-c", _CONNECT, host, str(port)], timeout=seconds)
    return execution.exit_code == 0


def _matches_sandboxes(selector: Json) -> bool | None:
    """Returns whether the selector matches sandbox pods, or None if `matchExpressions` decides."""
    if not selector.get("matchLabels", {}).items() <= LABELS.items():
        return False
    return None if selector.get("matchExpressions") else True
