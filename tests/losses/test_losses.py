import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from sklearn.metrics.pairwise import rbf_kernel

from fairjax import InputError, losses

rng = np.random.default_rng(0)
MEAN, LOG_VAR, VALUES = rng.normal(size=(3, 6, 3))
ONE_HOT = np.eye(3)[[0, 1, 2, 2, 1, 0]]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("log_var", [LOG_VAR, LOG_VAR[0], -1.0])
def test_kl_agrees_with_quadrature(log_var):
    def kl(mean, log_var):
        p = stats.norm(mean, np.exp(log_var / 2))
        y = np.linspace(*p.interval(1 - 1e-12), 2001)
        return integrate.simpson(p.pdf(y) * (p.logpdf(y) - stats.norm.logpdf(y)), x=y)

    close(losses.gaussian_kl(MEAN, log_var), np.vectorize(kl)(MEAN, log_var).sum(axis=1))


@given(st.floats(-50, 50), st.floats(-20, 20))
def test_kl_is_never_negative(mean, log_var):
    assert losses.gaussian_kl(np.full((1, 1), mean), log_var)[0] >= -1e-7


@pytest.mark.parametrize("dim", [1, 12])
def test_mixture_kl_counts_separate_clusters(dim):
    clusters = np.repeat(30.0 * np.arange(4), 5)[:, None] * np.ones(dim)
    close(losses.mixture_kl(clusters, 0.0), np.log(4))
    close(losses.mixture_kl(clusters * 0, 0.0), 0)


def test_likelihoods_agree_with_scipy():
    sd, bits = np.exp(LOG_VAR[0] / 2), (VALUES > 0) * 1.0
    close(losses.gaussian_log_likelihood(MEAN, LOG_VAR[0], VALUES), stats.norm.logpdf(VALUES, MEAN, sd).sum(axis=1))
    close(losses.bernoulli_log_likelihood(MEAN, bits), stats.bernoulli.logpmf(bits, special.expit(MEAN)).sum(axis=1))
    expected = stats.multinomial.logpmf(ONE_HOT, 1, special.softmax(MEAN, axis=1))
    close(losses.categorical_log_likelihood(MEAN, ONE_HOT), expected)


def test_likelihoods_survive_extreme_logits():
    logits = jnp.array([[1e4, -1e4]])
    close(losses.categorical_log_likelihood(logits, jnp.array([[0.0, 1.0]])), -2e4)
    close(losses.categorical_log_likelihood(jnp.array([[0, -jnp.inf]]), jnp.array([[1.0, 0.0]])), 0)
    close(losses.bernoulli_log_likelihood(logits, jnp.zeros((1, 2))), -1e4)


@pytest.mark.parametrize("spread", [1.0, 300.0])
def test_table_likelihood_is_a_product_over_columns(spread):
    x = np.array([[2, 0.5, 1], [0, -1.0, 0], [-1, 2.0, 1]])
    outputs = spread * rng.normal(size=(3, 6))
    outputs[:, 0] /= spread

    def expected(outputs):
        first, second = jax.nn.log_softmax(outputs[:, 1:4]), jax.nn.log_softmax(outputs[:, 4:])
        categories = jnp.array([first[0, 2] + second[0, 1], first[1, 0] + second[1, 0], second[2, 1]])
        return categories + jax.scipy.stats.norm.logpdf(x[:, 1], outputs[:, 0], np.exp(0.15))

    def found(outputs):
        return losses.table_log_likelihood(outputs, 0.3, x, (3, 0, 2))

    close(found(outputs), expected(outputs))
    close(jax.jacrev(found)(outputs), jax.jacrev(expected)(outputs))


def test_penalties_agree_with_scipy():
    p = special.softmax(MEAN, axis=1)
    close(losses.ce_penalty(MEAN, ONE_HOT), np.log(p[ONE_HOT > 0]))
    close(losses.entropy_penalty(MEAN), np.log(3) + stats.entropy(np.full((6, 3), 1 / 3), p, axis=1))


def test_mmd_agrees_with_scikit_learn_and_skips_an_absent_group():
    a, b = MEAN[:2], MEAN[2:]
    expected = sum(w * rbf_kernel(u, v, gamma=0.5).mean() for w, u, v in [(1, a, a), (1, b, b), (-2, a, b)])
    close(losses.mmd_penalty(MEAN, np.eye(3)[[0, 0, 2, 2, 2, 2]]), expected)


@pytest.mark.parametrize("bound", [losses.cfb_loss, losses.cpf_loss])
def test_bounds_work_under_jit_vmap_and_grad(bound):
    log_q, multipliers = VALUES[:, 0], np.array([1.0, 7.0])
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(bound), (None, None, None, 0)))(
        MEAN, 0.0, log_q, multipliers
    )
    close(values, (MEAN**2).sum(axis=1).mean() / 2 - multipliers * log_q.mean())
    close(gradients[1], MEAN / 6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: losses.cfb_loss(MEAN, 0.0, VALUES[:, :1], 1.0), "one value a row"),
        (lambda: losses.cpf_loss(MEAN, 0.0, VALUES[:, 0], np.ones(6)), "scalar"),
        (lambda: losses.gaussian_kl(MEAN, np.zeros(6)), "log_var has shape"),
        (lambda: losses.categorical_log_likelihood(MEAN, np.zeros(6)), "one_hot has shape"),
        (lambda: losses.table_log_likelihood(MEAN, 0.0, VALUES, (0, 0, 2)), r"\(n, 4\)"),
    ],
)
def test_mismatched_shapes_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
