"""A trained curve, and running its points on rows."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, PyTree

from fairjax.base import Batch, Method, Terms
from fairjax.errors import InputError
from fairjax.training.checks import check_batch
from fairjax.training.epoch import equal_blocks, held_out_loss

BLOCK_ROWS = 1024


class Curve(NamedTuple):
    """Trained models. Every array has a leading axis of points: all the multipliers of one repeat, then the next.

    Attributes:
        params: the parameters, from the epoch with the lowest validation loss if there were validation rows.
        state: the method's state at that epoch.
        multiplier: each point's multiplier.
        seed: which repeat it belongs to, from 0.
        diverged: whether its loss or parameters stopped being finite. It then holds its last finite parameters.
        epochs: how many epochs it ran.
        loss: its lowest validation loss, or without validation rows its last epoch's training loss.
    """

    params: PyTree
    state: PyTree
    multiplier: Any
    seed: Any
    diverged: Any
    epochs: Any
    loss: Any

    def take(self, points: Any) -> "Curve":
        """The given points (indices, a mask or a slice); a single index drops the leading axis."""
        return jax.tree.map(lambda array: array[points], self)


def encode(method: Method, curve: Curve, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """The means (points, rows, ...) and the noise levels σ (points,) of every point's representation.

    The means are not protected: only mean + σ·noise is. Rows go through in padded blocks of one size, so a row's mean
    does not depend on the rows around it, and a new number of rows causes no compilation.
    """
    batch = check_batch(batch)
    rows, models = len(batch.x), _models(curve)
    means, sigmas = None, np.empty(len(models), batch.x.dtype)
    for start in range(0, rows, BLOCK_ROWS):
        block = jax.device_put(batch.take(np.minimum(np.arange(start, start + BLOCK_ROWS), rows - 1)))
        for point, (mean, sigma) in enumerate([_encode(method, *model, block) for model in models]):
            if means is None:
                means = np.empty((len(models), rows, *mean.shape[1:]), mean.dtype)
            means[point, start : start + BLOCK_ROWS], sigmas[point] = np.asarray(mean)[: rows - start], sigma
    assert means is not None
    return means, sigmas


def mean_terms(method: Method, curve: Curve, batch: Batch) -> dict[str, np.ndarray]:
    """Each of the loss's terms, averaged over the rows, for every point."""
    blocks = jax.device_put(equal_blocks(check_batch(batch), BLOCK_ROWS))
    points = zip(_models(curve), np.asarray(curve.multiplier), strict=True)
    terms = [_terms(method, *model, blocks, multiplier) for model, multiplier in points]
    return {name: np.array([point[name] for point in terms]) for name in terms[0]}


def _models(curve: Curve) -> list[tuple[PyTree, PyTree]]:
    if not isinstance(curve, Curve) or np.ndim(curve.multiplier) != 1 or not len(curve.multiplier):
        raise InputError("expected a Curve with an axis of points, as fairjax.sweep or curve.take([i]) returns")
    curve = jax.tree.map(np.asarray, curve)
    return [jax.device_put(curve.take(point)[:2]) for point in range(len(curve.multiplier))]


@partial(jax.jit, static_argnums=0)
def _encode(method: Method, params: PyTree, state: PyTree, batch: Batch) -> tuple[Array, Array]:
    return method.encode(params, state, batch)


@partial(jax.jit, static_argnums=0)
def _terms(method: Method, params: PyTree, state: PyTree, blocks: Batch, multiplier: Array) -> Terms:
    return held_out_loss(method, params, state, blocks, multiplier)[1]
