"""The two small networks of `erase`."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

THRESHOLD = 0.5  # most hidden units start silent for a row, so each moves only some of the rows


class Displacement(nn.Module):
    """How far to move each row, which starts at zero. `leaning` is its chance of each group, less the group's share."""

    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, x: Float[Array, "n d"], leaning: Float[Array, "n c"]) -> Float[Array, "n d"]:
        h = jnp.hstack([x, leaning])
        for width in self.hidden:
            h = nn.relu(nn.Dense(width)(h) - THRESHOLD)
        gate = nn.Dense(h.shape[1], False, kernel_init=nn.initializers.normal(1.0))(leaning)
        return nn.Dense(x.shape[1], False, kernel_init=nn.initializers.zeros)(h * gate)


class Squeeze(nn.Module):
    """The first `rank` inputs, plus a correction that starts at zero."""

    rank: int
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, z: Array) -> Array:
        h = z
        for width in self.hidden:
            h = nn.relu(nn.Dense(width)(h))
        return z[:, : self.rank] + nn.Dense(self.rank, False, kernel_init=nn.initializers.zeros)(jnp.hstack([z, h]))
