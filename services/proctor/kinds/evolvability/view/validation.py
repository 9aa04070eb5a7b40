"""Presents a validation run, which runs a challenge's tests on its stored programs."""

from collections.abc import Iterator

from proctor.display import one_line, plural
from proctor.kinds.evolvability.view import costs
from proctor.messages import model_name, outcome_name, percent
from proctor.models.spend import total
from proctor.reporter.tables import UNKNOWN, Table, cost, trial_label
from proctor.reporter.views import View
from proctor.v1.benchmark_pb2 import STAGE_BASE, STAGE_FEATURE
from proctor.v1.reporter_pb2 import Report, Validation
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    SPECIMEN_BUGGY,
    SPECIMEN_SOUND,
    SPECIMEN_UNCHANGED,
    Outcome,
    Trial,
)

_EXPECTED = {
    SPECIMEN_UNCHANGED: "fail each feature test",
    SPECIMEN_SOUND: "pass",
    SPECIMEN_BUGGY: "fail",
}


class ValidationView(View):
    def add_to_report(self, report: Report) -> None:
        report.validation.CopyFrom(_count(report))

    def headline(self, report: Report) -> str:
        found, model = report.validation, report.run.spec.testing.tester
        who = model_name(model) or "The tests"
        words = f"{who} caught {found.bugs_caught} of {plural(found.bugs, 'planted bug')}, with "
        words += plural(found.false_alarms, "false alarm")
        words += f" on {plural(found.sound_programs, 'sound program')}"
        if found.undecided:
            words += f" and no verdict on {found.undecided}"
        if undetected := found.missing_features_passed:
            words += (
                f". A feature test passed on {plural(undetected, 'program')} without the feature"
            )
        if model.name:
            return f"{words}. Cost: {cost(found.spend)}."
        outcomes = [trial.outcome for trial in report.trials]
        has_solution = any(trial.specimen == SPECIMEN_SOUND for trial in report.trials)
        verdict = (
            "sound" if has_solution else "sound so far, but stores no change that has the feature"
        )
        if outcomes.count(OUTCOME_PASSED) < report.run.trial_count:
            verdict = "not sound" if OUTCOME_FAILED in outcomes else "not proven"
        return f"{report.run.spec.benchmark.name} is {verdict}. {words}."

    def warnings(self, report: Report) -> Iterator[str]:
        for name in (name for trial in report.trials for name in trial.passed_on_early_exit):
            yield (
                f"Warning: '{name}' passes on a program that exits with 0 at once. Give it "
                "`isolated: true`, run the program with $RUN, and check what the program prints."
            )

    def score(self, share: float) -> str:
        return percent(share)

    def tables(self, report: Report) -> list[Table]:
        rows = [
            [
                _label(report, trial),
                _expected(trial),
                _failures(trial),
                outcome_name(trial.outcome),
            ]
            for trial in report.trials
        ]
        programs = Table("Programs", ["Program", "Must", "Failed", "Outcome"], rows)
        return [table for table in (costs(report), programs) if table.rows]

    def problems(self, report: Report) -> Iterator[tuple[str, str, str]]:
        for trial in report.trials:
            if trial.outcome != OUTCOME_PASSED:
                reason = one_line(trial.reason, limit=700)
                yield _label(report, trial), outcome_name(trial.outcome), reason


def _expected(trial: Trial) -> str:
    if trial.specimen == SPECIMEN_UNCHANGED and trial.case_id != "unchanged":
        return "fail only the next feature"
    if names := trial.should_fail:
        return f"fail one of {len(names)} tests" if names[2:] else f"fail {' or '.join(names)}"
    return _EXPECTED[trial.specimen]


def _count(report: Report) -> Validation:
    bugs = [trial.outcome for trial in report.trials if trial.specimen == SPECIMEN_BUGGY]
    sound = [
        _outcome_of_sound_tests(trial)
        for trial in report.trials
        if trial.specimen != SPECIMEN_BUGGY
    ]
    tested = [trial.tests.spend for trial in report.trials if trial.tests.HasField("spend")]
    return Validation(
        bugs=len(bugs),
        bugs_caught=bugs.count(OUTCOME_PASSED),
        bugs_missed=sum(
            trial.specimen == SPECIMEN_BUGGY
            and trial.outcome == OUTCOME_FAILED
            and bool(trial.tests.results)
            for trial in report.trials
        ),
        sound_programs=len(sound),
        false_alarms=sound.count(OUTCOME_FAILED),
        undecided=[*bugs, *sound].count(OUTCOME_UNSCORED),
        missing_features_passed=sum(map(_passed_without_feature, report.trials)),
        spend=total(tested) if tested else None,
    )


def _outcome_of_sound_tests(trial: Trial) -> Outcome.ValueType:
    """Returns the outcome of the tests that should pass: base tests only, if it is unchanged."""
    if trial.specimen == SPECIMEN_SOUND or not trial.tests.results:
        return trial.tests.outcome
    outcomes = [result.outcome for result in trial.tests.results if result.stage == STAGE_BASE]
    return next(
        (bad for bad in (OUTCOME_FAILED, OUTCOME_UNSCORED) if bad in outcomes), OUTCOME_PASSED
    )


def _passed_without_feature(trial: Trial) -> bool:
    results = [result for result in trial.tests.results if result.stage == STAGE_FEATURE]
    not_passed = {result.test for result in results if result.outcome != OUTCOME_PASSED}
    return trial.specimen == SPECIMEN_UNCHANGED and any(r.test not in not_passed for r in results)


def _label(report: Report, trial: Trial) -> str:
    return f"{trial_label(report, trial).removeprefix('reference:')}, {trial.case_id}"


def _failures(trial: Trial) -> str:
    results = trial.tests.results
    failed = list(dict.fromkeys(each.test for each in results if each.outcome == OUTCOME_FAILED))
    return plural(len(failed), "test") if len(failed) > 2 else "; ".join(failed) or UNKNOWN
