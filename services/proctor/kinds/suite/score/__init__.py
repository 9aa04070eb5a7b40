"""Scores an answer against its case's expectations."""

import asyncio
import functools
import math
from collections.abc import AsyncIterator, Sequence

from proctor.display import one_line
from proctor.kinds.suite.descriptions import describe_expectation
from proctor.kinds.suite.score.checks import Finding, check_text
from proctor.messages import dollars
from proctor.models.spend import total
from proctor.rpc.server import Context
from proctor.rpc.streams import serve_each
from proctor.scorer.answers import copy_answer
from proctor.scorer.context import ScorerContext
from proctor.scorer.judge import Judge
from proctor.tasks import together
from proctor.v1.model_pb2 import STOP_REASON_REFUSED, Spend
from proctor.v1.scorer_pb2 import ScoreAnswerRequest, ScoreAnswersRequest, ScoreAnswersResponse
from proctor.v1.suite_pb2 import Case, Expectation
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Answer,
    ExpectationResult,
    Trial,
)

_LIMITS = "max_latency_seconds", "max_cost_usd"
_LONG_ANSWER = 10_000
_NO_COST = "its cost is unknown"
_NO_LATENCY = "its latency is unknown"


class SuiteScorer:
    def __init__(self, scorer: ScorerContext) -> None:
        self._scorer = scorer

    def score_answers(
        self, requests: AsyncIterator[ScoreAnswersRequest], context: Context
    ) -> AsyncIterator[ScoreAnswersResponse]:
        score = functools.partial(score_answer, judge=self._scorer.judge)
        return serve_each(requests, score, ScoreAnswersResponse, self._scorer.steps)


async def score_answer(request: ScoreAnswerRequest, judge: Judge) -> Trial:
    trial, answer, case = request.trial, request.answer, request.case
    if not copy_answer(trial, answer):
        return trial
    answer.text = trial.answer  # without its reasoning
    spends: list[Spend] = []
    # Expectations left undecided by an infrastructure fault. The answer may have caused any others.
    outages: list[ExpectationResult] = []

    async def check(expectation: Expectation) -> ExpectationResult:
        if not expectation.HasField("judge"):
            result = _result(expectation, await _measure(expectation, answer, case.question.input))
            if result.reason == _NO_LATENCY:
                outages.append(result)
            return result
        judged = await judge.decide(
            request.judge,
            expectation.judge,
            case.question,
            answer.text,
            request.prices,
            context=request.context,
        )
        spends.extend(judged.spends)
        if verdict := judged.verdict:
            return _result(expectation, Finding(verdict.holds, verdict.reason))
        result = _result(expectation, Finding(None, judged.failure))
        if not judged.may_be_the_answer:
            outages.append(result)
        return result

    if any(expectation.HasField("judge") for expectation in case.expectations):
        trial.expectations.extend(await together(map(check, case.expectations)))
        trial.judge_spend.CopyFrom(total(spends))
    else:
        trial.expectations.extend([await check(each) for each in case.expectations])
    if _passes_by_being_empty(case, answer):
        trial.expectations.add(description="gives an answer", outcome=OUTCOME_FAILED)
        trial.expectations[-1].reason = "it is empty, and the case only says what it must not be"
    _conclude(trial, case.pass_threshold, outages)
    if trial.reason and answer.reason:
        trial.reason += f" ({answer.reason})"
    return trial


def _passes_by_being_empty(case: Case, answer: Answer) -> bool:
    """Detects an empty answer that would pass only because it breaks no `not`.

    A refusal counts as an answer, even if it has no text.
    """
    if answer.text.strip() or answer.stop_reason == STOP_REASON_REFUSED:
        return False
    on_text = [each for each in case.expectations if each.WhichOneof("kind") not in _LIMITS]
    return bool(on_text) and all(each.negated for each in on_text)


async def _measure(expectation: Expectation, answer: Answer, question: str) -> Finding:
    match kind := expectation.WhichOneof("kind"):
        case "max_latency_seconds":
            if not answer.HasField("latency_seconds"):
                return Finding(None, _NO_LATENCY)
            seconds = answer.latency_seconds
            return Finding(seconds <= expectation.max_latency_seconds, f"it took {seconds:.2f} s")
        case "max_cost_usd":
            cost, limit = answer.spend.known_cost_usd, expectation.max_cost_usd
            within = cost <= limit or math.isclose(cost, limit)
            if within and not answer.spend.HasField("cost_usd"):
                return Finding(None, _NO_COST)
            return Finding(within, f"it cost {dollars(cost)}")
    # A thread costs more than most checks, but a slow check must not hold up the other answers.
    if kind == "regex" or len(answer.text) > _LONG_ANSWER:
        return await asyncio.to_thread(check_text, expectation, answer.text, question)
    return check_text(expectation, answer.text, question)


def _result(expectation: Expectation, finding: Finding) -> ExpectationResult:
    outcome = OUTCOME_PASSED if finding.holds != expectation.negated else OUTCOME_FAILED
    return ExpectationResult(
        description=describe_expectation(expectation),
        weight=expectation.weight,
        outcome=OUTCOME_UNSCORED if finding.holds is None else outcome,
        reason=finding.reason,
        required=expectation.required,
        doubt=finding.doubt,
    )


def _conclude(trial: Trial, threshold: float, outages: Sequence[ExpectationResult]) -> None:
    results = trial.expectations
    missed = [each for each in results if each.outcome == OUTCOME_FAILED]
    undecided = [each for each in results if each.outcome == OUTCOME_UNSCORED]
    broken = [each for each in missed if not each.weight]
    weight = math.fsum(each.weight for each in results)
    met = math.fsum(each.weight for each in results if each.outcome == OUTCOME_PASSED)
    # Rounded, or 0.1 + 0.6 would fall short of 0.7. A case with only constraints scores 0 or 1.
    accuracy = round(met / weight, 12) if weight else float(not (broken or undecided))
    trial.score_if_unscored_were_zero = accuracy
    # Once the case has failed, undecided constraints no longer matter. An undecided expectation
    # with a weight still makes the trial UNSCORED, because the accuracy is then unknown.
    has_failed = broken or any(each.required for each in missed)
    if still_open := [each for each in undecided if each.weight or not has_failed]:
        agent_caused = [
            each for each in still_open if each not in outages and each.reason != _NO_COST
        ]
        trial.lacks_cost = any(each.reason == _NO_COST for each in still_open)
        first = (agent_caused or undecided)[0]
        trial.outcome, trial.score_if_unscored_were_zero = OUTCOME_UNSCORED, 0
        trial.reason, trial.counts_as_zero = (
            f"{first.description}: {first.reason}",
            bool(agent_caused),
        )
        return
    trial.score = accuracy
    causes = {
        "broke a constraint": broken,
        "required, and not met": [each for each in missed if each.required],
        "not met": missed if accuracy < threshold else [],
    }
    trial.outcome = OUTCOME_PASSED
    if cause := next(filter(causes.get, causes), None):
        unmet = "; ".join(each.description for each in causes[cause])
        trial.outcome, trial.reason = OUTCOME_FAILED, one_line(f"{cause}: {unmet}", limit=500)
