import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.signal import correlate

from fairjax.kernels.convolution import convolve, convolve_transposed, convolved_shape
from fairjax.networks.batch_norm import NormalizedReLU
from fairjax.networks.images import ImageEncoder, ImageFilter, ImageGenerator

# (height, width, inputs, outputs, stride, padding): the paper's layers, a narrowing one, and an image under the kernel.
LAYERS = [(12, 9, 3, 5, 2, 1), (13, 14, 2, 4, 2, 0), (6, 7, 2, 3, 1, 2), (6, 7, 4, 2, 1, 2), (2, 6, 1, 2, 2, 0)]


@pytest.fixture(autouse=True)
def full_precision():
    """A network's layers round as the device does, unless they are asked not to."""
    with jax.default_matmul_precision("highest"):
        yield


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def close(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4), found, expected)


def by_scipy(x, kernel, stride, padding):
    x = np.pad(x, ((padding, padding), (padding, padding), (0, 0), (0, 0)))
    x = np.pad(x, [(0, max(5 - extent, 0)) for extent in x.shape[:2]] + [(0, 0)] * 2)
    channels = [correlate(x, kernel[..., [output]], "valid", "direct") for output in range(kernel.shape[3])]
    return np.concatenate(channels, axis=2)[::stride, ::stride]


@pytest.mark.parametrize(("layer", "backend"), list(itertools.product(LAYERS, ["cpu", "gpu"])))
def test_both_directions_and_their_gradients_agree_with_scipy(layer, backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    height, width, inputs, outputs, stride, padding = layer
    fine, weights = (height, width, inputs, 3), (5, 5, inputs, outputs)
    coarse = (*convolved_shape(fine, 5, stride, padding), outputs, 3)
    x, other_x, kernel, other_kernel, g = normal(fine, fine, weights, weights, coarse)

    @jax.jit
    def results():
        y, back = jax.vjp(lambda x, kernel: convolve(x, kernel, stride, padding), x, kernel)
        up, down = jax.vjp(lambda g, kernel: convolve_transposed(g, kernel, fine[:2], stride, padding), g, kernel)
        return y, back(g), up, down(x)

    y, (for_x, for_kernel), up, down = results()
    close(y, by_scipy(x, kernel, stride, padding))
    # The layer is linear in each argument, so a gradient times a direction is the value in that direction.
    assert np.vdot(for_x, other_x) == pytest.approx(np.vdot(g, by_scipy(other_x, kernel, stride, padding)), abs=2e-3)
    assert np.vdot(for_kernel, other_kernel) == pytest.approx(
        np.vdot(g, by_scipy(x, other_kernel, stride, padding)), abs=2e-3
    )
    close((up, down), (for_x, (y, for_kernel)))


def test_kernels_under_vmap_each_give_their_own_gradient():
    x, kernels = normal((9, 9, 2, 3), (2, 5, 5, 2, 4))
    gradient = jax.grad(lambda kernel: jnp.sin(convolve(x, kernel, 2, 1)).sum())
    close(jax.jit(jax.vmap(gradient))(kernels)[1], jax.jit(gradient)(kernels[1]))


@pytest.mark.parametrize("train", [True, False])
def test_normalization_agrees_with_flax(train):
    x, g, scale, bias, mean = normal((4, 3, 5, 16), (4, 3, 5, 16), 5, 5, 5)
    params, stats = {"scale": 4 * scale, "bias": bias}, {"mean": mean, "var": 1 + mean**2}

    def results(layer, after, *arguments):
        def apply(params, x):
            y, state = layer.apply({"params": params, "batch_stats": stats}, x, *arguments, mutable="batch_stats")
            return after(y), state

        y, back, state = jax.vjp(apply, params, 3 * x + 2, has_aux=True)
        return y, state, back(g)

    ours = jax.jit(lambda: results(NormalizedReLU(), lambda y: y, train))()
    close(ours, jax.jit(lambda: results(nn.BatchNorm(not train, axis=-2, momentum=0.9), nn.relu6))())
    assert (ours[0].min(), ours[0].max()) == (0, 6)


@pytest.mark.parametrize(
    ("network", "row", "output", "kernels"),
    [
        (ImageEncoder((100,), 2), (28, 28, 3), (2,), [(5, 5, 3, 5), (5, 5, 5, 50), (100, 1250), (2, 100)]),
        (ImageGenerator((100,), (28, 28, 3)), (2,), (28, 28, 3), [(5, 5, 5, 50), (5, 5, 3, 5), (100, 2), (1250, 100)]),
        (ImageFilter((5, 50)), (28, 28, 3), (28, 28, 3), [(5, 5, 3, 5), (5, 5, 5, 50), (5, 5, 50, 3)]),
        (ImageGenerator((), (3, 40, 1)), (2,), (3, 40, 1), [(5, 5, 5, 50), (5, 5, 1, 5), (400, 2)]),
    ],
)
def test_the_networks_have_the_paper_s_sizes(network, row, output, kernels):
    y, variables = jax.eval_shape(lambda: network.init_with_output(jax.random.key(0), jnp.ones((4, *row)), None, False))
    assert y.shape == (4, *output)
    assert [layer["kernel"].shape for layer in variables["params"].values() if "kernel" in layer] == kernels
