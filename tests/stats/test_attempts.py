"""Fixed programs are compared by their attempts, paired by extender and feature."""

import random

import pytest

from proctor.kinds import kind_named
from proctor.stats import differences
from proctor.stats.samples import score_sample
from proctor.stats.summaries import summarize
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Attempt, Trial

KIND = kind_named("evolvability")


def program(chains, number=1, stored=False):
    """Takes each extender's chains of points. None stands for an UNSCORED attempt."""
    trial = Trial(number=number, outcome=OUTCOME_PASSED, fixed_program=True, score=0)
    for extender, own in chains.items():
        for position, chain in enumerate(own, start=1):
            for update, points in enumerate(chain, start=1):
                outcome = {None: OUTCOME_UNSCORED, 0: OUTCOME_FAILED}.get(points, OUTCOME_PASSED)
                attempt = Attempt(agent=extender, number=position, update=update, points=points)
                attempt.outcome, attempt.stored_change = outcome, str(position) if stored else ""
                trial.attempts.append(attempt)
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
