"""A short cut past the reader, for rows in memory that hold nothing which training did not see."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.columns.coding import Coding, Inputs
from fairjax.columns.scaling import in_single, standardised
from fairjax.columns.schema import Feature
from fairjax.columns.values import MISSING, label
from fairjax.reading import NOT_A_LABEL, find_name


class FastPath:
    """Encodes rows exactly as the reader and the schema would, if neither would have anything to guess or to say.

    That needs the columns of training under the same names, finite numbers as numbers, and labels spelt as they were.
    """

    def __init__(self, coding: Coding, inputs: Inputs, conventions: dict[str, Any], rounded: bool) -> None:
        features, styles = coding.schema.features, conventions.get("columns", {})
        self._names, self._named, self._width = list(inputs.names), inputs.named, len(features)
        kinds = {name: style["kind"] for name, style in styles.items() if not style.get("unit")}
        numbers = {at: feature for at, feature in enumerate(features) if feature.kind == "number"}
        self._usable = (
            not conventions.get("missing")
            and not any(find_name(name, inputs.names) for name in coding.roles.columns)
            and all(kinds.get(feature.column) in ("number", "label") for feature in features)
        )
        self._numbers, self._read = list(numbers), [inputs.names.index(f.column) for f in numbers.values()]
        self._centers, self._scales = np.reshape([(f.center, f.scale) for f in numbers.values()], (-1, 2)).T
        self._rounded = np.array([rounded and feature.fits_single for feature in numbers.values()], bool)
        self._knotted = {i: feature for i, feature in enumerate(numbers.values()) if feature.knots}
        self._cut = {i: feature for i, feature in enumerate(numbers.values()) if feature.cuts is not None}
        self._flags = {at + 1: i for i, at in enumerate(numbers) if _is_flagged(features, at)}
        self._categories = {
            at: (inputs.names.index(feature.column), _codes(feature), kinds.get(feature.column) == "label")
            for at, feature in enumerate(features)
            if feature.kind == "category"
        }

    def encode(self, X: pd.DataFrame | np.ndarray) -> np.ndarray | None:
        """`Batch.x`, or None if these rows must go through the reader."""
        if not (self._usable and len(X) and X.shape[1] == len(self._names)):
            return None
        if self._named and isinstance(X, pd.DataFrame) and (names := X.columns.tolist()) != self._names:
            if set(names) != set(self._names):
                return None
            X = X[self._names]
        x = np.empty((len(X), self._width), np.float32)
        return x if self._encode_numbers(X, x) and self._encode_categories(X, x) else None

    def _encode_numbers(self, X: pd.DataFrame | np.ndarray, x: np.ndarray) -> bool:
        part = X.take(self._read, axis=1)
        types = set(part.dtypes.tolist()) if isinstance(part, pd.DataFrame) else {part.dtype}
        # The reader widens single precision by way of text, which only rounding undoes.
        exact = (np.float32, np.float64) if self._rounded.all() and not self._cut else (np.float64,)
        if not all(isinstance(kind, np.dtype) and (kind.kind in "iu" or kind in exact) for kind in types):
            return False
        values = part.to_numpy(np.float64) if isinstance(part, pd.DataFrame) else part.astype(np.float64)
        expected = np.isfinite(values)
        for at, number in self._flags.items():
            x[:, at] = np.isnan(values[:, number])
            expected[:, number] |= x[:, at] > 0
        written, values = values, in_single(values, self._rounded)
        for number, feature in self._knotted.items():
            values[:, number] = feature.scored(values[:, number])
        x[:, self._numbers] = standardised(values, self._centers, self._scales)
        for number, feature in self._cut.items():
            x[:, self._numbers[number]] = feature.within_cuts(x[:, self._numbers[number]], written[:, number])
        return bool(expected.all())

    def _encode_categories(self, X: pd.DataFrame | np.ndarray, x: np.ndarray) -> bool:
        for at, (column, codes, of_text) in self._categories.items():
            cells = X[X.columns[column]].array if isinstance(X, pd.DataFrame) else X[:, column]
            cells = np.asarray(cells) if type(cells) is pd.arrays.NumpyExtensionArray else cells  # or pandas 2 warns
            try:
                positions, values = (slice(None), cells) if len(X) == 1 else pd.factorize(cells, use_na_sentinel=False)
                x[:, at] = np.array([codes[_label(value, of_text)] for value in values])[positions]
            except (KeyError, TypeError):
                return False
        return True


def _is_flagged(features: tuple[Feature, ...], at: int) -> bool:
    return at + 1 < len(features) and features[at + 1].kind == "missing"


def _codes(feature: Feature) -> dict[str, int]:
    codes = {level: code for code, level in enumerate(feature.levels)}
    return dict.fromkeys(NOT_A_LABEL if MISSING in codes else (), codes.get(MISSING, -1)) | codes


def _label(value: Any, of_text: bool) -> str:
    """Text among numbers is for the reader, since its meaning depends on the decimal mark."""
    if isinstance(value, str) and of_text:
        return value.strip(" ")
    if value is None or value is pd.NA or isinstance(value, int | float | np.integer | np.bool_):
        return MISSING if pd.isna(value) else label(value)
    raise TypeError
