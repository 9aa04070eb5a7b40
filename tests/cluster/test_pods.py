"""The kubernetes backend, from outside the cluster."""

import asyncio
import dataclasses
import json
import time
import uuid

import grpc
import pytest

from proctor import sandboxes
from proctor.errors import NotReady
from proctor.sandboxes.kubernetes import manifests, network_check
from proctor.sandboxes.sandbox import SandboxLost
from proctor.settings import PodSettings, Settings
from proctor.tasks import background, stop
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED
from proctor_supervisor.v1.supervisor_pb2 import ExecuteRequest
from tests.support.apps import HELLO, page
from tests.support.cluster import (
    OWN_CLUSTER,
    SMALL,
    eventually,
    image,
    kubectl,
    on_own_cluster,
    sandbox_namespace,
)
from tests.support.folders import BUILDS, EXTENDS, GREETER, files, write
from tests.support.services import embedded

pytestmark = pytest.mark.cluster

EATS_MEMORY = "python3 -c 'print(len(b\"x\" * 2**30))'"
# The supervisor is then the largest process, so the container dies, as it always does on cgroup v2.
TAKES_THE_SUPERVISOR_ALONG = "head -c 250M /dev/zero > /dev/shm/a; head -c 1G /dev/zero | split"
TAKES_THE_SUPERVISOR_ALONG += " -b 1M - /dev/shm/b"

AUTOPILOT = """
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: NAME}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAME}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          [JSONPatch{op: "copy", from: "/spec/containers/0/resources/requests/ephemeral-storage",
                     path: "/spec/containers/0/resources/limits/ephemeral-storage"}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME}
"""


@pytest.fixture
def namespace():
    with sandbox_namespace() as made:
        yield made
        made.wait_until_empty()


@pytest.fixture
def pods(namespace):
    settings = PodSettings(namespace.name, image("sandbox"), **SMALL)
    return lambda **changes: dataclasses.replace(settings, **changes)


@pytest.fixture
def backend(pods):
    return lambda **changes: sandboxes.backend(Settings(sandbox="kubernetes", pods=pods(**changes)))


@pytest.fixture
def laptop(namespace, proctor):
    """The command. It skips the network's check, which has its own tests and takes a while."""
    proctor.environment |= {
        "PROCTOR_POD_NAMESPACE": namespace.name,
        "PROCTOR_POD_IMAGE": image("sandbox"),
        "PROCTOR_POD_REQUESTS": "cpu=50m",
        "PROCTOR_POD_ALLOW_OPEN_NETWORK": "true",
    }
    write(proctor.folder, {"cases.csv": "input,expected\nHi,hello\n", "agent.sh": "echo hello"})
    return proctor


ASK = "run", "cases.csv", "agent.sh", "--sandbox", "kubernetes"


async def output(sandbox, script):
    return str((await sandbox.run(["bash", "-c", script], timeout=60)).stdout)


async def test_a_pod_is_restricted_and_holds_nothing_worth_taking(backend, namespace):
    labels = json.loads(kubectl("get", "namespace", namespace.name, "-o", "json"))["metadata"]
    assert labels["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    async with backend().start() as sandbox:
        status = await output(sandbox, "cat /proc/self/status")
        for line in ("Uid:\t65534\t", "Gid:\t65534\t", "NoNewPrivs:\t1", "Seccomp:\t2"):
            assert line in status
        assert "CapBnd:\t0000000000000000" in status
        hunt = "find / -xdev -name benchmark.yaml; ls /var/run/secrets; cat /proc/1/environ"
        assert await output(sandbox, f"kill -9 1; {hunt}; echo none") == "none\n"

        tests = await sandbox.share("tests", files({"check": "original"}))
        places = f". ~ /tmp / /usr/bin /opt/supervisor {tests} {tests.parent}"
        script = f"for at in {places}; do chmod u+w $at; touch $at/new && echo $at; done"
        assert (await output(sandbox, script)).split() == [".", "/sandbox/home", "/tmp"]

        (pod,) = namespace.items("pods")
        assert sandbox._secret[0][1] not in json.dumps(pod)
        assert pod["metadata"]["annotations"] == {
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
            "karpenter.sh/do-not-disrupt": "true",
        }
        digest = pod["spec"]["containers"][0]["args"][2]
        call = sandbox._keeper.Execute(ExecuteRequest(argv=["true"]), metadata=[("secret", digest)])
        assert await call.code() == grpc.StatusCode.UNAUTHENTICATED
        for container in pod["spec"]["containers"]:
            assert {"cpu", "memory"} <= container["resources"]["requests"].keys()
            assert {"cpu", "memory"} <= container["resources"]["limits"].keys()


async def test_the_settings_reach_the_pod_and_its_deadline_ends_it(backend, namespace):
    name = f"proctor-test-{uuid.uuid4().hex[:8]}"
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    kubectl("create", "-f", "-", given=json.dumps({**runtime, "metadata": {"name": name}}))
    chosen = backend(
        runtime_class=name,
        pull_secrets=("login",),
        node_selector=("kubernetes.io/os=linux",),
        tolerations=("pool=sandboxes:NoSchedule", "spot"),
        deadline_seconds=12,
        open_network=True,
    )
    try:
        async with chosen.start() as sandbox:
            spec = namespace.items("pods")[0]["spec"]
            with pytest.raises(SandboxLost, match="reached PROCTOR_POD_DEADLINE_SECONDS"):
                await sandbox.run(["sleep", "300"])
    finally:
        kubectl("delete", "runtimeclass", name)
    assert spec["runtimeClassName"] == sandbox.pod.runtime_class == name
    assert spec["imagePullSecrets"] == [{"name": "login"}]
    assert spec["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert spec["tolerations"][:2] == [
        {"key": "pool", "operator": "Equal", "value": "sandboxes", "effect": "NoSchedule"},
        {"key": "spot", "operator": "Exists"},
    ]


async def test_a_cancel_at_any_moment_of_the_start_leaves_no_pod(backend, namespace):
    async def use():
        async with shared.start():
            await asyncio.Event().wait()

    shared = backend()
    async with shared.start():  # so that the anchor stays, and hides no leak
        (kept,) = namespace.names()
        for delay in (0, 0.001, 0.003, 0.01, 0.03, 0.3, 1.5):
            async with background(use()) as starting:
                await asyncio.sleep(delay)
                starting.cancel()
                await asyncio.sleep(0.001)
                starting.cancel()  # as a second Ctrl-C would
                await stop([starting])
        await asyncio.to_thread(eventually, lambda: namespace.names() == [kept])


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"image": "127.0.0.1:1/nothing:1"}, "cannot pull the sandbox image 127.0.0.1:1/.*refused"),
        ({"limits": ("memory=12Mi",)}, "too little for a sandbox to start"),
        ({"limits": ("memory=lots",)}, "Kubernetes refuses: .*quantities must match"),
        ({"runtime_class": "no-such"}, 'RuntimeClass "no-such" not found'),
        ({"namespace": "proctor-test-no-such"}, '"proctor-test-no-such" not found'),
    ],
)
async def test_a_start_that_cannot_work_fails_with_its_cause(backend, wrong, cause):
    with pytest.raises(NotReady, match=cause):
        async with backend(**wrong).start():
            pass


def test_a_killed_owner_leaves_no_pod_running_or_pending(laptop, namespace):
    write(laptop.folder, {"agent.sh": "sleep 600"})
    owners = laptop.start(*ASK), laptop.start(*ASK, PROCTOR_POD_NODE_SELECTOR="no=where")
    owners[1].wait_for("waiting for a pod: no node has room")
    eventually(lambda: namespace.running("sleep 600"))
    assert namespace.names("pods", "--field-selector", "status.phase=Pending")
    for owner in owners:
        owner.kill()
    namespace.wait_until_empty()


@pytest.mark.parametrize("hog", [EATS_MEMORY, TAKES_THE_SUPERVISOR_ALONG], ids=["v1", "v2"])
async def test_out_of_memory_is_the_agents_failure_and_says_so(pods, tmp_path, hog):
    tight = pods(limits=("memory=256Mi",), open_network=True)
    async with embedded(tmp_path, sandbox="kubernetes", pods=tight) as services:
        builder = await services.script("builder", BUILDS)
        hogs = await services.script("hog", hog), await services.script("late", EXTENDS + hog)
        killed = await services.script("killed", "kill -9 $$")
        spec = await services.spec([builder, hogs[0], killed], hogs[1:])
        built, starved, shot = await services.trials(spec)
        tested = await services.test({"hog.sh": hog}, [{"name": "a", "command": "sh hog.sh"}])
    assert (starved.outcome, starved.score) == (OUTCOME_FAILED, 0)
    assert "ran out of memory" in starved.reason
    assert "exited with status 137" in shot.reason
    (attempt,) = built.attempts  # it is tested on what it left
    assert (attempt.points, attempt.build.reason[:17]) == (9, "ran out of memory")
    assert (tested.outcome, "ran out of memory" in tested.reason) == (OUTCOME_FAILED, True)
    if hog == TAKES_THE_SUPERVISOR_ALONG:
        assert tested.reason == "the program ran out of memory"


def test_an_evicted_or_deleted_pod_is_tried_again(laptop, namespace, provider):
    body = json.dumps({"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": "Hi"}]})
    call = f"""curl -so /dev/null -H "x-api-key: $OPENAI_API_KEY" -d '{body}'"""
    script = f"{call} $OPENAI_BASE_URL/chat/completions; sleep 600; echo hello"
    write(laptop.folder, {"agent.sh": script})
    client = laptop.start(*ASK, "--json")
    (pod,) = eventually(lambda: namespace.running("sleep 600"))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
    kubectl("create", "--raw", path, "--filename", "-", given=json.dumps(eviction))
    client.wait_for("trying again: the sandbox was lost: its pod was (deleted or )?evicted")
    (pod,) = eventually(lambda: namespace.running("sleep 600"))
    namespace("delete", "pod", pod)
    client.wait_for("(?s)trying again.*trying again: the sandbox was lost: its pod was deleted")
    (pod,) = eventually(lambda: namespace.running("sleep 600"))
    namespace.shell(pod, "pkill sleep")
    result = json.loads(client.communicate()[0])
    (trial,) = result["trials"]
    assert trial["outcome"] == "OUTCOME_PASSED"
    assert trial["abandoned_cost_usd"] == 2 * trial["cost_usd"] > 0
    assert trial["pod"]["limits"] == {"cpu": "2", "memory": "2Gi", "ephemeral-storage": "8Gi"}
    assert "sha256:" in trial["pod"]["image_id"]
    assert "(requests: cpu 50m, ephemeral-storage 8Gi, memory 2Gi;" in "".join(result["notes"])
    assert "network was not shown to be closed" in "".join(result["notes"])


def test_a_full_quota_waits_visibly_and_takes_none_of_the_agents_time(laptop, namespace):
    server = laptop.serve("--sandbox", "kubernetes")
    namespace.set_quota(0)
    client = laptop.start(*ASK[:3], "--timeout", 2, "--server", server.address, "--json")
    client.wait_for(
        r"agent.sh, \S+: waiting for a pod: the quota 'sandboxes' is used up \(pods=0\)"
    )
    with pytest.raises(Exception, match="timed out"):
        client.wait(3)
    opened = time.monotonic()
    namespace.set_quota(1)
    (trial,) = json.loads(client.communicate()[0])["trials"]
    assert trial["outcome"] == "OUTCOME_PASSED"
    # The agent's clock started after the quota opened, however slow the machine is.
    assert opened < time.monotonic() - trial["latency_seconds"]


async def test_programs_cannot_fill_the_quota_and_wait_for_their_browsers(
    pods, namespace, tmp_path
):
    namespace.set_quota(2)
    settings = {"sandbox": "kubernetes", "pods": pods(open_network=True), "tester_capacity": 2}
    async with embedded(tmp_path, **settings) as services:
        reports = await asyncio.gather(*(services.test(page(), HELLO) for _ in range(2)))
    assert [report.outcome for report in reports] == [OUTCOME_PASSED] * 2


async def test_an_isolated_checker_reaches_the_program_from_a_second_pod(pods, namespace, tmp_path):
    namespace.set_quota(2)
    command = """
        echo in | $RUN sh -c 'cat /dev/stdin; ls /opt/shared/tests 2>/dev/null; exit 3'; echo $?
        $RUN node server.js & curl -s localhost:$PORT
    """
    tests = [{"name": "a", "command": command, "isolated": True}]
    async with embedded(tmp_path, sandbox="kubernetes", pods=pods(open_network=True)) as services:
        report = await services.test(page(), tests, {"tests/key": ""})
    assert (report.outcome, report.results[0].output) == (OUTCOME_PASSED, "in\n3\n<p>Hello</p>")


@on_own_cluster
async def test_no_command_runs_until_its_own_pods_policy_is_in_force(
    backend, namespace, monkeypatch
):
    async def reaches_the_api(sandbox):
        call = "exec 3<>/dev/tcp/10.214.0.1/443"
        return (await sandbox.run(["bash", "-c", call], timeout=4)).exit_code == 0

    checked = backend()
    await checked.check()  # that the policy held for one pod says nothing of the next
    namespace("label", "networkpolicy", "no-way-out", "delay-seconds=20")

    async def start(chosen):
        async with chosen.start() as sandbox:
            return await reaches_the_api(sandbox)

    starts = map(start, (backend(open_network=True), checked, checked))
    assert await asyncio.gather(*starts) == [True, False, False]
    monkeypatch.setattr(network_check, "_PATIENCE_SECONDS", 1)
    namespace("label", "--overwrite", "networkpolicy", "no-way-out", "delay-seconds=3600")
    with pytest.raises(SandboxLost, match="NetworkPolicy was not in force after 1 s"):
        await start(checked)


@on_own_cluster
async def test_the_loss_of_the_checks_target_does_not_pass_for_a_closed_network(backend, namespace):
    async def start():
        async with shared.start():
            pass

    def is_calling():
        calling = "pgrep --full 'create_[c]onnection'"
        return any(namespace.shell(pod, calling) for pod in namespace.names())

    shared = backend()
    namespace("label", "networkpolicy", "no-way-out", "delay-seconds=3600")
    async with background(start()) as starting:
        await asyncio.to_thread(eventually, is_calling)
        namespace("delete", "pod", "-l", "app.kubernetes.io/component=network-check")
        with pytest.raises(SandboxLost, match="the network check's pod was lost"):
            await starting


@on_own_cluster
async def test_a_cluster_that_lowers_disk_limits_to_requests_takes_no_disk_away(backend, namespace):
    async def disk(**changes):
        async with backend(open_network=True, **changes).start() as sandbox:
            return sandbox.pod.limits["ephemeral-storage"]

    def is_in_force():
        spec = manifests.pod_spec(PodSettings(requests=("ephemeral-storage=1Gi",)), "")
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "any"}, "spec": spec}
        made = namespace("create", "--dry-run=server", "-f-", "-ojson", given=json.dumps(pod))
        return "8Gi" not in made

    policy = AUTOPILOT.replace("NAME", namespace.name)
    kubectl("create", "--filename", "-", given=policy)
    try:
        eventually(is_in_force)
        with pytest.raises(NotReady, match="lowered a sandbox's disk limit from 8Gi to 1Gi"):
            await disk(requests=("cpu=50m", "ephemeral-storage=1Gi"))
        assert await disk() == "8Gi"
    finally:
        kubectl("delete", "--filename", "-", given=policy)


def test_doctor_proves_that_a_sandbox_cannot_connect_out(laptop):
    laptop.environment["PROCTOR_POD_ALLOW_OPEN_NETWORK"] = "false"
    checks = laptop.json("doctor", "--sandbox", "kubernetes")["checks"]
    assert {"sandbox", "registry", "chromium"} <= {each["name"] for each in checks if each["ok"]}


def test_an_open_network_is_refused_unless_the_operator_opts_out(laptop, namespace):
    write(laptop.folder / "greeter", GREETER)

    def refusal(*command):
        said = laptop(*command, status=2, PROCTOR_POD_ALLOW_OPEN_NETWORK="").stderr
        assert "PROCTOR_POD_ALLOW_OPEN_NETWORK=true" in said
        return said

    if OWN_CLUSTER:
        namespace("label", "networkpolicy", "no-way-out", "delay-seconds=3600")
        assert "does not enforce NetworkPolicy" in refusal(*ASK)
    callers = {"spec": {"ingress": [{"from": [{"podSelector": {}}]}]}}
    namespace(
        "patch", "networkpolicy", "anyone-reaches-the-network-check", "-p", json.dumps(callers)
    )
    assert "the check could not fail" in refusal(*ASK)
    namespace("patch", "networkpolicy", "no-way-out", "--patch", '{"spec": {"egress": [{}]}}')
    assert "'no-way-out' lets sandboxes connect out" in refusal("serve", "--sandbox", "kubernetes")
    namespace("delete", "networkpolicy", "no-way-out")
    assert "no NetworkPolicy" in refusal("run", "greeter", "--agent", "reference", *ASK[3:])
    assert laptop.json("runs")["runs"] == []
    assert laptop.json(*ASK)["trials"][0]["pod"]["open_network"]
