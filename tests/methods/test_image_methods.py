import jax
import numpy as np
import optax
import pytest

import fairjax
from fairjax import Batch, InputError, methods

KEY = jax.random.key(0)


def bars(rows, size=12):
    """A bar, across or down, in one of three colours."""
    rng = np.random.default_rng(rows)
    s, t = (np.eye(k, dtype=np.float32)[rng.integers(k, size=rows)] for k in (3, 2))
    across = np.eye(size, dtype=np.float32)[rng.integers(2, size - 2, size=rows), :, None].repeat(size, axis=2)
    return Batch(np.where(t[:, :1, None], across, across.mT)[..., None] * s[:, None, None], s, t)


def test_cfb_learns_the_shape_and_a_small_multiplier_keeps_nothing():
    method, test = methods.cfb(hidden=(8,)), bars(200)
    curve = fairjax.sweep(method, bars(256), [0.1, 10], KEY, optimizer=optax.adam(0.01), epochs=25, batch_size=64)
    log_q = fairjax.training.mean_terms(method, curve, test)["log_q_t_given_sy"]
    assert log_q[0] < -0.6
    assert log_q[1] > -0.15


@pytest.mark.parametrize("name", ["cfb", "cpf", "vib", "beta-vae", "ppvae", "vfae"])
@pytest.mark.parametrize(("dim", "shape"), [(3, (3,)), ("image", (7, 16, 2))])
def test_every_variational_method_reads_images_of_any_size(name, dim, shape):
    method, batch = methods.NAMES[name](dim), bars(4)._replace(x=np.zeros((4, 7, 16, 2), np.float32))
    assert jax.eval_shape(lambda: method.encode(*method.init(KEY, batch), batch))[0].shape == (4, *shape)


@pytest.mark.parametrize("top", [1, 255])
def test_the_likelihood_is_bernoulli_in_each_pixel_whatever_their_range(top):
    method, batch = methods.cpf(hidden=()), bars(5)
    scaled = batch._replace(x=top * batch.x)
    params = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(method.init, KEY, batch)[0])
    params["image_decoder"]["ImageGenerator_0"]["Convolution_1"]["bias"] = logits = np.float32([-1, 0.5, 2])

    @jax.jit
    def utility():
        return method.loss(params, method.init(KEY, scaled)[1], scaled, 1.0, KEY, progress=1.0, train=False)[1][1]

    p = 1 / (1 + np.exp(-logits))
    assert utility()["utility"] == pytest.approx(np.log(np.where(batch.x, p, 1 - p)).sum() / 5, rel=1e-5)


@pytest.mark.parametrize("dim", [2, "image"])
def test_a_new_decoder_already_draws_each_group_in_its_own_colour(dim):
    method, batch = methods.cpf(dim, hidden=()), bars(30, size=8)

    def drawn():
        model = method.init(KEY, batch)
        return method.decode(*model, 0 * method.encode(*model, batch)[0], batch.s).mean(axis=(1, 2))

    colours = np.asarray(jax.jit(drawn)())
    assert colours[batch.s == 0].max() < 1e-4
    np.testing.assert_allclose(colours[batch.s == 1], 1 / 8, atol=0.06)


@pytest.mark.parametrize(("dim", "shape"), [("image", (4, 9)), (2, (4, 9, 9))])
def test_arrays_that_are_not_images_are_refused(dim, shape):
    with pytest.raises(InputError, match="height, width, channels"):
        jax.eval_shape(methods.cfb(dim).init, KEY, bars(4)._replace(x=np.zeros(shape, np.float32)))
