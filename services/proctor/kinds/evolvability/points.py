"""The mean of a set of attempts' points."""

from collections.abc import Iterable

from proctor.stats.counting import counts
from proctor.stats.samples import Sample
from proctor.v1.trial_pb2 import Attempt


def mean_points(attempts: Iterable[Attempt]) -> float:
    """Each feature weighs the same, however many of its attempts an outage has cost."""
    by_update = Sample.of((each.update, each.points) for each in attempts if counts(each))
    return sum(by_update.values.values()) / len(by_update)
