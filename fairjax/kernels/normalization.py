"""Batch normalisation, alone or folded into the product before it, for arrays laid out (..., channels, rows)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fairjax.kernels.dtypes import floats
from fairjax.kernels.products import affine, cross, dot, sum_rows

Activations = Float[Array, "... channels n"]
Channels = Float[Array, " channels"]

EPSILON = 1e-5  # PyTorch's default
MOST_FOLDED = 32  # inputs; with more, their covariance costs more than the passes over the outputs that it saves


def moments(x: Activations) -> tuple[Channels, Channels]:
    """The mean and the variance of each channel."""
    (x,) = floats(x)
    mean = _average(x)
    return mean, _average(jnp.square(x - _along(mean, x)))


def normalized(x: Activations, scale: Channels, bias: Channels, mean: Channels, var: Channels) -> Activations:
    gain = scale * jax.lax.rsqrt(var + EPSILON)
    return x * _along(gain, x) + _along(bias - mean * gain, x)


def normalized_product(
    matrix: Float[Array, "k m"], x: Float[Array, "m n"], scale: Channels, bias: Channels
) -> tuple[Float[Array, "k n"], tuple[Channels, Channels]]:
    """`matrix @ x` normalised by its own moments, and those.

    They follow from the moments of x, so the normalisation folds into the matrix. Where x is the data, all the models
    of a sweep share that work.
    """
    matrix, x = floats(matrix, x)
    if len(x) > MOST_FOLDED:
        product = matrix @ x
        return normalized(product, scale, bias, *moments(product)), moments(product)
    mean = sum_rows(x) / x.shape[1]
    centred = x - mean[:, None]
    var = jnp.maximum(jnp.sum(dot(matrix, cross(centred, centred)) * matrix, axis=1) / x.shape[1], 0)
    gain = scale * jax.lax.rsqrt(var + EPSILON)
    return affine(matrix * gain[:, None], bias, centred), (dot(matrix, mean), var)


def _along(values: Channels, x: Activations) -> Array:
    return values.reshape(*[1] * (x.ndim - 2), -1, 1)


def _average(x: Activations) -> Channels:
    return x.mean(axis=-1).reshape(-1, x.shape[-2]).mean(axis=0)
