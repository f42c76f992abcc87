"""A table's values as its file has them, for a release that gives the table's own columns back."""

from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import types

from fairjax.errors import InputError
from fairjax.reading.table import Table
from fairjax.reading.typed import EXACT, verbatim


def as_written(table: Table, *, typed: bool = False) -> pd.DataFrame:
    """Every column, read again as text; or if `typed`, in the types that Parquet should store.

    Those are the file's own, or for a file of text the ones that it was read as. A table without a file is its frame.
    """
    if table.typer is None:
        return table.frame
    names = list(table.frame)
    positions = [table.typer.names.index(name) for name in names]
    stored = pa.concat_tables(block.select(positions) for block in table.typer.raw.blocks())
    if len(stored) != len(table.frame):
        raise InputError(f"{table.source} changed while it was being read. Run the command again.")
    text = table.guesses.get("format") != "Parquet" and all(map(types.is_string, stored.schema.types))
    columns = {
        name: verbatim(column) if not typed else _as_read(table.frame[name], column) if text else _as_stored(column)
        for name, column in zip(names, stored.columns, strict=True)
    }
    return pd.DataFrame(columns, table.frame.index, copy=False)


def _as_stored(column: pa.ChunkedArray) -> Any:
    if types.is_nested(column.type) or types.is_null(column.type):
        return verbatim(column)
    return column.to_pandas().array if types.is_dictionary(column.type) else pd.arrays.ArrowExtensionArray(column)


def _as_read(read: pd.Series, column: pa.ChunkedArray) -> Any:
    """Labels, and codes that a number would spoil, stay as they were written."""
    text = pd.Series(verbatim(column), read.index)
    if read.dtype.kind not in "fM" or text.str.match(r"0\d+$").any():
        return text.where(read.notna()).array
    if read.dtype.kind == "M":
        return read.array
    if not (read.dropna() % 1 == 0).all() or text.str.contains(r"[.,]0{1,2}$").any():
        return read.array
    return text.array if (read.abs() >= EXACT).any() else read.astype("Int64").array
