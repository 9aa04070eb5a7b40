"""Observations, grouped into the units that are independent of each other."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from proctor.kinds.base import Kind
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Trial

FEWEST_UNITS = 3  # with fewer, there is too little data for an interval


@dataclass(frozen=True)
class Sample:
    """Each unit's mean, and its weight."""

    values: dict[Hashable, float]
    weights: dict[Hashable, float]

    @classmethod
    def of(cls, observations: Iterable[tuple[Hashable, float]]) -> "Sample":
        """Builds a sample from (unit, value) pairs."""
        sums: dict[Hashable, float] = defaultdict(float)
        counts: dict[Hashable, float] = defaultdict(float)
        for unit, value in observations:
            sums[unit] += value
            counts[unit] += 1
        return cls({unit: total / counts[unit] for unit, total in sums.items()}, dict(counts))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def mean(self) -> float:
        return self._moment(1, around=0)

    @property
    def variance(self) -> float:
        return self._moment(2, around=self.mean)

    @property
    def size(self) -> float:
        """Kish's effective sample size: the equivalent number of equally weighted units."""
        weights = self.weights.values()
        return math.fsum(weights) ** 2 / math.fsum(weight * weight for weight in weights)

    def _moment(self, power: int, around: float) -> float:
        terms = (self.weights[unit] * (x - around) ** power for unit, x in self.values.items())
        return math.fsum(terms) / math.fsum(self.weights.values())


def unit_of(kind: Kind, trial: Trial) -> Hashable:
    """The repeats of a case are one unit. With a single task, each trial is a unit."""
    return trial.case_id if kind.has_cases_in([trial]) else trial.number


def scored(trials: Iterable[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.outcome != OUTCOME_UNSCORED]


def sample_of(kind: Kind, trials: Iterable[Trial], figure: str) -> Sample:
    """Returns a sample of the field `figure`, from the trials in which it is set."""
    known = (trial for trial in trials if trial.HasField(figure))  # type: ignore[arg-type]
    return Sample.of((unit_of(kind, trial), getattr(trial, figure)) for trial in known)


def percentile(ordered: Sequence[float], share: float) -> float:
    below, fraction = divmod((len(ordered) - 1) * share, 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * fraction
