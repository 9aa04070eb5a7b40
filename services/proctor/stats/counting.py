"""Which results enter a figure.

What is UNSCORED is left out, unless the agent may have caused that itself. Then it counts as a
failure, so that nothing is gained by it. An agent with nothing scored has no figures at all.
"""

from collections.abc import Iterable, Sequence

from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Attempt, Trial


def counts(result: Trial | Attempt) -> bool:
    return result.outcome != OUTCOME_UNSCORED or result.counts_as_zero


def is_miss(trial: Trial) -> bool:
    return trial.outcome == OUTCOME_FAILED or trial.counts_as_zero


def mark_withheld_costs(trials: Sequence[Trial]) -> None:
    """An agent that tells the cost of some answers could keep back that of its bad ones."""
    passed = (trial for trial in trials if trial.outcome == OUTCOME_PASSED)
    telling = {trial.agent for trial in passed if trial.HasField("cost_usd")}
    for trial in trials:
        if trial.lacks_cost and trial.agent in telling:
            trial.counts_as_zero = True


def counted(trials: Sequence[Trial]) -> list[Trial]:
    """The trials as figures take them: each has passed or failed."""
    agents = {trial.agent for trial in trials if trial.outcome != OUTCOME_UNSCORED}
    return with_zeros(trial for trial in trials if trial.agent in agents)


def with_zeros(trials: Iterable[Trial]) -> list[Trial]:
    """As `counted`, for trials of an agent that is known to have a score."""
    return [_as_zero(each) if each.counts_as_zero else each for each in trials if counts(each)]


def with_attempts(trials: Iterable[Trial]) -> list[Trial | Attempt]:
    """The trials, and the attempts of those that are scored."""
    results: list[Trial | Attempt] = []
    for trial in trials:
        results += [trial] if trial.outcome == OUTCOME_UNSCORED else [trial, *trial.attempts]
    return results


def _as_zero(trial: Trial) -> Trial:
    zero = Trial()
    zero.CopyFrom(trial)
    zero.outcome, zero.score = OUTCOME_FAILED, trial.score_if_unscored_were_zero
    zero.ClearField("latency_seconds")  # it may have ended early
    return zero
