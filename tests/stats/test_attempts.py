"""Fixed programs are compared by their attempts, paired by extender and feature."""

import random

import pytest

from proctor.kinds import kind_named
from proctor.kinds.evolvability.score import score_program
from proctor.kinds.evolvability.view.verdict import against_control
from proctor.reporter import gate
from proctor.reporter.comparison import compare
from proctor.stats import differences
from proctor.stats.samples import score_sample
from proctor.stats.summaries import summarize
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Attempt, Trial
from tests.support.reports import rank

KIND = kind_named("evolvability")


def program(chains, number=1, stored=False, name="a"):
    """Takes each extender's chains of points. None stands for an UNSCORED attempt."""
    trial = Trial(number=number, agent=name, fixed_program=True)
    for extender, own in chains.items():
        for position, chain in enumerate(own, start=1):
            for update, points in enumerate(chain, start=1):
                outcome = {None: OUTCOME_UNSCORED, 0: OUTCOME_FAILED}.get(points, OUTCOME_PASSED)
                attempt = Attempt(agent=extender, number=position, update=update, points=points)
                attempt.lines_changed = 300 - (points or 0)
                attempt.outcome, attempt.stored_change = outcome, str(position) if stored else ""
                if all(chain[: update - 1]):
                    attempt.build.SetInParent()
                trial.attempts.append(attempt)
    trial.tests.outcome = OUTCOME_PASSED
    score_program(trial, test_only=False)
    return trial


def contrast(before, after):
    return differences.of_scores(KIND, [program(before)], [program(after)], 300)


def test_a_gap_between_extenders_does_not_hide_a_gap_between_programs():
    before = {"terse": [[270], [272], [271]], "wordy": [[100], [103], [101]]}
    after = {"terse": [[285], [286], [284]], "wordy": [[116], [115], [117]]}
    found = contrast(before, after)
    assert (found.difference, found.sign) == (pytest.approx(86 / 6), 1)
    samples = (score_sample(KIND, [program(side)]) for side in (before, after))
    assert differences.unpaired(*samples, 300).sign == 0


def test_losing_the_dear_attempts_to_an_outage_gains_nothing():
    whole = {"terse": [[290, 200]] * 3, "wordy": [[100, 50]] * 3}
    gaps = {"terse": [[290, 200], [290, None], [290, None]], "wordy": [[100, 50], [None, None]]}
    assert contrast(whole, gaps).difference == 0
    assert contrast(whole, {"terse": whole["terse"], "wordy": [[None, None]]}).difference == 0


def test_the_zeros_of_a_failed_chain_gain_no_weight_when_others_are_cut_short():
    failed, sound, cut = [0, 0, 0], [290, 280, 270], [290, None, None]
    whole = program({"a": [failed, *[sound] * 5]})
    assert (
        program({"a": [failed, sound, *[cut] * 4]}).score == whole.score == pytest.approx(700 / 3)
    )
    none_went_on = program({"a": [failed, *[cut] * 5]})
    assert (none_went_on.outcome, none_went_on.HasField("score")) == (OUTCOME_UNSCORED, False)
    assert none_went_on.reason.startswith("no attempt could be scored at feature 2")


def report_of(benchmark="one", **programs):
    report = Report(trials=[program(chains, name=name) for name, chains in programs.items()])
    report.run.kind, report.run.max_score = KIND.name, 300
    report.run.state, report.run.spec.benchmark.digest = RUN_STATE_COMPLETED, benchmark
    for name in programs:
        report.run.spec.agents.add(name=name)
    return report


def test_a_leaderboard_pairs_attempts_by_extender_however_many_there_are():
    def side(count, extra=0):
        return {"terse": [[280 + extra]] * count, "wordy": [[180 + extra]] * count}

    board = rank([report_of(name, p=side(3), q=side(6), r=side(3, 9)) for name in "abcd"])
    assert {each.agent: each.rank for each in board.standings} == {"r": 1, "p": 2, "q": 2}


def test_one_trial_with_a_bug_does_not_blur_a_comparison_of_whole_trials():
    control = [program({"a": [[200]] * 5 + [[200 * bool(n)]]}, n) for n in range(5)]
    built = [Trial(number=n, score=260 + n) for n in range(5)]
    assert differences.of_scores(KIND, control, built, 300).sign == 1


@pytest.mark.parametrize(
    ("before", "after", "outcome", "headline"),
    [
        ([280, 280, 280, 280, 0, 0], [279] * 6, OUTCOME_PASSED, "after needs more lines"),
        ([280] * 5 + [0], [260] * 5 + [0], OUTCOME_FAILED, "after needs more lines"),
        ([240] * 6, [280] * 5 + [0], OUTCOME_PASSED, "after needs fewer lines"),
        ([280] * 6, [280] * 4 + [0, 0], OUTCOME_UNSCORED, "Cannot tell whether after is cheaper"),
        ([280] * 6, [None] * 6, OUTCOME_UNSCORED, "Cannot tell whether after is cheaper"),
        ([0] * 6, [0] * 6, OUTCOME_UNSCORED, "Cannot tell whether after is cheaper"),
    ],
)
def test_the_gate_weighs_lines_against_bugs(before, after, outcome, headline):
    report = report_of(before={"a": [[n] for n in before]}, after={"a": [[n] for n in after]})
    report.against_control.append(compare(report, report, ("before", "after")))
    found = gate.against_control(report)
    assert found.outcome == outcome
    assert ("earns no points" in str(found.reasons)) == (not any(before))
    assert next(against_control(report, report.against_control[0])).startswith(headline)


def test_a_chain_is_one_sample_and_so_is_a_stored_change_that_is_repeated():
    chains = {"a": [[280, 270, 260, 250]] * 2}
    assert len(score_sample(KIND, [program(chains)])) == 2
    assert len(score_sample(KIND, [program(chains, n) for n in (1, 2)])) == 4
    repeats = [program(chains, n, stored=True) for n in (1, 2, 3)]
    assert len(score_sample(KIND, repeats)) == 2
    assert not summarize(KIND, "", repeats, 300).HasField("mean_score_interval")


@pytest.mark.parametrize(
    ("extenders", "attempts", "features", "failures"),
    [(1, 4, 1, 0), (2, 3, 1, 0), (2, 3, 1, 0.2), (2, 3, 4, 0.1), (4, 1, 1, 0), (3, 8, 2, 0)],
)
def test_equal_programs_are_seldom_told_apart(extenders, attempts, features, failures):
    chance = random.Random(1)

    def chain(skill):
        points = []
        for feature in range(features):
            is_broken = 0 in points or chance.random() < failures
            lines = round(chance.lognormvariate(3, 0.4)) + 30 * skill + 10 * feature
            points.append(0 if is_broken else 300 - lines)
        return points

    def side():
        return {str(e): [chain(e) for _ in range(attempts)] for e in range(extenders)}

    assert sum(bool(contrast(side(), side()).sign) for _ in range(300)) <= 300 * 0.06
