"""Two ways to solve with the objective's Hessian H: by its Cholesky factor, or by products with it alone.

Both take each row's `curvature` in its logits (k, k, n), z (d, n), and the l2 term's curvature `ridge` (d, 1), and both
scale H by its diagonal. Shifting several classes alike has next to no curvature. That direction is taken out of the l2
term too and given unit curvature after scaling, which changes a solution only by such a shift.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Float

from fairjax.adversary.logistic import Coefficients
from fairjax.kernels.factors import inverse_factor
from fairjax.kernels.products import dot
from fairjax.losses.rows import ratio, reciprocal

MOST_PRODUCTS = 2000  # in one matrix-free solve
FIXED_PRODUCTS = 32  # in one whose length must be known; whitened features need about half as many


class Dense(NamedTuple):
    inverse_factor: Float[Array, "m m"]
    scale: Coefficients

    @classmethod
    def of(cls, curvature: Array, z: Array, ridge: Array) -> Self:
        d, k = len(z), len(curvature)
        if k == 1:
            hessian = dot(z * curvature[0], z.T) + jnp.diag(ridge[:, 0])
        else:
            hessian = jnp.einsum("kln,an,bn->akbl", curvature, z, z, precision="highest")
            hessian += jnp.diag(ridge[:, 0])[:, None, :, None] * (jnp.eye(k, dtype=z.dtype) - 1 / k)[None, :, None, :]
            shift = _shift(jnp.diagonal(hessian.reshape(d * k, d * k)).reshape(d, k))
            hessian += jnp.eye(d, dtype=z.dtype)[:, None, :, None] * shift[:, :, None, None] * shift[None, None]
        hessian, identity = hessian.reshape(d * k, d * k), jnp.eye(d * k, dtype=z.dtype)
        scale = jax.lax.rsqrt(jnp.diagonal(hessian))
        scaled = hessian * scale[:, None] * scale[None, :] + 4 * jnp.finfo(z.dtype).eps * identity
        return cls(inverse_factor(scaled), scale.reshape(d, k))

    def solve(self, z: Array, right: Coefficients) -> tuple[Coefficients, Array]:
        """H⁻¹·right, and whether it can be trusted at this precision."""
        inverse = self.inverse_factor
        solution = self.scale * dot(dot(inverse, (self.scale * right).ravel()), inverse).reshape(right.shape)
        return solution, jnp.all(jnp.diagonal(inverse) ** -2 > 1000 * jnp.finfo(z.dtype).eps)


class MatrixFree(NamedTuple):
    """Conjugate gradients, in memory of the order of z's own."""

    curvature: Float[Array, "k k n"]
    ridge: Float[Array, "d 1"]
    shift: Coefficients
    scale: Coefficients

    @classmethod
    def of(cls, curvature: Array, z: Array, ridge: Array) -> Self:
        k = len(curvature)
        diagonal = dot(z**2, jnp.diagonal(curvature)) + ridge * (1 - 1 / k if k > 1 else 1)
        shift = _shift(diagonal) * (k > 1)
        return cls(curvature, ridge, shift, jax.lax.rsqrt(diagonal + shift**2))

    def solve(self, z: Array, right: Coefficients) -> tuple[Coefficients, Array]:
        def scaled_product(u: Coefficients) -> Coefficients:
            v = self.scale * u
            centred = v - v.mean(axis=1, keepdims=True) if v.shape[1] > 1 else v
            through_rows = dot(z, jnp.sum(self.curvature * dot(v.T, z)[None], axis=1).T)
            along_shift = self.shift * jnp.sum(self.shift * v, axis=1, keepdims=True)
            return self.scale * (through_rows + self.ridge * centred + along_shift)

        eps, unit = float(jnp.finfo(z.dtype).eps), reciprocal(jnp.abs(self.scale * right).max())
        target = self.scale * right * unit  # or its squares might underflow
        solution = self.iterate(scaled_product, target, eps**0.75)
        missed = jnp.linalg.norm(scaled_product(solution) - target)
        return self.scale * ratio(solution, unit), missed <= eps**0.3 * jnp.linalg.norm(target)

    @staticmethod
    def iterate(product: Callable[[Array], Array], target: Array, tolerance: float) -> Array:
        return cg(product, target, tol=tolerance, maxiter=MOST_PRODUCTS)[0]


class FixedMatrixFree(MatrixFree):
    """The same in a fixed number of products, of which those past the tolerance change nothing."""

    @staticmethod
    def iterate(product: Callable[[Array], Array], target: Array, tolerance: float) -> Array:
        def step(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            solution, residual, direction = carry
            square, image = jnp.sum(residual**2), product(direction)
            size = jnp.where(square > enough, ratio(square, jnp.sum(direction * image)), 0)
            residual -= size * image
            return solution + size * direction, residual, residual + ratio(jnp.sum(residual**2), square) * direction

        enough = tolerance**2 * jnp.sum(target**2)
        return jax.lax.fori_loop(0, FIXED_PRODUCTS, step, (jnp.zeros_like(target), target, target))[0]


def _shift(diagonal: Coefficients) -> Coefficients:
    """For each feature, the vector whose outer product gives a shift of all classes its curvature."""
    return diagonal * jax.lax.rsqrt(diagonal.sum(axis=1, keepdims=True))
