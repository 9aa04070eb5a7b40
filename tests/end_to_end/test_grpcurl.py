"""Runs the commands that docs/api.md prints."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.command import ROOT, need


def documents(text):
    return [json.loads(document) for document in re.findall(r"^\{.*?^\}", text, re.S | re.M)]


def test_the_documented_commands(proctor):
    path = f"{Path(need('grpcurl')).parent}:{os.environ['PATH']}"
    server = proctor.serve()
    blocks = re.findall(r"```sh\n(grpcurl .*?)```", (ROOT / "docs/api.md").read_text(), re.S)
    services, health, created, watched, summed = [
        subprocess.check_output(
            ["bash", "-ec", block.replace("127.0.0.1:50051", server.address)],
            env={"PATH": path},
            text=True,
        )
        for block in blocks
    ]
    names = "Scheduler", "Artifact", "Runner", "Tester", "Scorer", "Reporter"
    assert set(services.split()) >= {f"proctor.v1.{name}Service" for name in names}
    assert json.loads(health) == {"status": "SERVING"}
    events = documents(watched)
    assert [int(event["sequence"]) for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["run_ended"]["id"] == json.loads(created)["id"]
    assert events[-1]["run_ended"]["state"] == "RUN_STATE_COMPLETED"
    assert json.loads(summed)["summaries"][0]["trials"] == 4
