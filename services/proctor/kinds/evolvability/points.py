"""Turns attempts into means, and into the samples of a program that is the same in every trial."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from proctor.messages import charged
from proctor.stats.counting import counts
from proctor.stats.samples import Observation
from proctor.v1.trial_pb2 import OUTCOME_PASSED, AgentResult, Attempt, Trial


class _Weighted(NamedTuple):
    attempt: Attempt
    weight: Fraction  # its share of its feature's mean


def points_by_feature(attempts: Sequence[Attempt]) -> dict[int, float]:
    """Returns the mean points of each feature, up to the first that has no verdict."""
    means: dict[int, Fraction] = defaultdict(Fraction)
    for attempt, weight in _weighted(attempts):
        means[attempt.update] += attempt.points * weight
    return {update: float(mean) for update, mean in means.items()}


def mean_points(attempts: Sequence[Attempt]) -> float | None:
    """Returns the mean over the features, or None if one of them has no verdict."""
    means = points_by_feature(attempts)
    if not attempts or len(means) < len({attempt.update for attempt in attempts}):
        return None
    return math.fsum(means.values()) / len(means)


def of_fixed_program(trials: Sequence[Trial], figure: str) -> list[Observation]:
    """Returns nothing if the program varies, or if a trial's score does not come from attempts."""
    if not all(trial.fixed_program and trial.attempts for trial in trials):
        return []
    found = []
    for position, trial in enumerate(trials):
        by_extender = defaultdict(list)
        for each in trial.attempts:
            # Every reference has its own stored changes, so they all count as one extender.
            by_extender["" if each.stored_change else each.agent].append(each)
        for extender, own in by_extender.items():
            share = len(own) / len(trial.attempts) / len({each.update for each in own})
            for each, weight in _having(figure, own):
                value = charged(each) if figure == "lines" else each.points
                unit = unit_of(position, each)
                found.append(Observation(unit, extender, each.update, value, weight * share))
    return found


def only_points(trial: Trial) -> Trial:
    """Returns a copy with what `of_fixed_program` reads for the figures of scores."""
    brief = Trial(
        outcome=trial.outcome,
        counts_as_zero=trial.counts_as_zero,
        fixed_program=trial.fixed_program,
    )
    for each in trial.attempts if trial.fixed_program else []:
        brief.attempts.add(
            agent=each.agent,
            number=each.number,
            stored_change=each.stored_change,
            update=each.update,
            outcome=each.outcome,
            counts_as_zero=each.counts_as_zero,
            points=each.points,
            build=AgentResult() if each.HasField("build") else None,
        )
    return brief


def unit_of(trial: int, attempt: Attempt) -> Hashable:
    """A chain is one sample. So is a stored change, however often it is repeated."""
    return (attempt.agent, attempt.number, *([] if attempt.stored_change else [trial]))


def _having(figure: str, attempts: Sequence[Attempt]) -> Iterable[_Weighted]:
    if figure == "score":
        return _weighted(attempts)
    taken = [each for each in attempts if figure != "lines" or each.outcome == OUTCOME_PASSED]
    return (pair for feature in _by_feature(taken) for pair in _sharing(Fraction(1), feature))


def _weighted(attempts: Sequence[Attempt]) -> Iterator[_Weighted]:
    """Leaves out what is UNSCORED, as the Kaplan-Meier estimate does.

    A chain that has failed has a zero for every later feature, while a sound one may be cut short.
    So the chains that went on stand in for those, and the zeros keep only their own share.
    """
    reached = Fraction(1)
    for feature in _by_feature(attempts):
        counted = list(filter(counts, feature))
        tried = [each for each in counted if _was_tried(each)]
        if reached and not tried:
            return
        yield from _sharing(reached, tried)
        yield from _sharing(1 - reached, [each for each in counted if not _was_tried(each)])
        reached *= Fraction(sum(each.outcome == OUTCOME_PASSED for each in tried), len(tried) or 1)


def _was_tried(attempt: Attempt) -> bool:
    return attempt.update <= 1 or attempt.HasField("build")


def _by_feature(attempts: Sequence[Attempt]) -> Iterator[list[Attempt]]:
    for update in sorted({attempt.update for attempt in attempts}):
        yield [attempt for attempt in attempts if attempt.update == update]


def _sharing(weight: Fraction, attempts: Sequence[Attempt]) -> list[_Weighted]:
    return [_Weighted(attempt, weight / len(attempts)) for attempt in attempts if weight]
