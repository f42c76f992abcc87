"""Reading tables as people save them."""

from collections.abc import Collection, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.data.reading.labels import label_key
from fairjax.data.reading.table import ReadOptions, Table
from fairjax.errors import InputError

__all__ = ["ReadOptions", "Table", "label_key", "read_chunks", "read_table", "tidy_frame"]
GUESS = ReadOptions()


def tidy_frame(data: Any, source: str, *, text: Collection[str] = (), like: dict[str, Any] | None = None) -> Table:
    """A DataFrame or an array as a Table, with the same index."""
    frame = pd.DataFrame(data).copy()
    plain = isinstance(frame.columns, pd.RangeIndex)
    frame.columns = [str(i + 1 if plain else name).strip() for i, name in enumerate(frame.columns)]
    for name in frame.columns:
        if name in text:
            frame[name] = frame[name].astype("str")
        elif frame[name].dtype.kind in "iuf":
            frame[name] = frame[name].astype("float64")
        elif frame[name].dtype.kind != "M":
            frame[name] = frame[name].astype("str").str.strip().str.rstrip(".").astype("category")
    return Table(frame, source)


def read_table(
    path: str | PathLike[str],
    options: ReadOptions = GUESS,
    *,
    text: Collection[str] = (),
    like: dict[str, Any] | None = None,
) -> Table:
    """Read a whole file."""
    if not Path(path).is_file():
        raise InputError(f"there is no file {path}")
    with open(path) as file:
        first, second = file.readline(), file.readline()
    separator = options.separator or max(",;\t ", key=second.count)
    skip = int(separator not in first)
    headless = any(cell.strip().isdigit() for cell in (second if skip else first).split(separator))
    frame = pd.read_csv(
        path,
        sep=separator,
        skiprows=skip,
        header=None if headless else 0,
        names=list(options.names) or None,
        skipinitialspace=True,
        na_values=["?", *options.missing],
    )
    if headless and not options.names:
        frame.columns = pd.RangeIndex(frame.shape[1])
    return tidy_frame(frame, Path(path).name, text=text, like=like)


def read_chunks(
    path: str | PathLike[str],
    options: ReadOptions = GUESS,
    *,
    text: Collection[str] = (),
    like: dict[str, Any] | None = None,
    rows: int = 100_000,
) -> Iterator[Table]:
    """Read a file at most `rows` rows at a time."""
    table = read_table(path, options, text=text, like=like)
    for start in range(0, len(table.frame), rows):
        yield Table(table.frame.iloc[start : start + rows], table.source)
