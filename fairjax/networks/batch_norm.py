"""Layers with batch normalisation, for arrays laid out (..., channels, rows)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fairjax.kernels.normalization import (
    EPSILON,
    Activations,
    Channels,
    moments,
    normalized,
    normalized_product,
)

MOMENTUM = 0.9  # PyTorch's default


class _Normalized(nn.Module):
    @nn.nowrap
    def declare(self, channels: int) -> tuple[Channels, Channels, tuple[nn.Variable, nn.Variable]]:
        """The scale, the bias, and the running mean and variance."""
        scale = self.param("scale", nn.initializers.ones, (channels,))
        bias = self.param("bias", nn.initializers.zeros, (channels,))
        mean = self.variable("batch_stats", "mean", jnp.zeros, (channels,))
        return scale, bias, (mean, self.variable("batch_stats", "var", jnp.ones, (channels,)))

    @nn.nowrap
    def follow(self, running: tuple[nn.Variable, nn.Variable], batch: tuple[Channels, Channels]) -> None:
        for average, now in zip(running, batch, strict=True):
            average.value = (MOMENTUM * average.value + (1 - MOMENTUM) * now).astype(average.value.dtype)


class NormalizedReLU(_Normalized):
    """Batch normalisation, then a ReLU that is cut off at `ceiling`."""

    ceiling: float = 6.0

    @nn.compact
    def __call__(self, x: Activations, train: bool) -> Activations:
        scale, bias, (mean, var) = self.declare(x.shape[-2])
        used = moments(x) if train else (mean.value, var.value)
        if train:
            self.follow((mean, var), used)
        return jnp.clip(normalized(x, scale, bias, *used), 0, self.ceiling)


class NormalizedProduct(_Normalized):
    """Batch normalisation of `matrix @ x`."""

    @nn.compact
    def __call__(self, matrix: Float[Array, "k m"], x: Float[Array, "m n"], train: bool) -> Float[Array, "k n"]:
        scale, bias, (mean, var) = self.declare(len(matrix))
        if not train:
            gain = jax.lax.rsqrt(var.value + EPSILON) * scale
            return (matrix @ x - mean.value[:, None]) * gain[:, None] + bias[:, None]
        output, batch = normalized_product(matrix, x, scale, bias)
        self.follow((mean, var), batch)
        return output
