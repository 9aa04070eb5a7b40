"""Lists runs as a table."""

import time

from proctor.display import columns, one_line
from proctor.labels import BRANCH, other_labels, version_name
from proctor.messages import describe_score, outcome_name, state_name
from proctor.v1.history_pb2 import RunScores
from proctor.v1.run_pb2 import Run
from proctor.v1.scheduler_pb2 import ListRunsResponse


def as_table(found: ListRunsResponse) -> str:
    scores = {each.run_id: each for each in found.scores}
    rows = [_cells(run, scores.get(run.id, RunScores())) for run in found.runs]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return columns([headings, *([row[heading] or "-" for heading in headings] for row in rows)])


def _cells(run: Run, scores: RunScores) -> dict[str, str]:
    labels = run.spec.labels
    return {
        "RUN": run.id,
        "STARTED": time.strftime("%Y-%m-%d %H:%M", time.localtime(run.create_time.seconds)),
        "STATE": state_name(run),
        "TRIALS": f"{run.finished_trial_count}/{run.trial_count}",
        "BENCHMARK": run.spec.benchmark.name,
        "AGENTS": one_line(", ".join(agent.name for agent in run.spec.agents), limit=60),
        "SCORES": ", ".join(map(describe_score, scores.agents)),
        "GATE": outcome_name(scores.gate) if scores.gate else "",
        "COMMIT": version_name(labels),
        "BRANCH": one_line(labels.get(BRANCH, ""), limit=30),
        "LABELS": one_line(" ".join(other_labels(labels)), limit=60),
    }
