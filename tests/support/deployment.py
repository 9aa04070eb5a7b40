"""Proctor as k8s/ deploys it, with TLS. On the test cluster, it is spread over both nodes."""

import base64
import contextlib
import json
import os
import subprocess
import threading

from tests.support.cluster import OWN_CLUSTER, Namespace, image, kustomized
from tests.support.command import eventually
from tests.support.web import free_port

services, sandboxes = Namespace("proctor"), Namespace("proctor-sandboxes")
TOKEN = "try-proctor"


def renamed(old, new):
    name, _, tag = new.rpartition(":")
    return {"name": old, "newName": name, "newTag": tag}


def patch(names, **pod_spec):
    spec = {"template": {"spec": pod_spec}}
    change = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "any"}}
    target = {"kind": "Deployment", "name": f"proctor-({names})"}
    return {"target": target, "patch": json.dumps({**change, "spec": spec})}


def placement():
    """Each node gets a scheduler and a runner. A suite needs nothing else of the second one."""
    at = "/spec/template/spec/topologySpreadConstraints/0/whenUnsatisfiable"
    insist = json.dumps([{"op": "replace", "path": at, "value": "DoNotSchedule"}])
    return [
        patch("scheduler|runner|tester|web", tolerations=[{"key": "unreliable"}]),
        patch("tester|web", nodeSelector={"kubernetes.io/hostname": "node-2"}),
        {**patch("scheduler|runner"), "patch": insist},
    ]


def manifests(certificate):
    images = [renamed("localhost/proctor-services", image("services"))]
    if servers := os.environ.get("TEST_SERVERS_IMAGE"):
        public = "docker.io/library/postgres", "docker.io/chrislusf/seaweedfs"
        images += [renamed(each, f"{servers}:test") for each in public]
    literals = [f"PROCTOR_POD_IMAGE={image('sandbox')}", "PROCTOR_LEASE_SECONDS=5"]
    literals += ["PROCTOR_POD_TOLERATIONS=unreliable="]
    if proxy := os.environ.get("TEST_PROXY"):
        literals += [f"https_proxy={proxy}", "no_proxy=10.214.0.1"]
    config = {"name": "proctor", "namespace": "proctor", "behavior": "merge", "literals": literals}
    rendered = kustomized(
        "overlays/try",
        components=["tls"],
        images=images,
        configMapGenerator=[config],
        patches=placement() if OWN_CLUSTER else [],
    )
    files = {"tls.crt": certificate, "ca.crt": certificate}
    files["tls.key"] = certificate.with_suffix(".key")
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "proctor-tls", "namespace": "proctor"},
        "data": {name: base64.b64encode(at.read_bytes()).decode() for name, at in files.items()},
    }
    return f"{rendered}\n---\n# as the docs create it\n{json.dumps(secret)}"


def new_certificate(folder):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proctor "
        "-addext subjectAltName=DNS:proctor-scheduler,IP:127.0.0.1 -keyout tls.key -out tls.crt"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "tls.crt"


def pods_of(service, node=""):
    on_node = ("--field-selector", f"spec.nodeName={node}") if node else ()
    return services.names("pods", "-l", f"app.kubernetes.io/component={service}", *on_node)


def wait_for_rollout():
    services("rollout", "status", "statefulsets,deployments", "--timeout", "400s")


@contextlib.contextmanager
def port_forward(target="service/proctor-scheduler", name="grpc"):
    """`kubectl port-forward` ends with the pod that it chose, so it is started again."""
    port, over, current = free_port(), threading.Event(), []
    argv = ["kubectl", "-n", "proctor", "port-forward", target, f"{port}:{name}"]

    def keep():
        while not over.is_set():
            current[:] = [subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)]
            for line in current[0].stdout:
                if b"Forwarding from" in line:
                    ready.set()
            current[0].wait()
            over.wait(0.5)

    ready, keeper = threading.Event(), threading.Thread(target=keep)
    keeper.start()
    try:
        assert ready.wait(60)
        yield f"127.0.0.1:{port}"
    finally:
        over.set()
        eventually(lambda: current[0].terminate() or not keeper.is_alive())
