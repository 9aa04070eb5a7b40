"""What is concluded from policies and from broken connections. These tests need no cluster."""

from pathlib import PurePosixPath

import pytest
import yaml

from proctor.errors import NotReady
from proctor.rpc.channels import open_channel
from proctor.sandboxes.images import ImageConfig
from proctor.sandboxes.kubernetes.network_check import check_policies
from proctor.sandboxes.sandbox import Killed, Sandbox, SandboxInfo, SandboxLost
from proctor.v1.trial_pb2 import Pod
from tests.support.command import ROOT

COMPONENT = "app.kubernetes.io/component"


@pytest.mark.parametrize(
    ("term", "selects_sandboxes"),
    [
        ({"key": COMPONENT, "operator": "In", "values": ["sandbox"]}, True),
        ({"key": COMPONENT, "operator": "In", "values": ["other"]}, False),
        ({"key": COMPONENT, "operator": "NotIn", "values": ["sandbox"]}, False),
        ({"key": "team", "operator": "NotIn", "values": ["other"]}, True),
        ({"key": COMPONENT, "operator": "Exists"}, True),
        ({"key": "team", "operator": "Exists"}, False),
        ({"key": COMPONENT, "operator": "DoesNotExist"}, False),
        ({"key": "team", "operator": "DoesNotExist"}, True),
    ],
)
def test_a_way_out_is_refused_only_if_it_is_for_sandboxes(term, selects_sandboxes):
    closed, *_ = yaml.safe_load_all((ROOT / "k8s/sandboxes/network.yaml").read_text())
    spec = {"podSelector": {"matchExpressions": [term]}, "policyTypes": ["Egress"], "egress": [{}]}
    policies = [closed, {"metadata": {"name": "extra"}, "spec": spec}]
    if selects_sandboxes:
        with pytest.raises(NotReady, match="'extra' lets sandboxes connect out"):
            check_policies(policies, "sandboxes")
    else:
        check_policies(policies, "sandboxes")


@pytest.mark.parametrize(("pod", "kind"), [(Pod(image="task"), SandboxLost), (None, Killed)])
async def test_a_root_agent_is_not_blamed_for_a_pod_that_is_out_of_reach(tmp_path, pod, kind):
    async with open_channel(f"unix:{tmp_path}/gone") as channel:
        sandbox = Sandbox(SandboxInfo(channel, "", PurePosixPath("/"), "", 0, True, None, pod))
        sandbox.adopt(ImageConfig("task", "id"))
        with pytest.raises(SandboxLost) as raised:
            await sandbox.run(["true"])
    assert raised.type is kind
