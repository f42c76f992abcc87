"""The bound holds: simulations whose true distance is known. A large delta makes a failure common enough to see."""

import numpy as np
import pytest
from scipy import stats

from fairjax import certify

DELTA = 0.2
ATOMS = np.array([-2.0, -0.5, 1.0, 2.5])
WEIGHTS = {
    "zero": ([0.25, 0.25, 0.25, 0.25], [0.25, 0.25, 0.25, 0.25]),
    "tiny": ([0.26, 0.25, 0.25, 0.24], [0.24, 0.25, 0.25, 0.26]),
    "large": ([0.6, 0.2, 0.1, 0.1], [0.1, 0.1, 0.2, 0.6]),
}
# Two atoms that the noise never confuses make every row a fair-ish coin, where McDiarmid's inequality is tightest.
FAR, COINS = np.array([-8.0, 8.0]), ([0.6, 0.4], [0.4, 0.6])


def true_distance(atoms, weights):
    y = np.arange(-20, 20, 1e-3)
    return np.abs(stats.norm.pdf(y[:, None] - atoms) @ np.subtract(*weights)).sum() * 1e-3 / 2


def draw(rng, atoms, weights, n, d=1, delta=DELTA):
    line = np.concatenate([rng.choice(atoms, size, p=p) for size, p in zip((n, 2 * n), weights, strict=True)])
    return certify(np.outer(line, np.ones(d) / d**0.5), 1.0, np.repeat([0, 1], [n, 2 * n]), delta)


@pytest.mark.parametrize("case", WEIGHTS)
@pytest.mark.parametrize(
    ("d", "n", "runs"), [(1, 20, 200), (1, 5000, 100), (2, 20, 40), (2, 5000, 30), (8, 20, 20), (8, 300, 10)]
)
def test_the_bound_fails_no_more_often_than_delta(case, d, n, runs):
    rng, truth = np.random.default_rng(0), true_distance(ATOMS, WEIGHTS[case])
    found = [draw(rng, ATOMS, WEIGHTS[case], n, d) for _ in range(runs)]
    assert np.mean([one.gap < truth for one in found]) <= DELTA
    assert np.median([one.gap for one in found]) < truth + 2 * found[0].floor


@pytest.mark.parametrize(("d", "n", "runs"), [(1, 50, 400), (1, 3000, 300), (2, 200, 60), (8, 50, 40)])
def test_near_the_worst_case_it_holds_and_would_not_without_the_second_term(d, n, runs):
    rng, truth = np.random.default_rng(1), true_distance(FAR, COINS)
    found = [draw(rng, FAR, COINS, n, d) for _ in range(runs)]
    assert np.mean([one.gap < truth for one in found]) <= DELTA
    assert np.mean([one.distance < truth for one in found]) > DELTA


def test_choosing_the_lowest_of_many_points_needs_delta_divided():
    rng, truth, points = np.random.default_rng(2), true_distance(FAR, COINS), 16

    def failure_rate(delta):
        lowest = [min(draw(rng, FAR, COINS, 100, delta=delta).gap for _ in range(points)) for _ in range(40)]
        return np.mean(np.less(lowest, truth))

    assert failure_rate(DELTA / points) <= DELTA < failure_rate(DELTA)


def test_the_maximum_over_pairs_and_strata_needs_no_division():
    rng, n = np.random.default_rng(3), 150
    groups, strata = np.tile(np.repeat([0, 1, 2], n), 2), np.repeat([0, 1], 3 * n)
    share = np.where(strata == 1, np.array([0.3, 0.5, 0.7])[groups], 0.5)
    gaps = [certify(16.0 * (rng.random(6 * n) < share), 1.0, groups, DELTA, strata).gap for _ in range(150)]
    assert np.mean(np.less(gaps, 0.4)) <= DELTA
    assert np.median(gaps) < 0.55
