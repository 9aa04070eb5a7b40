"""Decides which results count in the statistics.

An UNSCORED result is left out, unless the agent may have caused it. Then it counts as a failure, so
that the agent gains nothing by it. An agent with no scored result has no statistics at all.
"""

from collections.abc import Iterable, Sequence

from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Attempt, Trial


def counts(result: Trial | Attempt) -> bool:
    return result.outcome != OUTCOME_UNSCORED or result.counts_as_zero


def is_miss(trial: Trial) -> bool:
    return trial.outcome == OUTCOME_FAILED or trial.counts_as_zero


def mark_withheld(trials: Sequence[Trial]) -> None:
    """Counts a trial as zero if it lacks a cost or tool calls that its agent reported elsewhere.

    Otherwise an agent could withhold those of only its bad answers. Likewise, a fault of a task's
    verifier is no excuse if the agent has passed in spite of it.
    """
    passed = [trial for trial in trials if trial.outcome == OUTCOME_PASSED]
    harmless = {(trial.agent, each) for trial in passed for each in trial.failed_downloads}
    solved = {(trial.agent, trial.case_id) for trial in passed}
    with_cost = {trial.agent for trial in passed if trial.HasField("cost_usd")}
    with_calls = {trial.agent for trial in trials if trial.HasField("tool_call_count")}
    for trial in trials:
        withheld_cost = trial.lacks_cost and trial.agent in with_cost
        if withheld_cost or (trial.lacks_tool_calls and trial.agent in with_calls):
            trial.counts_as_zero = True
        elif trial.lacks_reward:
            trial.counts_as_zero |= (trial.agent, trial.case_id) in solved
        elif trial.outcome == OUTCOME_UNSCORED and trial.failed_downloads:
            trial.counts_as_zero |= all(
                (trial.agent, d) in harmless for d in trial.failed_downloads
            )


def counted(trials: Sequence[Trial]) -> list[Trial]:
    """Returns the trials that count in the statistics, each as passed or failed."""
    agents = {trial.agent for trial in trials if trial.outcome != OUTCOME_UNSCORED}
    return with_zeros(trial for trial in trials if trial.agent in agents)


def with_zeros(trials: Iterable[Trial]) -> list[Trial]:
    """As `counted`, for trials of an agent that is known to have a score."""
    return [_as_zero(each) if each.counts_as_zero else each for each in trials if counts(each)]


def with_attempts(trials: Iterable[Trial]) -> list[Trial | Attempt]:
    """Returns the trials, and the attempts of the scored trials."""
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
