"""Holds an answer against its case."""

import asyncio
import math

from proctor.display import one_line
from proctor.messages import describe_expectation, dollars
from proctor.models.spend import total
from proctor.scorer import matching
from proctor.scorer.judge import Judge
from proctor.scorer.summaries import take_answer
from proctor.tasks import together
from proctor.v1.model_pb2 import STOP_REASON_REFUSED, Spend
from proctor.v1.scorer_pb2 import ScoreAnswerRequest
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
Finding = tuple[bool | None, str]  # whether it holds, if that is known, and why


async def score_answer(request: ScoreAnswerRequest, judge: Judge) -> Trial:
    trial, answer = request.trial, request.answer
    if not take_answer(trial, answer):
        return trial

    spends: list[Spend] = []

    async def check(expectation: Expectation) -> ExpectationResult:
        if not expectation.HasField("judge"):
            return _result(expectation, await _measure(expectation, answer))
        judged = await judge.decide(
            request.judge, expectation.judge, request.case.question, answer.text, request.prices
        )
        spends.extend(judged.spends)
        verdict = judged.verdict
        return _result(
            expectation, (verdict.holds, verdict.reason) if verdict else (None, judged.failure)
        )

    if any(expectation.HasField("judge") for expectation in request.case.expectations):
        trial.expectations.extend(await together(map(check, request.case.expectations)))
        trial.judge_spend.CopyFrom(total(spends))
    else:
        trial.expectations.extend([await check(each) for each in request.case.expectations])
    if _passes_by_silence(request.case, answer):
        trial.expectations.add(description="gives an answer", outcome=OUTCOME_FAILED)
        trial.expectations[-1].reason = "it is empty, and the case only says what it must not be"
    _conclude(trial, request.case.pass_threshold)
    if trial.reason and answer.reason:
        trial.reason += f" ({answer.reason})"
    return trial


def _passes_by_silence(case: Case, answer: Answer) -> bool:
    """Nothing breaks a `not`, yet nothing is no good answer. A refusal is an answer."""
    if answer.text.strip() or answer.stop_reason == STOP_REASON_REFUSED:
        return False
    on_text = [each for each in case.expectations if each.WhichOneof("kind") not in _LIMITS]
    return bool(on_text) and all(each.negated for each in on_text)


async def _measure(expectation: Expectation, answer: Answer) -> Finding:
    match expectation.WhichOneof("kind"):
        case "contains":
            enough = all if expectation.contains.all else any
            texts = expectation.contains.any
            return enough(
                matching.contains(answer.text, t, expectation.match_case) for t in texts
            ), ""
        case "equals":
            return matching.equals(answer.text, expectation.equals, expectation.match_case), ""
        case "regex":
            try:
                return await asyncio.to_thread(matching.matches, answer.text, expectation.regex), ""
            except TimeoutError:
                return None, f"the pattern took over {matching.REGEX_SECONDS} s; simplify it"
        case "max_latency_seconds":
            seconds = answer.latency_seconds
            return seconds <= expectation.max_latency_seconds, f"it took {seconds:.2f} s"
        case "max_cost_usd":
            cost, limit = answer.spend.known_cost_usd, expectation.max_cost_usd
            within = cost <= limit or math.isclose(cost, limit)
            if within and not answer.spend.HasField("cost_usd"):
                return None, "its cost is unknown"
            return within, f"it cost {dollars(cost)}"
    return None, "this kind of expectation is not known here"


def _result(expectation: Expectation, finding: Finding) -> ExpectationResult:
    holds, reason = finding
    outcome = OUTCOME_PASSED if holds != expectation.negated else OUTCOME_FAILED
    return ExpectationResult(
        description=describe_expectation(expectation),
        weight=expectation.weight,
        outcome=OUTCOME_UNSCORED if holds is None else outcome,
        reason=reason,
    )


def _conclude(trial: Trial, threshold: float) -> None:
    results = trial.expectations
    missed = [each for each in results if each.outcome == OUTCOME_FAILED]
    undecided = [each for each in results if each.outcome == OUTCOME_UNSCORED]
    broken = [each for each in missed if not each.weight]
    weight = math.fsum(each.weight for each in results)
    met = math.fsum(each.weight for each in results if each.outcome == OUTCOME_PASSED)
    # Rounded, or 0.1 + 0.6 would fall short of 0.7. A case of gates alone is all or nothing.
    accuracy = round(met / weight, 12) if weight else float(not (broken or undecided))
    trial.score_if_unscored_were_zero = accuracy
    # A broken gate settles other gates, but an accuracy that is unknown must show as such.
    if any(each.weight or not broken for each in undecided):
        trial.outcome, trial.score_if_unscored_were_zero = OUTCOME_UNSCORED, 0
        trial.reason = f"{undecided[0].description}: {undecided[0].reason}"
        return
    trial.score = accuracy
    trial.outcome = OUTCOME_FAILED if broken or accuracy < threshold else OUTCOME_PASSED
    if trial.outcome == OUTCOME_FAILED:
        unmet = "; ".join(each.description for each in broken or missed)
        trial.reason = one_line(f"{'broke a gate' if broken else 'not met'}: {unmet}", limit=500)
