"""The cells' values in the type and the spelling of the column that they stand for."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from fairjax.encoders.cells.date_spelling import dates_as_text, moments
from fairjax.encoders.cells.embedding import Column
from fairjax.encoders.cells.means import Grid
from fairjax.encoders.cells.sharing import people_by

_NUMBER = re.compile(r"(?P<before>.*?)(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)(?:[eE][-+]?\d+)?(?P<after>.*)", re.S)


def spelt(
    shown: np.ndarray, column: Column, written: pd.Series, persons: np.ndarray | None, min_cell: int
) -> pd.Series:
    """The values `shown` of a column, whose own cells are `written`. Equal values are written alike."""
    codes, values = pd.factorize(column.values, use_na_sentinel=False)
    own, missing = pd.Index(values).get_indexer(shown.astype(values.dtype)), np.isnan(shown)
    rows, people = _commonest_spellings(codes, written, persons)
    found = written.iloc[rows[own]].reset_index(drop=True)
    if (~missing & ((own < 0) | (people_by(codes, persons)[own] < min_cell))).any():
        made = _made(shown[~missing], column, written)
        found = pd.concat([made.set_axis(np.flatnonzero(~missing)), found[missing]]).sort_index()
    if (odd := missing & (people[own] < min_cell)).any():  # text that was no number may be anything
        found = found.mask(odd)
    return without_unused_labels(found)


def without_unused_labels(column: pd.Series) -> pd.Series:
    """A categorical type lists its labels, and would carry those that no row shows."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(kind := column.dtype.pyarrow_dtype):
        labels = pa.array(column.tolist(), kind.value_type, from_pandas=True).dictionary_encode().cast(kind)
        return pd.Series(pd.arrays.ArrowExtensionArray(labels), column.index, name=column.name)
    return column


def _commonest_spellings(
    codes: np.ndarray, written: pd.Series, persons: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each code, a row that writes it as most people do, and how many they are."""
    spellings = pd.factorize(written.map(repr) if written.dtype == object else written, use_na_sentinel=False)[0]
    pairs = pd.factorize(codes * (spellings.max() + 1) + spellings)[0]
    people, rows = people_by(pairs, persons), np.zeros(pairs.max() + 1, np.intp)
    rows[pairs] = np.arange(len(pairs))
    order = np.argsort(-people, kind="stable")
    best = order[np.unique(codes[rows[order]], return_index=True)[1]]
    return rows[best], people[best]


def _made(values: np.ndarray, column: Column, written: pd.Series) -> pd.Series:
    """Numbers or dates that the column may not hold."""
    known = np.flatnonzero(~np.isnan(column.values))
    if isinstance(example := written.iloc[known[0]], str):
        as_text = dates_as_text if column.date else _numbers_as_text
        return pd.Series(as_text(values, column.values[known], written.iloc[known]), dtype=written.dtype)
    if isinstance(example, Decimal):
        return pd.Series([Decimal(repr(value)) for value in values.tolist()], dtype=written.dtype)
    if isinstance(example, pd.Period):
        texts = (moments(values) if column.date else values.astype(int)).astype(str)  # a year is read as a number
        return pd.Series([pd.Period(text, example.freq) for text in texts], dtype=written.dtype)
    kind = pa.array([example] if isinstance(written.dtype, pd.SparseDtype) else written.iloc[known[:1]]).type
    if column.date:
        array = pa.array(values.astype(np.int64), pa.timestamp("us"))
    elif pa.types.is_duration(kind):
        array = pa.array(np.rint(values * 1e6).astype(np.int64), pa.duration("us"))
    else:
        array = pa.array(values)
        kind = array.type if written.dtype == object and (values % 1).any() else kind
    array = array.cast(kind, safe=False)
    if written.dtype == object:
        return pd.Series(array.to_pylist(), dtype=object)
    if isinstance(written.dtype, pd.ArrowDtype):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    return array.to_pandas().astype(written.dtype)


def _numbers_as_text(values: np.ndarray, raw: np.ndarray, written: pd.Series) -> list[str]:
    """With the column's decimal mark, thousands, unit and way of writing a sign."""
    grid = Grid.of(np.unique(raw))
    rows = (int(raw.argmax()), int(raw.argmin()), int((raw % 1 != 0).argmax()))
    forms = [_NUMBER.fullmatch(str(written.iloc[row])) or _NUMBER.fullmatch("0") for row in rows]
    digits = [form["digits"] if form else "" for form in forms]

    def agreeing(mark: str) -> int:
        plain = (re.sub(rf"[^\d{mark}]", "", text).replace(mark, ".") for text in digits)
        return sum(text.count(".") < 2 and float(text) == abs(raw[row]) for text, row in zip(plain, rows, strict=True))

    mark = max(".,", key=agreeing)
    thousands = re.sub(rf"[\d{mark}]", "", "".join(digits))[:1]
    places = max(grid.places, min(len(text.partition(mark)[2]) for text in digits))
    marks = str.maketrans({".": mark, ",": thousands})

    def text(value: float) -> str:
        number = (f"{abs(value):,.{places}f}" if grid.step else repr(abs(value))).translate(marks)
        form = forms[value < 0]
        return f"{form['before']}{number}{form['after']}" if form and (value or raw[rows[0]] >= 0) else number

    return list(map(text, values.tolist()))
