"""Compares two agents' trials."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from proctor.display import plural
from proctor.kinds import kind_named
from proctor.messages import finding_name, state_name
from proctor.reporter.notes import counted_as_zero_notes
from proctor.reporter.tables import failure_clause
from proctor.reporter.views import view_of
from proctor.stats import differences, pairing
from proctor.stats.counting import counted, counts, with_attempts
from proctor.stats.differences import Contrast
from proctor.stats.pairing import Cases
from proctor.stats.samples import Sample
from proctor.stats.sequences import Columns, Selection, of_agent
from proctor.trajectories.calls import calls_in, describe_call
from proctor.trajectories.turns import all_answers
from proctor.v1 import comparison_pb2 as pb
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Trial

_FINDINGS = {1: pb.FINDING_BETTER, -1: pb.FINDING_WORSE, 0: pb.FINDING_CANNOT_TELL}
_FIGURES = "score", "score_if_unscored_were_zero", "latency_seconds", "cost_usd"
_MAX_FLIPS, _MAX_TEXT, _MAX_CALLS = 200, 4000, 50


class _Side:
    """One agent's trials of the shared cases, by the case's id in the later run."""

    def __init__(self, cases: Cases, has_cases: bool) -> None:
        self.cases, positions = cases, cases.positions
        self.trials = Selection(cases.trials, itertools.chain.from_iterable(positions.values()))
        ids = [case for case, repeats in positions.items() for _ in repeats]
        self._columns = Columns(self.trials, _FIGURES, lambda trial: trial.number)
        self._passes = Counter(
            case
            for case, outcome in zip(ids, self._columns.outcomes, strict=True)
            if outcome == OUTCOME_PASSED
        )
        if has_cases:
            self._columns.units[:] = ids

    def sample(self, figure: str) -> Sample:
        return Sample.of(self._columns.by_unit(figure))

    def mostly_passes(self, case: str) -> bool:
        return 2 * self._passes[case] > len(self.cases.positions[case])


def compare(before: Report, after: Report, pair: tuple[str, str]) -> pb.Comparison:
    top, kind = after.run.max_score, kind_named(after.run.kind)
    has_cases = kind.has_cases_in(after.trials)
    old, new = (_Side(each, has_cases) for each in shared_cases(before, after, pair))
    found = pb.Comparison(before_agent=pair[0], after_agent=pair[1], shared_cases=len(new.cases))

    def contrast(old: _Side, new: _Side, figure: str, top: float = 0) -> Contrast | None:
        if top and not has_cases:
            return differences.of_scores(kind, old.trials, new.trials, top, figure)
        method = differences.paired if has_cases else differences.unpaired
        return method(old.sample(figure), new.sample(figure), top)

    found.score.CopyFrom(_difference(score := contrast(old, new, "score", top), good=1))
    found.latency.CopyFrom(_difference(contrast(old, new, "latency_seconds"), good=-1))
    found.cost.CopyFrom(_difference(contrast(old, new, "cost_usd"), good=-1))
    were, are = (kind.observations(side.trials, "lines") for side in (old, new))
    if lines := differences.stratified(were, are):
        found.lines.CopyFrom(_difference(lines, good=-1))
    if score and score.sign and (count_left_out(before.trials) or count_left_out(after.trials)):
        was, now = (
            _Side(each, has_cases) for each in shared_cases(before, after, pair, every=True)
        )
        as_zeros = contrast(was, now, "score_if_unscored_were_zero", top)
        if not differences.holds_either_way(score, as_zeros):
            found.score.finding, found.depends_on_unscored = pb.FINDING_CANNOT_TELL, True
    found.by_attempts = all(kind.observations(side.trials, "score") for side in (old, new))
    if score and not score.sign:
        found.detectable_difference = abs(score.difference) or top / 20
        size = min(len(old.trials), len(new.trials)) if has_cases else score.units
        found.more_trials = _round_up(
            size * (score.growth_to_show(found.detectable_difference) - 1)
        )
    regressed, improved = (
        [case for case in new.cases if one.mostly_passes(case) and not other.mostly_passes(case)]
        for one, other in ((old, new), (new, old))
    )
    found.regressed, found.improved = len(regressed), len(improved)
    for case in [*regressed, *improved][:_MAX_FLIPS]:
        found.flips.append(_flip(case, old.cases[case], new.cases[case], has_cases))
    found.conclusion = _conclusion(found, before, after, has_cases)
    return found


def shared_cases(
    before: Report, after: Report, pair: tuple[str, str], every: bool = False
) -> tuple[Cases, Cases]:
    """Returns each side's trials of the shared cases, by the case's id in `after`.

    Without `every`, these are the trials that count.
    """
    old, new = (
        pairing.by_case(report.trials if every else counted(report.trials), agent)
        for report, agent in zip((before, after), pair, strict=True)
    )
    earlier = pairing.earlier_ids(kind_named(after.run.kind), before.trials, after.trials)
    shared = [case for case in new if earlier.get(case) in old]
    return (
        Cases(old.trials, {case: old.positions[earlier[case]] for case in shared}),
        Cases(new.trials, {case: new.positions[case] for case in shared}),
    )


def caveats(before: Report, after: Report) -> Iterator[str]:
    old, new = before.run.spec.benchmark, after.run.spec.benchmark
    if old.name != new.name and old.digest != new.digest:
        yield f"The first run is of {old.name}, and the second of {new.name}."
    for difference in pairing.differences(before.run, after.run):
        yield f"Between the runs, {difference}."
    shared = len(pairing.earlier_ids(kind_named(after.run.kind), before.trials, after.trials))
    for report in {each.run.id: each for each in (before, after)}.values():
        run = report.run
        if run.state != RUN_STATE_COMPLETED:
            yield f"Run {run.id} is {state_name(run)}."
        if unscored := count_unscored(report.trials):
            yield f"Run {run.id} has {unscored} UNSCORED, which could change the verdict."
        yield from (f"Run {run.id}: {note}" for note in counted_as_zero_notes(report.trials))
        if alone := len({trial.case_id for trial in report.trials}) - shared:
            yield f"Left out: {plural(alone, 'case')} that only run {run.id} has in this wording."


def count_unscored(trials: Iterable[Trial]) -> int:
    """Counts the UNSCORED trials, and the UNSCORED attempts of the other trials."""
    return sum(each.outcome == OUTCOME_UNSCORED for each in with_attempts(trials))


def count_left_out(trials: Iterable[Trial]) -> int:
    """Counts the UNSCORED results that are left out of means, instead of counting as zero."""
    return sum(not counts(each) for each in with_attempts(trials))


def _difference(contrast: Contrast | None, good: int) -> pb.Difference:
    if not contrast:
        return pb.Difference(finding=pb.FINDING_CANNOT_TELL)
    return pb.Difference(
        before=contrast.before,
        after=contrast.after,
        difference=contrast.difference,
        interval=contrast.interval,
        finding=_FINDINGS[contrast.sign * good],
    )


def _flip(case: str, old: Sequence[Trial], new: Sequence[Trial], has_cases: bool) -> pb.Flip:
    def typical(repeats: Sequence[Trial]) -> Trial:
        wanted = OUTCOME_PASSED if pairing.passes(repeats) else OUTCOME_FAILED
        return next(trial for trial in repeats if trial.outcome == wanted)

    was, now = typical(old), typical(new)
    regressed = was.outcome == OUTCOME_PASSED
    return pb.Flip(
        case_id=case,
        input=now.input[:_MAX_TEXT] if has_cases else "",
        regressed=regressed,
        before_answer=all_answers(was)[:_MAX_TEXT],
        after_answer=all_answers(now)[:_MAX_TEXT],
        reason=(now if regressed else was).reason[:_MAX_TEXT],
        rechecks=[each.outcome for trial in new for each in trial.rechecks],
        before_tool_calls=_tool_calls(was),
        after_tool_calls=_tool_calls(now),
        shows_tool_calls=all(each.HasField("tool_call_count") for each in (was, now)),
    )


def _tool_calls(trial: Trial) -> list[str]:
    return [describe_call(call) for call in calls_in(trial.trajectory)[:_MAX_CALLS]]


def _conclusion(found: pb.Comparison, before: Report, after: Report, has_cases: bool) -> str:
    score, show = found.score, view_of(after.run).score
    subject, other = found.after_agent, found.before_agent
    earlier = other
    if before.run.id != after.run.id:
        earlier = f"{other} in run {before.run.id}"
        other = f"in run {before.run.id}" if subject == other else earlier
    if not score.HasField("difference"):
        return f"Cannot tell whether {subject} is better than {other}: no case is scored for both."
    figures = f"{show(score.after)} against {show(score.before)}"
    if found.depends_on_unscored:
        return (
            f"Cannot tell whether {subject} is better or worse than {other}: {figures}, but only "
            "with the UNSCORED results left out. Run `proctor retry` to repeat them."
        )
    if score.finding != pb.FINDING_CANNOT_TELL:
        if score.finding == pb.FINDING_BETTER:
            figures += failure_clause({subject: _hidden_failure(after, subject)})
        else:
            figures += failure_clause({earlier: _hidden_failure(before, found.before_agent)})
        return f"{subject} is {finding_name(score.finding)} than {other}: {figures}."
    unit = "attempt" if found.by_attempts else "trial"
    more = f"{found.more_trials:,} more {unit}{'s' if found.more_trials > 1 else ''} each"
    needed = f"To show a difference of {show(found.detectable_difference)} would take about"
    if not score.HasField("interval"):  # the variance is still unknown
        needed = "That is too little data; it would take at least"
    return (
        f"Cannot tell whether {subject} is better or worse than {other}: {figures}. "
        f"{needed} {more}{', on new cases' if has_cases else ''}."
    )


def _round_up(count: float) -> int:
    """Rounds up to two significant digits."""
    step = int(10 ** max(0, len(str(int(count))) - 2))
    return min(math.ceil(count / step) * step, 10**9)


def _hidden_failure(report: Report, agent: str) -> str:
    return view_of(report.run).hidden_failure(of_agent(report.trials, agent))
