"""What Proctor needs from a benchmark kind.

A kind imports each of its parts lazily. This keeps `proctor --help` quick, and keeps a service from
loading another service's code.
"""

from __future__ import annotations

import abc
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

if TYPE_CHECKING:
    from proctor.kinds.commands import Commands
    from proctor.loader.formats import Format
    from proctor.reporter.views import View
    from proctor.runner.context import RunnerContext
    from proctor.scheduler.runs.pipeline import Pipeline
    from proctor.scorer.context import ScorerContext
    from proctor.stats.samples import Observation
    from proctor.v1.review_pb2 import Review
    from proctor.v1.run_pb2 import RunMode
    from proctor.v1.trial_pb2 import Outcome, Summary, Trial


class Criterion(NamedTuple):
    """A part of a trial that has a verdict of its own, which a person can review."""

    name: str
    outcome: Outcome.ValueType
    reason: str
    statement: str = ""  # what must hold, if the name does not say it
    judged: bool = False  # a judge was asked about it
    by_person: bool = False

    def is_as_reviewed(self, review: Review) -> bool:
        """False if the benchmark has since been edited to state something else under this name."""
        return not (self.statement and review.statement) or self.statement == review.statement


class Kind(abc.ABC):
    name: ClassVar[str]  # the value of `kind` in benchmark.yaml
    folder: ClassVar[Path]  # holds `starter/` and `templates/trial.html`
    # A file that shows a folder, or the folder above, to be of this kind without a benchmark.yaml.
    marker: ClassVar[str] = ""
    # True if a benchmark has many cases rather than a single task. The repeats of a case then count
    # as one observation, and two runs are compared case by case.
    has_cases: ClassVar[bool] = False
    # True if agents write programs, which the tester runs in sandboxes.
    tests_programs: ClassVar[bool] = False
    # True if agents work on files in a sandbox, as the bundled coding agents do.
    takes_coding_agents: ClassVar[bool] = False
    # True if further agents, the extenders, work on each program.
    has_extenders: ClassVar[bool] = False

    @abc.abstractmethod
    def format(self) -> Format:
        """Returns how the loader reads a benchmark's files."""

    @abc.abstractmethod
    def pipeline(self, mode: RunMode.ValueType) -> type[Pipeline]:
        """Returns how the scheduler carries out a run."""

    @abc.abstractmethod
    def view(self, mode: RunMode.ValueType) -> View:
        """Returns how the reporter presents a run."""

    @abc.abstractmethod
    def commands(self) -> Commands:
        """Returns what the `proctor` command needs to know."""

    def has_cases_in(self, trials: Iterable[Trial]) -> bool:
        """`has_cases`, for the statistics of the run that these trials are from."""
        return self.has_cases

    def observations(self, trials: Sequence[Trial], figure: str) -> list[Observation]:
        """Returns the samples of a figure within one agent's trials, if they are not the trials.

        The figure is `score`, `score_if_unscored_were_zero` or `lines`.
        """
        return []

    def for_observations(self, trials: Sequence[Trial]) -> list[Trial]:
        """Returns copies with only what `observations` reads of scores, if it reads anything."""
        return []

    def criteria(self, trial: Trial) -> Iterable[Criterion]:
        return []

    def named_criteria(self, trial: Trial) -> dict[str, Criterion]:
        """Returns the criteria by name. Those that share a name are numbered."""
        named: dict[str, Criterion] = {}
        uses: Counter[str] = Counter()
        for each in self.criteria(trial):
            uses[each.name] += 1
            named[f"{each.name} ({uses[each.name]})" if each.name in named else each.name] = each
        return named

    def runner_methods(self, runner: RunnerContext) -> dict[str, Callable[..., object]]:
        """Returns the RunnerService methods that this kind implements, keyed by method name."""
        return {}

    def scorer_methods(self, scorer: ScorerContext) -> dict[str, Callable[..., object]]:
        """Returns the ScorerService methods that this kind implements, keyed by method name."""
        return {}

    def add_to_summary(self, summary: Summary, trials: Sequence[Trial], max_score: float) -> None:
        """Adds this kind's own figures to an agent's summary."""
        return

    def drop_details(self, trial: Trial) -> None:
        """Clears the kind-specific fields of a trial that events and summaries do not need."""
        return
