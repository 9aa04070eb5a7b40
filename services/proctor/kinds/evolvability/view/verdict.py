"""Says whether one program is cheaper to extend than another."""

from collections.abc import Iterator

from proctor.display import plural
from proctor.messages import figure
from proctor.reporter.tables import signed, span
from proctor.v1.comparison_pb2 import FINDING_BETTER, FINDING_WORSE, Comparison, Difference
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import OUTCOME_FAILED

_FINDINGS = {FINDING_BETTER: "cheaper", FINDING_WORSE: "dearer"}


def against_control(report: Report, found: Comparison) -> Iterator[str]:
    after, before, score = found.after_agent, found.before_agent, found.score
    cannot_tell = f"Cannot tell whether {after} is cheaper to extend than {before}"
    for agent in after, before:
        own = [trial for trial in report.trials if trial.agent == agent]
        if own and all(trial.outcome == OUTCOME_FAILED and not trial.attempts for trial in own):
            yield f"{agent} fails its base tests, so {after} cannot be compared with {before}."
            return
    if not score.HasField("difference"):
        yield f"{cannot_tell}: they do not both have a score."
        return
    finding, points = _FINDINGS.get(score.finding), _figures(score, "points")
    lines = _figures(found.lines, "lines per feature")
    if finding:
        yield f"{after} is {finding} to extend than {before}: {points}."
    elif found.lines.finding in _FINDINGS:
        fewer = "fewer" if found.lines.finding == FINDING_BETTER else "more"
        yield f"{after} needs {fewer} lines than {before} in the attempts that work: {lines}."
        yield f"Cannot tell whether it scores better or worse, which counts bugs too: {points}."
    else:
        yield f"{cannot_tell}: {points}."
    if found.HasField("lines") and (finding or found.lines.finding not in _FINDINGS):
        yield f"Attempts that work needed {lines}."
    if found.depends_on_unscored:
        yield "The UNSCORED attempts could change that. Run `proctor retry` to repeat them."
    elif not finding:
        more = plural(found.more_trials, "more attempt" if found.by_attempts else "more trial")
        difference = f"a difference of {figure(found.detectable_difference)} points"
        yield f"To show {difference} would take about {more} on each program."


def _figures(difference: Difference, unit: str) -> str:
    interval = span(difference, "interval", signed(figure))
    interval = f"95% interval {interval}" if difference.HasField("interval") else interval
    return (
        f"{figure(difference.after)} {unit} against {figure(difference.before)}, "
        f"a difference of {signed(figure)(difference.difference)} ({interval})"
    )
