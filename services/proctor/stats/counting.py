"""Decides which results count in the statistics.

An UNSCORED result is left out, unless the agent may have caused it. Then it counts as a failure, so
that the agent gains nothing by it. An agent with no scored result has no statistics at all.
"""

from collections.abc import Iterable, Iterator, Sequence

from proctor.stats.sequences import Packed, Selection, batches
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
    doubtful = [at for at, trial in enumerate(trials) if may_be_withheld(trial)]
    if not doubtful:
        return
    harmless: set[tuple[str, str]] = set()
    solved: set[tuple[str, str]] = set()
    with_cost: set[str] = set()
    with_calls: set[str] = set()
    for batch in batches(trials):
        passed = [trial for trial in batch if trial.outcome == OUTCOME_PASSED]
        harmless |= {(trial.agent, each) for trial in passed for each in trial.failed_downloads}
        solved |= {(trial.agent, trial.case_id) for trial in passed}
        with_cost |= {trial.agent for trial in passed if trial.HasField("cost_usd")}
        with_calls |= {trial.agent for trial in batch if trial.HasField("tool_call_count")}
    for at in doubtful:
        trial = trials[at]
        withheld_cost = trial.lacks_cost and trial.agent in with_cost
        if withheld_cost or (trial.lacks_tool_calls and trial.agent in with_calls):
            trial.counts_as_zero = True
        elif trial.lacks_reward:
            trial.counts_as_zero = (trial.agent, trial.case_id) in solved
        elif trial.outcome == OUTCOME_UNSCORED and trial.failed_downloads:
            trial.counts_as_zero = all((trial.agent, d) in harmless for d in trial.failed_downloads)
        if isinstance(trials, Packed):
            trials[at] = trial


def may_be_withheld(trial: Trial) -> bool:
    lacks = trial.lacks_cost or trial.lacks_tool_calls or trial.lacks_reward
    has_excuse = trial.outcome == OUTCOME_UNSCORED and bool(trial.failed_downloads)
    return (lacks or has_excuse) and not trial.counts_as_zero


def counted(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Returns the trials that count in the statistics, each as passed or failed."""
    agents, scored, zeros = set(), [], {}
    for at, trial in enumerate(trials):
        if trial.outcome != OUTCOME_UNSCORED:
            agents.add(trial.agent)
            scored.append(at)
        if trial.counts_as_zero:
            zeros[at] = trial.agent
    if not zeros:
        return trials if len(scored) == len(trials) else Selection(trials, scored)
    positions = sorted({*scored, *(at for at, agent in zeros.items() if agent in agents)})
    return Selection(trials, positions, _as_counted)


def with_zeros(trials: Iterable[Trial]) -> Iterator[Trial]:
    """As `counted`, for trials of an agent that is known to have a score."""
    return map(_as_counted, filter(counts, trials))


def with_attempts(trials: Iterable[Trial]) -> Iterator[Trial | Attempt]:
    """Yields the trials, and the attempts of the scored trials."""
    for trial in trials:
        yield trial
        if trial.outcome != OUTCOME_UNSCORED:
            yield from trial.attempts


def _as_counted(trial: Trial) -> Trial:
    if not trial.counts_as_zero:
        return trial
    zero = Trial()
    zero.CopyFrom(trial)
    zero.outcome, zero.score = OUTCOME_FAILED, trial.score_if_unscored_were_zero
    zero.ClearField("latency_seconds")  # it may have ended early
    return zero
