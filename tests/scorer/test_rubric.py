"""The rubric's file, and its arithmetic."""

import functools

import pytest

from proctor import loader
from proctor.errors import BadInput
from proctor.kinds.rubric.score.arithmetic import conclude
from proctor.kinds.rubric.score.criteria import by_evidence
from proctor.kinds.rubric.score.guesses import reason_with_doubt
from proctor.loader.folder import Folder
from proctor.reporter.comparison import compare
from proctor.v1.reporter_pb2 import Report
from proctor.v1.rubric_pb2 import BASIS_JUDGE, BASIS_MEASURED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Trial
from tests.support.folders import files

FOLDER = loader.read_bundled("express-cache")
MANIFEST = FOLDER.read("benchmark.yaml").decode()


@functools.cache
def load(manifest=MANIFEST):
    return loader.load(Folder("b", "b", FOLDER.files | files({"benchmark.yaml": manifest}))).rubric


def scored(*unmet, rubric=None, **figures):
    rubric, trial = rubric or load(), Trial(rubric={"lines_per_1000_tokens": 80, **figures})
    verdicts = {}
    for criterion in (each for dimension in rubric.dimensions for each in dimension.criteria):
        verdict = verdicts[criterion.name] = by_evidence(
            criterion, trial.rubric, rubric.billed_tokens
        )
        if not criterion.measure:
            verdict.holds, verdict.basis = criterion.name not in unmet, BASIS_JUDGE
    conclude(trial, rubric, verdicts)
    return trial


def test_nine_nine_and_eight_give_eight_point_eight():
    trial = scored(
        "sound_error_handling", "no_preamble", "no_redundancy", "comments", "comments_well"
    )
    assert [each.score for each in trial.rubric.dimensions] == [9, 9, 8]
    assert (trial.score, trial.outcome, trial.rubric.profile.name) == (
        8.8,
        OUTCOME_PASSED,
        "all-rounder",
    )
    assert trial.rubric.dimensions[0].working == "10 - 1 (sound_error_handling) = 9"


@pytest.mark.parametrize(
    ("edge", "below", "on"), [(10, 3, 5), (15, 5, 7), (20, 7, 8), (25, 8, 9), (30, 9, 10)]
)
def test_each_band_begins_at_its_edge(edge, below, on):
    found = [scored("no_preamble", lines_per_1000_tokens=n) for n in (edge - 1e-9, edge)]
    assert [trial.rubric.dimensions[1].score for trial in found] == [below, on]
    assert f"is {edge - 0.01:g}," in found[0].rubric.dimensions[1].working


def test_prose_costs_a_point_only_over_two_fifths():
    found = [scored("no_preamble", prose_share=share) for share in (200 / 500, 201 / 500)]
    assert [trial.rubric.dimensions[1].score for trial in found] == [10, 9]


def test_each_depth_has_its_word():
    names = [each.name for each in load().dimensions[2].criteria]
    words = [scored(*names[met:]).rubric.dimensions[2].label for met in range(11)]
    pairs = [word for word in ("sparse", "enough", "good", "excellent") for _ in range(2)]
    assert words == ["unhelpful"] * 3 + pairs


def test_scores_stay_within_their_scale_and_a_failed_trial_keeps_its_own():
    trial = scored(*(each.name for each in load().dimensions[0].criteria))
    quality, efficiency, _ = trial.rubric.dimensions
    assert quality.working.endswith("= -4.5, kept to 0")
    assert efficiency.working.endswith("+ 1 (no_preamble) = 11, kept to 10")
    assert (trial.outcome, trial.score) == (OUTCOME_FAILED, 5.5)


def test_a_failure_measured_on_a_guess_that_started_says_so():
    trial = scored("five_products", guesses=["Block 2 is taken for an example, and left out."])
    assert reason_with_doubt(trial.rubric, trial.reason) == "not met: five_products"
    trial.rubric.dimensions[0].criteria[1].basis = BASIS_MEASURED
    assert reason_with_doubt(trial.rubric, trial.reason).endswith("guess from the response")


@pytest.mark.parametrize("pair", [("weak", "strong"), ("strong", "weak")])
def test_a_comparison_says_that_the_better_agent_failed(pair):
    depth = [each.name for each in load().dimensions[2].criteria]
    report = Report(run={"kind": "rubric", "max_score": 10})
    for number in range(60):
        agent, unmet = ("weak", depth) if number % 2 else ("strong", ["runs"])
        report.trials.append(scored(*unmet, key="k"))
        report.trials[-1].MergeFrom(Trial(agent=agent, number=number, case_id="task"))
    words = ", but strong failed a required criterion (runs) in 30 of 30 trials."
    assert compare(report, report, pair).conclusion.endswith(words)


def test_billed_tokens_score_only_where_they_are_known():
    rubric = load(f"{MANIFEST}tokens: billed\n")
    known = scored(rubric=rubric, billed_tokens=5000, lines_per_1000_billed_tokens=9)
    assert known.rubric.dimensions[1].score == 4
    unknown = scored(rubric=rubric)
    assert (unknown.outcome, unknown.HasField("score")) == (OUTCOME_UNSCORED, False)
    assert unknown.reason == "its billed tokens are unknown"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "weight: 0.45",
            "weight: 0.5",
            r"the weights must sum to 1, and 0.5 \+ 0.35 \+ 0.2 is 1.05",
        ),
        ("language: javascript", "language: javascrpt", "try javascript"),
        (", 0: 3}", "}", "0 among them"),
        ("needs: strategy", "needs: stratgy", "did you mean 'strategy'"),
        ("name: conventions", "name: runs", "the name 'runs' is taken"),
        ("measure: prose_share", "measure: prose", "cannot be 'prose'"),
        ("$TESTS/probe.cjs", "$TESTS/probe.js", "there is no tests/probe.js"),
    ],
)
def test_a_wrong_rubric_is_refused_with_its_line(old, new, cause):
    line = MANIFEST[: MANIFEST.index(old)].count("\n") + 1
    with pytest.raises(BadInput, match=rf"benchmark.yaml:{line}: .*{cause}"):
        load(MANIFEST.replace(old, new))
