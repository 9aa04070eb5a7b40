"""Scores an answer against its case's expectations."""

import functools
import itertools
import math
from collections.abc import AsyncIterator, Sequence

from proctor.display import one_line
from proctor.kinds.suite.descriptions import (
    describe_check,
    describe_expectation,
    is_judged,
    needs_judge,
)
from proctor.kinds.suite.score import judging
from proctor.kinds.suite.score.checks import Finding
from proctor.kinds.suite.score.measuring import (
    NO_COST,
    NO_LATENCY,
    NO_STATE,
    NO_TOOL_CALLS,
    TOO_LARGE,
    Measurer,
)
from proctor.kinds.suite.score.tools import CALLED
from proctor.models.spend import total
from proctor.rpc.server import Context
from proctor.rpc.streams import serve_each
from proctor.scorer.answers import copy_answer
from proctor.scorer.context import ScorerContext
from proctor.scorer.judge import Judge
from proctor.specs import is_conversation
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
    if has_turns := is_conversation(case.question):
        trial.turn_count = len(answer.trajectory.turns)
    if not copy_answer(trial, answer):
        return trial
    answer.text = trial.answer  # without its reasoning
    measurer = Measurer(request)
    spends: list[Spend] = []
    if has_turns and not trial.turn_count:  # such a runner asks only the first turn
        trial.outcome, trial.reason = OUTCOME_UNSCORED, "the runner is too old for conversations"
        trial.score_if_unscored_were_zero = 0
        return trial
    # Expectations left undecided by someone else's fault. The answer may have caused any others.
    outages: list[ExpectationResult] = []

    async def check(index: int, expectation: Expectation) -> ExpectationResult:
        if is_judged(expectation):
            finding, is_outage = await _judged(expectation, request, measurer, judge, spends)
        else:
            finding = await measurer.measure(index, expectation)
            is_the_suites = bool(expectation.python) and finding.reason != TOO_LARGE
            is_outage = is_the_suites or finding.reason in (NO_LATENCY, NO_STATE)
        result = _result(expectation, finding)
        if is_outage:
            outages.append(result)
        return result

    if needs_judge(case):
        checks = itertools.starmap(check, enumerate(case.expectations))
        trial.expectations.extend(await together(checks))
        trial.judge_spend.CopyFrom(total(spends))
    else:
        trial.expectations.extend([await check(*each) for each in enumerate(case.expectations)])
    if _passes_by_being_empty(case, answer):
        trial.expectations.add(description="gives an answer", outcome=OUTCOME_FAILED)
        trial.expectations[-1].reason = "it is empty, and the case only says what it must not be"
    _conclude(trial, case.pass_threshold, outages)
    if trial.reason and answer.reason:
        trial.reason += f" ({answer.reason})"
    return trial


async def _judged(
    expectation: Expectation,
    request: ScoreAnswerRequest,
    measurer: Measurer,
    judge: Judge,
    spends: list[Spend],
) -> tuple[Finding, bool]:
    """Also returns whether a missing verdict is certainly not the answer's fault."""
    trajectory, context = measurer.trajectory, request.context
    if expectation.grounded:
        if lack := judging.missing_sources(trajectory, measurer.obstacle()):
            return lack, False
        context = "\n\n".join(filter(None, (request.system_prompt, context)))
    question, answer = judging.exchange(request.case.question, trajectory, expectation.turn)
    judged = await judge.decide(
        request.judge,
        expectation.judge or judging.GROUNDED,
        question,
        answer,
        request.prices,
        context=context,
        actions=judging.actions(trajectory, expectation.turn),
    )
    spends.extend(judged.spends)
    if verdict := judged.verdict:
        return Finding(verdict.holds, verdict.reason), False
    return Finding(None, judged.failure), not judged.may_be_the_answer


def _passes_by_being_empty(case: Case, answer: Answer) -> bool:
    """Detects an empty answer that would pass only because it breaks no `not`.

    A refusal counts as an answer, even if it has no text.
    """
    if answer.text.strip() or answer.stop_reason == STOP_REASON_REFUSED:
        return False
    if any(turn.answer.strip() for turn in answer.trajectory.turns):
        return False
    on_text = [each for each in case.expectations if each.WhichOneof("kind") not in _LIMITS]
    return bool(on_text) and all(each.negated for each in on_text)


def _result(expectation: Expectation, finding: Finding) -> ExpectationResult:
    outcome = OUTCOME_PASSED if finding.holds != expectation.negated else OUTCOME_FAILED
    return ExpectationResult(
        description=describe_expectation(expectation),
        weight=expectation.weight,
        outcome=OUTCOME_UNSCORED if finding.holds is None else outcome,
        reason=finding.reason,
        required=expectation.required,
        doubt=finding.doubt,
        score=finding.score,
        judged=is_judged(expectation),
        check=describe_check(expectation) if expectation.name else "",
    )


def _conclude(trial: Trial, threshold: float, outages: Sequence[ExpectationResult]) -> None:
    results = trial.expectations
    missed = [each for each in results if each.outcome == OUTCOME_FAILED]
    undecided = [each for each in results if each.outcome == OUTCOME_UNSCORED]
    broken = [each for each in missed if not each.weight]
    weight = math.fsum(each.weight for each in results)
    met = math.fsum(
        each.weight * (each.score or each.outcome == OUTCOME_PASSED) for each in results
    )
    # Rounded, or 0.1 + 0.6 would fall short of 0.7. A case with only constraints scores 0 or 1.
    accuracy = round(met / weight, 12) if weight else float(not (broken or undecided))
    trial.score_if_unscored_were_zero = accuracy
    # Once the case has failed, undecided constraints no longer matter. An undecided expectation
    # with a weight still makes the trial UNSCORED, because the accuracy is then unknown.
    has_failed = broken or any(each.required for each in missed)
    if still_open := [each for each in undecided if each.weight or not has_failed]:
        # Whether an agent withheld one of these shows only in its other trials.
        unreported = NO_COST, NO_TOOL_CALLS
        agent_caused = [
            each for each in still_open if each not in outages and each.reason not in unreported
        ]
        trial.lacks_cost = any(each.reason == NO_COST for each in still_open)
        trial.lacks_tool_calls = any(each.reason == NO_TOOL_CALLS for each in still_open)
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
        unmet = "; ".join(map(_with_calls, causes[cause]))
        trial.outcome, trial.reason = OUTCOME_FAILED, one_line(f"{cause}: {unmet}", limit=500)


def _with_calls(result: ExpectationResult) -> str:
    """The call that was made is the first thing that a reader of a CI log needs."""
    shows_calls = result.reason.startswith(CALLED)
    return f"{result.description} ({result.reason})" if shows_calls else result.description
