"""SciPy is the oracle, and seeded simulations count how often an interval holds the truth."""

import random

import numpy as np
import pytest
from scipy import stats

from proctor.stats import differences, intervals
from proctor.stats.samples import Sample, percentile
from proctor.stats.student import critical

ROUNDS = 600


def sample(values):
    return Sample.of(enumerate(values))


def coverage(draw, truth):
    rng = random.Random(7)
    found = [draw(rng) for _ in range(ROUNDS)]
    return sum(each.low - 1e-9 <= truth <= each.high + 1e-9 for each in found) / ROUNDS


def test_t_and_percentiles_agree_with_scipy():
    for degrees in (1, 2, 3, 4, 9, 24, 100, 101, 5000):
        assert critical(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), abs=1e-4)
    for values in ([3], [1, 2], [1, 4, 9, 16, 100]):
        for share in (0.5, 0.95):
            assert percentile(values, share) == pytest.approx(np.quantile(values, share))


@pytest.mark.parametrize(("passed", "count"), [(0, 3), (1, 3), (21, 25), (20, 20), (333, 1000)])
def test_a_rate_gets_wilsons_interval(passed, count):
    ours = intervals.bounded(sample([1] * passed + [0] * (count - passed)))
    theirs = stats.binomtest(passed, count).proportion_ci(method="wilson")
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=1e-9)


def test_repeats_that_agree_add_no_certainty():
    once = [(case, case < 8) for case in range(10)]
    assert intervals.bounded(Sample.of(once * 50)) == intervals.bounded(Sample.of(once))


def test_two_units_are_too_little_data():
    two = Sample.of([("a", 1), ("b", 0)] * 100)
    assert intervals.bounded(two) is intervals.positive(two) is None
    assert differences.paired(two, two, 1).interval is None


@pytest.mark.parametrize("size", [5, 20, 100])
@pytest.mark.parametrize(
    ("score", "truth"),
    [
        (lambda rng: rng.random() < 0.8, 0.8),
        (lambda rng: rng.betavariate(8, 2), 0.8),
        (lambda rng: (rng.random() < 0.9) * rng.uniform(0.85, 0.95), 0.81),  # rare total failures
    ],
    ids=["passes", "accuracies", "points"],
)
def test_a_scores_coverage(size, score, truth):
    def draw(rng):
        return intervals.bounded(sample(score(rng) for _ in range(size)))

    assert coverage(draw, truth) >= 0.92


def test_coverage_with_clusters_which_ignoring_them_would_lose():
    def draw(rng, unit):
        cases = [rng.betavariate(0.7, 0.3) for _ in range(15)]
        results = [(n, rng.random() < p) for n, p in enumerate(cases) for _ in range(10)]
        return intervals.bounded(Sample.of((unit(case), passed) for case, passed in results))

    assert coverage(lambda rng: draw(rng, lambda case: case), 0.7) >= 0.93
    assert coverage(lambda rng: draw(rng, lambda _: object()), 0.7) < 0.7


@pytest.mark.parametrize("size", [5, 20, 100])
def test_a_latencys_coverage(size):
    def draw(rng):
        return intervals.positive(sample(rng.lognormvariate(0, 0.7) for _ in range(size)))

    assert coverage(draw, np.exp(0.7**2 / 2)) >= 0.93


@pytest.mark.parametrize("size", [5, 20, 100])
@pytest.mark.parametrize("method", [differences.paired, differences.unpaired])
@pytest.mark.parametrize("drop", [0, 0.2])
def test_a_differences_coverage(size, method, drop):
    def draw(rng):
        chances = [rng.uniform(0.5, 1) for _ in range(size)]
        old, new = (sample(rng.random() < p - less for p in chances) for less in (0, drop))
        return method(old, new, 1).interval

    assert coverage(draw, -drop) >= 0.93


@pytest.mark.parametrize("size", [6, 25, 200])
def test_flips_one_way_are_significant_about_when_the_sign_test_says_so(size):
    def sign(flips):
        return differences.paired(
            sample([1] * size), sample([0] * flips + [1] * (size - flips)), 1
        ).sign

    assert stats.binomtest(0, 4).pvalue > 0.05 > stats.binomtest(0, 6).pvalue
    assert [sign(0), sign(4), sign(6)] == [0, 0, -1]


def test_three_trials_each_never_settle_it_and_four_can():
    signs = [
        differences.unpaired(sample([170] * n), sample([267] * n), 300).sign for n in (1, 3, 4)
    ]
    assert signs == [0, 0, 1]


def test_the_trials_that_it_asks_for_mostly_suffice():
    old, new = [1] * 16 + [0] * 4, [0] * 4 + [1] * 13 + [0] * 3
    contrast, rng = differences.paired(sample(old), sample(new), 1), random.Random(7)
    size = round(20 * contrast.growth_to_show(contrast.difference))
    draws = (
        zip(*rng.choices(list(zip(old, new, strict=True)), k=size), strict=True)
        for _ in range(ROUNDS)
    )
    shown = sum(differences.paired(*map(sample, draw), 1).sign < 0 for draw in draws) / ROUNDS
    assert contrast.sign == 0
    assert 0.75 < shown < 0.92
