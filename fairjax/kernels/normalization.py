"""Batch normalisation merged with the step before or after it, for arrays laid out (..., channels, rows)."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from fairjax.kernels.dtypes import floats
from fairjax.kernels.products import affine, cross, dot, sum_rows
from fairjax.kernels.rules import with_gradient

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


def normalized_relu(x: Activations, scale: Channels, bias: Channels, ceiling: float) -> Activations:
    """Normalised by its own moments and cut off at 0 and `ceiling`, with a gradient in fewer passes than autodiff's."""
    return with_gradient(partial(_relu_forward, ceiling), partial(_relu_backward, ceiling))(x, scale, bias)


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


def prelu(h: Array, slope: Scalar) -> Array:
    """`h` where it is positive, and `slope` times `h` elsewhere."""
    return _prelu(h, slope)


def _prelu_backward(saved: tuple[Array, Scalar], g: Array) -> tuple[Array, Scalar]:
    h, slope = saved
    return jnp.where(h >= 0, g, slope * g), sum_rows(jnp.minimum(h, 0) * g).sum()


_prelu = with_gradient(lambda h, slope: (jnp.where(h >= 0, h, slope * h), (h, slope)), _prelu_backward)


def _along(values: Channels, x: Activations) -> Array:
    return values.reshape(*[1] * (x.ndim - 2), -1, 1)


def _average(x: Activations) -> Channels:
    return x.mean(axis=-1).reshape(-1, x.shape[-2]).mean(axis=0)


def _relu_forward(ceiling: float, x: Activations, scale: Channels, bias: Channels) -> tuple[Array, tuple[Array, ...]]:
    saved = (x, scale, bias, *moments(x))
    return jnp.clip(normalized(*saved), 0, ceiling), saved


def _relu_backward(ceiling: float, saved: tuple[Array, ...], g: Activations) -> tuple[Array, ...]:
    x, scale, _, mean, var = saved
    before, inverse = normalized(*saved), jax.lax.rsqrt(var + EPSILON)
    g, centred = jnp.where((before > 0) & (before < ceiling), g, 0), x - _along(mean, x)
    shift, slope = _average(g), _average(g * centred) * inverse
    gradient = _along(scale * inverse, x) * (g - _along(shift, x) - centred * _along(slope * inverse, x))
    count = x.size // len(scale)
    return gradient, count * slope, count * shift
