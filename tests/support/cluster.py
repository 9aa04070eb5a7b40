"""The cluster that `make test-cluster` provides."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from tests.support import command
from tests.support.command import ROOT

SMALL = {"requests": ("cpu=50m",), "limits": ("memory=1Gi",)}
OWN_CLUSTER = "TEST_OWN_CLUSTER" in os.environ
on_own_cluster = pytest.mark.skipif(
    "TEST_IMAGES" in os.environ and not OWN_CLUSTER, reason="it needs scripts/cluster's cluster"
)


def image(name):
    """Only that command sets the variable, so no test strays into a developer's own cluster."""
    if "TEST_IMAGES" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run this with `make test-cluster`")
    return os.environ["TEST_IMAGES"] % name


def eventually(condition, seconds=60):
    """Pauses between tries, since each takes a `kubectl` and a tenth of a second of CPU."""
    return command.eventually(lambda: condition() or time.sleep(0.5), seconds)


def kubectl(*arguments, given=None, check=True):
    done = subprocess.run(["kubectl", *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout if done.returncode == 0 else None


def kustomized(folder, components=(), **kustomization):
    with tempfile.TemporaryDirectory() as overlay:
        for key, folders in {"resources": [folder], "components": components}.items():
            kustomization[key] = [os.path.relpath(ROOT / "k8s" / each, overlay) for each in folders]
        Path(overlay, "kustomization.yaml").write_text(json.dumps(kustomization))
        return kubectl("kustomize", overlay)


class Namespace:
    def __init__(self, name):
        self.name = name

    def __call__(self, *arguments, **options):
        return kubectl("--namespace", self.name, *arguments, **options)

    def items(self, kind, *options):
        return json.loads(self("get", kind, "--output", "json", *options))["items"]

    def names(self, kind="pods", *options):
        return [item["metadata"]["name"] for item in self.items(kind, *options)]

    def shell(self, pod, script):
        """None if it fails."""
        return self("exec", pod, "--container", "sandbox", "--", "sh", "-c", script, check=False)

    def running(self, line):
        """Each process with this command line, as the name of its pod."""
        pods = self.names("pods", "--field-selector", "status.phase=Running")
        counts = {pod: self.shell(pod, f"pgrep --exact --full '{line}'") for pod in pods}
        return [pod for pod, found in counts.items() for _ in (found or "").split()]

    def set_quota(self, pods):
        self(
            "patch", "quota", "sandboxes", "--patch", json.dumps({"spec": {"hard": {"pods": pods}}})
        )
        eventually(lambda: self.items("quota")[0]["status"]["hard"]["pods"] == str(pods))

    def wait_until_empty(self):
        eventually(lambda: not self.names("pods,jobs"), seconds=90)

    def place_new_pods(self, node):
        selector = f"kubernetes.io/hostname={node}" if node else ""
        setting = f"scheduler.alpha.kubernetes.io/node-selector={selector}"
        kubectl("annotate", "--overwrite", "namespace", self.name, setting)


def fault(what, node):
    subprocess.run([ROOT / "scripts/cluster/fault.sh", what, node], check=True)


def is_ready(node):
    return kubectl("wait", "--for=condition=Ready", f"node/{node}", "--timeout=0", check=False)


@contextlib.contextmanager
def sandbox_namespace(folder="sandboxes"):
    image("sandbox")
    namespace = Namespace(f"proctor-test-{uuid.uuid4().hex[:8]}")
    kubectl("apply", "--filename", "-", given=kustomized(folder, namespace=namespace.name))
    try:
        eventually(lambda: namespace.names("serviceaccounts"))
        yield namespace
    finally:
        kubectl("delete", "namespace", namespace.name, "--wait=false")
