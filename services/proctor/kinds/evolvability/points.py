"""Turns attempts into means, and into the samples of a program that is the same in every trial."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from proctor.messages import charged
from proctor.stats.counting import counts
from proctor.stats.samples import Observation, Sample
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, Trial

# For each figure, the attempts that have it, and its value.
_FIGURES: dict[str, tuple[Callable[[Attempt], bool], Callable[[Attempt], float]]] = {
    "score": (counts, lambda attempt: attempt.points),
    "score_if_unscored_were_zero": (lambda _: True, lambda attempt: attempt.points),
    "lines": (lambda attempt: attempt.outcome == OUTCOME_PASSED, charged),
}


def mean_points(attempts: Iterable[Attempt]) -> float:
    """Each feature weighs the same, however many of its attempts an outage has cost."""
    by_update = Sample.of((each.update, each.points) for each in attempts if counts(each))
    return sum(by_update.values.values()) / len(by_update)


def of_fixed_program(trials: Sequence[Trial], figure: str) -> list[Observation]:
    """Returns nothing if the program varies, or if a trial's score does not come from attempts."""
    if not all(trial.fixed_program and trial.attempts for trial in trials):
        return []
    has_it, value = _FIGURES[figure]
    found = []
    for position, trial in enumerate(trials):
        attempts = list(filter(has_it, trial.attempts))
        sizes = Counter(attempt.update for attempt in attempts)
        for each in attempts:
            # Every reference has its own stored changes, so they all count as one extender.
            extender = "" if each.stored_change else each.agent
            weight = 1 / sizes[each.update] / len(sizes)
            found.append(
                Observation(unit_of(position, each), extender, each.update, value(each), weight)
            )
    return found


def unit_of(trial: int, attempt: Attempt) -> Hashable:
    """A chain is one sample. So is a stored change, however often it is repeated."""
    return (attempt.agent, attempt.number, *([] if attempt.stored_change else [trial]))
