"""Puts tau-bench's stored conversations through the trajectory reader and the statistics.

Its argument is one of the files in that repository's `historical_trajectories`.
"""

import json
import sys
from pathlib import Path

from proctor.kinds import kind_named
from proctor.stats.summaries import summarize
from proctor.trajectories.calls import calls_in
from proctor.trajectories.steps import read_messages
from proctor.v1.trajectory_pb2 import Trajectory
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, Trial


def main() -> None:
    trials, calls, misread = [], 0, 0
    for record in json.loads(Path(sys.argv[1]).read_bytes()):
        trajectory = Trajectory(steps=read_messages(record["traj"]))
        outcome = OUTCOME_PASSED if record["reward"] == 1 else OUTCOME_FAILED
        trials.append(
            Trial(case_id=str(record["task_id"]), outcome=outcome, score=record["reward"])
        )
        # In this file, each result follows its call and names the tool, which checks the pairing.
        made = [
            call["function"] for each in record["traj"] for call in each.get("tool_calls") or []
        ]
        results = [each for each in record["traj"] if each["role"] == "tool"]
        stored = [
            (result["name"], json.loads(call["arguments"]), result["content"])
            for call, result in zip(made, results, strict=True)
        ]
        read = [(c.name, json.loads(c.arguments_json), c.result) for c in calls_in(trajectory)]
        calls, misread = calls + len(stored), misread + (read != stored)
    print(f"{len(trials)} conversations with {calls:,} tool calls; {misread} misread")
    for each in summarize(kind_named("suite"), "", trials, 1).pass_at_k:
        print(f"pass^{each.k} {each.all_pass:.3f}, pass@{each.k} {each.any_passes:.3f}")


if __name__ == "__main__":
    main()
