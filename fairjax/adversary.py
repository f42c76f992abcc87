"""The optimal logistic regression as a differentiable function of its inputs.

Arrays inside are laid out with rows last, which is the fast way round when there are few features and classes.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float, Scalar, ScalarLike

from fairjax.errors import InputError
from fairjax.losses.shapes import below_top, softmax_down, sum_down

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # jaxopt warns that it is unmaintained; `jax.lax.custom_root` could replace it
    import jaxopt.base
    import jaxopt.implicit_diff

__all__ = ["SolverInfo", "optimal_logistic", "whiten"]

_dot = partial(jnp.matmul, precision="highest")
Weights = Float[Array, "d c"]


class SolverInfo(NamedTuple):
    """Whether the weights, and so their gradient, can be trusted, and how many Newton steps they took."""

    converged: Array
    steps: Array


@partial(jax.jit, static_argnames="max_steps")
def _solve(z: Array, s: Array, l2: ScalarLike, init: Weights, max_steps: int) -> tuple[Weights, SolverInfo]:
    return _argmin(max_steps, init, z.T, s.T, jnp.asarray(l2, z.dtype))


def optimal_logistic(
    z: Float[Array, "n d"],
    s: Float[Array, "n c"],
    l2: ScalarLike = 1.0,
    init: Weights | None = None,
    *,
    max_steps: int = 100,
) -> tuple[Weights, SolverInfo]:
    """The W that minimises −Σᵢ sᵢᵀ log softmax(Wᵀzᵢ) + l2·‖W‖², differentiable in reverse mode in `z`, `s` and `l2`.

    No intercept is added: append a column of ones to `z` for one. `init` is a warm start, such as the last batch's
    weights; it changes the number of steps and not the answer.
    """
    z, s = jnp.asarray(z), jnp.asarray(s)
    if z.ndim != 2 or s.ndim != 2 or len(z) != len(s) or s.shape[1] < 2:
        raise InputError(f"expected z (n, d) and one-hot s (n, c) with c >= 2, but they have {z.shape} and {s.shape}")
    if not isinstance(l2, jax.core.Tracer) and not 0 < float(l2) < float("inf"):  # type: ignore[arg-type]
        raise InputError(f"l2 must be positive, or separable rows have no optimum; it is {l2}")
    shape, dtype = (z.shape[1], s.shape[1]), jnp.promote_types(z.dtype, jnp.float32)
    init = jnp.zeros(shape, dtype) if init is None else jnp.asarray(init, dtype)
    if init.shape != shape:
        raise InputError(f"init has shape {init.shape}, but the weights have {shape}")
    return _solve(z.astype(dtype), s.astype(dtype), l2, init, max_steps)


@jax.jit
def whiten(z: Float[Array, "n d"]) -> Float[Array, "n d"]:
    """`z` with zero mean and unit covariance over the batch.

    Without this an encoder escapes the regularised adversary by shrinking the direction that tells the groups apart.
    """
    centred = z.T - z.T.mean(axis=1, keepdims=True)
    scaled = centred * jax.lax.rsqrt(jnp.mean(centred**2, axis=1, keepdims=True) + 1e-12)
    identity = jnp.eye(len(scaled), dtype=scaled.dtype)
    factor = jnp.linalg.cholesky(_dot(scaled, scaled.T) / len(z) + 1e-5 * identity)
    return _dot(solve_triangular(factor, identity, lower=True), scaled).T


def _others(values: Float[Array, "c n"]) -> Float[Array, "c n"]:
    """For each class the sum over the other classes: 1 − p without cancellation."""
    return values[::-1] if len(values) == 2 else _dot(1 - jnp.eye(len(values), dtype=values.dtype), values)


def _objective(weights: Weights, z: Array, s: Array, l2: Scalar) -> Scalar:
    shifted = below_top(_dot(weights.T, z))
    # log1p of the smaller terms alone keeps a tiny loss, as on separable rows, from rounding to zero.
    rest = sum_down(jnp.where(shifted < 0, jnp.exp(shifted), 0)) + (sum_down((shifted == 0).astype(z.dtype)) - 1)
    return jnp.sum(s * (jnp.log1p(rest)[None, :] - shifted)) + l2 * jnp.sum(weights**2)


def _gradient(weights: Weights, z: Array, s: Array, l2: Scalar) -> Weights:
    logits, total, classes = _dot(weights.T, z), sum_down(s)[None], len(s)
    p = softmax_down(logits)
    # Tiny logits would round away in p, so there p − s is summed in two parts: p − 1/c by its series, and 1/c − s.
    tiny = jnp.abs(logits).max() < 1e-2
    excess = jnp.where(tiny, logits, 0)
    excess *= 1 + excess * (1 / 2 + excess * (1 / 6 + excess * (1 / 24 + excess / 120)))
    above_even = (excess - sum_down(excess)[None] / classes) / sum_down(1 + excess)[None]
    residual = jnp.where(tiny, total * above_even, p * _others(s) - s * _others(p))
    return _dot(z, residual.T) + tiny * _dot(z, (total - classes * s).T) / classes + 2 * l2 * weights


def _centre(weights: Weights) -> Weights:
    return weights - weights.mean(axis=1, keepdims=True)


def _hessian_solve(weights: Weights, z: Array, s: Array, l2: Scalar, right: Weights) -> tuple[Weights, Scalar]:
    """H⁻¹·right, up to a shift of all classes alike, and the smallest pivot. The optimum sums to zero over classes.

    Such a shift changes no probability, so that direction has next to no curvature. It is taken out of
    the l2 term too and given unit curvature after H is scaled by its diagonal, which keeps float32 accurate.
    """
    (d, c), dtype = weights.shape, weights.dtype
    p = softmax_down(_dot(weights.T, z))
    same_class, same_feature = jnp.eye(c, dtype=dtype), jnp.eye(d, dtype=dtype)
    weighted = p * sum_down(s)[None]
    curvature = weighted[:, None, :] * jnp.where(same_class[:, :, None] > 0, _others(p)[None], -p[None])
    hessian = jnp.einsum("kln,abn->akbl", curvature, z[:, None, :] * z[None, :, :], precision="highest")
    hessian += 2 * l2 * jnp.einsum("ab,kl->akbl", same_feature, same_class - 1 / c)
    scale = jnp.sqrt(jnp.einsum("akak->ak", hessian))
    shift = scale / jnp.linalg.norm(scale, axis=1, keepdims=True)
    scaled = hessian / jnp.einsum("ak,bl->akbl", scale, scale) + jnp.einsum(
        "ab,ak,bl->akbl", same_feature, shift, shift
    )
    factor = jnp.linalg.cholesky(scaled.reshape(d * c, d * c) + 4 * jnp.finfo(dtype).eps * jnp.eye(d * c, dtype=dtype))
    solution = cho_solve((factor, True), (right / scale).ravel()).reshape(d, c) / scale
    return solution, jnp.diagonal(factor).min() ** 2


class _State(NamedTuple):
    iter_num: Array
    error: Array
    value: Array
    pivot: Array


@dataclass(eq=False)
class _Newton(jaxopt.base.IterativeSolver):
    """Damped Newton. The problem is small and strongly convex, so a handful of steps solves it."""

    maxiter: int
    tol: float
    jit: bool = True
    unroll: bool = False
    verbose: bool = False
    implicit_diff: bool = False  # `_argmin` does it, to reuse the Hessian that is accurate in float32

    def init_state(self, weights: Weights, z: Array, s: Array, l2: Scalar) -> _State:
        infinity = jnp.asarray(jnp.inf, z.dtype)
        return _State(jnp.zeros((), jnp.int32), infinity, _objective(weights, z, s, l2), infinity)

    def optimality_fun(self, weights: Weights, z: Array, s: Array, l2: Scalar) -> Weights:
        return _gradient(weights, z, s, l2)

    def update(self, weights: Weights, state: _State, z: Array, s: Array, l2: Scalar) -> jaxopt.base.OptStep:
        gradient = self.optimality_fun(weights, z, s, l2)
        step, pivot = _hessian_solve(weights, z, s, l2, gradient)
        step = _centre(step)
        decrement = jnp.abs(jnp.vdot(gradient, step, precision="highest"))
        reach = jnp.abs(_dot(step.T, z)).max()

        def rejected(trial: tuple[Scalar, Scalar]) -> Array:
            size, value = trial  # a step that moves no logit by more than 1/2 always descends
            return (size * reach > 0.5) & ~(value <= state.value - 1e-4 * size * decrement) & (size > 1e-12)

        def attempt(size: Scalar) -> tuple[Scalar, Scalar]:
            return size, _objective(weights - size * step, z, s, l2)

        size, value = jax.lax.while_loop(rejected, lambda trial: attempt(trial[0] / 2), attempt(jnp.ones((), z.dtype)))
        # The decrement alone overlooks an absent group, whose logits matter little to the objective.
        error = jnp.maximum(jnp.sqrt(decrement / state.value), reach / (1 + jnp.abs(_dot(weights.T, z)).max()))
        moved = jnp.where(jnp.isfinite(value), weights - size * step, weights)
        return jaxopt.base.OptStep(moved, _State(state.iter_num + 1, error, value, pivot))


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _argmin(max_steps: int, init: Weights, z: Array, s: Array, l2: Scalar) -> tuple[Weights, SolverInfo]:
    eps = float(jnp.finfo(z.dtype).eps)
    init = _centre(init)
    start = jnp.where(_objective(init, z, s, l2) < s.sum() * jnp.log(len(s)), init, 0)  # unless zero is better
    solver = _Newton(max_steps, tol=eps**0.5)  # the error is measured before the last step, which squares it
    weights, state = solver.run(start, z, s, l2)
    return weights, SolverInfo((state.error <= solver.tol) & (state.pivot > 1000 * eps), state.iter_num)


def _argmin_forward(max_steps: int, init: Weights, *problem: Array) -> tuple[tuple[Weights, SolverInfo], Any]:
    weights, info = _argmin(max_steps, init, *problem)
    return (weights, info), (weights, *problem)


def _argmin_backward(max_steps: int, saved: Any, cotangents: Any) -> tuple[Array | None, ...]:
    weights, z, s, l2 = saved

    def solve(_: Any, right: Weights) -> Weights:
        # Left uncentred: the shift changes no gradient, and an absent group's huge entry would swamp the others.
        return _hessian_solve(weights, z, s, l2, _centre(right))[0]

    return None, *jaxopt.implicit_diff.root_vjp(_gradient, weights, (z, s, l2), cotangents[0], solve)


_argmin.defvjp(_argmin_forward, _argmin_backward)
