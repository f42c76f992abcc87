"""Promises hold where products round their operands, as they do by default on a GPU or a TPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fairjax import Batch, FairEncoder, FairjaxWarning, encode, losses, methods, sweep
from fairjax.adversary import optimal_logistic, whiten
from fairjax.methods import optarl

pytestmark = pytest.mark.usefixtures("accelerator")

RNG, KEY = np.random.default_rng(0), jax.random.key(0)
GROUP = RNG.integers(3, size=512)
S = np.eye(3, dtype=np.float32)[GROUP]
X = (RNG.normal(size=(512, 3)) + S).astype(np.float32)
T = np.eye(2, dtype=np.float32)[(X[:, 0] + RNG.normal(size=512) > 0) * 1]


def test_an_ordinary_product_is_rounded_here():
    assert np.abs(jnp.asarray(X) @ X.T - X @ X.T).max() > 1e-2


def test_whitening_finds_a_direction_that_rounding_would_hide():
    z = X @ np.array([[1, 1, 0], [0, 0.05, 0], [0, 0, 1]], np.float32)
    np.testing.assert_allclose(np.cov(np.asarray(jax.jit(whiten)(z)).T, bias=True), np.eye(3), atol=1e-2)


@pytest.mark.parametrize(("classes", "matrix_free"), [(2, False), (3, False), (3, True)])
def test_fixed_newton_steps_reach_the_optimum_and_its_gradient_or_say_that_they_did_not(classes, matrix_free):
    z, s = np.c_[4 * X, np.ones(512, np.float32)], np.eye(classes, dtype=np.float32)[GROUP % classes]

    def solved(z, init, **options):
        weights, info = optimal_logistic(z, s, init=init, **options)
        return jnp.sum(weights**2), (weights, info)

    with jax.enable_x64():
        gradient, (best, _) = jax.device_get(jax.jit(jax.grad(solved, has_aux=True))(z.astype(float), None))
    fixed = jax.jit(jax.grad(lambda *at: solved(*at, max_steps=3, fixed=True, matrix_free=matrix_free), has_aux=True))
    found, (weights, info) = fixed(z, 1.05 * best)
    assert (info.converged, info.steps) == (True, 3)
    np.testing.assert_allclose(weights, best, atol=1e-5)
    np.testing.assert_allclose(found, gradient, atol=1e-3 * np.abs(gradient).max())
    weights, info = fixed(z, 2.5 * best)[1]  # so far off that a whole step would overshoot
    assert not info.converged
    np.testing.assert_allclose(fixed(z, fixed(z, weights)[1][0])[1][0], best, atol=1e-5)


def test_the_channel_s_terms_are_those_of_double_precision():
    def terms(mean):
        return jnp.stack([losses.channel_leakage(mean, S), losses.channel_utility(mean, T)])

    with jax.enable_x64():
        exact = np.asarray(jax.jit(terms)(2 * np.tanh(X.astype(float))))
    np.testing.assert_allclose(jax.jit(terms)(2 * np.tanh(X)), exact, rtol=1e-5)


def test_optarl_converges_on_rare_groups():
    rare = np.where(np.arange(512) % 40 < 2, 3 + np.arange(512) % 2, GROUP)
    curve = sweep(methods.ce_optarl(), Batch(X, rare, T), [10], KEY, epochs=10, batch_size=128)
    assert curve.history["converged"][0, 5:].mean() > 0.9


def test_an_adversary_that_does_not_converge_is_warned_of(monkeypatch):
    monkeypatch.setattr(optarl, "FIXED_STEPS", (1, 1))
    encoder = FairEncoder(method=methods.ce_optarl(name="one step"), points=1, epochs=2)
    with pytest.warns(FairjaxWarning) as told:
        encoder.fit(X, T[:, 1], sensitive_features=GROUP)
    assert any("did not converge on most batches at point 0" in str(warning.message) for warning in told)


def test_optarl_records_its_convergence_and_encodes_as_a_cpu_does(monkeypatch):
    monkeypatch.setattr(optarl, "FIXED_STEPS", (4, 4))  # too few from a cold start
    method, rows = methods.ce_optarl(name="four steps"), Batch(X, S, T)
    curve = sweep(method, rows, [10], KEY, epochs=20, batch_size=256)
    assert curve.history["converged"][0, 0] < 0.8 < curve.history["converged"][0, 5:].mean()
    here = encode(method, curve, rows)[0]
    monkeypatch.undo()
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(here, encode(method, curve, rows)[0], atol=1e-5)
