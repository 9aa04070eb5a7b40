"""Decides a rubric's criteria: by evidence where there is any, else by a person or a model."""

import asyncio
import contextlib
import math

from proctor.display import one_line, suggestion
from proctor.kinds.rubric.results import NOT_JUDGED, describe_evidence
from proctor.kinds.rubric.score import guesses
from proctor.kinds.rubric.score.arithmetic import NOT_BILLED, conclude, value_of_measure
from proctor.models.documents import parsed
from proctor.models.spend import total
from proctor.rpc.artifacts import Artifacts
from proctor.scorer.judge import Judge
from proctor.tasks import TaskSet
from proctor.v1 import rubric_pb2 as pb
from proctor.v1.model_pb2 import Spend
from proctor.v1.scorer_pb2 import ScoreResponseRequest
from proctor.v1.suite_pb2 import Question
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, TestReport, Trial


async def score(request: ScoreResponseRequest, judge: Judge, artifacts: Artifacts) -> Trial:
    trial, rubric, result = request.trial, request.rubric, request.trial.rubric
    try:
        result.observations.extend(_observations(trial.tests, rubric))
    except ValueError as error:
        # A judge could replace the probe, but this response would then be scored unlike the others.
        trial.outcome, trial.reason = OUTCOME_UNSCORED, f"the code could not be probed: {error}"
        trial.score_if_unscored_were_zero = 0
        # If the probe ran but crashed or printed nonsense, the agent's program may be to blame.
        trial.counts_as_zero = trial.tests.outcome != OUTCOME_UNSCORED or trial.tests.counts_as_zero
        return trial
    signs = guesses.discard_observations(result)
    shown = (await artifacts.get(result.shown_digest)).decode()
    marks = {mark.criterion: mark for mark in request.marks}
    spends: list[Spend] = []
    agent_causes: list[str] = []  # reasons for a missing verdict that the response may have caused
    verdicts: dict[str, asyncio.Task[pb.CriterionResult]] = {}

    async def decide(criterion: pb.Criterion) -> pb.CriterionResult:
        verdict = by_evidence(criterion, result, rubric.billed_tokens)
        needed = await verdicts[criterion.needs] if criterion.needs else None
        if needed and not needed.holds and (verdict.holds or not verdict.basis):
            if needed.basis:
                return _with_verdict(verdict, False, pb.BASIS_RULE, f"it needs {needed.name}")
            return pb.CriterionResult(name=criterion.name, ask=criterion.ask, reason=needed.reason)
        if verdict.basis or criterion.measure:
            return verdict
        if mark := marks.get(criterion.name):
            return _with_verdict(verdict, mark.holds, pb.BASIS_PERSON, mark.reason)
        if not request.HasField("judge"):
            verdict.reason = NOT_JUDGED
            return verdict
        task, evidence = Question(input=rubric.task), "\n".join(describe_evidence(result))
        judged = await judge.decide(
            request.judge, criterion.ask, task, shown, request.prices, evidence
        )
        spends.extend(judged.spends)
        if judged.verdict:
            return _with_verdict(
                verdict, judged.verdict.holds, pb.BASIS_JUDGE, judged.verdict.reason
            )
        verdict.reason = judged.failure
        if judged.may_be_the_answer:
            agent_causes.append(judged.failure)
        return verdict

    async with contextlib.aclosing(TaskSet()) as tasks:
        for criterion in (each for dimension in rubric.dimensions for each in dimension.criteria):
            verdicts[criterion.name] = tasks.start(decide(criterion))
        decided = {each.name: each for each in await asyncio.gather(*verdicts.values())}
    if request.HasField("judge"):
        trial.judge_spend.CopyFrom(total(spends))
    guesses.withhold_pass(rubric, decided, signs)
    conclude(trial, rubric, decided)
    if trial.outcome == OUTCOME_UNSCORED:
        causes = {trial.reason, *(each.reason for each in decided.values() if not each.basis)}
        agent_causes += [NOT_BILLED, guesses.UNCONFIRMED]
        trial.counts_as_zero = any(cause.startswith(tuple(agent_causes)) for cause in causes)
    trial.reason = guesses.reason_with_doubt(result, trial.reason)
    return trial


def by_evidence(
    criterion: pb.Criterion, result: pb.RubricResult, billed: bool
) -> pb.CriterionResult:
    verdict = pb.CriterionResult(name=criterion.name, ask=criterion.ask)
    if criterion.measure:
        if (value := value_of_measure(criterion.measure, result, billed)) is None:
            verdict.reason = NOT_BILLED
            return verdict
        most = criterion.at_most if criterion.HasField("at_most") else math.inf
        reason = f"{criterion.measure} is {value:.4g}"
        return _with_verdict(
            verdict, criterion.at_least <= value <= most, pb.BASIS_MEASURED, reason
        )
    seen = {each.name: each for each in result.observations if each.HasField("holds")}
    for name in (*criterion.probes, *criterion.refuted_by):
        if name in seen and not seen[name].holds:
            return _with_verdict(verdict, False, pb.BASIS_MEASURED, seen[name].detail)
    if criterion.probes and all(name in seen for name in criterion.probes):
        details = "; ".join(seen[name].detail for name in criterion.probes)
        return _with_verdict(verdict, True, pb.BASIS_MEASURED, details)
    verdict.unobserved = bool(criterion.probes)
    return verdict


def _with_verdict(
    verdict: pb.CriterionResult, holds: bool, basis: pb.Basis.ValueType, reason: str
) -> pb.CriterionResult:
    verdict.holds, verdict.basis, verdict.reason = holds, basis, reason
    return verdict


def _observations(report: TestReport, rubric: pb.Rubric) -> list[pb.Observation]:
    """Parses the probe's output. Raises ValueError if the probe failed or its output is invalid."""
    if not rubric.probe_command:
        return []
    if report.outcome != OUTCOME_PASSED:
        raise ValueError(report.results[0].reason if report.results else report.reason)
    found = parsed(report.results[0].output.strip().rpartition("\n")[2])
    if not isinstance(found, dict):
        raise ValueError("the probe's last line is not a JSON object")
    criteria = [each for dimension in rubric.dimensions for each in dimension.criteria]
    for name in (name for each in criteria for name in (*each.probes, *each.refuted_by)):
        if name not in found:
            raise ValueError(f"the probe says nothing of '{name}'; {suggestion(name, found)}")
    observations = []
    for name, seen in found.items():
        if not isinstance(seen, dict) or not isinstance(seen.get("holds", ""), bool | None):
            raise ValueError(f"'{one_line(name)}' needs \"holds\": true, false or null")
        detail = one_line(str(seen.get("detail", "")), limit=400)
        observations.append(pb.Observation(name=one_line(name), holds=seen["holds"], detail=detail))
    return observations
