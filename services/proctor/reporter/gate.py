"""The CI gate, which decides whether a run has regressed from its baseline or its control."""

from collections.abc import Iterator

from proctor.display import one_line, plural
from proctor.kinds import kind_named
from proctor.messages import figure, state_name
from proctor.reporter.comparison import compare, count_unscored
from proctor.stats import pairing
from proctor.stats.counting import counted, is_miss
from proctor.v1.comparison_pb2 import FINDING_WORSE, Comparison, Gate
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Outcome

Finding = tuple[Outcome.ValueType, str]


def decide(baseline: Report, report: Report) -> Gate:
    gate = Gate(baseline_run_id=baseline.run.id)
    findings: list[Finding] = []
    for pair in pairing.agent_pairs(baseline.run, report.run):
        gate.comparisons.append(comparison := compare(baseline, report, pair))
        findings += _score_findings(comparison, report)
        findings += _case_findings(baseline, report, pair)
    covered = {comparison.after_agent for comparison in gate.comparisons}
    findings += [
        (OUTCOME_UNSCORED, f"{agent.name} is not in the baseline.")
        for agent in report.run.spec.agents
        if agent.name not in covered and not agent.control
    ]
    return _conclude(gate, findings, report)


def against_control(report: Report) -> Gate:
    """Decides whether any of a run's programs is worse than its control."""
    gate = Gate(baseline_run_id=report.run.id, comparisons=report.against_control)
    broken = {t.agent for t in report.trials if t.outcome == OUTCOME_FAILED and not t.attempts}
    findings: list[Finding] = []
    for each in gate.comparisons:
        if each.after_agent in broken:
            findings.append((OUTCOME_FAILED, f"{each.after_agent} fails its base tests."))
        elif not each.score.HasField("difference"):
            findings.append((OUTCOME_UNSCORED, each.conclusion))
        elif not (each.score.before or each.HasField("lines")):
            reason = f"{each.before_agent} earns no points, so no program can be worse."
            findings.append((OUTCOME_UNSCORED, reason))
        else:
            findings += _score_findings(each, report)
    return _conclude(gate, findings, report)


def _score_findings(comparison: Comparison, report: Report) -> Iterator[Finding]:
    score, lines = comparison.score, comparison.lines
    if score.finding == FINDING_WORSE:
        yield OUTCOME_FAILED, comparison.conclusion
    # One chance failure can hide a real rise in lines from the scores' interval.
    elif lines.finding == FINDING_WORSE and score.difference <= 0:
        yield (
            OUTCOME_FAILED,
            f"{comparison.after_agent} needs more lines for each feature: "
            f"{figure(lines.after)} against {figure(lines.before)}.",
        )
    elif comparison.depends_on_unscored and score.difference < 0:
        yield OUTCOME_UNSCORED, comparison.conclusion
    elif _may_be_a_drop(comparison, report):
        more = "more --attempts" if comparison.by_attempts else "--repeat in both runs"
        advice = f"The score fell sharply. To find out, use {more}."
        yield OUTCOME_UNSCORED, f"{comparison.conclusion} {advice}"


def _conclude(gate: Gate, findings: list[Finding], report: Report) -> Gate:
    if unscored := count_unscored(report.trials):
        findings.append((OUTCOME_UNSCORED, f"The run has {unscored} UNSCORED."))
    if report.run.state != RUN_STATE_COMPLETED:
        findings.append((OUTCOME_UNSCORED, f"The run is {state_name(report.run)}."))
    outcomes = {outcome for outcome, _ in findings}
    gate.outcome = min(outcomes, default=OUTCOME_PASSED)  # FAILED comes before UNSCORED
    gate.reasons.extend(reason for _, reason in sorted(findings, key=lambda each: each[0]))
    return gate


def _may_be_a_drop(comparison: Comparison, report: Report) -> bool:
    """Whether a single-task benchmark's score fell by over a tenth of the maximum.

    Such a task can lose half its score and still pass, with too few trials to prove the drop.
    """
    is_one_task = not kind_named(report.run.kind).has_cases_in(report.trials)
    return is_one_task and comparison.score.difference < -report.run.max_score / 10


def _case_findings(baseline: Report, report: Report, pair: tuple[str, str]) -> Iterator[Finding]:
    old = pairing.by_case(counted(baseline.trials), pair[0])
    earlier = pairing.earlier_ids(kind_named(report.run.kind), baseline.trials, report.trials)
    lasting, undecided, unknown = [], [], []
    new = pairing.by_case(counted(report.trials), pair[1])
    for case, repeats in pairing.by_case(report.trials, pair[1]).items():
        if case not in new or not all(map(is_miss, repeats)):
            continue
        rechecks = [each for trial in repeats for each in trial.rechecks]
        passed_before = pairing.passes(old.get(earlier.get(case, ""), []))
        if passed_before is None:
            unknown.append(case)
        elif sum(map(is_miss, rechecks)) == pairing.RECHECKS:
            lasting.append(case)
        elif passed_before and all(each.outcome != OUTCOME_PASSED for each in rechecks):
            undecided.append(case)
    for outcome, cases, what in (
        (OUTCOME_FAILED, lasting, f"passed before, and failed {pairing.RECHECKS} rechecks too"),
        (OUTCOME_UNSCORED, undecided, "passed before, and could not be rechecked"),
        (OUTCOME_UNSCORED, unknown, "had no verdict in the baseline"),
    ):
        if cases:
            names = one_line(", ".join(cases), limit=500)
            yield outcome, f"{pair[1]} fails {plural(len(cases), 'case')} that {what}: {names}."
