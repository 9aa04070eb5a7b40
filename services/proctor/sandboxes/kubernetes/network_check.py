"""Proves that a sandbox cannot connect out, by having it call a second pod, the target.

Many clusters accept a NetworkPolicy and ignore it. Others leave each new pod open for a moment.
"""

from proctor.display import output_tail, with_cause
from proctor.errors import NotReady
from proctor.sandboxes import images
from proctor.sandboxes.kubernetes.api import Json
from proctor.sandboxes.kubernetes.manifests import KEEPER_PORT, LABELS, TARGET_LABELS
from proctor.sandboxes.sandbox import Sandbox, SandboxLost

_PATIENCE_SECONDS = 30
_SILENCE_SECONDS = 1.5  # long enough for Linux to send a lost first packet again
# The socket keeps the time, because a command that is slow to start would pass for a blocked one.
_CALL_UNTIL_BLOCKED = f"""
import errno, socket, sys, time
blocked = None, errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EPERM, errno.EACCES
deadline = time.monotonic() + float(sys.argv[2])
while time.monotonic() < deadline:
    try:
        socket.create_connection((sys.argv[1], {KEEPER_PORT}), {_SILENCE_SECONDS}).close()
    except OSError as error:
        sys.exit(0 if error.errno in blocked else error)
    time.sleep(0.2)
print("open")
"""
_OPT_OUT = "To run agents with an open network, set PROCTOR_POD_ALLOW_OPEN_NETWORK=true."


def check_policies(policies: list[Json], namespace: str) -> None:
    """Reads the policies' rules, because `wait_until_enforced` tries only one port."""
    egress = _applying(policies, "Egress", LABELS)
    for policy in egress:
        if policy["spec"].get("egress"):
            name = policy["metadata"]["name"]
            raise NotReady(f"the NetworkPolicy '{name}' lets sandboxes connect out. {_OPT_OUT}")
    if not egress:
        raise NotReady(
            f"no NetworkPolicy in '{namespace}' keeps sandboxes from connecting out; "
            f"apply k8s/sandboxes. {_OPT_OUT}"
        )
    # A rule that names callers would refuse a new pod for as long as that pod is open.
    ingress = _applying(policies, "Ingress", TARGET_LABELS)
    rules = [rule for policy in ingress for rule in policy["spec"].get("ingress", [])]
    if ingress and not any(map(_lets_anyone_call_the_target, rules)):
        raise NotReady(
            f"the NetworkPolicies in '{namespace}' keep callers from the network check's pod, so "
            f"the check could not fail; apply this version's k8s/sandboxes. {_OPT_OUT}"
        )


async def wait_until_enforced(sandbox: Sandbox, target: str, has_worked: bool) -> None:
    """Returns once the sandbox cannot connect to the target's address.

    If the policy `has_worked` for an earlier pod, another pod is worth a try.
    """
    argv = [images.PYTHON, "-S", "-c", _CALL_UNTIL_BLOCKED, target, str(_PATIENCE_SECONDS)]
    execution = await sandbox.run(argv, timeout=_PATIENCE_SECONDS + 60)
    if execution.exit_code != 0:
        cause = output_tail(str(execution.stderr))
        raise SandboxLost(with_cause("the sandbox could not run its network check", cause))
    is_open = bool(str(execution.stdout))
    if is_open and has_worked:
        raise SandboxLost(
            f"the sandbox's NetworkPolicy was not in force after {_PATIENCE_SECONDS} s"
        )
    if is_open:
        raise NotReady(
            "this cluster does not enforce NetworkPolicy: a sandbox could still connect to another "
            f"pod after {_PATIENCE_SECONDS} s. Install a network plugin that does. {_OPT_OUT}"
        )


def _applying(policies: list[Json], direction: str, labels: dict[str, str]) -> list[Json]:
    return [
        policy
        for policy in policies
        if direction in policy["spec"].get("policyTypes", [])
        and _selects(policy["spec"].get("podSelector", {}), labels)
    ]


def _selects(selector: Json, labels: dict[str, str]) -> bool:
    def holds(term: Json) -> bool:
        is_listed = labels.get(term["key"]) in term.get("values", [])
        exists = term["key"] in labels
        results = {"In": is_listed, "NotIn": not is_listed, "Exists": exists}
        return results.get(term["operator"], not exists)

    terms = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(map(holds, terms))


def _lets_anyone_call_the_target(rule: Json) -> bool:
    ports = rule.get("ports")
    return not rule.get("from") and (not ports or {"port": KEEPER_PORT, "protocol": "TCP"} in ports)
