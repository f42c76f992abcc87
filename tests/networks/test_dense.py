import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fairjax import Layout
from fairjax.kernels.products import prelu
from fairjax.networks.dense import MLP
from fairjax.networks.tabular import Indicators, TableEncoder, codes_as_numbers

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("hidden", "outputs"), [((100,), 2), ((100,), 3), ((9, 100), 4), ((8,), 1), ((100,), 30), ((), 2)]
)
def test_the_mlp_and_its_gradients_equal_the_textbook_form(hidden, outputs):
    rng, network = np.random.default_rng(0), MLP(hidden, outputs)
    x = rng.normal(size=(3, 256, 5))
    params = jax.tree.map(lambda leaf: rng.normal(size=(3, *leaf.shape)), jax.eval_shape(network.init, KEY, x[0]))

    def textbook(params, x):
        for i in range(len(hidden) + 1):
            x = (jax.nn.relu(x) if i else x) @ params["params"][f"kernel{i}"] + params["params"][f"bias{i}"]
        return x

    def both(apply):
        """With the input's gradient and without, which take different paths."""
        forms = [jax.vmap(jax.value_and_grad(lambda *a: jnp.sin(apply(*a)).sum(), of)) for of in [0, (0, 1)]]
        return jax.jit(lambda *a: [form(*a) for form in forms])(params, x)

    with jax.enable_x64():
        found, expected = both(lambda params, x: network.apply(params, x, train=True)), both(textbook)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-8), found, expected)


def test_codes_are_standardised_and_an_unseen_one_is_average():
    layout = Layout((0, 3), center=(0, 0.5), scale=(1, 2))
    np.testing.assert_allclose(codes_as_numbers(jnp.array([[-1.0, 2], [4, -1]]), layout), [[-1, 0.75], [4, 0]])


def test_a_spike_leaves_bands_for_the_other_values():
    x = np.c_[np.r_[np.zeros(900), np.arange(1, 101)], np.arange(1000) % 3 - 1]
    (indicators, column), _ = jax.jit(Indicators(Layout((0, 2))).init_with_output)(KEY, x)
    assert column.tolist() == [0] * 6 + [1] * 2
    assert indicators[0].sum() == 900
    assert (indicators[1:6].sum(axis=1) > 0).sum() >= 3
    np.testing.assert_array_equal(indicators[6:].T, x[:, 1:] == [[0, 1]])


def test_the_table_encoder_copes_with_outliers_constants_and_many_categories():
    rng, network = np.random.default_rng(0), TableEncoder((8,), 1, Layout((0, 0, 50_000)), 16)
    x = np.c_[rng.normal(size=99), np.ones(99), rng.integers(50_000, size=99)]
    variables = jax.jit(network.init)(KEY, x)
    variables["params"]["embedding2"] += 1
    far, farther, unseen = jax.jit(network.apply)(variables, np.array([[9, 1, 49_999], [1e30, 7, 0], [9, 1, -1]]))
    assert far == farther != unseen


def test_an_output_that_the_gradient_does_not_reach_does_no_harm():
    network, x = MLP((100,), 1), np.ones((256, 2))
    params = jax.tree.map(lambda leaf: np.ones(leaf.shape), jax.eval_shape(network.init, KEY, x))
    gradient, output = jax.grad(lambda x: (x.sum(), network.apply(params, x, train=True)), has_aux=True)(x)
    np.testing.assert_array_equal(gradient, 1)
    np.testing.assert_array_equal(output, 301)


def test_the_prelu_and_its_gradients_equal_the_textbook_form():
    h = np.random.default_rng(0).normal(size=(7, 50)).astype(np.float32)
    found, expected = (
        jax.value_and_grad(lambda *a, form=form: jnp.sin(form(*a)).sum(), (0, 1))(h, np.float32(0.25))
        for form in (prelu, jax.nn.leaky_relu)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), found, expected)
