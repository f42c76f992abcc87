"""Running a curve's points on rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from fairjax.base import Batch, Method, Terms, row_count
from fairjax.errors import InputError
from fairjax.training.batches import as_floats, as_groups, check_batch, is_traced
from fairjax.training.curve import Curve, flattened
from fairjax.training.epoch import BLOCK_ROWS, equal_blocks, held_out_loss


def encode(method: Method, curve: Curve, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Every point's representation of the rows, as a mean and a noise level σ. Only mean + σ·noise is protected.

    A row's mean does not depend on the rows around it, and a new number of rows causes no compilation. It also works
    under `jit`, `vmap` and `grad`.

    Args:
        method: the method that was swept.
        curve: what `sweep` returned, or `train` under any number of `vmap`s.
        batch: the n rows. Few methods need their `s`, and none their `t`.

    Returns:
        The means (points, n, ...) and σ (points,), or (points, n, ...) if it depends on the row. "points" stands for
        all the curve's leading axes: none from `train`, and one from each `vmap`.

    Example:
        >>> import jax, numpy as np, fairjax
        >>> x = np.random.default_rng(0).normal(size=(200, 3))
        >>> rows, method = fairjax.Batch(x, s=x[:, 0] > 0, t=x[:, 1] > 0), fairjax.methods.cfb()
        >>> curve = fairjax.sweep(method, rows, [2, 20], jax.random.key(0), epochs=2)
        >>> means, sigmas = fairjax.encode(method, curve, rows)
        >>> means.shape, sigmas.shape
        ((2, 200, 2), (2,))
    """
    points = flattened(curve)
    means, sigmas = _apply(method.encode, points, (), check_batch(batch, counts=curve.label_counts))
    return _like_points(curve, (means, sigmas.astype(jax.dtypes.canonicalize_dtype(float))))


def decode(method: Method, curve: Curve, y: Any, s: Any = None) -> np.ndarray:
    """Rebuild the input from every point's representation, with a method that has a decoder, such as `cpf`.

    Args:
        method, curve: as for `encode`.
        y: the representations (points, n, d).
        s: the groups to rebuild the rows as, in the form that `Batch.s` had, or a single one for all the rows.

    Returns:
        Rows (points, n, columns).

    Example:
        >>> import jax, numpy as np, fairjax
        >>> x = np.random.default_rng(0).normal(size=(200, 3))
        >>> rows, method = fairjax.Batch(x, s=x[:, 0] > 0, t=x[:, 1] > 0), fairjax.methods.cpf()
        >>> point = fairjax.train(method, rows, 10.0, jax.random.key(0), epochs=2)
        >>> fairjax.decode(method, point, y=np.zeros((5, 2)), s=0).shape
        (5, 3)
    """
    points, axes = flattened(curve), np.shape(curve.multiplier)
    if method.decode is None:
        raise InputError(f"the method {method.name} has no decoder; use one that rebuilds its input, such as cpf")
    y = as_floats(y, "y")
    if y.ndim < len(axes) + 2 or y.shape[: len(axes)] != axes or not y.size:
        wanted = "".join(f"{count} points, " for count in axes)
        raise InputError(f"y must have the shape ({wanted}rows, d), but it has {y.shape}")
    y = y.reshape(-1, *y.shape[len(axes) :])
    if s is not None and np.ndim(s) == 0:
        s = (jnp if is_traced(s) else np).full(y.shape[1], s)
    s = as_groups(s, "s", curve.label_counts.groups)
    if s is not None and (len(s), curve.label_counts.groups or s.shape[1]) != (y.shape[1], s.shape[1]):
        raise InputError(f"s has shape {s.shape}; it needs y's {y.shape[1]} rows, and the groups of the training rows")
    return _like_points(curve, _apply(method.decode, points, (y,), s))


def mean_terms(method: Method, curve: Curve, batch: Batch) -> dict[str, np.ndarray]:
    """Each of the loss's terms, averaged over the rows, for every point."""
    curve = flattened(curve)
    blocks = jax.device_put(equal_blocks(check_batch(batch, counts=curve.label_counts), BLOCK_ROWS))
    points = _each_point((curve.params, curve.state, curve.multiplier, method.hyper_of_loss(curve.hyper)), curve)
    terms = [_terms(method, params, state, blocks, *numbers) for params, state, *numbers in points]
    return {name: np.array([point[name] for point in terms]) for name in terms[0]}


def _like_points(curve: Curve, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda array: array.reshape((*np.shape(curve.multiplier), *array.shape[1:])), tree)


def _each_point(tree: PyTree, curve: Curve) -> list[PyTree]:
    leaves, structure = jax.tree.flatten(tree)
    return [jax.tree.unflatten(structure, [leaf[point] for leaf in leaves]) for point in range(len(curve.multiplier))]


def _apply(function: Callable[..., PyTree], curve: Curve, own: tuple[Any, ...], shared: PyTree) -> PyTree:
    """`function(params, state, *own, shared)` for every point. `own` has an axis of points before its rows."""

    def at_once() -> PyTree:
        return jax.vmap(lambda *point: function(*point, shared))(curve.params, curve.state, *own)

    if is_traced((curve, own, shared)):
        return at_once()
    rows, models = own[0].shape[1] if own else row_count(shared), _each_point(curve.model, curve)
    if rows > BLOCK_ROWS:
        models = jax.device_put(models)
    whole = None
    for start in range(0, rows, BLOCK_ROWS):
        padded = np.minimum(np.arange(start, start + BLOCK_ROWS), rows - 1)
        block = jax.tree.map(partial(np.take, indices=padded, axis=0), shared)
        parts = [_call(function, *model, *(a[point, padded] for a in own), block) for point, model in enumerate(models)]
        if is_traced(parts[0]):  # constant rows, inside a caller's jit
            return at_once()
        if whole is None:
            whole = jax.tree.map(partial(_room_for, len(models), rows), parts[0])
        for point, part in enumerate(parts):
            jax.tree.map(partial(_write, point, start), whole, part)
    return whole


def _has_rows(part: Array) -> bool:
    return part.shape[:1] == (BLOCK_ROWS,)


def _room_for(points: int, rows: int, part: Array) -> np.ndarray:
    return np.empty((points, rows, *part.shape[1:]) if _has_rows(part) else (points, *part.shape), part.dtype)


def _write(point: int, start: int, whole: np.ndarray, part: Array) -> None:
    if _has_rows(part):
        whole[point, start : start + BLOCK_ROWS] = np.asarray(part)[: whole.shape[1] - start]
    else:
        whole[point] = np.asarray(part)


@partial(jax.jit, static_argnums=0)
def _call(function: Callable[..., PyTree], *arguments: PyTree) -> PyTree:
    return function(*arguments)


@partial(jax.jit, static_argnums=0)
def _terms(method: Method, params: PyTree, state: PyTree, blocks: Batch, multiplier: Array, hyper: PyTree) -> Terms:
    return held_out_loss(method, params, state, blocks, multiplier, hyper)[1]
