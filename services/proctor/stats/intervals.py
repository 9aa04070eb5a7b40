"""95% intervals of a mean. None stands for too little data."""

import math

from proctor.stats.samples import FEWEST_UNITS, Sample
from proctor.stats.student import Z, critical
from proctor.v1.interval_pb2 import Interval


def bounded(sample: Sample, top: float = 1) -> Interval | None:
    """Returns the interval for values from 0 to `top`. For pass rates, it is Wilson's.

    Each bound allows for results at its end of the scale that the sample could have missed by
    chance. Equal scores therefore do not give an interval of zero width.
    """
    if len(sample) < FEWEST_UNITS or top <= 0:
        return None
    mean, variance, size = sample.mean / top, sample.variance / top**2, sample.size
    low, high = _lower_end(mean, variance, size), 1 - _lower_end(1 - mean, variance, size)
    return Interval(low=low * top, high=high * top)


def positive(sample: Sample) -> Interval | None:
    """Returns the interval for values like latencies, whose long tail small samples miss."""
    if len(sample) < FEWEST_UNITS:
        return None
    if not (mean := sample.mean):
        return Interval()
    error = math.sqrt(sample.variance / (sample.size - 1))
    margin = critical(max(1, round(sample.size) - 1)) * error
    one_more = (max(sample.values.values()) - mean) / sample.size
    return Interval(low=max(0, mean - margin), high=mean * math.exp(margin / mean) + one_more)


def _lower_end(mean: float, variance: float, size: float) -> float:
    """Returns the lower bound: the true mean that is Z standard errors below the sample's.

    The population is taken to be the sample mixed with zeros that it missed.
    """
    if mean <= 0:
        return 0
    k, spread = Z * Z / size, mean + variance / mean
    middle = mean + k * spread / 2
    return (middle - math.sqrt(max(0, middle**2 - (1 + k) * mean**2))) / (1 + k)
