"""Copies what an agent answered, and what that cost, onto its trial."""

from statistics import fmean

from proctor.trajectories import reasoning
from proctor.trajectories.calls import calls_in
from proctor.v1.model_pb2 import Spend
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Answer,
    Trial,
)


def copy_answer(trial: Trial, answer: Answer) -> bool:
    """Returns whether there is an answer to score. If there is none, it sets the outcome."""
    trial.reasoning, trial.answer = reasoning.split(answer.text)
    trial.sandbox = answer.sandbox
    if answer.HasField("pod"):
        trial.pod.CopyFrom(answer.pod)
    trial.transcript_digest = answer.transcript_digest
    trial.abandoned_cost_usd = answer.abandoned_cost_usd
    if answer.stop_reason:
        trial.stop_reason = answer.stop_reason
    copy_spend(trial, answer.spend)
    _copy_trajectory(trial, answer)
    if answer.HasField("latency_seconds"):
        trial.latency_seconds = answer.latency_seconds
    if answer.outcome != OUTCOME_PASSED:
        trial.outcome, trial.reason = answer.outcome, answer.reason
        trial.score_if_unscored_were_zero = 0
        trial.counts_as_zero = answer.outcome == OUTCOME_UNSCORED and answer.counts_as_zero
        if answer.outcome == OUTCOME_FAILED:
            trial.score = 0
    return answer.outcome == OUTCOME_PASSED


def copy_spend(trial: Trial, spend: Spend) -> None:
    """Copies usage and cost onto the trial."""
    if spend.HasField("usage"):
        trial.usage.CopyFrom(spend.usage)
    if spend.HasField("cost_usd"):
        trial.cost_usd = spend.cost_usd
    trial.estimated = spend.estimated
    trial.models.extend(spend.models)


def _copy_trajectory(trial: Trial, answer: Answer) -> None:
    trial.traceback = answer.traceback
    if answer.HasField("user_spend"):
        trial.user_spend.CopyFrom(answer.user_spend)
    if answer.shows_tool_calls:
        trial.tool_call_count = len(calls_in(answer.trajectory))
    if not answer.HasField("trajectory"):
        return
    trial.trajectory.CopyFrom(answer.trajectory)
    turns = trial.trajectory.turns
    for turn in turns[:-1]:  # a state may be large, and reports need only the last
        turn.state_json = ""
    if times := [t.first_token_seconds for t in turns if t.HasField("first_token_seconds")]:
        trial.first_token_seconds = fmean(times)
