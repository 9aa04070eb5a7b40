"""What `--dry-run` prints."""

from collections.abc import Sequence

from proctor.display import columns, one_line, plural
from proctor.messages import dollars, model_name
from proctor.specs import extenders_of
from proctor.v1.scheduler_pb2 import RunPlan


def describe(plan: RunPlan) -> str:
    run, spec = plan.run, plan.run.spec
    rows = [
        [
            each.agent,
            f"{each.trials:,}",
            dollars(each.cost_usd) if each.HasField("cost_usd") else "unknown",
            f"run {each.source_run_id}"
            if each.source_run_id
            else "no earlier run with known costs",
        ]
        for each in plan.estimates
    ]
    facts = {
        "Repeats": spec.repeats > 1 and spec.repeats,
        "Tags": ", ".join(spec.tags),
        "Extenders": ", ".join(agent.name for agent in extenders_of(spec)),
        "Attempts each": spec.extension.attempts,
        "Judge": model_name(spec.judge),
        "Simulated user": model_name(spec.user),
        "Tester": model_name(spec.testing.tester),
        "Baseline": spec.baseline.run_id and f"run {spec.baseline.run_id}",
        "Budget": spec.budget_usd and dollars(spec.budget_usd),
        "Estimated cost": total_cost([plan]),
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    lines += dict.fromkeys(
        f"From run {each.source_run_id}, {difference}."
        for each in plan.estimates
        for difference in each.differences
    )
    trials = plural(run.trial_count, "trial")
    return (
        f"{one_line(spec.benchmark.name)} ({run.kind}) would run {trials}.\n"
        + columns([["AGENT", "TRIALS", "ESTIMATE", "GOING BY"], *rows])
        + "".join(f"{one_line(line)}\n" for line in lines)
    )


def total_cost(plans: Sequence[RunPlan]) -> str:
    known = sum(each.cost_usd for plan in plans for each in plan.estimates)
    if all(plan.HasField("estimated_cost_usd") for plan in plans):
        return dollars(known)
    return f"unknown, over {dollars(known)}" if known else "unknown"
