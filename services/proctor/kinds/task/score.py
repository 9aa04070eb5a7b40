"""Turns the rewards of a task's steps into its trial's outcome and score."""

from statistics import fmean

from proctor.display import output_tail
from proctor.kinds.task.rewards import describe, is_full, show
from proctor.rpc.server import Context
from proctor.scorer.answers import copy_spend
from proctor.v1.scorer_pb2 import ScoreTaskRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    SPECIMEN_UNCHANGED,
    TaskResult,
    TaskStepResult,
    Trial,
)


async def score_task(request: ScoreTaskRequest, context: Context) -> Trial:
    trial, run = request.trial, request.run
    trial.task.CopyFrom(run.result)
    trial.build.CopyFrom(run.build)
    copy_spend(trial, run.build.spend)
    if run.HasField("verifier_spend"):
        trial.tests.spend.CopyFrom(run.verifier_spend)
    if run.build.HasField("duration_seconds"):
        trial.latency_seconds = run.build.duration_seconds
    if run.build.HasField("stop_reason"):
        trial.stop_reason = run.build.stop_reason
    trial.abandoned_cost_usd = run.abandoned_cost_usd
    trial.transcript_digest = run.build.transcript_digest
    trial.failed_downloads.extend(run.failed_downloads)
    is_scored = run.outcome != OUTCOME_UNSCORED
    steps = _steps_that_count(trial.task, is_scored)[-1 if request.final_reward_only else 0 :]
    trial.score_if_unscored_were_zero = score = fmean(step.score for step in steps)
    if not is_scored:
        trial.outcome, trial.reason = OUTCOME_UNSCORED, run.reason
        trial.counts_as_zero, trial.lacks_reward = run.counts_as_zero, run.lacks_reward
        return trial
    trial.score = score
    for name in {name for step in steps for name in step.rewards}:
        trial.task.rewards[name] = fmean(step.rewards.get(name, 0) for step in steps)
    if trial.specimen == SPECIMEN_UNCHANGED:
        reason = f"it scores {show(score)} untouched" if score > 0 else ""
    else:
        reason = _shortfall(trial)
    trial.outcome, trial.reason = OUTCOME_FAILED if reason else OUTCOME_PASSED, reason
    return trial


def _steps_that_count(result: TaskResult, is_scored: bool) -> list[TaskStepResult]:
    """As in Harbor, steps that `min_reward` skipped are left out. Steps lost otherwise are 0."""
    given = [step for step in result.steps if step.HasField("score")]
    if is_scored and not result.steps[-1].forfeit:
        return given
    return given + [TaskStepResult(score=0)] * (max(1, result.step_count) - len(given))


def _shortfall(trial: Trial) -> str:
    """Says why the trial did not solve its task, or returns "" if it did."""
    steps, count = trial.task.steps, trial.task.step_count
    if is_full(trial.score) and len(steps) == count:
        return ""
    step = next((each for each in steps if not is_full(each.score)), steps[-1])
    step = steps[-1] if steps[-1].forfeit else step
    scored = {n: v for n, v in step.rewards.items() if n in trial.task.scored_rewards}
    reason = step.forfeit or f"the verifier gave {describe(scored or step.rewards)}"
    if step.verifier_out_of_memory:
        reason += ", and ran out of memory"
    if step.agent.reason and step.agent.reason not in reason:
        reason += f" (the agent {step.agent.reason})"
    if trial.specimen and (tail := output_tail(step.verifier_output, lines=2)):
        reason += f", after printing: {tail}"
    stop = f"; it stopped after {len(steps)} of {count} steps" if len(steps) < count else ""
    return f"in step {step.name}, {reason}{stop}" if step.name else reason
