"""Decoders: each turns a representation, and perhaps the group, into the log-likelihood of what it should keep.

Those that keep the input also have `decode(y, s)`, which gives the likeliest rows. `own` replaces the network.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from fairjax import losses
from fairjax.base import Batch, Layout
from fairjax.errors import InputError
from fairjax.networks.dense import MLP
from fairjax.networks.images import NARROW, WIDE, ImageFilter, ImageGenerator, rows_last
from fairjax.networks.own import Network, Own
from fairjax.networks.tabular import as_table, layout_of

MOST_LEVELS = 256  # a column with more categories is reconstructed as its code modulo this


def beside_group(y: Array, s: Array | None) -> Float[Array, "n m"]:
    """The flattened `y` with the group appended. The first group needs no column, as the network has a bias."""
    y = y.reshape(len(y), -1)
    return y if s is None else jnp.vstack([y.T, s.T[1:]]).T


class Decoder(nn.Module):
    hidden: tuple[int, ...]
    own: Network | None = None

    @nn.nowrap
    def outputs(self, y: Array, s: Array | None, train: bool, widths: tuple[int, ...], meaning: str) -> Array:
        """The network's outputs. Ours has the first of these `widths`, and the user's may have any of them."""
        if self.own is None:
            return MLP(self.hidden, widths[0], name="mlp")(beside_group(y, s), train)
        outputs = Own(self.own, any_shape=True, name="own")(beside_group(y, s), train).reshape(len(y), -1)
        if outputs.shape[1] not in widths:
            wanted = " or ".join(map(str, widths))
            raise InputError(f"the decoder returned {outputs.shape[1]} numbers a row, but {meaning}: {wanted}")
        return outputs


class TargetDecoder(Decoder):
    """log q(t|s,y), or log q(t|y) when `s` is None: Gaussian, Bernoulli or categorical by the width of `batch.t`."""

    @nn.compact
    def __call__(self, y: Array, s: Array | None, batch: Batch, train: bool) -> Float[Array, " n"]:
        width = batch.t.shape[1]
        meaning = "the target needs " + ("a mean" if width == 1 else "a logit for each class")
        outputs = self.outputs(y, s, train, (1, 2) if width == 2 else (width,), meaning)
        if width == 1:
            return losses.gaussian_log_likelihood(outputs, self.param("log_var", nn.initializers.zeros, ()), batch.t)
        if outputs.shape[1] == 1:
            return losses.bernoulli_log_likelihood(outputs, batch.t[:, 1:])
        return losses.categorical_log_likelihood(outputs, batch.t)


class TableDecoder(Decoder):
    """log q(x|s,y), or log q(x|y) when `s` is None: a product over the columns of all the arrays of x."""

    layout: Layout | None = None

    def __call__(self, y: Array, s: Array | None, batch: Batch, train: bool) -> Float[Array, " n"]:
        x = as_table(batch.x)
        layout = layout_of(x, self.layout)
        if self.is_initializing() and getattr(batch.x, "ndim", None) != 2:
            _remember_form(self, batch.x)
        levels = _capped(layout)
        if levels != layout.levels:
            x = jnp.where(np.array([layout.levels]) > MOST_LEVELS, jnp.fmod(x, MOST_LEVELS), x)
        return losses.table_log_likelihood(*self._predict(y, s, train, levels), x, levels)

    def decode(self, y: Array, s: Array | None) -> PyTree:
        levels = _capped(self.layout) if self.layout else (0,) * len(self.get_variable("params", "log_var"))
        outputs, _ = self._predict(y, s, False, levels)
        means, *logits = jax.lax.split(outputs, (levels.count(0), *filter(None, levels)), axis=1)
        numbers_first = jnp.hstack([means, *(part.argmax(axis=1, keepdims=True) for part in logits)])
        table = numbers_first[:, np.argsort(np.argsort(np.array(levels) > 0, kind="stable"))]
        return _in_form(table, self.get_variable("form", "row")) if self.has_variable("form", "row") else table

    @nn.compact
    def _predict(self, y: Array, s: Array | None, train: bool, levels: tuple[int, ...]) -> tuple[Array, Array]:
        meaning = "x needs a mean for each number and then a logit for each category"
        outputs = self.outputs(y, s, train, (levels.count(0) + sum(levels),), meaning)
        return outputs, self.param("log_var", nn.initializers.zeros, (levels.count(0),))


class ImageDecoder(Decoder):
    """log q(x|s,y), or log q(x|y) when `s` is None: a Bernoulli variable for each channel of each pixel."""

    def __call__(self, y: Array, s: Array | None, batch: Batch, train: bool) -> Float[Array, " n"]:
        x = batch.x.astype(y.dtype)
        if self.is_initializing():
            _remember_form(self, x)
            # The likelihood has no maximum for pixels outside [0, 1], so a wider range, as 0 to 255, is mapped onto it.
            self.put_variable("pixels", "low", jnp.minimum(x.min(), 0))
            self.put_variable("pixels", "high", jnp.maximum(x.max(), 1))
        low, high = self._range()
        start = _average_logits((x - low) / (high - low), s) if self.is_initializing() else None
        # Pixel by pixel and with rows last, so that the compiler cancels the network's own transposition.
        logits, pixels = (rows_last(part).reshape(-1, 1) for part in (self._logits(y, s, train, x.shape[1:], start), x))
        log_q = losses.bernoulli_log_likelihood(logits, jnp.clip((pixels - low) / (high - low), 0, 1))
        return log_q.reshape(-1, len(x)).sum(axis=0)

    def decode(self, y: Array, s: Array | None) -> Array:
        if not self.has_variable("form", "row"):
            raise InputError("this model does not record the size of its images, so it cannot decode; train it again")
        low, high = self._range()
        return low + (high - low) * nn.sigmoid(self._logits(y, s, False, self.get_variable("form", "row").shape))

    def _range(self) -> tuple[Array, Array]:
        return self.get_variable("pixels", "low"), self.get_variable("pixels", "high")

    @nn.compact
    def _logits(
        self, y: Array, s: Array | None, train: bool, shape: tuple[int, ...], start: Array | None = None
    ) -> Array:
        if self.own is not None:
            meaning = "the images need a logit for each channel of each pixel"
            return self.outputs(y, s, train, (math.prod(shape),), meaning).reshape(-1, *shape)
        network = ImageFilter((NARROW, WIDE, WIDE)) if y.ndim == 4 else ImageGenerator(self.hidden, shape)
        return network(y, s, train, start)


def _average_logits(x: Float[Array, "n height width channels"], s: Array | None) -> Float[Array, "groups channels"]:
    """The logit of each channel's average in each group, at which the last layer's biases start.

    Adam moves a bias by about its rate at each step, so it would take thousands of steps to darken a channel that a
    group does not use. Until then the quickest way to draw a group's colour is to carry the group in Y.
    """
    brightness = x.mean(axis=(1, 2))
    members = jnp.ones((len(x), 1), x.dtype) if s is None else (s == 1).astype(x.dtype)
    # A group without rows, as each is if the group is a number, gets the average of all.
    average = (members.T @ brightness + 1e-3 * brightness.mean(axis=0)[None]) / (members.sum(axis=0)[:, None] + 1e-3)
    return jnp.log(average + 1e-8) - jnp.log(jnp.maximum(1 - average, 0) + 1e-8)


def _capped(layout: Layout) -> tuple[int, ...]:
    return tuple(min(count, MOST_LEVELS) for count in layout.levels)


def _remember_form(decoder: Decoder, x: PyTree) -> None:
    """`decode` is given no x, so the state holds a blank row."""
    decoder.put_variable("form", "row", jax.tree.map(lambda array: jnp.zeros_like(array[0]), x))


def _in_form(table: Array, row: PyTree) -> PyTree:
    """The inverse of `as_table`, but for the dtypes."""
    blanks, structure = jax.tree.flatten(row)
    parts = jax.lax.split(table, [blank.size for blank in blanks], axis=1)
    return jax.tree.unflatten(structure, [part.reshape(-1, *b.shape) for part, b in zip(parts, blanks, strict=True)])
