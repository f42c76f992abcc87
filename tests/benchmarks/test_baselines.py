"""The PyTorch baselines compute what fairjax computes, and all their forms take the same steps."""

from functools import cache

import jax
import numpy as np
import optax
import pytest

torch = pytest.importorskip("torch", reason="needs torch: install the benchmarks extra")

from benchmarks import workloads  # noqa: E402
from benchmarks.pytorch import models, training  # noqa: E402
from benchmarks.pytorch.loading import baseline  # noqa: E402
from fairjax import Batch, Layout, methods  # noqa: E402

ROWS, MULTIPLIER, KEY = 48, 3.0, jax.random.key(1)
LAYOUT = Layout((0, 3, 0, 5, 2))
CASES = ("cfb", "cpf", "ce-optarl", "ent-optarl", "image-cfb")
QUICKLY = {"xla_backend_optimization_level": 0}


def make_rows(images):
    rng = np.random.default_rng(0)
    groups, classes = (3, 10) if images else (2, 2)
    s, t = (np.eye(count, dtype=np.float32)[rng.integers(count, size=ROWS)] for count in (groups, classes))
    if images:
        return Batch(rng.random((ROWS, 16, 16, 3), np.float32), s, t)
    columns = [rng.integers(k, size=ROWS) if k else rng.normal(s[:, 1]) for k in LAYOUT.levels]
    return Batch(np.stack(columns, axis=1).astype(np.float32), s, t)


@cache
def pair(case):
    """The baseline, the noise, and fairjax's loss and gradient, all at the same weights, none of them 0 or 1."""
    name, layout = ("cfb", None) if case == "image-cfb" else (case, LAYOUT)
    method, rows, rng = methods.NAMES[name](layout=layout), make_rows(layout is None), np.random.default_rng(1)
    shapes, state = jax.eval_shape(method.init, KEY, rows)
    params = jax.tree.map(lambda leaf: rng.normal(0.05, 0.3, leaf.shape).astype(np.float32), shapes)
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), state)

    def loss(params):
        return method.loss(params, state, rows, MULTIPLIER, KEY, progress=1.0, train=True)[0]

    value, gradient = jax.jit(jax.value_and_grad(loss), compiler_options=QUICKLY)(params)
    model = baseline(name, workloads.as_arrays(name, params, state, rows, layout))
    noise = torch.tensor(np.array(jax.random.normal(KEY, (ROWS, 2)))).T
    return model, noise, float(value), workloads.flatten(gradient)


def value_and_gradient(model, noise):
    loss, params, state = training.prepare(model.loss, model.params, model.state, torch.tensor(MULTIPLIER))
    weights = [value.requires_grad_() for value in params.values()]
    for _ in range(2):  # the first call gives the adversary its warm start
        value, state = loss(params, state, model.data, torch.tensor(MULTIPLIER), noise)
    return value.item(), dict(zip(params, torch.autograd.grad(value, weights), strict=True))


def worst_error(found, expected):
    """Each array's largest error against its own size, or for one that is nearly 0 against the others' size."""
    assert found.keys() == expected.keys()
    least = 1e-2 * max(np.abs(value).max() for value in expected.values())
    return max(
        np.abs(found[name].numpy() - value).max() / max(np.abs(value).max(), least) for name, value in expected.items()
    )


@pytest.mark.parametrize("case", CASES)
def test_loss_and_gradient_agree_with_fairjax(case):
    model, noise, expected_value, expected_gradient = pair(case)
    value, gradient = value_and_gradient(model, noise)
    assert value == pytest.approx(expected_value, rel=1e-5)
    # The entropy penalty's gradient goes through each side's own Newton solve in float32; they differ by 2.6e-4.
    assert worst_error(gradient, expected_gradient) < (5e-4 if case == "ent-optarl" else 2e-4)


def test_the_agreement_needs_the_implicit_gradient(monkeypatch):
    model, noise, _, expected = pair("ent-optarl")
    solve = models.optimal_logistic
    monkeypatch.setattr(models, "optimal_logistic", lambda *arguments: solve(*arguments).detach())
    assert worst_error(value_and_gradient(model, noise)[1], expected) > 0.05


def test_the_agreement_needs_the_same_noise():
    model, noise, _, expected = pair("cfb")
    assert worst_error(value_and_gradient(model, -noise)[1], expected) > 0.05


def trained(case, multipliers, make_step=training.eager_step, steps=4, **options):
    """The losses of a few steps and the weights after them. Adam magnifies rounding, so this is in float64."""
    model, noise, *_ = pair(case)
    given = (model.params, model.state, model.data, noise, torch.tensor(multipliers))
    params, state, data, noise, multipliers = jax.tree.map(torch.Tensor.double, given)
    loss, params, state = training.prepare(model.loss, params, state, multipliers)
    step = make_step(loss, params, state, multipliers, **options)
    losses = torch.stack([step(data, noise.roll(i, 1)).clone() for i in range(steps)])
    return losses, {name: value.detach() for name, value in params.items()}


@pytest.mark.parametrize("case", CASES)
def test_a_stack_takes_the_steps_of_its_models_alone(case):
    losses, params = trained(case, [0.5, 8.0])
    for index, multiplier in enumerate([0.5, 8.0]):
        alone_losses, alone = trained(case, multiplier, fused=False)
        torch.testing.assert_close(losses[:, index], alone_losses)
        torch.testing.assert_close({name: value[index] for name, value in params.items()}, alone)
    assert (losses[0] != losses[-1]).all()


@pytest.mark.parametrize("case", ["cfb", "ent-optarl"])
def test_the_single_graph_takes_the_steps_of_torch_adam(case):
    traced = trained(case, [0.5, 8.0], training.compiled_step, backend="eager")
    torch.testing.assert_close(traced, trained(case, [0.5, 8.0]))


def test_the_optimiser_is_fairjaxs():
    model, _, _, gradient = pair("cfb")
    optimizer = methods.cfb().optimizer(1)
    start = {name: value.numpy() for name, value in model.params.items()}
    expected = jax.jit(lambda g: optax.apply_updates(start, optimizer.update(g, optimizer.init(g))[0]))(gradient)
    for name, value in trained("cfb", MULTIPLIER, steps=1)[1].items():
        np.testing.assert_allclose(value, expected[name], atol=1e-5)


def recorded_batches(data, size):
    """The batches of the graphed form, without the graph."""
    return training.replayed_steps(lambda rows, noise: rows, data, size, 1, record=lambda run: run)


@pytest.mark.parametrize("batches", [training.indexed_batches, training.loader_batches, recorded_batches])
def test_an_epoch_is_whole_batches_of_distinct_rows(batches):
    index = torch.arange(23.0)
    stream = batches(models.Rows(index, index + 100, index + 200), 5)
    epochs = [[next(stream) for _ in range(4)] for _ in range(2)]
    first, second = (torch.cat([rows.x for rows in epoch]) for epoch in epochs)
    assert len(first.unique()) == len(second.unique()) == 20
    assert not torch.equal(first, second)
    assert all(torch.equal(rows.t, rows.x + 200) and torch.equal(rows.s, rows.x + 100) for rows in epochs[0])


@pytest.mark.parametrize("case", ["cfb", "cpf", "image-cfb"])
def test_useful_operations_are_what_torch_counts(case):
    from torch.utils.flop_counter import FlopCounterMode

    name, layout = ("cfb", None) if case == "image-cfb" else (case, LAYOUT)
    method, rows = methods.NAMES[name](layout=layout), make_rows(layout is None)
    rows = rows if layout else rows._replace(x=np.zeros((ROWS, 28, 28, 3), np.float32))
    params, state = jax.tree.map(lambda leaf: np.ones(leaf.shape, np.float32), jax.eval_shape(method.init, KEY, rows))
    model = baseline(name, workloads.as_arrays(name, params, state, rows, layout))
    step = training.eager_step(model.loss, model.params, model.state, torch.tensor(1.0))
    with FlopCounterMode(display=False) as counter:
        step(model.data, torch.zeros(2, ROWS))
    assert ROWS * workloads.flops_per_row(workloads.flatten(params)) == counter.get_total_flops()
