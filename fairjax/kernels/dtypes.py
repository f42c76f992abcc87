"""The precision that arithmetic is done in."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from fairjax.errors import InputError


def floats(*values: Any) -> tuple[Array, ...]:
    """Each as an array of float32 or wider, so that no sum is accumulated in half precision."""
    return tuple(map(_float, values))


def _float(value: Any) -> Array:
    array = jnp.asarray(value)
    if jnp.iscomplexobj(array):
        raise InputError(f"expected real numbers, but an array of shape {array.shape} is {array.dtype}")
    if not jnp.issubdtype(array.dtype, jnp.floating):
        return 1.0 * array  # weakly typed, so that it takes the precision of what it is combined with
    return array if array.dtype.itemsize >= 4 else array.astype(jnp.float32)


def root_precision(log_var: Array) -> Array:
    """The root of 1/σ, kept finite. Multiplying by it twice overflows only where the result does."""
    return jnp.exp(jnp.minimum(-log_var / 4, math.log(jnp.finfo(log_var.dtype).max) - 1))
