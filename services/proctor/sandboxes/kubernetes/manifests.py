"""Builds the manifest of a sandbox's pod."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from proctor.errors import BadInput
from proctor.sandboxes.kubernetes.api import Json
from proctor.sandboxes.process import SUPERVISOR_ENVIRONMENT
from proctor.settings import PodSettings

ROOT, SHARED = PurePosixPath("/sandbox"), PurePosixPath("/opt/shared")
SANDBOX_PORT, KEEPER_PORT = 61001, 61002  # above Linux's ephemeral ports
LABELS = {"app.kubernetes.io/name": "proctor", "app.kubernetes.io/component": "sandbox"}
# Memory has no request of its own, so Kubernetes reserves the whole limit. A node that is short of
# memory would otherwise kill a command, and the agent would get the blame.
_REQUESTS = {"cpu": "500m", "ephemeral-storage": "1Gi"}
_LIMITS = {"cpu": "2", "memory": "2Gi", "ephemeral-storage": "8Gi"}
_KEEPER_RESOURCES = {
    "requests": {"cpu": "10m", "memory": "64Mi", "ephemeral-storage": "16Mi"},
    "limits": {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "512Mi"},  # the largest snapshot
}
_NOBODY = 65534
_TAINT = re.compile(r"([^=:]+)(?:=([^=:]*))?(?::(NoSchedule|PreferNoSchedule|NoExecute))?")


def pod_spec(settings: PodSettings, secret_digest: str) -> Json:
    """The keeper writes the files that the sandbox may only read, and takes its snapshots."""
    resources = {
        "requests": _REQUESTS | _pairs(settings.requests, "PROCTOR_POD_REQUESTS"),
        "limits": _LIMITS | _pairs(settings.limits, "PROCTOR_POD_LIMITS"),
    }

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
            ],
        }

    return {
        "containers": [
            container("sandbox", SANDBOX_PORT, resources),
            container("keeper", KEEPER_PORT, _KEEPER_RESOURCES),
        ],
        "volumes": [
            *({"name": name, "emptyDir": {}} for name in ("root", "tmp", "shared")),
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _NOBODY,
            "runAsGroup": _NOBODY,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "sandbox",
        # With the cluster's DNS out of reach, a look-up should fail at once, not time out.
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "restartPolicy": "Never",
        "activeDeadlineSeconds": settings.deadline_seconds,
        "terminationGracePeriodSeconds": 1,
        "imagePullSecrets": [{"name": name} for name in settings.pull_secrets],
        "nodeSelector": _pairs(settings.node_selector, "PROCTOR_POD_NODE_SELECTOR"),
        "tolerations": [_toleration(taint) for taint in settings.tolerations],
        **({"runtimeClassName": settings.runtime_class} if settings.runtime_class else {}),
    }


def pod(name: str, spec: Json, owner: Json) -> Json:
    metadata = {
        "name": name,
        "labels": LABELS,
        "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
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
