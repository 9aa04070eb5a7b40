"""Observations, grouped into the units that are independent of each other."""

import functools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from proctor.kinds.base import Kind
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Trial

FEWEST_UNITS = 3  # with fewer, there is too little data for an interval


class Observation(NamedTuple):
    """A part of a trial's score, where the parts and not the trials are the samples."""

    unit: Hashable  # the observations of one unit are not independent
    group: Hashable  # units are compared only with those of the same group
    part: Hashable  # which of its unit's observations this is
    value: float
    weight: float  # its share of the trial's score

    @property
    def stratum(self) -> Hashable:
        return self.group, self.part


@dataclass(frozen=True)
class Sample:
    """Each unit's mean, and its weight."""

    values: dict[Hashable, float]
    weights: dict[Hashable, float]

    @classmethod
    def of(cls, observations: Iterable[tuple[Hashable, float]]) -> "Sample":
        """Builds a sample from (unit, value) pairs."""
        values: dict[Hashable, float] = {}
        counts: dict[Hashable, float] = {}
        for unit, value in observations:
            values[unit] = values.get(unit, 0.0) + value
            counts[unit] = counts.get(unit, 0) + 1
        for unit, count in counts.items():
            values[unit] /= count
        return cls(values, counts)

    @classmethod
    def weighted(cls, observations: Iterable[Observation]) -> "Sample":
        sums: dict[Hashable, float] = defaultdict(float)
        weights: dict[Hashable, float] = defaultdict(float)
        for each in observations:
            sums[each.unit] += each.value * each.weight
            weights[each.unit] += each.weight
        return cls({unit: total / weights[unit] for unit, total in sums.items()}, dict(weights))

    def __len__(self) -> int:
        return len(self.values)

    def share(self, unit: Hashable) -> float:
        return self.weights[unit] / self._total_weight

    @functools.cached_property
    def mean(self) -> float:
        return self._moment(1, around=0)

    @functools.cached_property
    def variance(self) -> float:
        return self._moment(2, around=self.mean)

    @functools.cached_property
    def size(self) -> float:
        """Kish's effective sample size: the equivalent number of equally weighted units."""
        return self._total_weight**2 / math.fsum(each * each for each in self.weights.values())

    @functools.cached_property
    def _total_weight(self) -> float:
        return math.fsum(self.weights.values())

    def _moment(self, power: int, around: float) -> float:
        terms = (self.weights[unit] * (x - around) ** power for unit, x in self.values.items())
        return math.fsum(terms) / self._total_weight


def unit_of(kind: Kind, trial: Trial) -> Hashable:
    """The repeats of a case are one unit. With a single task, each trial is a unit."""
    return trial.case_id if kind.has_cases_in([trial]) else trial.number


def scored(trials: Iterable[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.outcome != OUTCOME_UNSCORED]


def sample_of(kind: Kind, trials: Iterable[Trial], figure: str) -> Sample:
    """Returns a sample of the field `figure`, from the trials in which it is set."""
    known = (trial for trial in trials if trial.HasField(figure))  # type: ignore[arg-type]
    return Sample.of((unit_of(kind, trial), getattr(trial, figure)) for trial in known)


def score_sample(kind: Kind, trials: Sequence[Trial], figure: str = "score") -> Sample:
    """Returns a sample of one agent's scores, or of their parts if the kind has such."""
    return Sample.weighted(kind.observations(trials, figure)) or sample_of(kind, trials, figure)


def percentile(ordered: Sequence[float], share: float) -> float:
    below, fraction = divmod((len(ordered) - 1) * share, 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * fraction
