"""From a tensorflow-datasets source to a `Batch`. Sources are only iterated, so TFDS itself is not imported."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fairjax.base import Batch
from fairjax.errors import InputError
from fairjax.messages import suggestion

MOST_CLASSES = 10  # a target of numbers with more values than this is real-valued, as in a table


def from_tfds(
    source: Iterable[Mapping[str, Any]], x: str | Sequence[str] = "image", s: str | None = None, t: str | None = None
) -> Batch:
    """One split of a TFDS dataset in memory, as a `Batch`.

    Args:
        source: `tfds.data_source`, `tfds.as_numpy` or any iterable of examples.
        x: the input's feature, with a slash for a nested one. Images of bytes are scaled to [0, 1]. Several features
            are flattened side by side.
        s, t: the features of the group and the target. A `ClassLabel` becomes one-hot over its declared classes, and
            other labels over those in this source, so check that every split holds them all.

    Example:
        >>> import numpy as np, fairjax
        >>> examples = [{"image": np.zeros((8, 8, 3), np.uint8), "color": i % 2, "label": i % 3} for i in range(6)]
        >>> batch = fairjax.from_tfds(examples, s="color", t="label")
        >>> batch.x.shape, batch.s.shape, batch.t.shape
        ((6, 8, 8, 3), (6, 2), (6, 3))
    """
    if isinstance(source, Mapping):
        raise InputError(f"the source holds the splits {', '.join(map(str, source))}; pass one of them")
    inputs = [x] if isinstance(x, str) else list(x)
    if not inputs:
        raise InputError("x must name at least one feature")
    values = _read(source, [name for name in (*inputs, s, t) if name is not None])
    parts = [_input(name, values[name], _declared_classes(source, name)) for name in inputs]
    return Batch(
        parts[0] if len(parts) == 1 else np.hstack([part.reshape(len(part), -1) for part in parts]),
        None if s is None else _one_hot(s, values[s], _declared_classes(source, s)),
        None if t is None else _target(t, values[t], _declared_classes(source, t)),
    )


def _read(source: Iterable[Mapping[str, Any]], names: list[str]) -> dict[str, np.ndarray]:
    found: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for example in source:
        if not isinstance(example, Mapping):
            raise InputError("each example must be a dict of features; load the dataset without as_supervised")
        features = _flattened(example)
        for name, rows in found.items():
            if name not in features:
                raise InputError(f"the source has no feature {name!r}. {suggestion(name, list(features), 'features')}")
            rows.append(np.asarray(features[name]))
            if rows[-1].shape != rows[0].shape:
                raise InputError(
                    f"feature {name!r} has shapes {rows[0].shape} and {rows[-1].shape}; resize the examples to one"
                )
    if not found[names[0]]:
        raise InputError("the source has no examples")
    return {name: np.stack(rows) for name, rows in found.items()}


def _flattened(features: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in features.items():
        flat |= _flattened(value, f"{prefix}{name}/") if hasattr(value, "items") else {prefix + name: value}
    return flat


def _declared_classes(source: Any, name: str) -> int | None:
    features = getattr(getattr(source, "dataset_info", None), "features", None)
    return getattr(_flattened(features or {}).get(name), "num_classes", None)


def _input(name: str, values: np.ndarray, classes: int | None) -> np.ndarray:
    if classes or values.dtype.kind not in "biuf":
        return _one_hot(name, values, classes)
    if values.ndim < 3:
        return values.reshape(len(values), -1).astype(np.float32)
    images = np.divide(values, 255 if values.dtype == np.uint8 else 1, dtype=np.float32)
    return images[..., None] if images.ndim == 3 else images


def _target(name: str, values: np.ndarray, classes: int | None) -> np.ndarray:
    real = not classes and values.dtype.kind in "iuf" and len(np.unique(values)) > MOST_CLASSES
    return _scalars(name, values)[:, None].astype(np.float32) if real else _one_hot(name, values, classes)


def _one_hot(name: str, values: np.ndarray, classes: int | None) -> np.ndarray:
    codes = _scalars(name, values)
    if not classes:
        levels, codes = np.unique(codes, return_inverse=True)
        classes = len(levels)
        if classes > max(len(codes) // 2, MOST_CLASSES):
            raise InputError(f"feature {name!r} has {classes:,} values in {len(codes):,} examples; cut it into classes")
    if codes.min() < 0:
        raise InputError(f"feature {name!r} is unlabelled (-1) in example {codes.argmin()}; pass a labelled split")
    return (codes[:, None] == np.arange(classes)).astype(np.float32)


def _scalars(name: str, values: np.ndarray) -> np.ndarray:
    if values.size != len(values):
        raise InputError(f"feature {name!r} has shape {values.shape[1:]}, but a label is one value for each example")
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise InputError(f"feature {name!r} is NaN in example {np.isnan(values).argmax()}; leave such examples out")
    return values.ravel()
