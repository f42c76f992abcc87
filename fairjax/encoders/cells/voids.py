"""Stretches of a column in which a mean could fall, but no value can: beside a special code, and within a day."""

import numpy as np

from fairjax.encoders.cells.embedding import Column
from fairjax.encoders.cells.means import Grid
from fairjax.encoders.cells.sharing import shared
from fairjax.tables.scaling import CUSTOMARY, special_codes

FOREIGN = 10.0  # ranges of the amounts, above which a code cannot be one of them. A top code is nearer
CLEAR = 5.0  # steps of the amounts, below which a code does not just continue them
MOST_CODES = 9  # negative ones, in a column that is otherwise from 0 up
DAY, MOST_TIMES = 86_400e6, 4


def special_rows(column: Column, persons: np.ndarray | None, min_cell: int) -> np.ndarray:
    """The rows that hold a code such as -999, whose mean with the amounts would be neither."""
    distinct, counts = np.unique(known := column.values[~np.isnan(column.values)], return_counts=True)
    negative = distinct[distinct < 0]
    piled = np.isin(negative, CUSTOMARY) | (counts[distinct < 0] >= min_cell)
    codes = [*special_codes(known), *(negative if piled.all() and len(negative) <= MOST_CODES else ())]
    if column.date or not codes or len(amounts := np.setdiff1d(distinct, codes)) < 3:
        return np.zeros(len(column.values), bool)
    low, high, step = amounts[0], amounts[-1], np.median(np.diff(amounts))
    clear = np.flatnonzero(np.diff(distinct[distinct <= low]) > CLEAR * step)
    below = np.arange(len(distinct)) <= clear.max(initial=-1)
    special = np.isin(column.values, distinct[below | (distinct - high > FOREIGN * (high - low))])
    others = ~special & ~np.isnan(column.values)
    return special & shared(others, persons, min_cell)[others].all()


def whole_days(values: np.ndarray, persons: np.ndarray | None, min_cell: int) -> Grid | None:
    """For days that begin at a few times of day, as local midnights do when the clocks change."""
    times = values % DAY
    usual = shared(times, persons, min_cell) & ~np.isnan(times)
    if usual.sum() < 0.99 * np.isfinite(times).sum() or len(np.unique(times[usual])) > MOST_TIMES:
        return None
    own = np.unique(values[usual])
    counts = np.maximum(np.rint(np.diff(own) / DAY), 1).astype(np.intp)
    after = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    before, start, end = (np.repeat(part, counts) for part in (counts, own[:-1], own[1:]))
    between = np.where(2 * after < before, start + DAY * after, end - DAY * (before - after))  # from the nearer date
    return Grid(own[0], DAY, codes=np.append(between, own[-1]))
