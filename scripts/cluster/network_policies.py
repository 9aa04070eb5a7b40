"""Enforces NetworkPolicies on one node of the test cluster, with nftables. Usage: KUBECONFIG NODE

As on EKS, a new pod is open until this program has heard of its address. A policy with the label
`delay-seconds` reaches each pod that much later.
"""

import contextlib
import json
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
PATHS = {
    "pods": "/api/v1/pods",
    "namespaces": "/api/v1/namespaces",
    "policies": "/apis/networking.k8s.io/v1/networkpolicies",
}
# For each direction: a rule's key for its peers, and the packet's fields for the pod and the peer.
DIRECTIONS = {"Ingress": ("from", "daddr", "saddr"), "Egress": ("to", "saddr", "daddr")}
# What the node itself sends to its pods, such as a probe, passes none of these hooks.
RULESET = """
table ip policies
delete table ip policies
table ip policies {{
  chain Ingress {{\n{Ingress}\n}}
  chain Egress {{\n{Egress}\n}}
  chain forward {{ type filter hook forward priority -1; ct state new jump Egress; ct state new jump Ingress; }}
  chain input {{ type filter hook input priority -1; ct state new jump Egress; }}
}}
"""  # noqa: E501


@dataclass
class Cluster:
    pods: list[Json]  # those that have an address
    namespaces: list[Json]
    policies: list[Json]

    def rules(self, pod: Json, age: float, direction: str) -> Iterator[str]:
        policies = [
            policy
            for policy in self.policies
            if direction in policy["spec"]["policyTypes"]
            and namespace_of(policy) == namespace_of(pod)
            and selects(policy["spec"]["podSelector"], pod)
            and age >= float(labels_of(policy).get("delay-seconds", 0))
        ]
        own = f"ip {DIRECTIONS[direction][1]} {pod['status']['podIP']}"
        for policy in policies:
            for rule in policy["spec"].get(direction.lower(), []):
                yield from (f"{own} {match} return" for match in self.allowed(rule, pod, direction))
        if policies:
            yield f"{own} drop"

    def allowed(self, rule: Json, pod: Json, direction: str) -> Iterator[str]:
        key, _, field = DIRECTIONS[direction]
        peers = [
            match
            for peer in rule.get(key) or [{"ipBlock": {"cidr": "0.0.0.0/0"}}]
            for match in self.addresses(peer, namespace_of(pod), field)
        ]
        # A port's name means what the pod that is called says it means.
        called = [pod] if direction == "Ingress" else self.pods
        ports = [match for port in rule.get("ports", []) for match in port_matches(port, called)]
        for peer in peers:
            yield from (f"{peer} {port}" for port in (ports if rule.get("ports") else [""]))

    def addresses(self, peer: Json, namespace: str, field: str) -> Iterator[str]:
        if block := peer.get("ipBlock"):
            exceptions = (f" ip {field} != {cidr}" for cidr in block.get("except", []))
            yield f"ip {field} {block['cidr']}{''.join(exceptions)}"
            return
        names = {namespace}
        if (selector := peer.get("namespaceSelector")) is not None:
            names = {
                each["metadata"]["name"] for each in self.namespaces if selects(selector, each)
            }
        for pod in self.pods:
            if namespace_of(pod) in names and selects(peer.get("podSelector", {}), pod):
                yield f"ip {field} {pod['status']['podIP']}"


def port_matches(port: Json, called: list[Json]) -> Iterator[str]:
    protocol, first = port["protocol"].lower(), port.get("port")
    if first is None:
        yield f"ip protocol {protocol}"
    elif isinstance(first, int):
        yield f"{protocol} dport >= {first} {protocol} dport <= {port.get('endPort', first)}"
    else:
        yield from (
            f"ip daddr {pod['status']['podIP']} {protocol} dport {each['containerPort']}"
            for pod in called
            for container in pod["spec"]["containers"]
            for each in container.get("ports", [])
            if (each.get("name"), each["protocol"]) == (first, port["protocol"])
        )


def selects(selector: Json, item: Json) -> bool:
    labels = labels_of(item)

    def holds(key: str, operator: str, values: tuple[str, ...] = ()) -> bool:
        found = labels.get(key) in values if operator.endswith("In") else key in labels
        return found == (operator in ("In", "Exists"))

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        holds(**each) for each in selector.get("matchExpressions", [])
    )


def labels_of(item: Json) -> Json:
    return item["metadata"].get("labels", {})


def namespace_of(item: Json) -> str:
    return item["metadata"]["namespace"]


def has_address(pod: Json) -> bool:
    return "podIP" in pod["status"] and pod["status"]["phase"] in ("Pending", "Running")


def watch(kubeconfig: str, kind: str, changes: queue.Queue[tuple[str, list[Json]]]) -> None:
    """Reports all objects of a kind after each change. Lists them anew when a watch ends."""
    get = ["kubectl", "--kubeconfig", kubeconfig, "get", "--raw"]
    while True:
        with contextlib.suppress(subprocess.CalledProcessError):
            listed = json.loads(subprocess.check_output([*get, PATHS[kind]]))
            items = {item["metadata"]["uid"]: item for item in listed["items"]}
            changes.put((kind, list(items.values())))
            path = f"{PATHS[kind]}?watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
            with subprocess.Popen([*get, path], stdout=subprocess.PIPE) as events:
                for event in map(json.loads, events.stdout or ()):
                    if event["type"] == "DELETED":
                        del items[event["object"]["metadata"]["uid"]]
                    elif event["type"] != "ERROR":
                        items[event["object"]["metadata"]["uid"]] = event["object"]
                    changes.put((kind, list(items.values())))
        time.sleep(1)


def enforce(kubeconfig: str, node: str) -> None:
    changes: queue.Queue[tuple[str, list[Json]]] = queue.Queue()
    for kind in PATHS:
        threading.Thread(target=watch, args=(kubeconfig, kind, changes), daemon=True).start()
    known: dict[str, list[Json]] = {kind: [] for kind in PATHS}
    first_seen: dict[str, float] = {}
    applied = ""
    while True:
        with contextlib.suppress(queue.Empty):  # a delay may have passed
            known.update([changes.get(timeout=0.5)])
        if not changes.empty():
            continue
        cluster = Cluster(**known | {"pods": list(filter(has_address, known["pods"]))})
        now, chains = time.monotonic(), dict.fromkeys(DIRECTIONS, "")
        for pod in (each for each in cluster.pods if each["spec"]["nodeName"] == node):
            age = now - first_seen.setdefault(pod["metadata"]["uid"], now)
            for direction in chains:
                chains[direction] += "".join(f"{r}\n" for r in cluster.rules(pod, age, direction))
        if (ruleset := RULESET.format(**chains)) != applied:
            subprocess.run(["nft", "--file", "-"], input=ruleset, text=True, check=True)
            applied = ruleset


if __name__ == "__main__":
    enforce(*sys.argv[1:])
