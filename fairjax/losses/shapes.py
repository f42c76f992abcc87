"""Shape checks. They run while tracing, so they cost nothing in a compiled program."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from fairjax.errors import InputError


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
    return values.reshape(len(values), -1).sum(axis=1)
