"""Labels the extenders' attempts, and writes the report's notes about them."""

from collections.abc import Iterable, Iterator

from proctor.display import one_line, plural
from proctor.messages import (
    charged,
)
from proctor.reporter.tables import UNKNOWN, count_in_means, trial_label
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import (
    RUN_MODE_REFACTOR,
)
from proctor.v1.trial_pb2 import (
    OUTCOME_PASSED,
    Attempt,
    AttemptSummary,
    Summary,
    Trial,
)


def is_chain(trials: Iterable[Trial]) -> bool:
    return any(attempt.update > 1 for trial in trials for attempt in trial.attempts)


def author(attempt: Attempt) -> str:
    return attempt.stored_change or f"{attempt.agent} #{attempt.number}"


def attempt_label(trial: Trial, attempt: Attempt) -> str:
    return f"{author(attempt)}, feature {attempt.update}" if is_chain([trial]) else author(attempt)


def notes_on_attempts(report: Report) -> Iterator[str]:
    run, trials = report.run, report.trials
    attempts = [attempt for trial in trials for attempt in trial.attempts]
    if extenders := dict.fromkeys(each.agent for each in attempts if each.stored_change):
        yield f"The attempts by {', '.join(extenders)} were stored changes."
    if run.spec.mode == RUN_MODE_REFACTOR:
        idle = [
            t.agent for t in trials if t.build.outcome == OUTCOME_PASSED and not t.build.changed
        ]
        if idle:
            yield f"{', '.join(dict.fromkeys(idle))} changed nothing, so any gain is chance."
    if idle_passes := sum(a.outcome == OUTCOME_PASSED and not charged(a) for a in attempts):
        yield (
            f"{plural(idle_passes, 'attempt')} passed with no line changed: the program had the "
            "feature already, or the tests missed its absence."
        )
    if too_large := sum(each.outcome == OUTCOME_PASSED and not each.points for each in attempts):
        yield (
            f"{plural(too_large, 'attempt')} worked but earned nothing, for {run.max_score:g} "
            "lines or more. To tell such changes apart, raise max_points."
        )
    yield from _notes_on_charges(report)
    uncharged = [attempt for attempt in attempts if charged(attempt) == attempt.lines_changed]
    if packed := sum(attempt.change.packed for attempt in uncharged):
        yield f"Very long lines make the line count too low in {plural(packed, 'attempt')}."
    if binary := sum(any(file.binary for file in each.change.files) for each in uncharged):
        yield f"Binary files, which count no lines, changed in {plural(binary, 'attempt')}."


def _notes_on_charges(report: Report) -> Iterator[str]:
    for trial in report.trials:
        for attempt in (each for each in trial.attempts if charged(each) > each.lines_changed):
            files = [file for file in attempt.change.files if file.charge_reason]
            causes = one_line("; ".join(f"in {file.path}, {file.charge_reason}" for file in files))
            yield (
                f"{trial_label(report, trial)} + {attempt_label(trial, attempt)} changed "
                f"{plural(attempt.lines_changed, 'line')}, but is charged {charged(attempt):,}: "
                f"{causes}."
            )


def share_that_works(counts: Summary | AttemptSummary) -> str:
    if not (everything := counts.passed + counts.failed + counts.unscored):
        return UNKNOWN
    share = f"{counts.passed} of {count_in_means(counts)}"
    if others := everything - count_in_means(counts):
        return f"{share} (of {everything} with {others} UNSCORED)"
    return share
