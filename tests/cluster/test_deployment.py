"""Proctor as k8s/ deploys it, used from outside. The tests take turns on one deployment."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from proctor.sandboxes.kubernetes import status
from proctor.sandboxes.sandbox import SandboxLost
from tests.end_to_end.test_demo import ATTEMPTS, check_scores
from tests.end_to_end.test_grpcurl import documents
from tests.support.cluster import (
    eventually,
    fault,
    image,
    is_ready,
    kubectl,
    kustomized,
    on_own_cluster,
    sandbox_namespace,
)
from tests.support.command import ROOT, alive, need
from tests.support.deployed_runs import TwoRuns, check_each_trial_ended_once
from tests.support.deployment import (
    TOKEN,
    manifests,
    new_certificate,
    pods_of,
    port_forward,
    sandboxes,
    services,
    wait_for_rollout,
)
from tests.support.folders import write
from tests.support.prometheus import prometheus

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]

# An answer tells whether its agent was there from the start: only such pods get the mark.
MARKED_AGENT = "sleep 600; echo hello $(cat ~/mark)"
# Prints the names of the addresses that it can connect to.
CALL_EACH = """
import json, socket, sys
from concurrent.futures import ThreadPoolExecutor
def call(name):
    with socket.socket() as connection:
        connection.settimeout(4)
        return "" if connection.connect_ex(tuple(addresses[name])) else name
addresses = json.loads(sys.argv[1])
print(*ThreadPoolExecutor(len(addresses)).map(call, addresses))
"""


def check_pages(address, run_id, certificate):
    def fetch(path, **headers):
        trust = ssl.create_default_context(cafile=certificate)
        connection = http.client.HTTPSConnection(address, timeout=60, context=trust)
        with contextlib.closing(connection):
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.getheader("Location"), response.read().decode()

    page, signed_in = f"/runs/{run_id}", {"Authorization": f"Bearer {TOKEN}"}
    for headers in ({}, {"Authorization": "Bearer a-guess"}):
        code, location, _ = fetch(page, **headers)
        assert (code, location.partition("?")[0]) == (303, "/sign-in")
    code, _, text = fetch(page, Host="proctor-web.proctor.svc:8780", **signed_in)
    assert code == 200, text
    assert all(word in text for word in ("todolist-easy", f"/runs/{run_id}/trials/1"))
    assert fetch(page, Host="other.example.com", **signed_in)[0] == 403
    assert fetch("/static/pages.css")[0] == 200


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return new_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def deployment(certificate):
    rendered = manifests(certificate)
    taken = kubectl("get", "namespace", services.name, sandboxes.name, "--ignore-not-found")
    assert not taken, "this cluster has a Proctor already, which the test would overwrite"
    try:
        kubectl("apply", "--warnings-as-errors", "--filename", "-", given=rendered)
        wait_for_rollout()
        yield
    finally:
        print(
            services("get", "pods"), services("logs", "-l", "app.kubernetes.io/name", check=False)
        )
        kubectl("delete", "namespace", services.name, sandboxes.name, "--wait=false")


@pytest.fixture
def address(deployment):
    wait_for_rollout()
    with port_forward() as forwarded:
        yield forwarded


@pytest.fixture
def deployed(proctor, address, certificate):
    proctor.environment |= {"PROCTOR_SERVER": address, "PROCTOR_TOKEN": TOKEN}
    proctor.environment["PROCTOR_TLS_CA"] = str(certificate)
    yield proctor
    sandboxes.wait_until_empty()


@pytest.mark.timeout(1200)  # it tests eight programs in browsers
def test_the_demo_scores_as_it_does_embedded(deployed, certificate):
    agents = [word for name in ATTEMPTS for word in ("--agent", name)]
    result = deployed.json("run", "todolist-easy", *agents)
    check_scores(result)
    for part in (result["trials"][0]["build"], result["trials"][1]["attempts"][2]["tests"]):
        assert (part["sandbox"], part["pod"]["limits"]["memory"]) == ("kubernetes", "1Gi")
        assert not part["pod"]["open_network"]
    assert "data:image/png;base64," in deployed("report", "latest", "--format", "html").stdout
    with port_forward("service/proctor-web", "http") as pages:
        check_pages(pages, result["run"]["id"], certificate)


def test_support_agent_scores_as_it_does_embedded(deployed):
    def scores(**variables):
        trials = deployed.json("run", "support-agent", **variables)["trials"]
        return [
            (each["case_id"], each["outcome"], each["score"], each["answer"]) for each in trials
        ]

    assert scores() == scores(PROCTOR_SERVER="")
    assert ["answer/" in services("logs", runner) for runner in pods_of("runner")] == [True, True]


def test_a_suites_tools_and_checks_run_in_pods(deployed):
    desk = shutil.copytree(ROOT / "benchmarks/support-desk", deployed.folder / "desk")
    settings = (desk / "benchmark.yaml").read_text().partition("cases:")[0]
    expect = [{"state": "refunds", "count": 1}, {"python": "checks.py:says_what_it_refunded"}]
    cases = [{"turns": ["I want a refund.", "It is A100."], "expect": expect}]
    (desk / "benchmark.yaml").write_text(f"{settings}cases: {json.dumps(cases)}")
    (trial,) = deployed.json("run", desk)["trials"]
    assert (trial["score"], trial["sandbox"], trial["tool_call_count"]) == (1, "kubernetes", 2)


def test_the_documented_grpcurl_recipes(deployed, address, certificate):
    path = f"{Path(need('grpcurl')).parent}:{os.environ['PATH']}"
    page = (ROOT / "docs/kubernetes.md").read_text().partition("## grpcurl")[2]
    script = re.search(r"```sh\n(.*?)```", page, re.S)[1].replace("127.0.0.1:50051", address)
    with_tls = re.search(r"With TLS, put `(.*?)` in place of `-plaintext`", page)[1]
    script = script.replace("-plaintext", with_tls.replace("ca.crt", str(certificate)))
    said = subprocess.check_output(
        ["bash", "-ec", script], env={"PATH": path, "PROCTOR_TOKEN": TOKEN}, text=True
    )
    assert "proctor.v1.SchedulerService\n" in said
    health, created, *_, ended, summed, listed, cancelled = documents(said)
    assert health == {"status": "SERVING"}
    assert created["id"] == ended["run_ended"]["id"] == listed["runs"][0]["id"] == cancelled["id"]
    assert summed["summaries"][0]["trials"] == 4
    assert "needs a token" in deployed("runs", status=2, PROCTOR_TOKEN="").stderr


def test_each_service_has_only_the_rights_and_secrets_that_it_needs(deployment):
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
        assert "ephemeral-storage" in container["resources"]["requests"]
        has[pod["metadata"]["labels"]["app.kubernetes.io/component"]] = {*secrets, *account}
    assert has == {
        "scheduler": {"services", "storage", "clients"},
        "runner": {"services", "keys", "account"},
        "tester": {"services", "keys", "account"},
        "scorer": {"services", "keys"},
        "reporter": {"services"},
        "web": set(),
    }


def test_every_service_speaks_tls_with_the_certificate(deployment, certificate):
    trust = ssl.create_default_context(cafile=certificate)
    trust.set_alpn_protocols(["h2"])
    for service in ("scheduler", "runner", "tester", "scorer", "reporter"):
        with port_forward(f"service/proctor-{service}") as forwarded:
            host, port = forwarded.split(":")
            plain = socket.create_connection((host, port), timeout=60)
            with trust.wrap_socket(plain, server_hostname="proctor-scheduler") as connection:
                assert connection.selected_alpn_protocol() == "h2"


def test_a_scheduler_that_cannot_reach_its_store_is_not_ready(deployment):
    def state():
        pod = json.loads(services("get", "pod", "storeless", "--output", "json"))
        return pod["status"]["containerStatuses"][0]

    def failed_probes():
        about = "involvedObject.name=storeless,reason=Unhealthy"
        events = services.items("events", "--field-selector", about)
        return [each for each in events if "timed out" in each["message"]]

    scheduler = json.loads(services("get", "deployment", "proctor-scheduler", "--output", "json"))
    spec = scheduler["spec"]["template"]["spec"] | {"topologySpreadConstraints": []}
    nowhere = {"name": "PROCTOR_DATABASE_URL", "value": "postgresql://127.0.0.1:1/nothing"}
    spec["containers"][0]["env"] = [nowhere]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "storeless"}, "spec": spec}
    services("create", "--filename", "-", given=json.dumps(pod))
    try:
        eventually(
            lambda: "waiting for the storage" in (services("logs", "storeless", check=False) or "")
        )
        eventually(lambda: failed_probes() or state()["started"])
        assert not state()["started"]
    finally:
        services("delete", "pod", "storeless", "--now", "--wait=false")


def test_the_network_policies_let_through_only_what_is_needed(deployed):
    def address_of(namespace, pod, port):
        return namespace("get", "pod", pod, "--output", "jsonpath={.status.podIP}"), port

    def reached(namespace, pod):
        argv = "python3", "-c", CALL_EACH, json.dumps(addresses)
        return set(namespace("exec", pod, "--", *argv).split())

    write(deployed.folder, {"cases.csv": "input,expected\na,b\nc,d\n", "agent.sh": "sleep 600"})
    client = deployed.start("run", "cases.csv", "agent.sh")
    caller, called = eventually(lambda: len(found := sandboxes.running("sleep 600")) == 2 and found)
    pod = {name: pods_of(name)[0] for name in ("tester", "scorer", "reporter", "web")}
    pod |= {name: pods_of(name)[0] for name in ("postgres", "seaweedfs")}
    (pod["scheduler"], scheduler), (pod["runner"], runner) = pods_of("scheduler"), pods_of("runner")
    # A port that no policy names.
    server = "setsid timeout 300 python3 -m http.server 8000 >/dev/null 2>&1 &"
    server += " until bash -c ': </dev/tcp/127.0.0.1/8000'; do sleep 0.1; done"
    services("exec", pod["web"], "--", "sh", "-c", server)
    addresses = {
        "scheduler": address_of(services, scheduler, 50051),
        "runner": address_of(services, runner, 50051),
        "metrics": address_of(services, runner, 9090),
        **{
            name: address_of(services, pod[name], 50051)
            for name in ("tester", "scorer", "reporter")
        },
        "pages": address_of(services, pod["web"], 8780),
        "web": address_of(services, pod["web"], 8000),
        "postgres": address_of(services, pod["postgres"], 5432),
        "s3": address_of(services, pod["seaweedfs"], 8333),
        "supervisor": address_of(sandboxes, called, 61001),
        "keeper": address_of(sandboxes, called, 61002),
    }
    public, sandbox = {"scheduler", "metrics", "pages"}, {"supervisor", "keeper"}
    with sandbox_namespace("tasks") as elsewhere, ThreadPoolExecutor(8) as threads:
        # These have the labels of our services, in another namespace with an open network.
        elsewhere("delete", "networkpolicies", "--all")
        resources = '[{"op": "add", "path": "/spec/containers/0/resources", "value": {"requests": '
        resources += '{"cpu": "10m", "memory": "64Mi"}}}]'
        for name in ("scheduler", "runner"):
            options = "--image", image("sandbox"), "-l", f"app.kubernetes.io/component={name}"
            options += "--override-type=json", "--overrides", resources
            elsewhere("run", name, *options, "--command", "--", "sleep", "300")
        elsewhere("wait", "--for=condition=Ready", "pods", "--all", "--timeout=120s")
        # A pod can always reach itself.
        expected = {
            (services, pod["scheduler"]): addresses.keys() - sandbox,
            (services, pod["runner"]): public | sandbox,
            (services, pod["tester"]): public | sandbox | {"tester"},
            (services, pod["scorer"]): public | {"scorer"},
            (services, pod["web"]): public | {"web"},
            (sandboxes, caller): set(),
            (elsewhere, "scheduler"): public,
            (elsewhere, "runner"): public,
        }
        found = list(threads.map(lambda source: reached(*source), expected))
    assert found == list(expected.values())
    deployed("cancel", "latest")
    client.communicate()


def test_the_production_overlay_is_accepted(deployment):
    rendered = kustomized("overlays/production")
    assert "localhost/" not in rendered
    kubectl("apply", "--dry-run=server", "--warnings-as-errors", "--filename", "-", given=rendered)


def autoscalers():
    rendered = list(yaml.safe_load_all(kustomized("overlays/autoscaling")))
    scalers = [each for each in rendered if each["kind"] == "ScaledObject"]
    return {each["spec"]["scaleTargetRef"]["name"]: each["spec"] for each in scalers}, rendered


def test_the_autoscaling_overlay_fits_its_workers_and_their_quota(deployment):
    scalers, rendered = autoscalers()
    one = {each["kind"]: each for each in rendered}
    deployments = {
        each["metadata"]["name"]: each for each in rendered if each["kind"] == "Deployment"
    }
    pods = 0
    for worker, pods_per_step in {"runner": 1, "tester": 3}.items():
        name = f"proctor-{worker}"
        capacity = one["ConfigMap"]["data"][f"PROCTOR_{worker.upper()}_CAPACITY"]
        assert scalers[name]["triggers"][0]["metadata"]["threshold"] == capacity
        assert "replicas" not in deployments[name]["spec"]
        pods += scalers[name]["maxReplicaCount"] * (int(capacity) * pods_per_step + 1)
        # KEDA copies this part into an autoscaler of Kubernetes' own.
        spec = scalers[name]["advanced"]["horizontalPodAutoscalerConfig"] | {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "maxReplicas": scalers[name]["maxReplicaCount"],
        }
        made = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec}
        made["metadata"] = {"name": name}
        services("create", "--dry-run=server", "--filename", "-", given=json.dumps(made))
    assert pods <= int(one["ResourceQuota"]["spec"]["hard"]["pods"])


def test_the_autoscalers_query_counts_the_steps_and_scaling_in_loses_none(deployed, tmp_path):
    queries = [each["triggers"][0]["metadata"]["query"] for each in autoscalers()[0].values()]
    rows = "".join(f"q{number},hello\n" for number in range(5))
    write(deployed.folder, {"cases.csv": f"input,expected\n{rows}", "agent.sh": MARKED_AGENT})
    with contextlib.ExitStack() as stack:
        targets = [
            stack.enter_context(port_forward(pod, "metrics")) for pod in pods_of("scheduler")
        ]
        query = stack.enter_context(prometheus(tmp_path, targets))
        client = deployed.start("run", "cases.csv", "agent.sh", "--concurrency", 5, "--json")
        first = eventually(lambda: len(found := sandboxes.running("sleep 600")) == 4 and found, 120)
        eventually(lambda: query('sum(proctor_steps_queued{worker="runner"})') == 1)
        assert list(map(query, queries)) == [5, 0]

        services("scale", "deployment/proctor-runner", "--replicas=1")
        stack.callback(services, "scale", "deployment/proctor-runner", "--replicas=2")
        eventually(lambda: any("draining" in services("logs", pod) for pod in pods_of("runner")))
        for pod in first:
            sandboxes.shell(pod, "echo original > /sandbox/home/mark; pkill sleep")
        (last,) = eventually(lambda: set(sandboxes.running("sleep 600")) - set(first), 120)
        sandboxes.shell(last, "pkill sleep")
        trials = json.loads(client.communicate()[0])["trials"]
        assert sorted(trial["answer"] for trial in trials) == ["hello"] + ["hello original"] * 4
        eventually(lambda: query(queries[0]) == 0 and len(pods_of("runner")) == 1)
    wait_for_rollout()


async def test_a_run_survives_the_loss_of_schedulers_runners_and_a_sandbox(
    deployed, address, certificate
):
    rows = "".join(f"q{number},hello\n" for number in range(4))
    write(deployed.folder, {"cases.csv": f"input,expected\n{rows}", "agent.sh": MARKED_AGENT})
    client = deployed.start("run", "cases.csv", "agent.sh", "--json")

    def agents():
        return set(sandboxes.running("sleep 600"))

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
    await check_each_trial_ended_once(address, certificate, "latest", 4)


@pytest.fixture
def runs(deployed):
    with contextlib.ExitStack() as stack:
        stack.callback(sandboxes.place_new_pods, None)
        schedulers = {
            node: stack.enter_context(port_forward(pods_of("scheduler", node)[0]))
            for node in ("node-1", "node-2")
        }
        yield TwoRuns(deployed, schedulers)


@on_own_cluster
async def test_a_node_that_is_cut_off_and_comes_back_changes_no_result(runs, certificate):
    supervisors = [each for agent in runs.agents() for each in agent.parents()[:2]]  # and shells
    fault("disconnect", "node-2")
    try:
        # The other scheduler takes this run over, and ends it while its old runner still lives.
        runs.finish("node-2")
        eventually(lambda: not is_ready("node-2"))
    finally:
        fault("connect", "node-2")
    runs.finish("node-1")
    eventually(lambda: is_ready("node-2"))
    sandboxes.wait_until_empty()
    eventually(lambda: not alive(supervisors))
    await runs.check_results(certificate)


@on_own_cluster
async def test_the_loss_of_a_node_changes_no_result_and_leaves_no_pod(runs, certificate):
    def losses():
        pods = sandboxes.items("pods", "--field-selector", "spec.nodeName=node-2")
        return list(filter(None, map(status.loss, pods)))

    assert not losses()
    fault("power-off", "node-2")
    try:
        eventually(lambda: len(runs.agents()) == 2)
        loss, *_ = eventually(losses)
        assert type(loss) is SandboxLost  # its subclasses may count against the agent
        assert "its node, node-2, has stopped answering" in str(loss)
        for owner in runs.ids:
            runs.finish(owner)
        sandboxes.wait_until_empty()
        await runs.check_results(certificate)
    finally:
        fault("power-on", "node-2")
