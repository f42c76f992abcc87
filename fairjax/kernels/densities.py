"""Gaussian densities on a grid, whose gradient is one pass along the rows."""

import math
from functools import partial

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fairjax.kernels.products import add_up, pinned
from fairjax.kernels.rules import with_gradient


def densities(grid: np.ndarray, mean: Float[Array, " n"]) -> Float[Array, "nodes n"]:
    """The density of N(mean, 1) at each node of the grid."""
    return with_gradient(partial(_forward, grid), partial(_backward, grid))(mean)


def _forward(grid: np.ndarray, mean: Array) -> tuple[Array, tuple[Array, Array]]:
    values = pinned(jnp.exp(-((grid[:, None] - mean[None]) ** 2 + math.log(2 * math.pi)) / 2))
    return values, (mean, values)


def _backward(grid: np.ndarray, saved: tuple[Array, Array], g: Array) -> tuple[Array]:
    mean, values = saved
    return (add_up(row * (node - mean) for node, row in zip(grid, g * values, strict=True)),)
