"""Positive definite matrices, factorised safely under `vmap`.

On a CPU, JAX shares out a stack of matrices among the threads of its pool, and the thread that asked waits for them.
If every thread asks at once, the program hangs. So all but tiny matrices take turns.
"""

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from fairjax.kernels.backend import on_cpu
from fairjax.kernels.products import dot

TINY_SIDE = 4  # JAX shares out no stack of less than 200,000 operations, which is thousands of these


@jax.custom_jvp
def inverse_factor(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """The inverse W of the Cholesky factor, so that W·matrix·Wᵀ = I. NaN if the matrix is not positive definite."""
    return (sequential_vmap(_inverse_factor) if on_cpu() and len(matrix) > TINY_SIDE else _inverse_factor)(matrix)


def solve_positive(matrix: Float[Array, "n n"], right: Float[Array, "n k"]) -> Float[Array, "n k"]:
    inverse = inverse_factor(matrix)
    return dot(inverse.T, dot(inverse, right))


def _inverse_factor(matrix: Array) -> Array:
    return solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix), dtype=matrix.dtype), lower=True)


@inverse_factor.defjvp
def _tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    inverse, (change,) = inverse_factor(*primals), tangents
    white = dot(dot(inverse, (change + change.T) / 2), inverse.T)
    return inverse, -dot(jnp.tril(white) - jnp.diag(jnp.diagonal(white)) / 2, inverse)
