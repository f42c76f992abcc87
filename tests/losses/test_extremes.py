"""Extreme but legal numbers, against values worked out by hand."""

import numpy as np
import pytest

from fairjax import InputError, losses
from fairjax.adversary import optimal_logistic, whiten

INF, LOG_2PI = np.inf, np.log(2 * np.pi)
TWO, PAIR = np.eye(2), np.array([[0.0], [1.0]])
Z = np.random.default_rng(0).normal(size=(64, 2))
S = TWO[(Z[:, 0] + np.random.default_rng(1).normal(size=64) > 0) * 1]


def row(*values):
    return np.array([values], np.float32)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (losses.gaussian_kl, (row(2e19), 0.0), 2e38),
        (losses.gaussian_kl, (row(0), 1e-6), 2.5e-13),
        (losses.gaussian_kl, (row(0), 89.0), np.exp(89.0) / 2),
        (losses.gaussian_kl, (row(0), -1e30), 5e29),
        (losses.gaussian_kl, (row(0), INF), INF),
        (losses.gaussian_kl, (np.float16([[300]]), 0.0), 45_000),
        (losses.gaussian_log_likelihood, (row(1), -200.0, row(1)), 100 - LOG_2PI / 2),
        (losses.gaussian_log_likelihood, (row(0), 140.0, row(1e30)), -(1e60 * np.exp(-140) + 140 + LOG_2PI) / 2),
        (losses.gaussian_log_likelihood, (row(0), -1e4, row(1)), -INF),
        (losses.bernoulli_log_likelihood, (row(INF, -INF), row(1, 0)), 0),
        (losses.bernoulli_log_likelihood, (row(30, 30), row(1, 1)), -2 * np.exp(-30)),
        (losses.categorical_log_likelihood, (row(INF, 0), row(1, 0)), 0),
        (losses.categorical_log_likelihood, (row(3e38, -3e38), row(1, 0)), 0),
        (losses.categorical_log_likelihood, (row(1e30, 1e30), row(1, 0)), -np.log(2)),
        (losses.table_log_likelihood, (row(0, -INF), 0.0, row(0), (2,)), 0),
        (losses.table_log_likelihood, (row(1e30, 1e30), 0.0, row(0), (2,)), -np.log(2)),
        (losses.entropy_penalty, (row(1e38, -1e38),), 1e38),
        (losses.mixture_kl, (PAIR, -500.0), np.log(2)),
        (losses.mixture_kl, (PAIR * 1e30, 500.0), 0),
        (losses.cfb_loss, (PAIR, 0.0, np.array([-INF, 0]), 0.0), 0.25),
        (losses.cfb_loss, (PAIR, 0.0, np.array([-3e38, -3e38]), 1.0), 3e38),
        (losses.mmd_penalty, (PAIR * 1e-30, TWO, 1e-30), 2 - 2 * np.exp(-0.5)),
        (losses.mmd_penalty, (PAIR * 1e30, TWO, 1e30), 2 - 2 * np.exp(-0.5)),
        (losses.mmd_penalty, (PAIR * 1e-5, TWO, 1.0), 1e-10),
        (losses.mmd_penalty, (PAIR * 1e30, TWO, "median"), 2 - 2 * np.exp(-0.5)),
        (losses.mmd_penalty, (PAIR * 0, TWO, "median"), 0),
    ],
)
def test_the_value_is_right(function, arguments, expected):
    np.testing.assert_allclose(function(*arguments), expected, rtol=1e-4, atol=1e-30)


def test_wide_rows_keep_their_distances_within_far_clusters():
    points = np.c_[np.repeat([0, 1e6], 2), [0, 1, 0, 1], np.zeros((4, 10))]
    np.testing.assert_allclose(losses.mixture_kl(points, 0.0), -np.log((1 + np.exp(-0.5)) / 4), rtol=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e37, 0), (1, 1e5)])
def test_whitening_ignores_scale_and_shift(scale, shift):
    white = np.asarray(whiten(Z * scale + shift), float)
    np.testing.assert_allclose(white.T @ white / len(Z), TWO, atol=1e-4)


def test_whitening_leaves_a_constant_column_at_zero():
    assert not whiten(np.c_[Z[:, 0], np.full(64, 0.1)])[:, 1].any()


@pytest.mark.parametrize("scale", [1e-15, 1e18])
def test_the_adversary_is_the_same_in_any_unit(scale):
    weights, info = optimal_logistic(Z * scale, S, scale**2)
    assert info.converged
    np.testing.assert_allclose(weights * scale, optimal_logistic(Z, S, 1.0)[0], rtol=1e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: losses.cfb_loss(Z[:0], 0.0, Z[:0, 0], 1.0), "at least one row"),
        (lambda: losses.gaussian_kl(Z * 1j, 0.0), "real numbers"),
        (lambda: losses.mmd_penalty(Z, S, 0.0), "positive"),
        (lambda: losses.mmd_penalty(Z, S[:, 1:]), "a column for each group"),
        (lambda: losses.ce_penalty(Z[:, :1], S[:, 1:]), "a column for each group"),
        (lambda: losses.entropy_penalty(Z[:, :1]), "a column for each group"),
        (lambda: losses.channel_leakage(Z / 9, S[:, 1:]), "a column for each group"),
        (lambda: losses.channel_leakage(Z * 9, S), "within the radius"),
        (lambda: whiten(Z[:, 0]), "rows, columns"),
        (lambda: optimal_logistic(Z, S, max_steps=-1), "max_steps"),
    ],
)
def test_what_has_no_value_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
