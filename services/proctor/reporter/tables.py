"""Tables and formatting helpers that the views of all benchmark kinds share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from google.protobuf.message import Message

from proctor.display import one_line
from proctor.messages import describe_stop, dollars, figure, state_name
from proctor.stats.sequences import of_agent
from proctor.v1.comparison_pb2 import Standing
from proctor.v1.model_pb2 import Spend, StopReason
from proctor.v1.ranking_pb2 import HiddenFailures
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import Attempt, AttemptSummary, Summary, TestResult, Trial

UNKNOWN = "-"
Verdicts = list[tuple[str, Trial | Attempt | TestResult]]
Formatter = Callable[[float], str]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    numeric: set[str] = field(default_factory=set)

    def without_empty_columns(self) -> "Table":
        kept = [at for at in range(len(self.columns)) if any(row[at] for row in self.rows)]
        columns, *rows = ([row[at] for at in kept] for row in (self.columns, *self.rows))
        return Table(self.title, columns, rows, self.numeric)


class Link(str):
    """A cell that leads to another web page. Elsewhere it is plain text."""

    address: str

    def __new__(cls, text: str, address: str) -> "Link":
        link = super().__new__(cls, text)
        link.address = address
        return link


def title(report: Report) -> str:
    return f"{report.run.spec.benchmark.name}: run {report.run.id}, {state_name(report.run)}"


def winner(
    report: Report, show: Formatter, hidden_failure: Callable[[Sequence[Trial]], str] | None = None
) -> str:
    controls = [agent.name for agent in report.run.spec.agents if agent.control]
    scored = [s for s in ranked(report) if s.HasField("mean_score") and s.agent not in controls]
    if not scored:
        return "Nothing was scored."
    best, highest = scored[0].mean_score, max(scored, key=lambda summary: summary.mean_score)
    if highest.mean_score > best:
        return (
            f"It is unclear who scores highest: {highest.agent} has {show(highest.mean_score)} "
            f"with the UNSCORED results left out, but falls behind {scored[0].agent} if they "
            "count as 0."
        )
    leaders = [summary.agent for summary in scored if _sort_key(summary) == _sort_key(scored[0])]
    verb = "tie at" if leaders[1:] else "scores highest:" if scored[1:] else "scores"
    has_gaps = report.run.state != RUN_STATE_COMPLETED or any(
        summary.unscored or summary.attempts.unscored for summary in report.summaries
    )
    gaps = ", on incomplete results" if has_gaps else ""
    failures = {
        agent: hidden_failure(of_agent(report.trials, agent)) for agent in leaders if hidden_failure
    }
    return f"{' and '.join(leaders)} {verb} {show(best)}{gaps}{failure_clause(failures)}."


def describe_failures(failures: HiddenFailures, trials: int) -> str:
    """Describes what an agent's score does not show, as in "failed a required criterion"."""
    if not failures.trials:
        return ""
    names = dict.fromkeys(failures.unmet)
    what = f"{len(names)} required criteria" if len(names) > 1 else "a required criterion"
    which = f" ({', '.join(names)})" if names else ""
    often = f" in {failures.trials} of {trials} trials" if trials > 1 else ""
    return f"failed {what}{which}{often}"


def failure_clause(failures: Mapping[str, str]) -> str:
    """Returns a clause like ", but A failed twice" for a sentence that names the best agents."""
    clauses = [f"{agent} {failure}" for agent, failure in failures.items() if failure]
    return f", but {' and '.join(clauses)}" if clauses else ""


def ranked(report: Report) -> list[Summary]:
    return sorted(report.summaries, key=_sort_key, reverse=True)


def _sort_key(summary: Summary) -> tuple[bool, float, float]:
    """Counts UNSCORED results as zero, so that no agent ranks higher by having them left out."""
    assured = round(summary.mean_score_if_unscored_were_zero, 9)
    return summary.HasField("mean_score"), assured, summary.mean_score


def count_in_means(summary: Summary | AttemptSummary) -> int:
    """Returns the number of results that the summary's means and pass rate are based on."""
    scored = summary.passed + summary.failed
    return scored + summary.counted_as_zero if scored else 0


def left_out(summary: Summary | AttemptSummary | Standing) -> int:
    return summary.unscored - summary.counted_as_zero


def stored_agents(report: Report) -> set[str]:
    return {agent.name for agent in report.run.spec.agents if agent.HasField("reference")}


def trial_label(report: Report, trial: Trial) -> str:
    return trial.agent + (f" #{trial.repeat}" if report.run.spec.repeats > 1 else "")


def known(message: Message, name: str, show: Formatter = figure) -> str:
    return show(getattr(message, name)) if message.HasField(name) else UNKNOWN


def span(message: Message, name: str, show: Formatter) -> str:
    if not message.HasField(name):
        return "too little data"
    interval = getattr(message, name)
    return f"{show(interval.low)} to {show(interval.high)}"


def has_intervals(report: Report) -> bool:
    return any(summary.HasField("mean_score_interval") for summary in report.summaries)


def signed(show: Formatter) -> Formatter:
    def with_sign(number: float) -> str:
        size = show(abs(number))
        return size if size == show(0) else f"{'+' if number > 0 else '-'}{size}"

    return with_sign


def seconds(latency: float) -> str:
    return f"{latency:.2f} s" if latency >= 0.1 else f"{latency:.3f} s"


def shortened(text: str) -> str:
    return one_line(text, limit=400) or "(empty)"


def with_unscored_as_zero(
    summary: Summary | AttemptSummary | Standing, name: str, unscored: int, show: Formatter = figure
) -> str:
    worst = known(summary, f"{name}_if_unscored_were_zero", show)
    return known(summary, name, show) + (f" ({worst} with UNSCORED as 0)" if unscored else "")


def cost(paid: Summary | Spend | Trial) -> str:
    if paid.HasField("cost_usd"):
        return dollars(paid.cost_usd) + (" (estimated)" if paid.estimated else "")
    part = 0 if isinstance(paid, Trial) else paid.known_cost_usd
    return f"unknown, over {dollars(part)}" if part else "unknown"


def stop_reason_of(part: Trial | Attempt) -> StopReason.ValueType:
    return part.stop_reason if isinstance(part, Trial) else part.build.stop_reason


def explanation(part: Trial | Attempt | TestResult) -> str:
    """Says why `part` did not pass and why its model stopped early, where either applies."""
    stop = "" if isinstance(part, TestResult) else describe_stop(stop_reason_of(part))
    if stop in part.reason:
        return part.reason
    return f"{part.reason} ({stop})" if part.reason else stop


def other_costs(report: Report) -> Table:
    """Lists what evaluating each agent cost, apart from the agent's own cost."""
    rows = [
        [summary.agent, role, cost(spend)]
        for summary in ranked(report)
        for role, spend in (("judge", summary.judge_spend), ("simulated user", summary.user_spend))
        if spend.models
    ]
    rows += [
        [summary.agent, "tries that broke off", f"over {dollars(summary.abandoned_cost_usd)}"]
        for summary in ranked(report)
        if summary.abandoned_cost_usd
    ]
    rows += [
        [summary.agent, "the gate's rechecks", dollars(summary.recheck_cost_usd)]
        for summary in ranked(report)
        if summary.recheck_cost_usd
    ]
    return Table("Other costs", ["For", "Spent on", "Cost"], rows, {"Cost"})
