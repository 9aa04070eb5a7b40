"""Builds the manifest of a sandbox's pod."""

import re
from collections.abc import Iterable

from kubernetes.utils.quantity import parse_quantity

from proctor.errors import BadInput
from proctor.sandboxes import images
from proctor.sandboxes.base import NOBODY, ROOT, SHARED, Install, Requirements
from proctor.sandboxes.kubernetes.api import Json
from proctor.sandboxes.process import SUPERVISOR_ENVIRONMENT
from proctor.settings import PodSettings

SANDBOX_PORT, KEEPER_PORT = 61001, 61002  # above Linux's ephemeral ports
LABELS = {"app.kubernetes.io/name": "proctor", "app.kubernetes.io/component": "sandbox"}
TARGET_LABELS = LABELS | {"app.kubernetes.io/component": "network-check"}
_ANNOTATIONS = {  # each autoscaler reads only its own
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
# Memory and disk have no request of their own, so Kubernetes reserves the whole limit. A node that
# is short of memory would otherwise kill a command, and GKE Autopilot would lower the disk's limit
# to its request. The agent would get the blame for both.
_REQUESTS = {"cpu": "500m"}
_LIMITS = {"cpu": "2", "memory": "2Gi", "ephemeral-storage": "8Gi"}
_KEEPER_RESOURCES = {
    "requests": {"cpu": "10m", "memory": "64Mi"},
    "limits": {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "512Mi"},
}
# By default, a pod would wait five minutes for its node to come back.
_LOST_NODE_TOLERATIONS = [
    {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
    for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
]
_COPIES_MIB = 1024  # added to a task's disk, for the supervisor and the agent
_TAINT = re.compile(r"([^=:]+)(?:=([^=:]*))?(?::(NoSchedule|PreferNoSchedule|NoExecute))?")


def pod_spec(
    settings: PodSettings,
    secret_digest: str,
    requirements: Requirements = Requirements(),
    install: Install | None = None,
) -> Json:
    if requirements.image:
        return _every_pod(settings) | _own_image(settings, secret_digest, requirements, install)
    return _every_pod(settings) | _default_sandbox(settings, secret_digest, requirements)


def target_spec(settings: PodSettings) -> Json:
    """The network check's target is a keeper alone. It obeys no one: no secret has this digest."""
    spec = pod_spec(settings, secret_digest="none")
    return spec | {"containers": spec["containers"][1:]}


def _default_sandbox(settings: PodSettings, secret_digest: str, requirements: Requirements) -> Json:
    """The keeper writes the files that the sandbox may only read, and takes its snapshots."""
    folders = {f"folder-{number}": path for number, path in enumerate(requirements.folders)}

    def container(name: str, port: int, resources: Json) -> Json:
        return {
            "name": name,
            "image": settings.image,
            "args": [str(ROOT), f"[::]:{port}", secret_digest, "--in-pod"],
            "env": [{"name": key, "value": value} for key, value in SUPERVISOR_ENVIRONMENT.items()],
            "resources": resources,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            },
            "volumeMounts": [
                {"name": "root", "mountPath": str(ROOT)},
                {"name": "tmp", "mountPath": "/tmp"},
                {"name": "shm", "mountPath": "/dev/shm"},
                {"name": "shared", "mountPath": str(SHARED), "readOnly": name != "keeper"},
                *({"name": volume, "mountPath": path} for volume, path in folders.items()),
            ],
        }

    return {
        "containers": [
            container("sandbox", SANDBOX_PORT, _resources(settings, requirements)),
            container("keeper", KEEPER_PORT, _KEEPER_RESOURCES),
        ],
        "volumes": [
            *({"name": name, "emptyDir": {}} for name in ("root", "tmp", "shared", *folders)),
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": NOBODY,
            "runAsGroup": NOBODY,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _own_image(
    settings: PodSettings, secret_digest: str, requirements: Requirements, install: Install | None
) -> Json:
    """An init container copies the supervisor and the agent out of the sandbox image."""
    folders = {"runtime": images.RUNTIME} | ({"agent": install.inside} if install else {})
    resources = _resources(settings, requirements)
    copy = {
        "name": "copy",
        "image": settings.image,
        "command": [
            "sh",
            "-ec",
            "; ".join(f"cp -a {at}/. /mnt/{name}" for name, at in folders.items()),
        ],
        "resources": resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": name, "mountPath": f"/mnt/{name}"} for name in folders],
    }
    sandbox = {
        "name": "sandbox",
        "image": requirements.image,
        "imagePullPolicy": "Always",  # with other aliases, the same name gets another image
        "command": images.SUPERVISOR,
        "args": [str(images.ROOT), f"[::]:{SANDBOX_PORT}", secret_digest, "--in-pod"],
        "workingDir": "/",
        "resources": resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"capabilities": {"drop": ["NET_RAW"]}},
        "volumeMounts": [
            {"name": name, "mountPath": str(at), "readOnly": True} for name, at in folders.items()
        ],
    }
    return {
        "initContainers": [copy],
        "containers": [sandbox],
        "volumes": [{"name": name, "emptyDir": {}} for name in folders],
        "securityContext": {
            "runAsUser": 0,
            "runAsGroup": 0,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _resources(settings: PodSettings, wanted: Requirements) -> Json:
    requests = _REQUESTS | _pairs(settings.requests, "PROCTOR_POD_REQUESTS")
    limits = _LIMITS | _pairs(settings.limits, "PROCTOR_POD_LIMITS")
    own = {
        "cpu": wanted.cpus and f"{wanted.cpus * 1000:.0f}m",
        "memory": wanted.memory_mib and f"{wanted.memory_mib + images.SUPERVISOR_MIB}Mi",
        "ephemeral-storage": wanted.disk_mib and f"{wanted.disk_mib + _COPIES_MIB}Mi",
    }
    for name, limit in own.items():
        if limit:
            limits[name] = limit
            requests[name] = min(requests.get(name, limit), limit, key=parse_quantity)
    return {"requests": requests, "limits": limits}


def _every_pod(settings: PodSettings) -> Json:
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "sandbox",
        # With the cluster's DNS out of reach, a look-up should fail at once, not time out.
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "restartPolicy": "Never",
        "activeDeadlineSeconds": settings.deadline_seconds,
        # With any grace, a pod that the cluster deletes from a dead node would stay listed.
        "terminationGracePeriodSeconds": 0,
        "imagePullSecrets": [{"name": name} for name in settings.pull_secrets],
        "nodeSelector": _pairs(settings.node_selector, "PROCTOR_POD_NODE_SELECTOR"),
        "tolerations": [*map(_toleration, settings.tolerations), *_LOST_NODE_TOLERATIONS],
        **({"runtimeClassName": settings.runtime_class} if settings.runtime_class else {}),
    }


def pod(name: str, spec: Json, owner: Json, labels: dict[str, str]) -> Json:
    metadata = {
        "name": name,
        "labels": labels,
        "annotations": _ANNOTATIONS,
        "ownerReferences": [owner],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _pairs(words: Iterable[str], variable: str) -> dict[str, str]:
    for word in words:
        if "=" not in word[1:]:
            raise BadInput(f"{variable} takes comma-separated NAME=VALUE pairs, not '{word}'")
    return dict(word.split("=", 1) for word in words)


def _toleration(taint: str) -> Json:
    if not (found := _TAINT.fullmatch(taint)):
        raise BadInput(
            f"PROCTOR_POD_TOLERATIONS takes KEY, KEY=VALUE or KEY=VALUE:NoSchedule, not '{taint}'"
        )
    key, value, effect = found.groups()
    match = {"operator": "Exists"} if value is None else {"operator": "Equal", "value": value}
    return {"key": key, **match, "effect": effect or ""}
