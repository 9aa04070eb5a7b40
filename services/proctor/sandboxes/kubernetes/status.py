"""Reads a pod's status: why the pod is waiting, or why it has ended."""

import re

from kubernetes.utils.quantity import parse_quantity

from proctor.display import one_line, output_tail, with_cause
from proctor.errors import NotReady, ProctorError
from proctor.sandboxes.kubernetes.api import Json
from proctor.sandboxes.sandbox import Killed, OutOfDisk, OutOfMemory, SandboxLost
from proctor.v1.trial_pb2 import Pod

_BAD_IMAGE = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
_BAD_CONTAINER = {"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
_OWN_DISK_LIMIT = re.compile(r"local (ephemeral )?storage (usage exceeds|limit)")


def loss(pod: Json | None) -> SandboxLost | None:
    """Returns why the pod has ended, or None if it has not.

    Evictions and deletions are checked first, because a container that the cluster kills can look
    like one that failed by itself.
    """
    status = pod.get("status", {}) if pod else {}
    if status.get("reason") == "DeadlineExceeded":
        return _lost("its pod reached PROCTOR_POD_DEADLINE_SECONDS")
    if _OWN_DISK_LIMIT.search(message := status.get("message", "")):
        return OutOfDisk(with_cause("the sandbox was lost: its pod was evicted", message))
    if disruption := _condition(status, "DisruptionTarget", "True"):
        return _lost(with_cause("its pod was evicted", disruption.get("message", "")))
    if reason := status.get("reason"):
        what = "evicted" if reason == "Evicted" else f"ended ({reason})"
        return _lost(with_cause(f"its pod was {what}", status.get("message", "")))
    if not pod:
        return _lost("its pod was deleted or evicted")
    if "deletionTimestamp" in pod["metadata"]:
        return _lost("its pod was deleted")
    if _has_lost_its_node(pod):
        return _lost(f"its node, {node(pod)}, has stopped answering")
    ends = _states(pod, "terminated")
    if ends.keys() == {"sandbox"} and ends["sandbox"].get("reason") == "OOMKilled":
        return OutOfMemory("the sandbox ran out of memory")
    for name, end in ends.items():
        how = f"its container '{name}' ended with {end.get('reason')}, status {end.get('exitCode')}"
        lost = _lost(with_cause(how, output_tail(end.get("message", ""))))
        return Killed(str(lost)) if has_own_image(pod) else lost
    return None


def has_own_image(pod: Json) -> bool:
    return any(each["name"] == "copy" for each in pod["spec"].get("initContainers", []))


def failure_to_start(pod: Json | None) -> ProctorError | None:
    if isinstance(lost := loss(pod), OutOfMemory):  # no agent has run yet
        return NotReady("the memory in PROCTOR_POD_LIMITS is too little for a sandbox to start")
    if lost or not pod:
        return lost
    for each in pod["status"].get("initContainerStatuses", []):
        if (end := each["state"].get("terminated", {})).get("exitCode"):
            return NotReady(
                f"cannot copy from the sandbox image: {one_line(end.get('message', ''))}"
            )
    for each in _statuses(pod):
        wait = each["state"].get("waiting", {})
        cause = one_line(wait.get("message", ""), limit=600)
        is_own = each["name"] == "sandbox" and has_own_image(pod)
        image = f"the {'task' if is_own else 'sandbox'} image {each['image']}"
        if wait.get("reason") in _BAD_IMAGE and "QPS exceeded" not in cause:
            hint = " (`proctor images` pushes it)" if is_own else ""
            return NotReady(f"cannot pull {image}{hint}: {cause}")
        if wait.get("reason") in _BAD_CONTAINER:
            return NotReady(f"cannot start {image}: {cause}")
    return None


def check_disk_limit(pod: Json, wanted: Json) -> None:
    """Raises NotReady if the cluster has given the sandbox less disk than its spec `wanted`."""
    given, asked = (
        _sandbox_among(spec["containers"])["resources"]["limits"]["ephemeral-storage"]
        for spec in (pod["spec"], wanted)
    )
    if max(given, asked, key=parse_quantity) != given:
        raise NotReady(
            f"the cluster lowered a sandbox's disk limit from {asked} to {given}, as GKE Autopilot "
            "does if the request is lower. Leave ephemeral-storage out of PROCTOR_POD_REQUESTS"
        )


def lack_of_room(pod: Json) -> str:
    unscheduled = _condition(pod["status"], "PodScheduled", "False")
    return with_cause("no node has room", unscheduled.get("message", "")) if unscheduled else ""


def node(pod: Json) -> str:
    return str(pod["spec"].get("nodeName", ""))


def address(pod: Json) -> str:
    """Returns the pod's IP address, or "" until all its containers are running."""
    runs = len(_states(pod, "running")) >= len(pod["spec"]["containers"])
    return str(pod["status"].get("podIP", "")) if runs else ""


def description(pod: Json, open_network: bool) -> Pod:
    """Describes the actual pod, because a cluster may have changed what the settings asked for."""
    spec = _sandbox_among(pod["spec"]["containers"])
    status = _sandbox_among(pod["status"]["containerStatuses"])
    return Pod(
        image=spec["image"],
        image_id=status.get("imageID", ""),
        requests=spec["resources"]["requests"],
        limits=spec["resources"]["limits"],
        runtime_class=pod["spec"].get("runtimeClassName", ""),
        open_network=open_network,
    )


def _has_lost_its_node(pod: Json) -> bool:
    """The control plane then clears `Ready`, and the rest stays as the node last reported it."""
    status = pod.get("status", {})
    return not pod["spec"].get("readinessGates") and bool(
        _condition(status, "Ready", "False") and _condition(status, "ContainersReady", "True")
    )


def _sandbox_among(containers: list[Json]) -> Json:
    return next(each for each in containers if each["name"] == "sandbox")


def _lost(cause: str) -> SandboxLost:
    return SandboxLost(f"the sandbox was lost: {one_line(cause)}")


def _condition(status: Json, kind: str, value: str) -> Json | None:
    conditions = status.get("conditions", [])
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, value)), None)


def _statuses(pod: Json) -> list[Json]:
    status = pod["status"]
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _states(pod: Json, state: str) -> dict[str, Json]:
    containers = pod["status"].get("containerStatuses", [])
    return {each["name"]: each["state"][state] for each in containers if state in each["state"]}
