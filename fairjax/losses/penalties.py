"""Penalties on what a representation tells about the group."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar, ScalarLike

from fairjax.errors import InputError
from fairjax.losses.bounds import squared_distances
from fairjax.losses.likelihoods import categorical_log_likelihood
from fairjax.losses.shapes import below_top, check_alike, log_softmax_down, sum_down


@jax.jit
def ce_penalty(logits: Float[Array, "n c"], s: Float[Array, "n c"]) -> Float[Array, " n"]:
    """Minus the adversary's cross-entropy for each row: low when the adversary is wrong (Xie et al.)."""
    return categorical_log_likelihood(logits, s)


@jax.jit
def entropy_penalty(logits: Float[Array, "n c"]) -> Float[Array, " n"]:
    """Cross-entropy from the uniform distribution to the adversary's: lowest when it cannot tell (Roy and Boddeti)."""
    check_alike(logits=logits)
    return _from_uniform(1.0 * logits.T)


@jax.custom_jvp
def _from_uniform(logits: Float[Array, "c n"]) -> Float[Array, " n"]:
    return -sum_down(log_softmax_down(logits)) / len(logits)


@_from_uniform.defjvp
def _from_uniform_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # The derivative is p − 1/c. Training drives it to zero, where subtracting the two would leave only rounding error.
    excess = jnp.expm1(below_top(primals[0]))
    slope = (excess - sum_down(excess)[None] / len(excess)) / sum_down(1 + excess)[None]
    return _from_uniform(*primals), sum_down(slope * tangents[0])


@jax.jit
def mmd_penalty(y: Float[Array, "n d"], s: Float[Array, "n c"], bandwidth: ScalarLike = 1.0) -> Scalar:
    """Squared maximum mean discrepancy under a Gaussian kernel, summed over the pairs of groups in the batch."""
    if s.ndim != 2 or len(s) != len(y):
        raise InputError(f"s must be one-hot with a row for each row of y, but they have {s.shape} and {y.shape}")
    kernel = jnp.exp(-squared_distances(y) / (2 * bandwidth**2))
    sizes = s.sum(axis=0, keepdims=True)
    averages = s / jnp.maximum(sizes, 1)
    between = averages.T @ kernel @ averages
    return jnp.sum(sizes > 0) * jnp.trace(between) - between.sum()
