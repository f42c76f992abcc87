"""A table's values as its file has them, for a release that gives the table's own columns back."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import types

from fairjax.errors import InputError
from fairjax.tables.reading.cells import Cells, missing_numbers
from fairjax.tables.reading.table import Table
from fairjax.tables.reading.typed import EXACT, verbatim

# Without a plus, a unit, a space or a leading zero, any of which a code or a telephone number may have.
_PLAIN_NUMBER = r"-?(?:0|[1-9]\d*)?(?:[.,]\d+)*(?:[eE][-+]\d+)?"
_ZONED = r"(?i):\d\d(?:\.\d+)? ?(?:[AP]M)? ?(?:Z|UTC|GMT|[-+]\d)|\.\d{7}"


def as_written(table: Table, names: Sequence[str] | None = None, *, typed: bool = False) -> pd.DataFrame:
    """These columns or all, read again as text; or if `typed`, in the types that Parquet should store.

    Those are the file's own, or for a file of text the ones that it was read as. A table without a file is its frame.
    """
    names = list(table.frame if names is None else names)
    if table.typer is None or not names:
        return table.frame[names]
    positions = [table.typer.names.index(name) for name in names]
    stored, text = [], table.guesses.get("format") != "Parquet"
    for block in table.typer.raw.blocks():
        stored.append(block.select(positions).columns)
        text &= all(map(types.is_string, block.schema.types))
    if sum(len(block[0]) for block in stored) != len(table.frame):
        raise InputError(f"{table.source} changed while it was being read. Run the command again.")
    doubtful = {note.fields.get("column") for note in table.notes if note.kind.outcome == "refuse"}
    columns, nullable = {}, table.typer.raw.nullable or {}
    for name, position in zip(names, positions, strict=True):
        parts = [block.pop(0) for block in stored]  # so that each column is freed once it is converted
        column = pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
        if not typed or (name in doubtful and types.is_string(column.type)):
            columns[name] = verbatim(column)
        elif text:
            columns[name] = _as_read(table.frame[name], column, table.conventions["missing"])
        else:
            columns[name] = _as_stored(column, nullable.get(position))
    return pd.DataFrame(columns, table.frame.index, copy=False)


def _as_stored(column: pa.ChunkedArray, nullable: str | None) -> Any:
    if nullable:
        return column.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(nullable)).array
    if types.is_nested(column.type) or types.is_null(column.type):
        return verbatim(column)
    return column.to_pandas().array if types.is_dictionary(column.type) else pd.arrays.ArrowExtensionArray(column)


def _as_read(read: pd.Series, column: pa.ChunkedArray, missing: list[str]) -> Any:
    """Numbers and dates only if the type loses nothing and adds no guess. Labels keep "NA" and "?" as written."""
    text = pd.Series(verbatim(column), read.index)
    if read.dtype.kind not in "fM":
        return text.array
    cells, present = Cells.of(column, missing), text[read.notna()]
    unread = read.isna().to_numpy() & ~cells.not_values[cells.codes]
    lost = not pd.to_numeric(text[unread], errors="coerce").isin(missing_numbers(missing)).all()
    if read.dtype.kind == "M":
        lost |= bool(cells.dates.short.any() or present.str.contains(_ZONED).any())
    else:
        lost |= not present.str.fullmatch(_PLAIN_NUMBER).all() or present.str.fullmatch(r"-?\d{16,}").any()
        lost |= present.nunique() > read.nunique()  # 250.1 and 250.10 are two codes
    if lost:
        return text.where(read.notna() | unread).array
    whole = read.dtype.kind == "f" and ((read.dropna() % 1 == 0) & (read.dropna().abs() < EXACT)).all()
    return read.astype("Int64").array if whole and not text.str.contains(r"[.,]0{1,2}$").any() else read.array
