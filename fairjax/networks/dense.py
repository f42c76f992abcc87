"""Fully connected networks."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from fairjax.networks.relu_block import relu_block, training_relu_block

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
        if not layers:
            return (kernel.T @ h + bias[:, None]).T
        for early_kernel, early_bias in layers[:-1]:
            h = nn.relu(early_kernel.T @ h + early_bias[:, None])
        inner = jnp.vstack(layers[-1]).T  # the bias is the weight of a constant input
        block = training_relu_block if train else relu_block
        return (block(inner, kernel.T, jnp.vstack([h, jnp.ones_like(h[0])])) + bias[:, None]).T


class NormalizedMLP(nn.Module):
    """Roy and Boddeti's encoder: linear layers with batch normalisation and a PReLU between them."""

    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, x: Float[Array, "n m"], train: bool = False) -> Float[Array, "n outputs"]:
        h = x.T
        for i, width in enumerate(self.hidden):
            h = self.param(f"kernel{i}", xavier, (len(h), width)).T @ h  # normalising would undo a bias
            h = nn.BatchNorm(not train, axis=0, momentum=0.9, use_fast_variance=False)(h)
            h = nn.PReLU(negative_slope_init=0.25)(h)
        return MLP((), self.outputs, name="last")(h.T)
