"""Fully connected networks."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from fairjax.kernels.products import affine, pinned, prelu
from fairjax.kernels.relu_block import relu_block, training_relu_block
from fairjax.networks.batch_norm import NormalizedProduct

xavier = nn.initializers.xavier_normal()


class MLP(nn.Module):
    """ReLU layers of the `hidden` widths, then a linear one. Layer i has `kernel{i}` (in, out) and `bias{i}`."""

    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, x: Float[Array, "n m"], train: bool = False) -> Float[Array, "n outputs"]:
        widths = (x.shape[1], *self.hidden, self.outputs)
        *layers, (kernel, bias) = [
            (
                self.param(f"kernel{i}", xavier, widths[i : i + 2]),
                self.param(f"bias{i}", nn.initializers.zeros, (width,)),
            )
            for i, width in enumerate(widths[1:])
        ]
        h = x.T  # rows last: about twice as fast on a CPU when the layers are narrow
        if not layers and train:
            return affine(kernel.T, bias, h).T
        if not layers:
            return (pinned(kernel.T) @ h + bias[:, None]).T
        for early_kernel, early_bias in layers[:-1]:
            h = nn.relu(pinned(early_kernel.T) @ h + early_bias[:, None])
        inner = pinned(jnp.vstack(layers[-1]).T)  # the bias is the weight of a constant input
        outer, h = pinned(kernel.T), jnp.vstack([h, jnp.ones_like(h[0])])
        return (training_relu_block(inner, outer, bias, h) if train else relu_block(inner, outer, h) + bias[:, None]).T


class NormalizedMLP(nn.Module):
    """Roy and Boddeti's encoder: linear layers with batch normalisation and a PReLU between them."""

    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, x: Float[Array, "n m"], train: bool = False) -> Float[Array, "n outputs"]:
        h = x.T
        for i, width in enumerate(self.hidden):
            kernel = self.param(f"kernel{i}", xavier, (len(h), width))
            h = NormalizedProduct(name=f"BatchNorm_{i}")(kernel.T, h, train)
            h = PReLU(name=f"PReLU_{i}")(h)
        return MLP((), self.outputs, name="last")(h.T, train)


class PReLU(nn.Module):
    @nn.compact
    def __call__(self, h: Array) -> Array:
        slope = self.param("negative_slope", nn.initializers.constant(0.25, jnp.float32), ())
        return prelu(h, slope)
