"""Proctor as k8s/ deploys it, used from outside."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from tests.end_to_end.test_demo import ATTEMPTS, check_scores
from tests.end_to_end.test_grpcurl import documents
from tests.support.cluster import Namespace, image, kubectl, kustomized
from tests.support.command import ROOT, eventually, need
from tests.support.folders import write
from tests.support.web import free_port

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]
services, sandboxes = Namespace("proctor"), Namespace("proctor-sandboxes")
TOKEN = "try-proctor"


def renamed(old, new):
    name, _, tag = new.rpartition(":")
    return {"name": old, "newName": name, "newTag": tag}


def manifests():
    images = [renamed("localhost/proctor-services", image("services"))]
    if servers := os.environ.get("TEST_SERVERS_IMAGE"):
        public = "docker.io/library/postgres", "docker.io/chrislusf/seaweedfs"
        images += [renamed(each, f"{servers}:test") for each in public]
    literals = [f"PROCTOR_POD_IMAGE={image('sandbox')}", "PROCTOR_LEASE_SECONDS=5"]
    if proxy := os.environ.get("TEST_PROXY"):
        literals += [f"https_proxy={proxy}", "no_proxy=10.214.0.1"]
    config = {"name": "proctor", "namespace": "proctor", "behavior": "merge", "literals": literals}
    return kustomized("overlays/try", images=images, configMapGenerator=[config])


@contextlib.contextmanager
def port_forward(service="scheduler", name="grpc"):
    """`kubectl port-forward` ends with the pod that it chose, so it is started again."""
    port, over, current = free_port(), threading.Event(), []
    target = f"service/proctor-{service}"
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


def fetch(address, path, **headers):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.getheader("Location"), response.read().decode()


def check_pages(address, run_id):
    page, signed_in = f"/runs/{run_id}", {"Authorization": f"Bearer {TOKEN}"}
    for headers in ({}, {"Authorization": "Bearer a-guess"}):
        status, location, _ = fetch(address, page, **headers)
        assert (status, location.partition("?")[0]) == (303, "/sign-in")
    status, _, text = fetch(address, page, Host="proctor-web.proctor.svc:8780", **signed_in)
    assert status == 200, text
    assert all(word in text for word in ("todolist-easy", f"/runs/{run_id}/trials/1"))
    assert fetch(address, page, Host="other.example.com", **signed_in)[0] == 403
    assert fetch(address, "/static/pages.css")[0] == 200


def wait_for_rollout():
    services("rollout", "status", "statefulsets,deployments", "--timeout", "300s")


@pytest.fixture(scope="module")
def address():
    rendered = manifests()
    taken = kubectl("get", "namespace", services.name, sandboxes.name, "--ignore-not-found")
    assert not taken, "this cluster has a Proctor already, which the test would overwrite"
    try:
        kubectl("apply", "--warnings-as-errors", "--filename", "-", given=rendered)
        wait_for_rollout()
        with port_forward() as forwarded:
            yield forwarded
    finally:
        print(
            services("get", "pods"), services("logs", "-l", "app.kubernetes.io/name", check=False)
        )
        kubectl("delete", "namespace", services.name, sandboxes.name, "--wait=false")


@pytest.fixture
def deployed(proctor, address):
    proctor.environment |= {"PROCTOR_SERVER": address, "PROCTOR_TOKEN": TOKEN}
    yield proctor
    sandboxes.wait_until_empty()


@pytest.mark.timeout(1200)  # it tests eight programs in browsers
def test_the_demo_scores_as_it_does_embedded(deployed):
    agents = [word for name in ATTEMPTS for word in ("--agent", name)]
    result = deployed.json("run", "todolist-easy", *agents)
    check_scores(result)
    for part in (result["trials"][0]["build"], result["trials"][1]["attempts"][2]["tests"]):
        assert (part["sandbox"], part["pod"]["limits"]["memory"]) == ("kubernetes", "1Gi")
        assert not part["pod"]["open_network"]
    assert "data:image/png;base64," in deployed("report", "latest", "--format", "html").stdout
    with port_forward("web", "http") as pages:
        check_pages(pages, result["run"]["id"])


def test_support_agent_scores_as_it_does_embedded(deployed):
    def scores(**variables):
        trials = deployed.json("run", "support-agent", **variables)["trials"]
        return [
            (each["case_id"], each["outcome"], each["score"], each["answer"]) for each in trials
        ]

    assert scores() == scores(PROCTOR_SERVER="")
    runners = services.names("pods", "-l", "app.kubernetes.io/component=runner")
    assert ["answer/" in services("logs", runner) for runner in runners] == [True, True]


def test_a_suites_tools_and_checks_run_in_pods(deployed):
    desk = shutil.copytree(ROOT / "benchmarks/support-desk", deployed.folder / "desk")
    settings = (desk / "benchmark.yaml").read_text().partition("cases:")[0]
    expect = [{"state": "refunds", "count": 1}, {"python": "checks.py:says_what_it_refunded"}]
    cases = [{"turns": ["I want a refund.", "It is A100."], "expect": expect}]
    (desk / "benchmark.yaml").write_text(f"{settings}cases: {json.dumps(cases)}")
    (trial,) = deployed.json("run", desk)["trials"]
    assert (trial["score"], trial["sandbox"], trial["tool_call_count"]) == (1, "kubernetes", 2)


def test_the_documented_grpcurl_recipes(deployed, address):
    path = f"{Path(need('grpcurl')).parent}:{os.environ['PATH']}"
    page = (ROOT / "docs/kubernetes.md").read_text().partition("## grpcurl")[2]
    script = re.search(r"```sh\n(.*?)```", page, re.S)[1].replace("127.0.0.1:50051", address)
    said = subprocess.check_output(
        ["bash", "-ec", script], env={"PATH": path, "PROCTOR_TOKEN": TOKEN}, text=True
    )
    assert "proctor.v1.SchedulerService\n" in said
    health, created, *_, ended, summed, listed, cancelled = documents(said)
    assert health == {"status": "SERVING"}
    assert created["id"] == ended["run_ended"]["id"] == listed["runs"][0]["id"] == cancelled["id"]
    assert summed["summaries"][0]["trials"] == 4
    assert "needs a token" in deployed("runs", status=2, PROCTOR_TOKEN="").stderr


def test_each_service_has_only_the_rights_and_secrets_that_it_needs(address):
    def can(verb, kind, namespace):
        account = "--as", "system:serviceaccount:proctor:sandbox-owner"
        return bool(namespace("auth", "can-i", verb, *kind.split(), *account, check=False))

    assert can("create", "pods", sandboxes)
    assert not any(can(verb, "pods", services) for verb in ("create", "get", "delete"))
    assert not any(can("get", "secrets", each) for each in (services, sandboxes))
    assert not can("create", "pods --subresource=exec", sandboxes)
    assert not can("delete", "networkpolicies", sandboxes)
    has = {}
    for pod in services.items("pods", "-l", "pod-template-hash"):
        (container,) = pod["spec"]["containers"]
        secrets = [each["secretRef"]["name"].split("-")[1] for each in container["envFrom"][1:]]
        account = [
            "account" for each in container["volumeMounts"] if "secrets" in each["mountPath"]
        ]
        has[pod["metadata"]["labels"]["app.kubernetes.io/component"]] = {*secrets, *account}
    assert has == {
        "scheduler": {"services", "storage", "clients"},
        "runner": {"services", "keys", "account"},
        "tester": {"services", "keys", "account"},
        "scorer": {"services", "keys"},
        "reporter": {"services"},
        "web": set(),
    }


def test_the_production_overlay_is_accepted(address):
    rendered = kustomized("overlays/production")
    assert "localhost/" not in rendered
    kubectl("apply", "--dry-run=server", "--warnings-as-errors", "--filename", "-", given=rendered)


async def test_a_run_survives_the_loss_of_schedulers_runners_and_a_sandbox(deployed, address):
    # An answer tells whether its agent was there from the start: only such pods get the mark.
    agent = "sleep 600; echo hello $(cat ~/mark)"
    rows = "".join(f"q{number},hello\n" for number in range(4))
    write(deployed.folder, {"cases.csv": f"input,expected\n{rows}", "agent.sh": agent})
    client = deployed.start("run", "cases.csv", "agent.sh", "--json")

    def agents():
        return set(sandboxes.running("sleep 600"))

    def pods_of(service):
        return services.names("pods", "-l", f"app.kubernetes.io/component={service}")

    first = eventually(lambda: len(found := agents()) == 4 and found)
    for pod in first:
        sandboxes.shell(pod, "echo original > /sandbox/home/mark")

    services("delete", "pod", *pods_of("scheduler"), "--grace-period=0", "--force")
    wait_for_rollout()
    eventually(lambda: any("taking over" in services("logs", pod) for pod in pods_of("scheduler")))
    assert agents() == first

    # One runner is killed, and its two agents start again elsewhere. The other drains.
    killed, draining = pods_of("runner")
    services(
        "exec", killed, "--", "sh", "-c", "kill -KILL $(cat /proc/1/task/1/children)", check=False
    )
    services("delete", "pod", killed, draining, "--wait=false")
    again = eventually(lambda: len(new := agents() - first) == 2 and new, seconds=180)
    sandboxes("delete", "pod", deleted := again.pop())
    client.wait_for("trying again: the sandbox was lost: its pod was deleted")
    eventually(lambda: len(agents() - first - {deleted}) == 2)
    assert draining in pods_of("runner")

    for pod in agents():
        sandboxes.shell(pod, "pkill sleep")
    trials = json.loads((await asyncio.to_thread(client.communicate))[0])["trials"]
    assert client.returncode == 0
    assert sorted(trial["answer"] for trial in trials) == ["hello"] * 2 + ["hello original"] * 2
    eventually(lambda: draining not in pods_of("runner"))
    async with open_channel(address, TOKEN) as channel:
        events = [event async for event in AsyncClient(channel).watch("latest")]
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    finished = [each.trial_finished.number for each in events if each.HasField("trial_finished")]
    assert sorted(finished) == [1, 2, 3, 4]
