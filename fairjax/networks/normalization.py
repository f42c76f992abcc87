"""Batch normalisation and the ReLU after it as one layer, for arrays laid out (..., channels, rows)."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Activations = Float[Array, "... channels n"]
Channels = Float[Array, " channels"]

MOMENTUM, EPSILON = 0.9, 1e-5  # PyTorch's defaults


class NormalizedReLU(nn.Module):
    """Batch normalisation, then a ReLU that is cut off at `ceiling`."""

    ceiling: float = 6.0

    @nn.compact
    def __call__(self, x: Activations, train: bool) -> Activations:
        channels = x.shape[-2:-1]
        scale = self.param("scale", nn.initializers.ones, channels)
        bias = self.param("bias", nn.initializers.zeros, channels)
        mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        var = self.variable("batch_stats", "var", jnp.ones, channels)
        if not train:
            return jnp.clip(_affine(x, scale, bias, mean.value, var.value), 0, self.ceiling)
        moments = _moments(jax.lax.stop_gradient(x))
        for running, now in zip((mean, var), moments, strict=True):
            running.value = MOMENTUM * running.value + (1 - MOMENTUM) * now
        return _normalized_relu(self.ceiling, x, scale, bias, *moments)


def _along(values: Channels, x: Activations) -> Array:
    return values.reshape(*[1] * (x.ndim - 2), -1, 1)


def _average(x: Activations) -> Channels:
    return x.mean(axis=-1).reshape(-1, x.shape[-2]).mean(axis=0)


def _moments(x: Activations) -> tuple[Channels, Channels]:
    mean = _average(x)
    return mean, _average(jnp.square(x - _along(mean, x)))


def _affine(x: Activations, scale: Channels, bias: Channels, mean: Channels, var: Channels) -> Activations:
    gain = scale * jax.lax.rsqrt(var + EPSILON)
    return x * _along(gain, x) + _along(bias - mean * gain, x)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _normalized_relu(ceiling: float, x: Activations, *channels: Channels) -> Activations:
    """Its gradient for `x` includes the paths through the moments, in fewer passes over memory than autodiff takes."""
    return jnp.clip(_affine(x, *channels), 0, ceiling)


def _forward(ceiling: float, x: Activations, *channels: Channels) -> tuple[Activations, tuple[Array, ...]]:
    return _normalized_relu(ceiling, x, *channels), (x, *channels)


def _backward(ceiling: float, saved: tuple[Array, ...], g: Activations) -> tuple[Array | None, ...]:
    x, scale, _, mean, var = saved
    before, inverse = _affine(*saved), jax.lax.rsqrt(var + EPSILON)
    g, centred = jnp.where((before > 0) & (before < ceiling), g, 0), x - _along(mean, x)
    shift, slope = _average(g), _average(g * centred) * inverse
    gradient = _along(scale * inverse, x) * (g - _along(shift, x) - centred * _along(slope * inverse, x))
    count = x.size // len(scale)
    return gradient, count * slope, count * shift, None, None


_normalized_relu.defvjp(_forward, _backward)
