"""Presents a run on tasks in reports."""

import itertools
from collections.abc import Iterable, Iterator

from proctor.display import one_line, plural
from proctor.kinds.task import rewards
from proctor.messages import outcome_name, percent
from proctor.reporter.tables import (
    Table,
    cost,
    count_in_means,
    known,
    left_out,
    other_costs,
    ranked,
    seconds,
    span,
    trial_label,
    winner,
    with_unscored_as_zero,
)
from proctor.reporter.views import View
from proctor.stats.counting import counts
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Summary, Trial


class TaskView(View):
    reference_description = "which come with the tasks"

    def headline(self, report: Report) -> str:
        if _is_all_or_nothing(report):
            return winner(report, lambda share: f"{percent(share)} pass@1")
        return winner(report, lambda reward: f"a mean reward of {rewards.show(reward)}")

    def score(self, reward: float) -> str:
        return rewards.show(reward)

    def describe(self, named: rewards.Rewards) -> str:
        return rewards.describe(named)

    def tables(self, report: Report) -> list[Table]:
        summaries = [summary for summary in ranked(report) if summary.trials]
        costs = other_costs(report)
        costs.rows.extend(
            [each.agent, "the verifiers' models", cost(each.tester_spend)]
            for each in summaries
            if each.tester_spend.models
        )
        found = [costs, _by_task(report, summaries), _named_rewards(summaries), _summary(summaries)]
        return [table for table in found if table.rows]

    def problems(self, report: Report) -> Iterator[tuple[str, str, str]]:
        """Repeats that ended alike are listed once."""
        alike: dict[tuple[str, str, int, str], list[Trial]] = {}
        for trial in in_task_order(report):
            if trial.outcome != OUTCOME_PASSED:
                key = trial.case_id, trial.agent, trial.outcome, trial.reason
                alike.setdefault(key, []).append(trial)
        for first, *rest in alike.values():
            who = f"{first.agent} ({len(rest) + 1} times)" if rest else trial_label(report, first)
            reason = one_line(first.reason, limit=700)
            yield f"{first.case_id}, {who}", outcome_name(first.outcome), reason

    def warnings(self, report: Report) -> Iterator[str]:
        trials = report.trials
        aliases = {pair for trial in trials for pair in trial.task.image_aliases.items()}
        if pairs := ", ".join(f"{old} by {new}" for old, new in sorted(aliases)):
            yield (
                f"PROCTOR_IMAGE_ALIASES replaced {pairs}. Scores on another image may differ from "
                "published ones."
            )
        if names := task_names(filter(rewards.is_out_of_range, trials)):
            yield (
                f"Rewards outside 0 to 1 were given in {names}. A trial passes from 1 up, and "
                "comparisons assume that range."
            )
        scored = [trial for trial in trials if trial.HasField("score")]
        for chosen in sorted(
            {tuple(t.task.scored_rewards) for t in scored} - {(), (rewards.MAIN,)}
        ):
            names = task_names(t for t in scored if tuple(t.task.scored_rewards) == chosen)
            what = f"the mean of {', '.join(chosen)}" if chosen[1:] else chosen[0]
            hint = "" if report.run.spec.reward else " --reward NAME chooses another reward."
            yield f"In {names}, the score is {one_line(what)}.{hint}"
        if chosen_reward := report.run.spec.reward:
            others = (t for t in scored if t.task.rewards and chosen_reward not in t.task.rewards)
            if names := task_names(others):
                yield f"{names} gave a single reward, and none named '{chosen_reward}'."
        stopped = [t for t in scored if len(t.task.steps) < t.task.step_count and t.score > 0]
        if names := task_names(t for t in stopped if not t.task.steps[-1].forfeit):
            yield (
                f"`min_reward` ended trials of {names} early. As in Harbor, their score comes from "
                "the steps that ran, but they do not pass."
            )

    def notes(self, report: Report) -> Iterator[str]:
        spec = report.run.spec
        if spec.tasks:
            yield one_line(f"Only these tasks were run: {', '.join(spec.tasks)}.", limit=1000)
        if skipped := [*spec.skipped_tasks, *spec.unsupported_tasks]:
            yield one_line(f"Tasks left out: {', '.join(skipped)}.", limit=2000)
        if spec.timeout_seconds:
            yield f"Agents had {spec.timeout_seconds:g} s for a step, in place of the task's limit."

    def downloads(self, report: Report) -> Iterator[str]:
        return (step.files_digest for trial in report.trials for step in trial.task.steps)


def in_task_order(report: Report) -> list[Trial]:
    return sorted(report.trials, key=lambda trial: (trial.case_number, trial.number))


def by_task(report: Report) -> dict[str, list[Trial]]:
    groups = itertools.groupby(in_task_order(report), lambda trial: trial.case_id)
    return {name: list(trials) for name, trials in groups}


def task_names(trials: Iterable[Trial]) -> str:
    return one_line(", ".join(sorted({trial.case_id for trial in trials})), limit=1000)


def _is_all_or_nothing(report: Report) -> bool:
    """Whether the mean reward is simply the pass rate."""
    return all(
        trial.score_if_unscored_were_zero == (trial.outcome == OUTCOME_PASSED)
        for trial in report.trials
    )


def _summary(summaries: list[Summary]) -> Table:
    rows = [
        [
            each.agent,
            f"{each.passed} of {count_in_means(each)}",
            f"{each.unscored} ({each.counted_as_zero} as 0)"
            if each.counted_as_zero
            else str(each.unscored),
            known(each, "pass_rate", percent),
            span(each, "pass_rate_interval", percent),
            with_unscored_as_zero(each, "mean_score", left_out(each), rewards.show),
            known(each, "mean_latency_seconds", seconds),
            cost(each),
        ]
        for each in summaries
    ]
    columns = [
        "Agent",
        "Solved",
        "UNSCORED",
        "pass@1",
        "95% interval",
        "Mean reward",
        "Mean time",
        "Cost",
    ]
    if not any(each.unscored for each in summaries):
        for row in columns, *rows:
            del row[2]
    return Table("Summary", columns, rows, set(columns[1:]))


def _by_task(report: Report, summaries: list[Summary]) -> Table:
    agents = [summary.agent for summary in summaries]
    rows = [
        [name, *(_solved([each for each in trials if each.agent == agent]) for agent in agents)]
        for name, trials in by_task(report).items()
    ]
    return Table("Solved, by task", ["Task", *agents], rows if rows[1:] else [], set(agents))


def _solved(trials: list[Trial]) -> str:
    if not (counting := list(filter(counts, trials))):
        return "UNSCORED" if trials else "-"
    passed = sum(trial.outcome == OUTCOME_PASSED for trial in counting)
    mean = sum(trial.score_if_unscored_were_zero for trial in counting) / len(counting)
    partial = f" (reward {rewards.show(mean)})" if mean != passed / len(counting) else ""
    return f"{passed} of {len(counting)}{partial}"


def _named_rewards(summaries: list[Summary]) -> Table:
    rows = [
        [each.name, summary.agent, rewards.show(each.mean), plural(each.trials, "trial")]
        for summary in summaries
        for each in summary.rewards
    ]
    rows.sort(key=lambda row: row[0])
    return Table("Named rewards", ["Reward", "Agent", "Mean", "Over"], rows, {"Mean", "Over"})
