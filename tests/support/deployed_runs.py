"""Runs on the test deployment that are to outlast a fault, and the checks of their results."""

import contextlib

import psutil

from proctor.client import AsyncClient
from proctor.rpc.channels import open_channel
from proctor.settings import Tls
from tests.support.cluster import eventually
from tests.support.command import marker, sleeping
from tests.support.deployment import TOKEN, sandboxes
from tests.support.folders import write


async def check_each_trial_ended_once(address, certificate, run_id, trials):
    async with open_channel(address, TOKEN, Tls(authority=str(certificate))) as channel:
        events = [event async for event in AsyncClient(channel).watch(run_id)]
    assert [event.sequence for event in events] == list(range(1, len(events) + 1))
    finished = [each.trial_finished.number for each in events if each.HasField("trial_finished")]
    assert sorted(finished) == list(range(1, trials + 1))


class TwoRuns:
    """Four agents in mid-run, one for each way to put a runner and its sandbox on two nodes.

    Each run has its scheduler on one node and its sandboxes on the other.
    """

    def __init__(self, proctor, schedulers):
        self._proctor, self._mark = proctor, marker()
        self.address, self.ids = schedulers["node-1"], {}
        files = {"cases.csv": "input,expected\nright,hello\nwrong,goodbye\n"}
        write(proctor.folder, files | {"agent.sh": f"sleep {self._mark}; echo hello"})
        for owner, other in (("node-1", "node-2"), ("node-2", "node-1")):
            sandboxes.place_new_pods(other)
            run = "run", "cases.csv", "agent.sh", "--detach"
            self.ids[owner] = proctor.json(*run, PROCTOR_SERVER=schedulers[owner])["run"]["id"]
            eventually(lambda: len(self.agents()) == 2 * len(self.ids), seconds=120)
        pods = sandboxes.items("pods", "-l", "app.kubernetes.io/component=sandbox")
        ways = {
            (pod["spec"]["nodeName"], pod["metadata"]["ownerReferences"][0]["uid"]) for pod in pods
        }
        assert len(ways) == 4

    def agents(self):
        return sleeping(self._mark)

    def finish(self, owner):
        """Lets every agent answer, wherever it is, until this owner's run has ended."""

        def has_ended():
            for agent in self.agents():
                with contextlib.suppress(psutil.NoSuchProcess):
                    agent.terminate()
            return client.poll() is not None

        client = self._proctor.start("watch", self.ids[owner], PROCTOR_SERVER=self.address)
        eventually(has_ended, seconds=400)
        assert client.returncode == 0, client.log.read_text()

    async def check_results(self, certificate):
        for run_id in self.ids.values():
            trials = self._proctor.json("watch", run_id, PROCTOR_SERVER=self.address)["trials"]
            results = [(each["answer"], each["outcome"], each["score"]) for each in trials]
            assert results == [("hello", "OUTCOME_PASSED", 1), ("hello", "OUTCOME_FAILED", 0)]
            await check_each_trial_ended_once(self.address, certificate, run_id, 2)
