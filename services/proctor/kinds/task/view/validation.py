"""Presents a validation, which runs each task untouched and with its solution."""

from collections.abc import Iterator

from proctor.display import one_line, plural
from proctor.kinds.task import rewards
from proctor.kinds.task.view import TaskView, by_task, task_names
from proctor.reporter.tables import UNKNOWN, Table
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    SPECIMEN_SOUND,
    SPECIMEN_UNCHANGED,
    Trial,
)

_SPECIMENS = SPECIMEN_UNCHANGED, SPECIMEN_SOUND


class ValidationView(TaskView):
    shows_statistics = False

    def add_to_report(self, report: Report) -> None:
        found = report.validation
        found.undecided = sum(trial.outcome == OUTCOME_UNSCORED for trial in report.trials)
        for name, trials in by_task(report).items():
            untouched, solved = sides = [_of(trials, specimen) for specimen in _SPECIMENS]
            if any(len({t.score for t in side if t.HasField("score")}) > 1 for side in sides):
                found.flaky_tasks.append(name)
            for side, names in (
                (untouched, found.tasks_passing_untouched),
                (solved, found.tasks_failing_solved),
            ):
                outcomes = {trial.outcome for trial in side}
                if OUTCOME_FAILED in outcomes and OUTCOME_PASSED not in outcomes:
                    names.append(name)

    def headline(self, report: Report) -> str:
        name, found, tasks = report.run.spec.benchmark.name, report.validation, by_task(report)
        findings = {
            "Earns a reward untouched": ", ".join(found.tasks_passing_untouched),
            "Fails with its solution": ", ".join(found.tasks_failing_solved),
            "Flaky": ", ".join(found.flaky_tasks),
            "No verdict": task_names(t for t in report.trials if t.outcome == OUTCOME_UNSCORED),
            "No solution": ", ".join(n for n, own in tasks.items() if not _of(own, SPECIMEN_SOUND)),
        }
        outcomes = [trial.outcome for trial in report.trials]
        said = [
            f"{what}: {one_line(names, limit=2000)}." for what, names in findings.items() if names
        ]
        if said or len(outcomes) < report.run.trial_count:
            verdict = "not sound" if OUTCOME_FAILED in outcomes else "not proven"
            return " ".join([f"{name} is {verdict}.", *said])
        which = f"each of its {len(tasks)} tasks" if len(tasks) > 1 else "it"
        return f"{name} is sound: {which} scores 0 untouched and 1 with its solution."

    def notes(self, report: Report) -> Iterator[str]:
        yield from super().notes(report)
        if (repeats := report.run.spec.repeats) == 1:
            yield "Each check ran once, which cannot show a flaky task."
        else:
            yield f"Each check ran {plural(repeats, 'time')}. A larger --repeat finds rarer flakes."

    def tables(self, report: Report) -> list[Table]:
        rows = [
            [name, *(_scores(_of(trials, specimen)) for specimen in _SPECIMENS)]
            for name, trials in by_task(report).items()
        ]
        return [Table("Rewards", ["Task", "Untouched", "With its solution"], rows)] if rows else []


def _of(trials: list[Trial], specimen: int) -> list[Trial]:
    return [trial for trial in trials if trial.specimen == specimen]


def _scores(trials: list[Trial]) -> str:
    shown = (rewards.show(t.score) if t.HasField("score") else "UNSCORED" for t in trials)
    return ", ".join(shown) or UNKNOWN
