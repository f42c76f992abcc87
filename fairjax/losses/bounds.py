"""The variational bounds of Rodríguez-Gálvez, Thobaben and Skoglund, for a Gaussian encoder p(y|x)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar, ScalarLike

from fairjax.errors import InputError
from fairjax.kernels.distances import squared_distances
from fairjax.kernels.dtypes import floats, root_precision
from fairjax.kernels.products import dot
from fairjax.losses.rows import Weights, filled, masked, shares_of, weighted, weighted_mean
from fairjax.losses.shape_checks import broadcast_like, check_alike, check_scalar, sum_per_row


@jax.jit
def gaussian_kl(mean: Float[Array, "n d"], log_var: Float[Array, "..."]) -> Float[Array, " n"]:
    """KL(N(mean, exp(log_var)) ‖ N(0, I)) for each row. Its mean bounds I(X;Y) from above (eq. 7)."""
    mean, log_var = floats(mean, log_var)
    check_alike(mean=mean)
    return sum_per_row(mean / 2 * mean + broadcast_like("log_var", _kl_of_variance(log_var), mean))


@weighted
def mixture_kl(mean: Float[Array, "n d"], log_var: ScalarLike, *, weights: Weights = None) -> Float[Array, " n"]:
    """The same against the batch's own mixture of Gaussians, by the pairwise bound of the nonlinear IB.

    `weights` are those of the mixture, and a row of weight zero gets the value zero.
    """
    mean, log_var = floats(mean, log_var)
    check_alike(mean=mean)
    check_scalar("log_var", log_var)
    shares = shares_of(weights, mean)
    pairwise_kl = squared_distances(filled(weights, mean), root_precision(log_var)) / 2
    return -jnp.log(masked(weights, dot(jnp.exp(-pairwise_kl), shares), 1))  # its own term keeps a row's sum above 0


@weighted
def cfb_loss(
    mean: Float[Array, "n d"],
    log_var: Float[Array, "..."],
    log_likelihood: Float[Array, " n"],
    beta: ScalarLike,
    *,
    weights: Weights = None,
) -> Scalar:
    """Upper bound on I(X;Y) − beta·I(T;Y|S), up to a constant (eq. 11). `log_likelihood` is log q(t|s,y)."""
    return lagrangian(_masked_kl(mean, log_var, weights), log_likelihood, beta, weights)


@weighted
def cpf_loss(
    mean: Float[Array, "n d"],
    log_var: Float[Array, "..."],
    log_likelihood: Float[Array, " n"],
    gamma: ScalarLike,
    *,
    weights: Weights = None,
) -> Scalar:
    """Upper bound on I(X;Y) − gamma·I(X;Y|S), up to a constant (eq. 10). `log_likelihood` is log q(x|s,y)."""
    return lagrangian(_masked_kl(mean, log_var, weights), log_likelihood, gamma, weights)


def lagrangian(
    kl: Float[Array, " n"], log_likelihood: Float[Array, " n"], multiplier: ScalarLike, weights: Weights = None
) -> Scalar:
    """The form that every variational method shares."""
    log_likelihood, multiplier = floats(log_likelihood, multiplier)
    if log_likelihood.shape != kl.shape:
        raise InputError(f"log_likelihood has shape {log_likelihood.shape}; it needs one value a row, {kl.shape}")
    check_scalar("the multiplier", multiplier)
    fit = weighted_mean(log_likelihood, weights)
    return weighted_mean(kl, weights) - multiplier * jnp.where((multiplier == 0) & jnp.isinf(fit), 0, fit)


def _masked_kl(mean: Array, log_var: Array, weights: Weights) -> Float[Array, " n"]:
    mean, log_var = floats(mean, log_var)
    check_alike(mean=mean)
    if weights is not None:
        log_var = masked(weights, broadcast_like("log_var", log_var, mean))
    return gaussian_kl(masked(weights, mean), log_var)


def _kl_of_variance(x: Array) -> Array:
    """(exp(x) − 1 − x)/2, which near zero would be lost to rounding but for its series."""
    near = jnp.abs(x) < jnp.finfo(x.dtype).eps ** 0.2
    small, half = jnp.where(near, x, 0), jnp.expm1(x / 2)
    series = small**2 * (1 / 4 + small * (1 / 12 + small * (1 / 48 + small / 240)))
    return jnp.where(near, series, half * (half / 2 + 1) - jnp.where(x == jnp.inf, 0, x / 2))
