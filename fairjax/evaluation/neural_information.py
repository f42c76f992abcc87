"""MINE (Belghazi et al. 2018) for I(S;Y), as in appendix D of Rodríguez-Gálvez et al., but scored on unseen rows."""

import math
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PyTree

from fairjax.base import Batch, Method
from fairjax.errors import InputError
from fairjax.networks.convolution import convolve
from fairjax.training import Curve, check_batch, encode

AVERAGE_RATE = 0.1
ROUND, PATIENCE, PROGRESS = 50, 6, 1e-4  # stop after PATIENCE rounds of steps in which no point gained PROGRESS nats
SMALLEST_IMAGE = 11  # any smaller, and nothing is left for the second convolution
READ_VALUES = 2**26
SCORED_VALUES = 2**14  # few rows are scored over several draws of the noise
SCORED_BLOCK = 256
_INITIAL = nn.initializers.lecun_uniform()


class Critic(nn.Module):
    """T(y, s): two hidden layers, or the paper's CNN-mine for an image, with s as a bias in the convolutions."""

    @nn.compact
    def __call__(self, y: Array, s: Array) -> Array:
        image = y.ndim == 4 and min(y.shape[1:3]) >= SMALLEST_IMAGE
        if image:
            y = jnp.moveaxis(y, 0, -1)
            for layer, (channels, padding) in enumerate(((5, 1), (50, 0))):
                kernel = self.param(f"kernel_{layer}", _INITIAL, (5, 5, y.shape[2], channels))
                bias = nn.Dense(channels, kernel_init=_INITIAL)(s).T[None, None]
                y = nn.relu6(_max_pool(convolve(y, kernel, padding=padding)) + bias)
            y = jnp.moveaxis(y, -1, 0)
        y = y.reshape(len(y), -1)
        for layer, width in enumerate((100, 50) if image else (100, 100)):
            y = nn.relu6(nn.Dense(width, kernel_init=_INITIAL)(jnp.hstack([y, s]) if image or layer == 0 else y))
        # Starting at T = 0, whose bound is 0, means that early stopping never keeps a critic that is worse than none.
        return nn.Dense(1, kernel_init=nn.initializers.zeros)(jnp.hstack([y, s]) if image else y)[:, 0]


def _max_pool(images: Array) -> Array:
    """Windows of 5 at a stride of 2 over the first two axes, as maxima of slices, whose gradient is fast on a CPU."""
    for _ in range(2):
        padded = jnp.pad(images, ((2, 2), (0, 0), (0, 0), (0, 0)), constant_values=-jnp.inf)
        images = jnp.stack([padded[start : start + len(images) : 2] for start in range(5)]).max(axis=0).swapaxes(0, 1)
    return images


class Rows(NamedTuple):
    """Means (points, n, ...), the noise's standard deviation (points,), and one-hot groups (n, groups)."""

    mean: Any
    sigma: Any
    s: Any


class _State(NamedTuple):
    params: PyTree
    optimizer: PyTree
    log_average: Array
    best: PyTree
    best_bound: Array


_PER_POINT = Rows(0, 0, None)


def mine(
    method: Method,
    curve: Curve,
    train: Batch,
    test: Batch,
    *,
    iterations: int = 50_000,
    batch_size: int = 2048,
    learning_rate: float = 1e-3,
    seed: int = 0,
) -> np.ndarray:
    """I(S;Y) in bits for every point (points,): a lower bound, up to sampling error. NaN for a diverged point.

    The critics train on `train` for at most `iterations` steps, stop early on a fifth of it, and are scored on `test`.
    """
    rng, parts = np.random.default_rng(seed), []
    for name, batch in (("train", train), ("test", test)):
        batch = check_batch(batch, name)
        if batch.s is None:
            raise InputError(f"{name}.s is None: MINE needs each row's group, one-hot")
        values = encode(method, curve, batch.take(slice(2)))[0].size // 2
        batch = batch.take(rng.permutation(len(batch.x))[: max(READ_VALUES // values, 5_000)])
        parts.append(Rows(*encode(method, curve, batch), batch.s))
    bits = mine_rows(*parts, iterations=iterations, batch_size=batch_size, learning_rate=learning_rate, seed=seed)
    return np.where(curve.diverged, np.nan, bits)


def mine_rows(
    train: Rows, test: Rows, *, iterations: int, batch_size: int, learning_rate: float = 1e-3, seed: int = 0
) -> np.ndarray:
    """`mine` for representations already encoded. The training rows are in random order."""
    if len(train.s) < 10 or iterations < 1 or batch_size < 2:
        raise InputError("MINE needs at least 10 training rows, 1 iteration and 2 rows in a batch")
    start, check, scoring, steps = jax.random.split(jax.random.key(seed), 4)
    train, test = _standardise(train, test)
    cut = len(train.s) // 5
    stop, train = (Rows(train.mean[:, rows], train.sigma, train.s[rows]) for rows in (slice(cut), slice(cut, None)))
    stop, train = jax.device_put((stop, train))
    state = _initial(train, start)
    length, idle = min(ROUND, iterations), 0
    for key in jax.random.split(steps, iterations // length):
        before = state.best_bound
        state = _round(state, train, stop, key, check, learning_rate, length, min(batch_size, len(train.s)))
        idle = 0 if jnp.any(state.best_bound > before + PROGRESS) else idle + 1
        if idle == PATIENCE:
            break
    return np.maximum(np.asarray(_bounds(state.best, test, scoring), dtype=np.float64), 0.0) / math.log(2)


def _standardise(train: Rows, test: Rows) -> tuple[Rows, Rows]:
    """Centre each point's representation and scale it by one number, which keeps its noise isotropic."""
    center = train.mean.mean(axis=1, keepdims=True)
    scale = np.sqrt(train.mean.var(axis=1).reshape(len(center), -1).mean(axis=1) + train.sigma**2 + 1e-20)
    each = scale.reshape(-1, *[1] * (center.ndim - 1))
    a, b = (Rows((rows.mean - center) / each, rows.sigma / scale, rows.s) for rows in (train, test))
    return a, b


@jax.jit
@partial(jax.vmap, in_axes=(_PER_POINT, None))
def _initial(rows: Rows, key: Array) -> _State:
    params = Critic().init(key, rows.mean[:1], rows.s[:1])
    return _State(params, optax.adam(1.0).init(params), jnp.zeros(()), params, jnp.zeros(()))


@partial(jax.jit, static_argnames=("length", "batch_size"))
def _round(
    state: _State, train: Rows, stop: Rows, key: Array, check: Array, rate: float, length: int, batch_size: int
) -> _State:
    """Some steps for every point, after which each keeps the critic that does best on the `stop` rows."""

    def one(state: _State, train: Rows, stop: Rows) -> _State:
        step = partial(_step, rows=train, optimizer=optax.adam(rate), batch_size=batch_size)
        state, _ = jax.lax.scan(lambda state, key: (step(state, key), None), state, jax.random.split(key, length))
        bound = _bound(state.params, stop, check)
        better = bound > state.best_bound
        best, best_bound = jax.tree.map(
            partial(jnp.where, better), (state.params, bound), (state.best, state.best_bound)
        )
        return state._replace(best=best, best_bound=best_bound)

    return jax.vmap(one, (0, _PER_POINT, _PER_POINT))(state, train, stop)


def _step(state: _State, key: Array, rows: Rows, optimizer: optax.GradientTransformation, batch_size: int) -> _State:
    pick, noise = jax.random.split(key)
    pairs = jax.random.randint(pick, (2, batch_size), 0, len(rows.s))
    y = _sample(rows.mean[pairs[0]], rows.sigma, noise)

    def objective(params: PyTree) -> tuple[Array, Array]:
        joint, apart = jnp.split(_critic(params, jnp.concatenate([y, y]), rows.s[pairs.ravel()]), 2)
        log_mean = jax.nn.logsumexp(apart) - math.log(batch_size)
        # The gradient of log E exp T is a ratio, biased on a batch; a moving average steadies its denominator.
        log_average = jnp.logaddexp(state.log_average + math.log(1 - AVERAGE_RATE), log_mean + math.log(AVERAGE_RATE))
        log_average = jax.lax.stop_gradient(log_average)
        return jnp.exp(log_mean - log_average) - joint.mean(), log_average

    gradient, log_average = jax.grad(objective, has_aux=True)(state.params)
    updates, moments = optimizer.update(gradient, state.optimizer)
    params = optax.apply_updates(state.params, updates)
    return state._replace(params=params, optimizer=moments, log_average=log_average)


def _bound(params: PyTree, rows: Rows, key: Array) -> Array:
    """Donsker and Varadhan's bound. S takes few values, so its marginal is summed over rather than shuffled."""
    n, groups = rows.s.shape
    draws, size = int(np.clip(SCORED_VALUES // rows.mean.size, 1, 8)), min(n, SCORED_BLOCK)
    blocks = (np.arange(-(-n * draws // size) * size) % n).reshape(-1, size)

    def against_every_group(block: tuple[Array, Array]) -> Array:
        y = jnp.repeat(_sample(rows.mean[block[0]], rows.sigma, block[1]), groups, axis=0)
        return _critic(params, y, jnp.tile(jnp.eye(groups), (size, 1)))

    values = jax.lax.map(against_every_group, (blocks, jax.random.split(key, len(blocks))))
    values, s = values.reshape(-1, groups)[: n * draws], jnp.tile(rows.s, (draws, 1))
    return jnp.sum(values * s) / len(s) - jax.nn.logsumexp(values, b=s.mean(axis=0, keepdims=True) / len(s))


_bounds = jax.jit(jax.vmap(_bound, (0, _PER_POINT, None)))


def _critic(params: PyTree, y: Array, s: Array) -> Array:
    return jnp.asarray(Critic().apply(params, y, s))


def _sample(mean: Array, sigma: Array, key: Array) -> Array:
    return mean + sigma * jax.random.normal(key, mean.shape)
