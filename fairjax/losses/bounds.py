"""The variational bounds of Rodríguez-Gálvez, Thobaben and Skoglund, for a Gaussian encoder p(y|x)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar, ScalarLike

from fairjax.errors import InputError
from fairjax.losses.shapes import broadcast_like, check_alike, sum_per_row


@jax.jit
def gaussian_kl(mean: Float[Array, "n d"], log_var: Float[Array, "..."]) -> Float[Array, " n"]:
    """KL(N(mean, exp(log_var)) ‖ N(0, I)) for each row. Its mean bounds I(X;Y) from above (eq. 7)."""
    check_alike(mean=mean)
    spread = broadcast_like("log_var", jnp.expm1(log_var) - log_var, mean)
    return 0.5 * sum_per_row(mean**2 + spread)


@jax.jit
def mixture_kl(mean: Float[Array, "n d"], log_var: ScalarLike) -> Float[Array, " n"]:
    """The same against the batch's own mixture of Gaussians, by the pairwise bound of the nonlinear IB."""
    check_alike(mean=mean)
    if jnp.ndim(log_var):
        raise InputError(f"mixture_kl needs one scalar log_var, but it has shape {jnp.shape(log_var)}")
    pairwise_kl = 0.5 * squared_distances(mean) / jnp.exp(log_var)
    return -jnp.log(jnp.mean(jnp.exp(-pairwise_kl), axis=1))  # a row's own term is 1, so the mean cannot underflow


@jax.jit
def cfb_loss(
    mean: Float[Array, "n d"], log_var: Float[Array, "..."], log_likelihood: Float[Array, " n"], beta: ScalarLike
) -> Scalar:
    """Upper bound on I(X;Y) − beta·I(T;Y|S), up to a constant (eq. 11). `log_likelihood` is log q(t|s,y)."""
    return lagrangian(gaussian_kl(mean, log_var), log_likelihood, beta)


@jax.jit
def cpf_loss(
    mean: Float[Array, "n d"], log_var: Float[Array, "..."], log_likelihood: Float[Array, " n"], gamma: ScalarLike
) -> Scalar:
    """Upper bound on I(X;Y) − gamma·I(X;Y|S), up to a constant (eq. 10). `log_likelihood` is log q(x|s,y)."""
    return lagrangian(gaussian_kl(mean, log_var), log_likelihood, gamma)


def lagrangian(kl: Float[Array, " n"], log_likelihood: Float[Array, " n"], multiplier: ScalarLike) -> Scalar:
    """The form that every variational method shares."""
    if log_likelihood.shape != kl.shape:
        raise InputError(f"log_likelihood has shape {log_likelihood.shape}; it needs one value a row, {kl.shape}")
    if jnp.ndim(multiplier):
        raise InputError(f"the multiplier has shape {jnp.shape(multiplier)}; pass a scalar, and vmap over several")
    return kl.mean() - multiplier * log_likelihood.mean()


def squared_distances(points: Float[Array, "n d"]) -> Float[Array, "n n"]:
    points = points.reshape(len(points), -1)
    if points.shape[1] <= 8:  # exact, and one fused pass
        return sum(((column[:, None] - column[None, :]) ** 2 for column in points.T), jnp.zeros((), points.dtype))
    points = points - points.mean(axis=0, keepdims=True)
    products = jnp.matmul(points, points.T, precision="highest")
    norms = jnp.diagonal(products)
    return jnp.maximum(norms[:, None] + norms[None, :] - 2 * products, 0)
