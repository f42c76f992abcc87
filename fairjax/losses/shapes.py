"""Shape checks, which cost nothing in a compiled program, and reductions over short axes."""

from functools import reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from fairjax.errors import InputError

SHORT = 4  # a reduction over at most this many entries is written out, which a CPU runs many times faster


def check_alike(**arrays: Array) -> None:
    """The arrays have one shape, with rows on the first axis and at least one more axis."""
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) > 1 or len(shapes.pop()) < 2:
        found = " and ".join(f"{name} has shape {array.shape}" for name, array in arrays.items())
        raise InputError(f"expected the same shape (rows, columns), but {found}")


def broadcast_like(name: str, value: ArrayLike, like: Array) -> Array:
    """`value` in the shape of `like`."""
    try:
        return jnp.broadcast_to(value, like.shape)
    except ValueError:
        raise InputError(f"{name} has shape {jnp.shape(value)}, which does not broadcast to {like.shape}") from None


def sum_per_row(values: Array) -> Array:
    flat = values.reshape(len(values), -1)
    return sum_down(flat.T) if flat.shape[1] <= SHORT else flat.sum(axis=1)


def sum_down(values: Array) -> Array:
    """The sum over the first axis."""
    return reduce(jnp.add, values) if len(values) <= SHORT else values.sum(axis=0)


def below_top(logits: Array) -> Array:
    """`logits` less their maximum over the first axis, as a constant."""
    top = reduce(jnp.maximum, logits) if len(logits) <= SHORT else logits.max(axis=0)
    return logits - jax.lax.stop_gradient(top)[None]


def log_softmax_down(logits: Array) -> Array:
    """Over the first axis, so that each reduction runs along whole rows of memory."""
    shifted = below_top(logits)
    return shifted - jnp.log(sum_down(jnp.exp(shifted)))[None]


def softmax_down(logits: Array) -> Array:
    weights = jnp.exp(below_top(logits))
    return weights / sum_down(weights)[None]
