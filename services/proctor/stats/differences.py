"""Differences between two samples.

Each estimate adds two pseudo-observations, one at each extreme, as the Bonett-Price and
Agresti-Caffo methods do for rates. Without them, three results that happen to agree would look like
certainty.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from proctor.kinds.base import Kind
from proctor.stats.samples import FEWEST_UNITS, Observation, Sample, sample_of, score_sample
from proctor.stats.student import critical
from proctor.v1.interval_pb2 import Interval
from proctor.v1.trial_pb2 import Trial

_POWER_Z = 0.8416  # the z-score for 80% power
_NOISE = 1e-12  # smaller differences are floating-point error


@dataclass(frozen=True)
class Contrast:
    before: float
    after: float
    units: int  # on the smaller side
    # Maps a multiple of the sample size to the centre, standard error and degrees of freedom.
    _estimate: Callable[[float], tuple[float, float, float]]

    @property
    def difference(self) -> float:
        return self.after - self.before if abs(self.after - self.before) > _NOISE else 0

    @property
    def interval(self) -> Interval | None:
        if self.units < FEWEST_UNITS:
            return None
        centre, error, degrees = self._estimate(1)
        margin, seen = critical(max(1, int(degrees))) * error, self.difference
        return Interval(low=min(centre - margin, seen), high=max(centre + margin, seen))

    @property
    def sign(self) -> int:
        """The sign of the difference if it is significant, or else 0."""
        interval = self.interval
        return 0 if interval is None else (interval.low > 0) - (interval.high < 0)

    def growth_to_show(self, difference: float) -> float:
        """Returns how many times as much similar data would make the difference detectable."""
        times = max(1.1, FEWEST_UNITS / self.units)
        while times < 1e6:
            centre, error, degrees = self._estimate(times)
            effect = abs(centre if self.difference else difference)
            if effect >= (critical(max(1, int(degrees))) + _POWER_Z) * error:
                break
            times *= 1.1
        return times


def paired(before: Sample, after: Sample, top: float = 0) -> Contrast | None:
    """Compares the units that both samples have. `top` is the maximum, if they are scores."""
    if not (shared := [unit for unit in after.values if unit in before.values]):
        return None
    weights = {unit: min(before.weights[unit], after.weights[unit]) for unit in shared}
    old, new = (Sample({u: side.values[u] for u in shared}, weights) for side in (before, after))
    changes = Sample({unit: new.values[unit] - old.values[unit] for unit in shared}, weights)
    seen = [*old.values.values(), *new.values.values()]
    # Any case could go from the best score to the worst. Latencies and costs have no such bound.
    reach = _spread(seen) or top if top else max(map(abs, changes.values.values()))
    mean, variance, size = changes.mean, changes.variance, changes.size

    def estimate(times: float) -> tuple[float, float, float]:
        centre, squared_error = _padded(mean, variance, size * times, -reach, reach)
        return centre if abs(mean) > _NOISE else 0, math.sqrt(squared_error), size * times - 0.5

    return Contrast(old.mean, new.mean, len(shared), estimate)


def unpaired(before: Sample, after: Sample, top: float = 0) -> Contrast | None:
    """Compares trials of a single task, which cannot be paired."""
    if not (before and after):
        return None
    seen = [*before.values.values(), *after.values.values()]
    ends = (min(seen), max(seen)) if _spread(seen) else (0, top)
    sides = [(side.mean, side.variance, side.size) for side in (before, after)]

    def estimate(times: float) -> tuple[float, float, float]:
        (old, a), (new, b) = (_padded(m, v, size * times, *ends) for m, v, size in sides)
        shares = (
            e * e / max(1, side[2] * times - 1) for e, side in zip((a, b), sides, strict=True)
        )
        # Welch's degrees of freedom.
        return new - old, math.sqrt(a + b), (a + b) ** 2 / (sum(shares) or 1)

    return Contrast(before.mean, after.mean, min(len(before), len(after)), estimate)


def stratified(
    before: Sequence[Observation], after: Sequence[Observation], top: float = 0
) -> Contrast | None:
    """Compares like with like: the same part of units of the same group.

    Each such stratum has the same weight on both sides, and its own level is taken out.
    """
    old, new = (
        Sample.weighted(each._replace(unit=each.stratum) for each in side)
        for side in (before, after)
    )
    if not (shared := [key for key in old.values if key in new.values]):
        return None
    centres = Sample(
        {key: (old.values[key] + new.values[key]) / 2 for key in shared},
        {key: old.share(key) + new.share(key) for key in shared},
    )
    level = centres.mean

    def levelled(side: Sequence[Observation], strata: Sample) -> Sample:
        return Sample.weighted(
            each._replace(
                value=each.value - centres.values[key] + level,
                weight=each.weight / strata.weights[key] * centres.weights[key],
            )
            for each in side
            if (key := each.stratum) in centres.values
        )

    sides = levelled(before, old), levelled(after, new)
    # Each group's centre was fitted to these very units, which hides some of their spread.
    units, groups = (
        sum(map(len, sides)),
        len({each.group for each in before} & {each.group for each in after}),
    )
    stretch = math.sqrt(max(1, units - 2) / max(1, units - 1 - groups))
    return unpaired(_stretched(sides[0], stretch), _stretched(sides[1], stretch), top)


def of_scores(
    kind: Kind,
    before: Sequence[Trial],
    after: Sequence[Trial],
    top: float,
    figure: str = "score",
) -> Contrast | None:
    """Compares two agents' trials of a single task."""
    old, new = kind.observations(before, figure), kind.observations(after, figure)
    if found := stratified(old, new, top):
        return found
    # Like is compared with like, wherever there are enough whole trials.
    has_trials = min(len(before), len(after)) >= FEWEST_UNITS and not (old and new)
    sample = sample_of if has_trials else score_sample
    return unpaired(sample(kind, before, figure), sample(kind, after, figure), top)


def holds_either_way(seen: Contrast | None, with_unscored_as_zero: Contrast | None) -> bool:
    """Whether a difference is significant with UNSCORED results both left out and as zeros."""
    return bool(seen and with_unscored_as_zero and seen.sign == with_unscored_as_zero.sign != 0)


def _stretched(sample: Sample, factor: float) -> Sample:
    mean = sample.mean
    values = {unit: mean + (value - mean) * factor for unit, value in sample.values.items()}
    return Sample(values, sample.weights)


def _spread(values: list[float]) -> float:
    return spread if (spread := max(values) - min(values)) > _NOISE else 0


def _padded(
    mean: float, variance: float, size: float, low: float, high: float
) -> tuple[float, float]:
    """The mean and its squared standard error, with `low` and `high` added to the sample."""
    centre = (mean * size + low + high) / (size + 2)
    squares = size * (variance + (mean - centre) ** 2) + (low - centre) ** 2 + (high - centre) ** 2
    return centre, squares / (size + 2) ** 2
