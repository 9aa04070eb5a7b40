import pytest

from proctor.kinds import KINDS
from proctor.kinds.evolvability.score import score_attempt, score_program
from proctor.stats.summaries import summarize
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from proctor.v1.trial_pb2 import Attempt, Trial


def known(message, name):
    return getattr(message, name) if message.HasField(name) else None


def attempt(outcome, lines=40, agent="x"):
    made = Attempt(
        agent=agent,
        build={"outcome": PASSED, "workspace_digest": "d", "changed": True},
        tests={"outcome": outcome},
        change={"lines_changed": lines},
    )
    score_attempt(made, max_points=300)
    return made


def trial(*attempts, base=PASSED, **more):
    made = Trial(tests={"outcome": base}, attempts=attempts, **more)
    score_program(made, test_only=False)
    return made


@pytest.mark.parametrize(
    ("tests", "lines", "outcome", "points"),
    [
        (PASSED, 41, PASSED, 259),
        (PASSED, 301, PASSED, 0),
        (FAILED, 1, FAILED, 0),
        (UNSCORED, 1, UNSCORED, None),
        (0, 1, UNSCORED, None),
    ],
)
def test_points(tests, lines, outcome, points):
    scored = attempt(tests, lines)
    assert (scored.outcome, known(scored, "points")) == (outcome, points)
    assert scored.lines_changed == lines


@pytest.mark.parametrize(
    ("made", "outcome", "score", "worst"),
    [
        (trial(attempt(PASSED), attempt(FAILED)), PASSED, 130, 130),
        (trial(attempt(PASSED), attempt(UNSCORED)), PASSED, 260, 130),
        (trial(attempt(FAILED), attempt(UNSCORED)), FAILED, 0, 0),
        (trial(attempt(UNSCORED)), UNSCORED, None, 0),
        (trial(base=FAILED), FAILED, 0, 0),
        (trial(base=UNSCORED), UNSCORED, None, 0),
        (trial(base=0, build={"outcome": FAILED}), FAILED, 0, 0),
        (trial(base=0, build={"outcome": UNSCORED}), UNSCORED, None, 0),
    ],
)
def test_a_programs_score(made, outcome, score, worst):
    assert (made.outcome, known(made, "score")) == (outcome, score)
    assert known(made, "score_if_unscored_were_zero") == worst


def test_a_summary_leaves_unscored_out_and_shows_what_it_could_cost():
    summary = summarize(
        KINDS["evolvability"],
        "a",
        [
            trial(attempt(PASSED), attempt(UNSCORED, agent="y"), latency_seconds=1, cost_usd=1),
            trial(attempt(FAILED), attempt(PASSED, 100, agent="y"), latency_seconds=3),
            trial(base=FAILED),
            trial(base=UNSCORED, latency_seconds=500),
        ],
        max_score=300,
    )
    assert (summary.trials, summary.passed, summary.failed, summary.unscored) == (4, 2, 1, 1)
    assert summary.mean_score == (260 + 100 + 0) / 3
    assert summary.mean_score_if_unscored_were_zero == (130 + 100 + 0 + 0) / 4
    assert summary.mean_latency_seconds == 2
    assert not summary.HasField("cost_usd")
    total = summary.attempts
    assert (total.total_points, total.pass_rate) == (460, 2 / 3)
    assert total.pass_rate_if_unscored_were_zero == 2 / 4
    split = [
        (e.agent, e.mean_points, e.mean_points_if_unscored_were_zero) for e in summary.extenders
    ]
    assert split == [("x", 130, 130), ("y", 200, 100)]


def test_with_nothing_scored_there_is_no_mean():
    summary = summarize(KINDS["evolvability"], "a", [trial(attempt(UNSCORED))], 300)
    assert known(summary, "mean_score") is None
    assert known(summary.attempts, "total_points") is None
