"""The cluster that `make test-cluster` provides."""

import contextlib
import json
import os
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support.command import ROOT, eventually

SMALL = {"requests": ("cpu=50m",), "limits": ("memory=1Gi",)}


def image(name):
    """Only that command sets the variable, so no test strays into a developer's own cluster."""
    if "TEST_IMAGES" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run this with `make test-cluster`")
    return os.environ["TEST_IMAGES"] % name


def kubectl(*arguments, given=None, check=True):
    done = subprocess.run(["kubectl", *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout if done.returncode == 0 else None


def kustomized(folder, **kustomization):
    with tempfile.TemporaryDirectory() as overlay:
        kustomization["resources"] = [os.path.relpath(ROOT / "k8s" / folder, overlay)]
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

    def running(self, command):
        """Each process with this command line, as the name of its pod."""
        pods = self.names("pods", "--field-selector", "status.phase=Running")
        counts = {pod: self.shell(pod, f"pgrep --exact --full '{command}'") for pod in pods}
        return [pod for pod, found in counts.items() for _ in (found or "").split()]

    def set_quota(self, pods):
        self(
            "patch", "quota", "sandboxes", "--patch", json.dumps({"spec": {"hard": {"pods": pods}}})
        )
        eventually(lambda: self.items("quota")[0]["status"]["hard"]["pods"] == str(pods))

    def wait_until_empty(self):
        eventually(lambda: not self.names("pods,jobs"), seconds=60)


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
