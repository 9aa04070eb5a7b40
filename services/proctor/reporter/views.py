"""A view puts one benchmark kind's results into words. Every format lays out the same words."""

import abc
from collections.abc import Iterable, Mapping, Sequence

from proctor.errors import BadInput
from proctor.kinds import kind_named
from proctor.reporter.charts import Chart
from proctor.reporter.tables import Table, Verdicts, describe_failures
from proctor.v1.ranking_pb2 import HiddenFailures
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import Run
from proctor.v1.trial_pb2 import Trial


class View(abc.ABC):
    """The HTML report also uses the kind's `templates/trial.html`, which can call its view."""

    reference_description = "not live agents"  # describes stored solutions in the note on them
    shows_statistics = True  # False if the agents' means, and their differences, say nothing
    # True if the view keeps no list of trials, so that a large run's can stay in binary form.
    streams_trials = False

    @abc.abstractmethod
    def headline(self, report: Report) -> str: ...

    def answers(self, report: Report) -> list[str]:
        """Returns the headline, and the findings that follow it."""
        return [self.headline(report), *filter(None, [report.lead.conclusion])]

    @abc.abstractmethod
    def score(self, number: float, /) -> str:
        """Formats a score."""

    @abc.abstractmethod
    def tables(self, report: Report) -> list[Table]:
        """Returns the tables, from the most detailed to the most important."""

    @abc.abstractmethod
    def problems(self, report: Report) -> Iterable[tuple[str, str, str]]:
        """Returns who did not pass, their outcome, and where or why."""

    def cases(self, report: Report) -> Iterable[list[str]]:
        """Returns the blocks of lines that the text report starts with."""
        return []

    def case_label(self, trial: Trial) -> str:
        return trial.case_id

    def verdicts(self, report: Report, trial: Trial) -> Verdicts:
        """Returns the named parts of a trial that each become a test case in JUnit XML."""
        return [(trial.case_id, trial)]

    def warnings(self, report: Report) -> Iterable[str]:
        """Returns reasons to doubt the figures. They come early among the report's notes."""
        return []

    def notes(self, report: Report) -> Iterable[str]:
        """Returns what else a reader needs to know about the results."""
        return []

    def hidden_failures(self, trials: Sequence[Trial]) -> HiddenFailures:
        """Counts the trials that failed without their score showing it."""
        return HiddenFailures()

    def hidden_failure(self, trials: Sequence[Trial]) -> str:
        return describe_failures(self.hidden_failures(trials), len(trials))

    def add_to_report(self, report: Report) -> None:
        """Fills in the fields of the report that only this kind has."""
        return

    def charts(self, report: Report) -> list[Chart]:
        """Returns the charts that follow the usual ones in the HTML report."""
        return []

    def summary_texts(self, report: Report) -> Iterable[str]:
        """Returns the digests of the artifacts that the template's `findings` shows."""
        return []

    def trial_texts(self, report: Report) -> Iterable[str]:
        """Returns the digests of further artifacts that the template's `trial` shows."""
        return []

    def downloads(self, report: Report) -> Iterable[str]:
        """Returns the digests of the artifacts that the template offers to save."""
        return []

    def sheet(self, report: Report, artifacts: Mapping[str, bytes]) -> str:
        """Returns a scoring sheet for a person to fill in."""
        raise BadInput(
            f"a run of the kind '{report.run.kind}' has no scoring sheet", field="format"
        )


def view_of(run: Run) -> View:
    return kind_named(run.kind).view(run.spec.mode)
