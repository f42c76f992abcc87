"""How a network reads a table whose categories are integer codes."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from fairjax.base import Layout
from fairjax.errors import InputError
from fairjax.kernels.dtypes import floats
from fairjax.networks.dense import MLP

ALL_PIECES = 256  # over all the numbers, so that a wide embedding is read as it is
MOST_ONE_HOT = 64  # up to this many categories, the first layer's own weights are the embedding
EMBEDDING = 8
MOST_BANDS = 6
MOST_INDICATORS = 256  # of one column; with more categories, each is too rare to count for much


def as_floats(x: PyTree) -> Array:
    """One array, for a network of ours. `Batch.x` may be any pytree, with any dtypes."""
    if not hasattr(x, "dtype"):
        raise InputError(f"the built-in encoders read one array, but x is a {type(x).__name__}; give your own encoder")
    (array,) = floats(x)
    return array.astype(array.dtype)  # not weakly typed, or the state that is made from it would be too


def as_table(x: PyTree) -> Float[Array, "n m"]:
    """All the arrays of x side by side, for a loss that is about x itself."""
    return jnp.hstack([as_floats(array).reshape(len(array), -1) for array in jax.tree.leaves(x)])


def layout_of(x: Array, layout: Layout | None) -> Layout:
    """`layout`, checked against `x`; without one every column is a number."""
    if x.ndim != 2:
        raise InputError(f"this method reads tables of shape (rows, columns), but x has shape {x.shape}")
    if layout is not None and len(layout.levels) != x.shape[1]:
        raise InputError(f"the layout describes {len(layout.levels)} columns, but x has {x.shape[1]}")
    return layout or Layout((0,) * x.shape[1])


def codes_as_numbers(x: Float[Array, "n m"], layout: Layout | None) -> Float[Array, "n m"]:
    """Standardised codes, which is how both papers feed categories in. An unseen category is the average one."""
    x = as_floats(x)
    layout = layout_of(x, layout)
    if not layout.categories:
        return x
    levels, center, scale = (np.array([values], np.float32) for values in (layout.levels, layout.center, layout.scale))
    return jnp.where((levels > 0) & (x < 0), 0, (x - center) / scale)


class TableEncoder(nn.Module):
    """An MLP on what suits a table: each number as quantile pieces, and each category as a vector of its own."""

    hidden: tuple[int, ...]
    outputs: int
    layout: Layout | None
    pieces: int

    @nn.compact
    def __call__(self, x: Float[Array, "n m"], train: bool = False) -> Float[Array, "n outputs"]:
        x = as_floats(x)
        layout, features = layout_of(x, self.layout), []
        if layout.numbers:
            features.append(self._pieces(x.T[np.array(layout.numbers)]))
        for column in layout.categories:
            codes, count = x[:, column].astype(jnp.int32), layout.levels[column]
            if count <= MOST_ONE_HOT:
                features.append(_one_hot(codes, count))
            else:  # zero at first, so a category that training hardly saw acts like an unseen one
                table = self.param(f"embedding{column}", nn.initializers.zeros, (count, EMBEDDING))
                features.append(table[codes].T * (codes >= 0)[None, :])
        return MLP(self.hidden, self.outputs, name="mlp")(jnp.vstack(features).T, train)

    def _pieces(self, numbers: Float[Array, "m n"]) -> Float[Array, "pieces n"]:
        """How far each value is through each stretch between knots, from -1/2 to 1/2 (Gorishniy et al., 2022)."""
        count = min(self.pieces, ALL_PIECES // len(numbers))
        if count < 2:
            return numbers
        knots = self.variable("table", "knots", _knots, numbers, count).value
        low, width = knots[:, :-1, None], jnp.diff(knots)[:, :, None]
        through = (numbers[:, None, :] - low) * jnp.where(width > 0, 1 / jnp.where(width > 0, width, 1), 0)
        return (through.clip(0, 1) - 0.5).reshape(-1, numbers.shape[1])


class Indicators(nn.Module):
    """Each column as 0/1 indicators of its categories or its quantile bands, and the column that each belongs to."""

    layout: Layout | None

    @nn.compact
    def __call__(self, x: PyTree) -> tuple[Float[Array, "k n"], np.ndarray]:
        x = as_table(x)
        layout = layout_of(x, self.layout)
        numbers = x.T[np.array(layout.numbers, int)]
        bands = int(np.clip(ALL_PIECES // max(len(numbers), 1), 2, MOST_BANDS))
        knots = self.variable("table", "knots", _knots, numbers, bands).value
        band = (numbers[:, None, :] > knots[:, 1:-1, None]).sum(axis=1)
        counts = [min(layout.levels[column], MOST_INDICATORS) for column in layout.categories]
        parts = [_one_hot(x[:, column], count) for column, count in zip(layout.categories, counts, strict=True)]
        indicators = jnp.vstack([jax.vmap(lambda codes: _one_hot(codes, bands))(band).reshape(-1, len(x)), *parts])
        return indicators, np.repeat(np.arange(x.shape[1]), [bands] * len(numbers) + counts)


def _one_hot(codes: Array, count: int) -> Float[Array, "count n"]:
    return (jnp.arange(count)[:, None] == codes[None, :]).astype(float)


def _knots(numbers: Float[Array, "m n"], pieces: int) -> Float[Array, "m knots"]:
    """Quantiles of a mix of the rows and their distinct values, so that a spike, as at zero, does not take them all."""
    ordered = jnp.sort(numbers, axis=1)
    distinct = jnp.cumsum(jnp.diff(ordered, prepend=ordered[:, :1]) > 0, axis=1)
    rank = (jnp.linspace(0, 1, ordered.shape[1])[None, :] + distinct / jnp.maximum(distinct[:, -1:], 1)) / 2
    below = (rank[:, None, :] < jnp.linspace(0.001, 0.999, pieces + 1)[None, :, None]).sum(axis=2)
    return jnp.take_along_axis(ordered, below, axis=1, mode="clip")
