import jax
import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.metrics import r2_score

from fairjax.losses import channel

leakage = jax.jit(lambda mean, s, stratum: channel.leakage(channel.soft_cells(mean, 4.0), s, stratum))
HALVES = np.eye(2)[np.arange(2000) % 2]


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_leakage_is_the_chi_square_of_the_two_gaussians(dim):
    a, b = stats.norm(-0.4).pdf, stats.norm(0.4).pdf
    expected = integrate.quad(lambda y: (a(y) - b(y)) ** 2 / (2 * (a(y) + b(y))), -9, 9)[0]
    mean = np.zeros((2000, dim))
    mean[:, 0] = HALVES @ [-0.4, 0.4]
    assert leakage(mean, HALVES, np.ones(2000)) == pytest.approx(expected, rel={1: 0.05, 2: 0.15, 3: 0.25}[dim])


def test_leakage_is_unbiased_on_small_batches_and_ignores_an_absent_group():
    rng = np.random.default_rng(0)
    s = np.eye(3)[np.arange(60) % 3 // 2]
    values = [leakage(rng.uniform(-4, 4, (60, 1)), s, np.ones(60)) for _ in range(300)]
    assert abs(np.mean(values)) < 3 * stats.sem(values) < 0.01  # without the correction the mean is 0.04


def test_leakage_looks_only_inside_the_stratum():
    stratum = (np.arange(2000) < 1000) * 1.0
    mean = (HALVES[:, 1] * stratum * 3)[:, None]
    assert leakage(mean, HALVES, stratum) > 0.4
    assert abs(leakage(mean, HALVES, 1 - stratum)) < 1e-4
    assert leakage(mean, HALVES, 0 * stratum) == 0


def test_losses_of_the_best_model_agree_with_a_simulation():
    rng = np.random.default_rng(0)
    t = np.tile(HALVES, (50, 1))
    mean = t @ np.array([[-1.0], [1.0]])
    y = mean + rng.normal(size=mean.shape)
    cells = channel.soft_cells(mean, 4.0)
    log_loss, error = channel.class_losses(channel.joint_table(cells, t))
    assert log_loss == pytest.approx(np.logaddexp(0, -2 * y * mean).mean(), abs=0.01)
    assert error == pytest.approx(stats.norm.cdf(-1), abs=0.025)
    assert channel.unexplained(cells, mean) == pytest.approx(1 - r2_score(mean, np.tanh(y)), abs=0.01)


def test_linearly_unexplained_agrees_with_a_regression_on_the_noisy_representation():
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(100_000, 2)) @ [[2, 1], [0, 1]]
    t = np.eye(3)[np.digitize(mean[:, 1], [-1, 1.5])]
    y = np.c_[mean + rng.normal(size=mean.shape), np.ones(len(mean))]
    expected = 1 - r2_score(t, y @ np.linalg.lstsq(y, t)[0], multioutput="variance_weighted")
    assert channel.linearly_unexplained(mean, t) == pytest.approx(expected, abs=0.005)


def test_table_kept_agrees_with_regressions_on_the_noisy_representation():
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(100_000, 2)) @ [[2, 1], [0, 1]]
    indicators = np.vstack([np.eye(2)[(mean[:, 0] > 1) * 1].T, np.eye(3)[np.digitize(mean[:, 1], [-1, 1])].T])
    y = np.c_[mean + rng.normal(size=mean.shape), np.ones(len(mean))]
    inertia = (y @ np.linalg.lstsq(y, indicators.T)[0]).var(axis=0) / (indicators.mean(axis=1) + channel.RARE)
    expected = (inertia[:2].sum() ** 0.5 + inertia[2:].sum() ** 0.5) / (2 * 2**0.5)
    assert channel.table_kept(mean, indicators, np.array([0, 0, 1, 1, 1])) == pytest.approx(expected, rel=0.01)
