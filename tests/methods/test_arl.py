import jax
import numpy as np
import optax
import pytest
from flax import serialization
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

import fairjax
from fairjax import Batch, InputError, methods
from fairjax.methods.arl import AlternatingAdversary

KEY = jax.random.key(0)


def rows(n, groups=2):
    """The target depends on two columns, one of which gives the group away."""
    rng = np.random.default_rng(n)
    s = rng.integers(groups, size=n)
    x = rng.standard_normal((n, 3), np.float32) + np.outer(2 * s - 1, [1, 0, 0]).astype(np.float32)
    return Batch(x, np.eye(groups, dtype=np.float32)[s], np.eye(2, dtype=np.float32)[(x[:, 0] + 2 * x[:, 1] > 0) * 1])


@pytest.mark.parametrize("entropy", [False, True])
def test_the_adversary_takes_adam_steps_and_the_encoder_sees_it_as_fixed(entropy):
    batch, adversary = rows(40, 3), AlternatingAdversary(entropy, whiten=False, l2=2.0, rate=0.1)
    state = jax.jit(adversary.init)(KEY, batch.x, batch)
    step = jax.jit(jax.value_and_grad(lambda y, state: adversary.apply(state, y, batch, mutable=True), has_aux=True))
    z, weights, first, second = np.column_stack([batch.x, np.ones(40)]), np.zeros((4, 3)), 0, 0
    for count in range(1, 6):
        (penalty, state), for_y = step(batch.x, state)
        gradient = z.T @ (softmax(z @ weights, axis=1) - batch.s) + 4 * weights
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        weights -= 0.1 * first / (1 - 0.9**count) / np.sqrt(second / (1 - 0.999**count))
    np.testing.assert_allclose(state["adversary"]["weights"], weights, atol=1e-4)
    aim, sign = (np.full((40, 3), 1 / 3), -1) if entropy else (batch.s, 1)
    assert penalty == pytest.approx(sign * np.sum(aim * log_softmax(z @ weights, axis=1)) / 40, rel=1e-4)
    np.testing.assert_allclose(for_y, sign * (aim - softmax(z @ weights, axis=1)) @ weights[:3].T / 40, atol=1e-5)


def test_the_penalty_hides_the_group_from_a_linear_attacker_and_keeps_the_rest():
    method, train, test = methods.ce_arl(dim=1), rows(2048), rows(2000)
    alphas = [0, 5, 7, 10, 15]  # several, as the game oscillates
    curve = fairjax.sweep(method, train, alphas, KEY, optimizer=optax.adam(0.004), epochs=100, batch_size=256)
    means, _ = fairjax.encode(method, curve, test)
    serialization.msgpack_serialize(curve.state)  # as a model file must

    def accuracy(point, one_hot):
        y, labels = means[point], one_hot.argmax(axis=1)
        return LogisticRegression().fit(y[:1000], labels[:1000]).score(y[1000:], labels[1000:])

    assert accuracy(0, test.s) > 0.62
    found = [(accuracy(point, test.s), accuracy(point, test.t)) for point in range(1, len(alphas))]
    assert any(group < 0.57 and target > 0.78 for group, target in found), found


def test_validation_leaves_the_adversary_alone_and_the_networks_are_optarl_s():
    batch, method = rows(16), methods.ce_arl()
    params, state = jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), jax.eval_shape(method.init, KEY, batch))
    _, (after, _) = jax.jit(lambda: method.loss(params, state, batch, 1.0, KEY, progress=1.0, train=False))()
    jax.tree.map(np.testing.assert_array_equal, after, state)
    optimal, _ = jax.eval_shape(methods.ce_optarl().init, KEY, batch)
    assert jax.tree.map(np.shape, optimal) == jax.tree.map(np.shape, params)


@pytest.mark.parametrize("options", [{"rate": 0}, {"l2": -1}, {"rate": np.nan}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match="rate > 0"):
        methods.ce_arl(**options)
