import warnings

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.linear_model import LogisticRegression

from fairjax import InputError, losses
from fairjax.adversary import optimal_logistic, whiten

ROWS, DIM = 180, 4


def problem(classes, kind="mixed", scale=1.0, seed=0):
    rng = np.random.default_rng(seed)
    present = classes - (kind == "absent")
    groups = np.arange(ROWS) % present
    centres = rng.normal(size=(classes, DIM - 1))
    z = centres[groups] + rng.normal(size=(ROWS, DIM - 1)) * (0.02 if kind == "separable" else 1.5)
    return np.c_[z * scale, np.ones(ROWS)].astype(np.float32), np.eye(classes, dtype=np.float32)[groups]


def penalty(z, s):
    """The entropy penalty, whose gradient is nearly all implicit."""
    weights, info = optimal_logistic(z, s)
    return losses.entropy_penalty(jnp.matmul(z, weights, precision="highest")).mean(), info


gradient = jax.jit(jax.grad(penalty, has_aux=True))


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def checked_gradient(z, s):
    """The float64 gradient, after checking it against central differences along itself and a random direction."""
    with jax.enable_x64():
        z, s = z.astype(np.float64), s.astype(np.float64)
        exact, info = jax.device_get(gradient(z, s))
        assert info.converged
        size = np.abs(z).mean(axis=0)
        for direction in (exact * size**2, np.random.default_rng(1).normal(size=z.shape) * size):
            step = 1e-5 * direction / np.abs(direction / size).max()
            difference = (float(penalty(z + step, s)[0]) - float(penalty(z - step, s)[0])) / 2
            bound = np.linalg.norm(exact * size) * np.linalg.norm(step / size)
            assert difference == pytest.approx(np.sum(exact * step), abs=1e-4 * bound + 1e-14)
    return exact


@pytest.mark.parametrize("classes", [2, 9])
def test_weights_agree_with_scikit_learn_and_lbfgs(classes):
    z, s = problem(classes)
    weights, info = optimal_logistic(z, s, l2=0.7)
    assert info.converged
    assert info.steps <= 8
    # For two classes scikit-learn fits the difference w of the columns, and ‖W‖² = ‖w‖²/2.
    model = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=1000)
    lighter = np.full(len(z), 1 / (0.7 if classes == 2 else 1.4))  # the same as that much more penalty
    coef = model.fit(z.astype(float), s.argmax(axis=1), sample_weight=lighter).coef_.T
    np.testing.assert_allclose(weights, np.c_[-coef, coef] / 2 if classes == 2 else coef, atol=2e-5)

    with warnings.catch_warnings(action="ignore"), jax.enable_x64():
        import jaxopt

        solver = jaxopt.LBFGS(lambda w: optax.softmax_cross_entropy(z @ w, s).sum() + 0.7 * (w**2).sum(), tol=1e-6)
        np.testing.assert_allclose(weights, solver.run(jnp.zeros((DIM, classes))).params, atol=2e-5)


@pytest.mark.parametrize("classes", [2, 9])
def test_gradient_agrees_with_finite_differences(classes):
    z, s = problem(classes)
    exact = checked_gradient(z, s)
    assert relative_error(gradient(z, s)[0], exact) < 1e-4
    explicit = jax.grad(lambda inputs: losses.entropy_penalty(inputs @ optimal_logistic(z, s)[0]).mean())(z)
    assert relative_error(explicit, exact) > 0.3


@pytest.mark.parametrize("classes", [2, 9])
def test_hard_batches_are_right_or_say_that_they_are_not(classes):
    converged = []
    for kind in ("mixed", "separable", "absent"):
        for scale in (1e-3, 1e-1, 1.0, 1e2, 1e4):
            z, s = problem(classes, kind, scale)
            z[:, -1] = max(scale, 1)
            found, info = gradient(z, s)
            converged.append(bool(info.converged))
            if info.converged:
                assert relative_error(found, checked_gradient(z, s)) < 1e-2, (kind, scale)
    assert sum(converged) >= len(converged) - 1


def test_gradient_in_l2_agrees_with_finite_differences():
    z, s = problem(2)

    def size(l2):
        return jnp.sum(optimal_logistic(z, s, l2)[0] ** 2)

    assert float(jax.grad(size)(5.0)) == pytest.approx(float(size(5.1) - size(4.9)) / 0.2, rel=1e-2)


def test_a_warm_start_saves_steps_and_a_bad_one_does_no_harm():
    z, s = problem(9)
    weights, cold = optimal_logistic(z, s)
    assert optimal_logistic(z, s, init=weights)[1].steps == 1 < cold.steps
    for init in (np.full(weights.shape, np.nan), -1e6 * weights):
        np.testing.assert_allclose(optimal_logistic(z, s, init=init)[0], weights, atol=1e-5)


def test_failure_is_reported():
    z, s = problem(2)
    assert not optimal_logistic(z, s, max_steps=1)[1].converged
    assert not optimal_logistic(z * np.nan, s)[1].converged


def test_it_is_a_layer_in_a_flax_model():
    class Model(nn.Module):
        @nn.compact
        def __call__(self, x, s):
            z = whiten(nn.Dense(1)(x))
            return losses.ce_penalty(z @ optimal_logistic(z, s)[0], s).mean()

    x, s = problem(2)
    params = jax.jit(jax.vmap(Model().init, (0, None, None)))(jax.random.split(jax.random.key(0), 3), x, s)
    step = jax.jit(jax.vmap(jax.value_and_grad(lambda params: Model().apply(params, x, s))))
    assert step(params)[0].max() > -np.log(2) + 0.01
    for _ in range(200):
        values, gradients = step(params)
        params = jax.tree.map(lambda p, g: p - g, params, gradients)
    np.testing.assert_allclose(values, -np.log(2), atol=1e-3)


def test_whitening_undoes_a_shrunken_direction():
    z = np.random.default_rng(0).normal(size=(500, 3)) @ [[1, 0.5, 0], [0, 1, 0], [0, 0, 1e-4]] + [5, 0, 0]
    np.testing.assert_allclose(np.cov(np.asarray(whiten(z)).T, bias=True), np.eye(3), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"s": np.zeros(ROWS)}, "one-hot"), ({"l2": 0.0}, "positive"), ({"init": np.zeros((2, 2))}, "init has shape")],
)
def test_bad_arguments_are_named(change, cause):
    with pytest.raises(InputError, match=cause):
        optimal_logistic(**dict(zip("zs", problem(2), strict=True)) | change)
