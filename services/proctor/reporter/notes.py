"""A report's notes: the caveats that a reader needs in order to trust a run's figures."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from proctor.display import one_line, plural
from proctor.kinds import kind_named
from proctor.messages import (
    describe_check,
    describe_left_out,
    describe_stop,
    dollars,
    model_name,
    state_name,
)
from proctor.reporter.tables import has_intervals, stop_reason_of
from proctor.reporter.views import view_of
from proctor.stats.counting import counts, with_attempts
from proctor.stats.samples import FEWEST_UNITS
from proctor.v1.preflight_pb2 import ModelCheck
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import (
    RUN_MODE_RESCORE,
    RUN_MODE_VALIDATE,
    RUN_STATE_COMPLETED,
)
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    AgentResult,
    Attempt,
    Pod,
    TestReport,
    Trial,
)

_MAX_CAUSES = 3


class Zero(NamedTuple):
    """An UNSCORED result that counts as zero."""

    cause: str
    is_attempt: bool


def notes(report: Report) -> Iterator[str]:
    run, trials, view = report.run, report.trials, view_of(report.run)
    attempts = [attempt for trial in trials for attempt in trial.attempts]
    if run.state != RUN_STATE_COMPLETED:
        cause = f" ({run.reason})" if run.reason else ""
        yield (
            f"The run is {state_name(run)}{cause}: "
            f"{len(trials)} of {plural(run.trial_count, 'trial')} finished."
        )
    elif run.reason:
        yield f"The budget cut some trials off: {run.reason}."
    yield from run.warnings
    if run.spec.left_out:
        yield describe_left_out(run.spec.left_out)
    yield from view.warnings(report)
    for words in filter(None, (run.spec.notes, run.spec.sheet.notes)):
        yield f"Notes: {words[:10_000]}" + ("..." if words[10_000:] else "")
    if run.spec.tags:
        yield f"Only the cases tagged {' or '.join(run.spec.tags)} were run."
    if run.source_run_id:
        reused = "answers" if run.spec.mode == RUN_MODE_RESCORE else "scored results"
        yield (
            f"This run reuses the {reused} of run {run.source_run_id}, with their latency and cost."
        )
    if any(summary.HasField("judge_spend") for summary in report.summaries):
        yield f"The judge was {model_name(run.spec.judge)}."
    if any(summary.HasField("user_spend") for summary in report.summaries):
        yield f"The user was played by {model_name(run.spec.user)}."
    stored = [agent.name for agent in run.spec.agents if agent.HasField("reference")]
    if stored and run.spec.mode != RUN_MODE_VALIDATE:
        whose = "The agents were" if len(stored) == len(run.spec.agents) else "Some agents were"
        yield f"{whose} stored solutions, {view.reference_description}: {', '.join(stored)}."
    yield from view.notes(report)
    uncounted = (sum(not counts(each) for each in parts) for parts in (trials, attempts))
    if left_out := _how_many(*uncounted):
        yield f"UNSCORED: {left_out}. That is not the agent's fault, and is left out of the means."
    yield from counted_as_zero_notes(trials)
    yield from _stop_notes(trials, attempts)
    if view.shows_statistics:
        yield from _certainty_notes(report)
    yield from _tester_notes(report)
    yield from _cost_notes(report)
    yield from _preflight_notes(run.preflight)
    yield from _sandbox_notes(trials, attempts)


def counted_as_zero_notes(trials: Iterable[Trial]) -> Iterator[str]:
    return describe_zeros(count_zeros(trials))


def count_zeros(trials: Iterable[Trial]) -> Counter[Zero]:
    return Counter(
        Zero(one_line(each.reason, limit=200), isinstance(each, Attempt))
        for each in with_attempts(trials)
        if each.counts_as_zero
    )


def describe_zeros(zeros: Mapping[Zero, int]) -> Iterator[str]:
    if not zeros:
        return
    causes: Counter[str] = Counter()
    for zero, count in zeros.items():
        causes[zero.cause] += count
    named = [f"{cause} ({count})" for cause, count in causes.most_common(_MAX_CAUSES)]
    if others := len(causes) - len(named):
        named.append(f"and {plural(others, 'other cause')}")
    attempts = sum(count for zero, count in zeros.items() if zero.is_attempt)
    yield (
        f"UNSCORED, but counted as 0 because the agent or its program may have caused it: "
        f"{_how_many(causes.total() - attempts, attempts)}. Why: {'; '.join(named)}."
    )


def _how_many(trials: int, attempts: int) -> str:
    nouns = {"trial": trials, "attempt": attempts}
    return " and ".join(plural(count, noun) for noun, count in nouns.items() if count)


def _stop_notes(trials: Sequence[Trial], attempts: Sequence[Attempt]) -> Iterator[str]:
    for noun, parts in ("trial", trials), ("attempt", attempts):
        stops = Counter((part.agent, reason) for part in parts if (reason := stop_reason_of(part)))
        for (agent, reason), count in sorted(stops.items()):
            yield f"In {plural(count, noun)} of {agent}, {describe_stop(reason)}."


def _preflight_notes(checks: Sequence[ModelCheck]) -> Iterator[str]:
    for check in checks:
        if check.reason and check.outcome != OUTCOME_FAILED:  # run.reason reports a failed check
            yield f"In the preflight check of {describe_check(check)}: {check.reason}."
    if spent := sum(check.spend.known_cost_usd for check in checks):
        yield f"Checking the models before the run cost {dollars(spent)}, charged to no trial."


def _certainty_notes(report: Report) -> Iterator[str]:
    if any(each.HasField("mean_score") for each in report.summaries) and not has_intervals(report):
        units = "trials per agent (--repeat)"
        if kind_named(report.run.kind).has_cases_in(report.trials):
            units = "cases"
        elif all(trial.fixed_program for trial in report.trials):
            units = "attempts per program"
        yield f"Too little data for 95% intervals: they take {FEWEST_UNITS} scored {units}."
    for summary in report.summaries:
        if flaky := summary.flaky_cases:
            named = (f"{c.case_id} ({c.passed} of {c.passed + c.failed} passed)" for c in flaky)
            yield one_line(f"Flaky for {summary.agent}: {', '.join(named)}.", limit=2000)


def _tester_notes(report: Report) -> Iterator[str]:
    if not (model := report.run.spec.testing.tester).name:
        return
    calls = sum(summary.tester_calls for summary in report.summaries)
    saved = sum(summary.tester_calls_saved for summary in report.summaries)
    words = f"The tester, {model_name(model)}, was called {plural(calls, 'time')}."
    yield f"{words} Replays saved {plural(saved, 'call')}." if saved else words
    parts: list[Trial | Attempt] = [*report.trials, *(a for t in report.trials for a in t.attempts)]
    if pictured := sum(bool(result.pictures) for part in parts for result in part.tests.results):
        yield (
            f"In {plural(pictured, 'test')}, the tester judged screenshots. "
            "The HTML report shows them."
        )


def _sandbox_notes(trials: Sequence[Trial], attempts: Sequence[Attempt]) -> Iterator[str]:
    flaky, backends = 0, set()
    pods: dict[tuple[str, str, bool], None] = {}
    parts: Iterable[Trial | Attempt] = itertools.chain(trials, attempts)
    for part in parts:
        places: list[Trial | AgentResult | TestReport] = [part] if isinstance(part, Trial) else []
        if part.HasField("build") or part.HasField("tests"):
            places += part.build, part.tests
            flaky += sum(bool(t.reason) and t.outcome == OUTCOME_PASSED for t in part.tests.results)
        for place in places:
            backends.add(place.sandbox)
            if place.HasField("pod") and (pod := place.pod).image:
                pods[_describe_pod(pod), pod.image_id, pod.open_network] = None
    if flaky:
        yield f"{plural(flaky, 'browser test')} failed once and passed on a second try."
    if "none" in backends:
        yield "There was no isolation (--sandbox none): agents could have read the tests."
    kinds = dict.fromkeys(kind for kind, _, _ in pods)
    yield from (f"Sandboxes were pods of {kind}." for kind in kinds)
    if len(kinds) > 1 or len({image for _, image, _ in pods}) > 1:
        yield "The pods were not all alike, which can move scores."
    if any(is_open for _, _, is_open in pods):
        yield "The pods' network was not shown to be closed: agents may have reached any host."


def _describe_pod(pod: Pod) -> str:
    requests, limits = (
        ", ".join(f"{name} {amount}" for name, amount in sorted(amounts.items()))
        for amounts in (pod.requests, pod.limits)
    )
    runtime = f" on {pod.runtime_class}" if pod.runtime_class else ""
    return f"{pod.image}{runtime} (requests: {requests}; limits: {limits})"


def _cost_notes(report: Report) -> Iterator[str]:
    unpriced = estimated = 0
    without_usage: set[str] = set()
    without_price: set[str] = set()
    for trial in report.trials:
        estimated += trial.estimated
        if not trial.HasField("cost_usd"):
            unpriced += 1
            (without_price if trial.HasField("usage") else without_usage).update(trial.models)
    for each in report.summaries:
        for spend in each.judge_spend, each.user_spend, each.tester_spend, each.extender_spend:
            if spend.HasField("cost_usd"):
                continue
            if not spend.HasField("usage"):
                without_usage.update(spend.models)
            elif not spend.known_cost_usd:
                without_price.update(spend.models)
    if names := ", ".join(sorted(without_usage)):
        yield (
            f"The cost of {names} is unknown, since some usage was not reported in a shape "
            "that Proctor reads."
        )
    if names := ", ".join(sorted(without_price)):
        which = f"at least one of {names}" if ", " in names else names
        yield f"No price is known for {which} at this host and tier; give one with --prices."
    if unpriced and report.run.spec.budget_usd:
        yield f"The budget could not count {plural(unpriced, 'trial')} of unknown cost."
    if estimated:
        yield f"In {plural(estimated, 'trial')}, no usage was reported, so tokens are estimated."
