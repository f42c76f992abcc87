"""Checks of what a caller hands to the sweep."""

from numbers import Integral
from typing import Any

import jax
import numpy as np

from fairjax.base import Batch
from fairjax.errors import InputError


def check_batch(batch: Batch, name: str = "batch") -> Batch:
    """The batch as NumPy arrays in JAX's float type, or an `InputError` that says what is wrong with it."""
    if not isinstance(batch, Batch):
        raise InputError(f"{name} must be a fairjax.Batch(x, s, t), but it is a {type(batch).__name__}")
    _check_indexes(batch, name)
    x = _numbers(batch.x, f"{name}.x")
    if x.ndim < 2 or not x.size:
        raise InputError(f"{name}.x must have rows and columns, but its shape is {x.shape}")
    s = None if batch.s is None else _numbers(batch.s, f"{name}.s")
    t = None if batch.t is None else _numbers(batch.t, f"{name}.t")
    checked = Batch(x, s, t, jax.tree.map(np.asarray, batch.extras))
    for path, array in jax.tree.leaves_with_path(checked):
        if array.shape[:1] != x.shape[:1]:
            field = jax.tree_util.keystr(path)
            raise InputError(f"{name}{field} has shape {array.shape}, but {name}.x has {len(x)} rows")
    if s is not None and not _is_one_hot(s):
        raise InputError(
            f"{name}.s must be one-hot, (rows, groups) with a single 1 in each row; its shape is {s.shape}"
        )
    if t is not None and t.shape[1:] != (1,) and not _is_one_hot(t):
        raise InputError(f"{name}.t must be one-hot (rows, classes) or real (rows, 1); its shape is {t.shape}")
    return checked


def check_training_rows(batch: Batch, validation: Batch | None) -> tuple[Batch, Batch | None]:
    batch = check_batch(batch)
    if batch.s is not None and np.count_nonzero(batch.s.any(axis=0)) < 2:
        raise InputError("batch.s holds one group only; there must be at least two to hide")
    if validation is None:
        return batch, None
    validation = check_batch(validation, "validation")
    expected, found = (jax.tree.map(lambda array: array.shape[1:], rows) for rows in (batch, validation))
    for field, here, there in zip(Batch._fields, expected, found, strict=True):
        if here != there:
            raise InputError(f"a row of batch.{field} has shape {here}, but a row of validation.{field} has {there}")
    return batch, validation


def check_multipliers(multipliers: Any) -> np.ndarray:
    values = np.atleast_1d(_numbers(multipliers, "multipliers"))
    if values.ndim != 1 or not values.size:
        raise InputError(f"multipliers must be a list of at least one number, but its shape is {values.shape}")
    if values.min() < 0:
        raise InputError(f"a multiplier cannot be negative, but one is {values.min():g}")
    return values


def check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} must be a whole number of at least 1, but it is {count!r}")


def check_key(key: Any) -> jax.Array:
    """A typed random key, from either kind that JAX makes."""
    if isinstance(key, jax.Array | np.ndarray):
        if key.dtype == np.uint32 and key.shape == (2,):
            return jax.random.wrap_key_data(key)  # type: ignore[arg-type]
        if isinstance(key, jax.Array) and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key) and not key.shape:
            return key
    raise InputError("key must be one random key, such as jax.random.key(0)")


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(values, jax.dtypes.canonicalize_dtype(float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(f"{name} has NaN or an infinite value, first at index {where}")
    return array


def _is_one_hot(array: np.ndarray) -> bool:
    return array.ndim == 2 and bool(np.all((array == 0) | (array == 1)) and np.all(array.sum(axis=1) == 1))


def _check_indexes(batch: Batch, name: str) -> None:
    """pandas objects in different orders must not be paired by position."""
    indexes = [part.index for part in batch[:3] if hasattr(part, "iloc")]
    if any(len(index) == len(indexes[0]) and not index.equals(indexes[0]) for index in indexes):
        raise InputError(f"the pandas objects in {name} have different indexes; put their rows in the same order")
