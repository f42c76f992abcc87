"""Log-likelihoods of a decoder's outputs, one value a row."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fairjax.errors import InputError
from fairjax.kernels.dtypes import floats, root_precision
from fairjax.kernels.products import sum_down, without_lone_axis
from fairjax.kernels.softmax import log_softmax_at, log_softmax_down
from fairjax.losses.shape_checks import broadcast_like, check_alike, sum_per_row


@jax.jit
def categorical_log_likelihood(logits: Float[Array, "n c"], one_hot: Float[Array, "n c"]) -> Float[Array, " n"]:
    """The log of softmax(logits) at each row's class."""
    logits, one_hot = floats(logits, one_hot)
    check_alike(logits=logits, one_hot=one_hot)
    check_logits(logits)
    return sum_down(_times(one_hot.T, log_softmax_down(logits.T)))


@jax.jit
def bernoulli_log_likelihood(logits: Float[Array, "n ..."], values: Float[Array, "n ..."]) -> Float[Array, " n"]:
    """Independent Bernoulli variables with means sigmoid(logits). Values lie in [0, 1], as pixels do."""
    logits, values = floats(logits, values)
    check_alike(logits=logits, values=values)
    logits, values = map(without_lone_axis, (logits, values))
    size, against = jnp.where(logits > 0, logits, -logits), jnp.where(logits > 0, 1 - values, values)
    return -sum_per_row(_times(against, size) + jnp.log1p(jnp.exp(-size)))


@jax.jit
def gaussian_log_likelihood(
    mean: Float[Array, "n d"], log_var: Float[Array, "..."], values: Float[Array, "n d"]
) -> Float[Array, " n"]:
    """Independent normal variables; `log_var` broadcasts to the shape of `mean`."""
    mean, log_var, values = floats(mean, log_var, values)
    check_alike(mean=mean, values=values)
    root = broadcast_like("log_var", root_precision(log_var), mean)
    return -sum_per_row(_surprise(values - mean, root, jnp.broadcast_to(log_var, mean.shape)))


@partial(jax.jit, static_argnames="levels")
def table_log_likelihood(
    outputs: Float[Array, "n k"], log_var: Float[Array, "..."], x: Float[Array, "n m"], levels: tuple[int, ...]
) -> Float[Array, " n"]:
    """A product over the columns of `x`: Gaussian where `levels` is 0, and categorical over that many codes elsewhere.

    `outputs` holds the means of the numeric columns first, then each categorical column's logits in turn. `log_var` has
    one entry for each numeric column, or one for all. An unseen category, coded −1, adds nothing.
    """
    outputs, log_var, x = floats(outputs, log_var, x)
    numbers, categories = np.flatnonzero(np.array(levels) == 0), np.flatnonzero(levels)
    width = len(numbers) + sum(levels)
    if x.shape[1:] != (len(levels),) or outputs.shape != (len(x), width):
        raise InputError(
            f"these levels need x of shape (n, {len(levels)}) and outputs of shape (n, {width}), "
            f"but they have {x.shape} and {outputs.shape}"
        )
    means, total = outputs.T, jnp.zeros(len(x), outputs.dtype)
    if len(categories):
        rows = log_softmax_at(outputs.T, x.T[categories], tuple(filter(None, levels)))
        means, total = rows[:-1], rows[-1]
    if len(numbers):
        root = broadcast_like("log_var", root_precision(log_var), means.T).T
        total -= sum_down(_surprise(x.T[numbers] - means, root, jnp.broadcast_to(log_var, means.T.shape).T))
    return total


def check_logits(logits: Array) -> None:
    if logits.ndim != 2 or not logits.shape[1]:
        raise InputError(f"logits must have shape (rows, classes), but it is {logits.shape}")


def _surprise(error: Array, root: Array, log_var: Array) -> Array:
    """Minus the log of a normal density, given the root of its 1/σ."""
    deviations = error * root * root
    squares = deviations / 2 * deviations
    return squares + (jnp.where(squares == jnp.inf, 0, log_var) + math.log(2 * math.pi)) / 2


def _times(share: Array, value: Array) -> Array:
    """Their product, in which no share of an infinite value is 0."""
    return share * jnp.where((share == 0) & jnp.isinf(value), 0, value)
