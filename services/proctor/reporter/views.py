"""A view puts one benchmark kind into words. Every format lays out the same words."""

from collections.abc import Iterator
from typing import Protocol

from proctor.messages import for_kind
from proctor.reporter import validation
from proctor.reporter.tables import Table, Verdicts
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_MODE_VALIDATE, Run
from proctor.v1.trial_pb2 import Trial


class View(Protocol):
    """For HTML, it also has a template that is named after its kind."""

    def headline(self, report: Report) -> str: ...

    def score(self, number: float, /) -> str: ...

    def cases(self, report: Report) -> list[list[str]]:
        """Blocks of lines that the text report starts with."""

    def tables(self, report: Report) -> list[Table]:
        """From the most detailed to the most important."""

    def verdicts(self, report: Report, trial: Trial) -> Verdicts:
        """The named parts by which a trial is best told."""

    def problems(self, report: Report) -> Iterator[tuple[str, str, str]]:
        """Who did not pass, their outcome, and where or why."""


def view_of(report: Report) -> View:
    return view_of_run(report.run)


def view_of_run(run: Run) -> View:
    view: View = for_kind("reporter", run.kind)
    return validation if run.spec.mode == RUN_MODE_VALIDATE else view
