"""Decoders: each turns a representation, and perhaps the group, into the log-likelihood of what it should keep."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fairjax import losses
from fairjax.base import Batch, Layout
from fairjax.networks.dense import MLP
from fairjax.networks.tables import layout_of

MOST_LEVELS = 256  # a column with more categories is reconstructed as its code modulo this


def beside_group(y: Array, s: Array | None) -> Float[Array, "n m"]:
    """The flattened `y` with the group appended. The first group needs no column, as the network has a bias."""
    y = y.reshape(len(y), -1)
    return y if s is None else jnp.vstack([y.T, s.T[1:]]).T


class TargetDecoder(nn.Module):
    """log q(t|s,y), or log q(t|y) when `s` is None: Gaussian, Bernoulli or categorical by the width of `batch.t`."""

    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, y: Array, s: Array | None, batch: Batch, train: bool) -> Float[Array, " n"]:
        width = batch.t.shape[1]
        outputs = MLP(self.hidden, width if width > 2 else 1, name="mlp")(beside_group(y, s), train)
        if width == 1:
            return losses.gaussian_log_likelihood(outputs, self.param("log_var", nn.initializers.zeros, ()), batch.t)
        if width == 2:
            return losses.bernoulli_log_likelihood(outputs, batch.t[:, 1:])
        return losses.categorical_log_likelihood(outputs, batch.t)


class TableDecoder(nn.Module):
    """log q(x|s,y), or log q(x|y) when `s` is None: a product over the columns."""

    hidden: tuple[int, ...]
    layout: Layout | None

    @nn.compact
    def __call__(self, y: Array, s: Array | None, batch: Batch, train: bool) -> Float[Array, " n"]:
        layout, x = layout_of(batch.x, self.layout), batch.x
        levels = tuple(min(count, MOST_LEVELS) for count in layout.levels)
        if levels != layout.levels:
            x = jnp.where(np.array([layout.levels]) > MOST_LEVELS, jnp.fmod(x, MOST_LEVELS), x)
        outputs = MLP(self.hidden, len(layout.numbers) + sum(levels), name="mlp")(beside_group(y, s), train)
        log_var = self.param("log_var", nn.initializers.zeros, (len(layout.numbers),))
        return losses.table_log_likelihood(outputs, log_var, x, levels)
