"""What the channel Y = μ + N(0, I) tells about a label, in closed form.

Y is rounded to a grid of cells. A row's chance of each cell is then known, and so is the joint distribution of the cell
and any label over a batch. The best predictor of the label is read off that table: no noise is sampled, and there is no
adversary to train or to fool.
"""

import math
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

Cells = tuple[Float[Array, "cells n"], ...]  # factors whose outer product is each row's chance of each cell

MARGIN = 2.5  # the grid reaches this many σ beyond the means
SCATTERED_CELLS = 256  # above two dimensions a full grid is too large
EMPTY = 1e-3  # added to a cell's share of the rows where it divides
RARE = 1e-2  # the same for a category's share


def soft_cells(mean: Float[Array, "n d"], radius: float) -> Cells:
    """For means within ±radius on every axis."""
    if mean.shape[1] > 2:
        centres = _scattered(mean.shape[1]) * (radius + 1)
        return (jax.nn.softmax(centres @ mean.T - (centres**2).sum(axis=1, keepdims=True) / 2, axis=0),)
    grid = np.arange(-radius - MARGIN, radius + MARGIN + 0.5, dtype=np.float32)  # at a step of σ, densities sum to 1
    # The log-density as a matrix product with (1, μ, μ²), whose gradient is much faster than a broadcast's.
    terms = np.stack([-(grid**2 + math.log(2 * math.pi)) / 2, grid, np.full_like(grid, -0.5)], axis=1)
    return tuple(jnp.exp(jnp.matmul(terms, jnp.stack([mu**0, mu, mu**2]), precision="highest")) for mu in mean.T)


def cell_sums(cells: Cells, values: Float[Array, "k n"]) -> Float[Array, "k cells"]:
    """The expected sum, over the rows that fall in each cell, of each row of `values`."""
    *firsts, last = cells
    spread = values
    for factor in firsts:
        spread = (spread[:, None, :] * factor[None]).reshape(-1, values.shape[1])
    return (last @ spread.T).T.reshape(len(values), -1)


def leakage(cells: Cells, s: Float[Array, "n c"], stratum: Float[Array, " n"]) -> Scalar:
    """A quarter of the χ² distance between a group and the others, averaged over groups, among the rows of a stratum.

    For two groups of one size this bounds the squared total variation. What sampling alone adds is subtracted, or small
    batches would push the means together whether or not they leak.
    """
    members = s.T * stratum[None, :]
    sums, sizes, rows = cell_sums(cells, members), members.sum(axis=1, keepdims=True), jnp.maximum(stratum.sum(), 2)
    pooled = sums.sum(axis=0, keepdims=True) / rows
    variance = (cell_sums(tuple(factor**2 for factor in cells), stratum[None]) - rows * pooled**2) / (rows - 1)
    comparable = (sizes > 0) & (sizes < stratum.sum())
    own, others = jnp.maximum(sizes, 1), jnp.maximum(rows - sizes, 1)
    squares = (sums / own - (rows * pooled - sums) / others) ** 2 - variance * (1 / own + 1 / others)
    return jnp.sum(comparable * squares / (pooled + EMPTY)) / (4 * jnp.maximum(comparable.sum(), 1))


def class_losses(cells: Cells, t: Float[Array, "n k"]) -> tuple[Scalar, Scalar]:
    """The log-loss of the best classifier, and its error rate with near-ties smoothed."""
    joint = cell_sums(cells, t.T) / len(t) + 1e-6
    log_posterior = jnp.log(joint / joint.sum(axis=0, keepdims=True))
    decision = jax.lax.stop_gradient(jax.nn.softmax(4 * log_posterior, axis=0))
    return -jnp.sum(joint * log_posterior), 1 - jnp.sum(joint * decision)


def unexplained(cells: Cells, t: Float[Array, "n 1"]) -> Scalar:
    """1 − R² of the best regression."""
    centred = t[:, 0] - t.mean()
    share, total = cell_sums(cells, jnp.stack([jnp.ones_like(centred), centred])) / len(t)
    return 1 - jnp.sum(total**2 / (share + 1e-6)) / (jnp.mean(centred**2) + 1e-12)


def linearly_unexplained(mean: Float[Array, "n d"], t: Float[Array, "n k"]) -> Scalar:
    """1 − R² of the best linear regression of t on Y, over all the columns of t."""
    dim, both = mean.shape[1], jnp.vstack([mean.T, t.T])
    centred = both - both.mean(axis=1, keepdims=True)
    covariance = centred @ centred.T / len(mean)
    cross = covariance[:dim, dim:]
    explained = jnp.sum(jnp.linalg.solve(covariance[:dim, :dim] + jnp.eye(dim), cross) * cross)
    return 1 - explained / (jnp.trace(covariance[dim:, dim:]) + 1e-12)


def table_kept(mean: Float[Array, "n d"], indicators: Float[Array, "k n"], column: np.ndarray) -> Scalar:
    """How much of a table a linear model recovers from Y: the sum over columns of the root of each one's inertia.

    The inertia is that of correspondence analysis. The root favours what many columns share over copying one of them,
    and what they share is what tells most about a column that the table lacks.
    """
    centred, count = mean.T - mean.T.mean(axis=1, keepdims=True), column.max() + 1
    covariance = centred @ centred.T / len(mean) + jnp.eye(len(centred))
    # One product gives both moments. With fewer than four rows it would take a slow path on a CPU.
    moments = jnp.vstack([centred, jnp.ones((2, len(mean)))]) @ indicators.T / len(mean)
    cross, share = moments[:-2], moments[-1]
    inertia = jnp.sum(jnp.linalg.solve(covariance, cross) * cross, axis=0) / (share + RARE)
    return jnp.sqrt(jax.ops.segment_sum(inertia, column, count) + 1e-3).sum() / (2 * math.sqrt(count))


@cache
def _scattered(dim: int) -> np.ndarray:
    """Evenly spread points of the cube [−1, 1]^dim."""
    from scipy.stats import qmc  # slow to import

    return (2 * qmc.Sobol(dim, scramble=False).random(SCATTERED_CELLS) - 1).astype(np.float32)
