"""Decoding, a σ that reads the input, and a group that is a number."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from scipy.stats import norm

import fairjax
from fairjax import Batch, InputError, Layout, methods
from fairjax.methods.catalogue import CATALOGUE
from fairjax.training import decode

KEY = jax.random.key(0)
rng = np.random.default_rng(0)
GROUP, KIND, SIZE = np.arange(512) % 2, rng.integers(3, size=512), rng.normal(size=512)
ROWS = Batch(np.float32(np.c_[KIND, SIZE + 3 * GROUP, GROUP]), np.eye(2, dtype=np.float32)[GROUP])


class Same(nn.Module):
    def __call__(self, x, train):
        return x


def train(method, rows, multipliers):
    return fairjax.sweep(method, rows, multipliers, KEY, optimizer=optax.adam(0.01), epochs=150, batch_size=128)


def test_cpf_gives_the_rows_back_as_if_of_either_group():
    method = methods.cpf(hidden=(32,), layout=Layout((3, 0, 2)))
    curve = train(method, ROWS, [3])
    y, _ = fairjax.encode(method, curve, ROWS)
    for group in (GROUP, 1 - GROUP):
        (rows,) = decode(method, curve, y, np.eye(2)[group])
        assert np.mean(rows[:, [0, 2]] == np.c_[KIND, group]) > 0.98
        assert np.abs(rows[:, 1] - SIZE - 3 * group).mean() < 0.5
    with pytest.raises(InputError, match="reads the group"):
        decode(method, curve, y)


@pytest.mark.parametrize("name", ["cpf", "beta-vae", "ppvae", "vfae"])
@pytest.mark.parametrize(
    ("x", "options"),
    [
        (ROWS.x[:4], {}),
        (np.zeros((4, 9, 8, 3), np.uint8), {"hidden": ()}),
        ({"a": ROWS.x[:4], "b": np.zeros((4, 2, 5), np.int32)}, None),
    ],
)
def test_decoded_rows_have_the_form_of_x(name, x, options):
    class First(nn.Module):
        def __call__(self, x, train):
            return x["a"]

    method, batch = methods.NAMES[name](**({"encoder": First()} if options is None else options)), Batch(x, ROWS.s[:4])

    def there_and_back():
        model = method.init(KEY, batch)
        return method.decode(*model, method.encode(*model, batch)[0], batch.s)

    assert jax.tree.map(np.shape, jax.eval_shape(there_and_back)) == jax.tree.map(np.shape, x)


def test_decoded_pixels_are_in_the_range_of_the_images():
    method = methods.beta_vae(encoder=Flat(), decoder=Same())
    batch = Batch(np.uint8([[[[0], [200]]], [[[100], [1]]]]))
    pixels = jax.jit(lambda: method.decode(*method.init(KEY, batch), np.log([[3, 1.0]]), None))()
    np.testing.assert_allclose(pixels, [[[[150], [100]]]], rtol=1e-5)


class Flat(nn.Module):
    def __call__(self, x, train):
        return x.reshape(len(x), -1)


def test_the_catalogue_knows_which_methods_decode():
    assert all(entry.decodes == (entry.build().decode is not None) for entry in CATALOGUE.values())


def test_a_sigma_that_reads_the_input_follows_the_formula():
    method = methods.vib(sigma="input", encoder=Same(), decoder=Same())
    batch = Batch(ROWS.x[:, 1:] / 2, t=ROWS.x[:, :1])
    model = jax.jit(method.init)(KEY, batch)
    mean, sigma = batch.x[:, 0], np.exp((batch.x[:, 1] - 1) / 2)
    y = mean + sigma * np.asarray(jax.random.normal(KEY, (512, 1)))[:, 0]
    expected = np.mean((mean**2 + sigma**2 - 1) / 2 - np.log(sigma) - 3 * norm.logpdf(batch.t[:, 0], y))
    loss, _ = jax.jit(lambda: method.loss(*model, batch, 3.0, KEY, progress=1.0, train=True))()
    assert loss == pytest.approx(expected, rel=1e-5)
    curve = fairjax.Curve(*jax.tree.map(lambda leaf: leaf[None], (*model, *np.zeros((5, 1))[:, 0])))
    np.testing.assert_allclose(fairjax.encode(method, curve, batch)[1], sigma[None], rtol=1e-5)


@pytest.mark.parametrize("name", ["cfb", "cpf", "vib", "beta-vae", "ppvae", "vfae"])
def test_a_fixed_sigma_is_no_parameter_and_enters_the_bound(name):
    method, batch = methods.NAMES[name](hidden=(), sigma=2), ROWS._replace(t=ROWS.s)

    def run():
        model = method.init(KEY, batch)
        assert "log_var" not in model[0]
        return method.encode(*model, batch), method.loss(*model, batch, 3.0, KEY, progress=1.0, train=True)[1][1]["kl"]

    (mean, sigma), kl = jax.jit(run)()
    assert sigma == pytest.approx(2)
    assert kl == pytest.approx(np.sum((mean**2 + 4 - 1) / 2 - np.log(2)).item() / len(mean), rel=1e-5)


def test_the_bandwidth_of_vfae_may_come_from_hyper():
    def loss(method, **hyper):
        return jax.jit(
            lambda: method.loss(*method.init(KEY, ROWS), ROWS, 99.0, KEY, progress=1, train=True, **hyper)[0]
        )().item()

    method = methods.vfae(hidden=())
    given = loss(method, **method.hyper_of_loss({"bandwidth": 0.2, "learning_rate": 1}))
    assert given == pytest.approx(loss(methods.vfae(hidden=(), bandwidth=0.2)))
    assert given != pytest.approx(loss(method), rel=1e-3)


@pytest.mark.parametrize(("dim", "x"), [(2, (4, 3)), (2, (4, 8, 8, 1)), ("image", (4, 8, 8, 1))])
def test_every_built_in_encoder_gives_a_sigma_for_each_row(dim, x):
    method, batch = methods.cpf(dim, sigma="input"), Batch(np.zeros(x, np.float32), ROWS.s[:4])
    mean, sigma = jax.eval_shape(lambda: method.encode(*method.init(KEY, batch), batch))
    assert (mean.shape, sigma.shape) == (x if dim == "image" else (4, 2), (4,))


@pytest.mark.parametrize("make", [methods.cfb, methods.cpf])
def test_a_real_group_is_dropped_and_a_shuffled_one_changes_nothing(make):
    age = np.random.default_rng(1).normal(size=512)
    total = SIZE + 2 * age + 0.3 * np.random.default_rng(2).normal(size=512)
    x = np.c_[SIZE, age] if make is methods.cfb else np.c_[total, age]
    method = make(dim=1, hidden=(16,))

    def correlations(s):
        rows = Batch(x, 40 + 12 * s[:, None], total[:, None])
        y = fairjax.encode(method, train(method, rows, [3]), rows)[0][0, :, 0]
        return np.abs(np.corrcoef([y, age, SIZE])[0, 1:])

    (hidden, kept), (shown, _) = correlations(age), correlations(age[::-1])
    assert hidden < 0.2 < 0.7 < shown
    assert kept > 0.9


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: methods.cfb(sigma="row"), "constant, input"),
        (lambda: methods.cfb(sigma=0.0), "positive number"),
        (lambda: methods.cfb(name=3), "name must be some text"),
        (lambda: methods.cfb(sigma="input", marginal="mixture"), "one σ for all rows"),
        (lambda: methods.cpf(sigma="input", encoder=Same()).init(KEY, ROWS._replace(x=ROWS.x[:, :1])), "at least two"),
        (lambda: methods.vfae(bandwidth=0), "positive number"),
        (lambda: methods.vfae().init(KEY, ROWS._replace(s=ROWS.x[:, 1:2])), "needs a one-hot group"),
        (lambda: methods.mlp(recipe="best"), "paper, table"),
    ],
)
def test_bad_options_are_named(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
