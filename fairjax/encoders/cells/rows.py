"""The row that each cell shows: its donor's labels, and for each amount a mean of many people's values."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairjax.encoders.cells import sharing
from fairjax.encoders.cells.embedding import Column, band_edges
from fairjax.encoders.cells.means import Grid, Ranking
from fairjax.encoders.cells.voids import DAY, special_rows, whole_days

MEMBERS = 0.15  # how much of a cell's place in a ranking is its members' mean rank; the rest is its donor's rank
# These are in deviations of the column.
CODE_ERROR = 0.15  # how far its values may typically lie from shared ones, if only those are to be shown
SPREAD_ERROR = 0.07  # and how far that may change its deviation
MEAN_ERROR = 0.002  # how far each step after the ranking may move its mean
NUDGE = 0.25  # how far a value may move so that its row is no real person's
SPIKE = 0.05  # a value that this share of the people are shown is never nudged


class Cells(NamedTuple):
    """Each row's cell and weight, each cell's donor, and who the rows are."""

    of_row: np.ndarray
    donors: np.ndarray
    weights: np.ndarray
    persons: np.ndarray | None
    min_cell: int

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_row, self.weights)


def shown_values(columns: Sequence[Column], cells: Cells, rng: np.random.Generator) -> list[np.ndarray]:
    """For each column, the value that each cell shows. An order that holds in every raw row holds in every cell."""
    shown: dict[int, np.ndarray] = {}
    grids, orders = {}, list(_orders(columns, cells.min_cell))
    for at, lower in orders:
        floor = np.fmax.reduce([np.full(len(cells.donors), np.nan), *(shown[j] + gap for j, gap in lower.items())])
        if sharing.is_amount(columns[at], cells.persons, cells.min_cell):
            shown[at], grids[at] = _amounts(columns[at], cells, floor)
        else:
            shown[at] = _labels(columns[at], cells)
            grids[at] = Grid(codes=np.unique(shown[at][~np.isnan(shown[at])]))
            shown[at] = _at_least(shown[at], floor, grids[at])
    for at, lower in reversed(orders):  # where the upper column has no value high enough, the lower gives way
        for j, gap in lower.items():
            if (over := shown[j] > (ceiling := shown[at] - gap * (1 - 1e-6))).any():
                allowed = grids[j].around(ceiling[over])[0]
                plain = Grid.of(np.unique(_known(columns[j].values))).around(ceiling[over])[0]
                shown[j][over] = np.where(allowed <= ceiling[over], allowed, plain)
    found = [shown[at] if at in shown else _labels(column, cells) for at, column in enumerate(columns)]
    linked = {j for at, lower in orders if lower for j in (at, *lower)}
    steps = {at: grid for at, grid in grids.items() if grid.step and at not in linked}
    _avoid_real_rows(found, columns, cells, steps, rng)
    return found


def holders(columns: Sequence[Column], shown: Sequence[np.ndarray], persons: np.ndarray | None) -> np.ndarray:
    """How many real people have each of the rows shown."""
    return _people_by_row(columns, persons).reindex(row_codes(shown), fill_value=0).to_numpy()


def _labels(column: Column, cells: Cells) -> np.ndarray:
    """The donors' labels. One that too few people have gives way to the commonest of the cell, or else of all."""
    values, allowed = column.values, sharing.shared(column.values, cells.persons, cells.min_cell)
    shown = values[cells.donors].astype(np.float64)
    if len(rare := np.flatnonzero(~allowed[cells.donors])):
        rows = allowed & np.isin(cells.of_row, rare)
        counts = pd.DataFrame({"cell": cells.of_row[rows], "label": values[rows]}).value_counts(dropna=False)
        own = counts.reset_index().drop_duplicates("cell")
        shown[rare] = pd.Series(values[allowed]).mode(dropna=False)[0]
        shown[own["cell"].to_numpy(np.intp)] = own["label"].to_numpy()
    return shown


def _amounts(column: Column, cells: Cells, floor: np.ndarray) -> tuple[np.ndarray, Grid]:
    """Ranked means, none below its cell's `floor`, and the values that they were rounded to."""
    hidden = sharing.hidden(column, cells.persons, cells.min_cell)
    special = special_rows(column, cells.persons, cells.min_cell)
    as_it_is = (np.isnan(column.values) != hidden)[cells.donors]  # the cells that show no mean
    if special.any():
        as_it_is |= (special & sharing.shared(column.values, cells.persons, cells.min_cell))[cells.donors]
    shown = np.where(as_it_is & ~hidden[cells.donors], column.values[cells.donors], np.nan)
    if not len(known := np.flatnonzero(~as_it_is)):
        return shown, Grid()
    column = column._replace(values=np.where(special, np.nan, column.values))
    ranking, missing = Ranking(column.values, cells.weights, cells.persons, cells.min_cell), np.isnan(column.values)
    members = np.bincount(cells.of_row, np.nan_to_num(ranking.ranks)) / np.bincount(cells.of_row, ~missing).clip(1)
    donors = np.where(missing[cells.donors], members, ranking.ranks[cells.donors])
    place, sizes, floor = ((1 - MEMBERS) * donors + MEMBERS * members)[known], cells.sizes[known], floor[known]
    bounded, tolerance = ~np.isnan(floor), MEAN_ERROR * _deviation(ranking.values) * sizes.sum()
    by_floor = place.copy()  # the same places, dealt out in the order of the floors
    by_floor[bounded] = np.sort(place[bounded])[rankdata(floor[bounded], "ordinal").astype(np.intp) - 1]
    for pull in (0, 0.25, 0.5, 0.75, 0.9, 1):  # in the order of its floor, a column clears it without being raised
        order = np.argsort((1 - pull) * place + pull * by_floor, kind="stable")
        means = ranking.means(sizes[order])[np.argsort(order)]
        if sizes @ np.nan_to_num(floor - means).clip(0) <= tolerance:
            break
    grid = _grid(column, cells, ranking, means, sizes)
    shown[known] = _at_least(grid.rounded(means, sizes), floor, grid)
    return shown, grid


def _grid(column: Column, cells: Cells, ranking: Ranking, means: np.ndarray, sizes: np.ndarray) -> Grid:
    """The column's shared values if they can stand for it, so that codes stay codes; or else its own precision."""
    plain, deviation = Grid.of(ranking.distinct), _deviation(ranking.values)
    if column.date and plain.step < DAY:
        plain = whole_days(column.values, cells.persons, cells.min_cell) or plain
    if not len(codes := np.unique(_known(column.values[sharing.shared(column.values, cells.persons, cells.min_cell)]))):
        return plain
    coded = plain._replace(codes=codes)
    apart = np.abs(np.array(coded.around(ranking.distinct)) - ranking.distinct).min(axis=0) / deviation
    counts = np.diff(np.searchsorted(ranking.values, ranking.distinct), append=len(ranking.values))
    if counts[apart > 0].sum() <= 0.02 * (counts.sum() - counts.max()) and apart.max() < 3:
        return coded
    if np.average(apart**2, weights=counts) > CODE_ERROR**2:
        return plain
    shown = (coded.rounded(means, sizes) - np.average(means, weights=sizes)) / deviation
    spread = np.sqrt(np.average(shown**2, weights=sizes))
    return coded if abs(np.average(shown, weights=sizes)) <= MEAN_ERROR and abs(spread - 1) <= SPREAD_ERROR else plain


def _at_least(values: np.ndarray, floor: np.ndarray, grid: Grid) -> np.ndarray:
    if (below := values < floor).any():
        values[below] = grid.around(floor[below])[1]
    return values


def _orders(columns: Sequence[Column], min_cell: int) -> Iterator[tuple[int, dict[int, float]]]:
    """Each number or date, after those that it is never below; and those, each with a gap if it is always above."""
    for dates in (False, True):
        own = [at for at, c in enumerate(columns) if c.ordered and c.date == dates]
        lower: dict[int, dict[int, float]] = {at: {} for at in own}
        heads = np.array([columns[at].values[:: 1 + len(columns[at].values) // 64] for at in own])
        lows, highs = (np.array([end.reduce(columns[at].values) for at in own]) for end in (np.fmin, np.fmax))
        for at, head, low in zip(own, heads, lows, strict=True):
            for j in np.compress(~(heads > head).any(axis=1) & (highs >= low), own).tolist():
                gaps = _known(columns[at].values - columns[j].values)
                if len(gaps) >= min_cell and gaps.min() >= 0 and (j < at or gaps.any()):
                    lower[at][j] = min(gaps.min(), 1e-5 * gaps.max())
        while lower:  # missing values allow a circle, which is then broken
            fewest = min(len(below.keys() & lower.keys()) for below in lower.values())
            ready = [at for at, below in lower.items() if len(below.keys() & lower.keys()) == fewest]
            for at in ready[: 1 if fewest else None]:
                yield at, {j: gap for j, gap in lower.pop(at).items() if j not in lower}


def _avoid_real_rows(
    shown: list[np.ndarray], columns: Sequence[Column], cells: Cells, grids: dict[int, Grid], rng: np.random.Generator
) -> None:
    """Where a row is that of a few real people, move one amount by a step or two, to a value that other cells show.

    It stays in its band, and as many go up as down.
    """
    people, hashes, sizes = _people_by_row(columns, cells.persons), row_codes(shown), cells.sizes
    telling = people.reindex(hashes).to_numpy() < cells.min_cell
    for at, grid in grids.items():
        if not telling.any():
            return
        values, raw = shown[at], _known(columns[at].values)
        edges, deviation, levels = band_edges(raw), _deviation(raw), np.unique(values)
        plain = pd.Series(sizes).groupby(values).transform("sum").to_numpy() < SPIKE * sizes.sum()
        for reach in (reach for reach in (1, 1, 1, 2, 2, 2) if reach * grid.step <= NUDGE * deviation):
            some = np.flatnonzero(telling & plain)
            signs = rng.choice([-1, 1], len(some))
            tried = (values[some] + signs * reach * grid.step).round(grid.places)
            new = hashes[some] - _hashed(values[some], at) + _hashed(tried, at)
            fits = np.searchsorted(edges, tried) == np.searchsorted(edges, values[some])
            fits &= np.isin(tried, levels) & (people.index.get_indexer(new) < 0)
            moved = [np.cumsum(sizes[some] * (fits & (signs == sign))) for sign in (-1, 1)]
            fits &= np.where(signs < 0, *moved) <= min(side.max(initial=0) for side in moved)
            values[some[fits]], hashes[some[fits]], telling[some[fits]] = tried[fits], new[fits], False


def _people_by_row(columns: Sequence[Column], persons: np.ndarray | None) -> pd.Series:
    codes, hashes = pd.factorize(row_codes([column.values for column in columns]))
    return pd.Series(sharing.people_by(codes, persons), hashes)


def row_codes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A hash of each row, as a sum over its columns."""
    return sum((_hashed(values, at) for at, values in enumerate(columns)), np.zeros(len(columns[0]), np.uint64))


def _hashed(values: np.ndarray, column: int) -> np.ndarray:
    bits = np.where(np.isnan(values), np.inf, values.astype(np.float64) + 0.0).view(np.uint64)
    return pd.util.hash_array(pd.util.hash_array(bits) + np.uint64(column))


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _deviation(values: np.ndarray) -> float:
    """Without overflow, and never 0."""
    scale = float(np.abs(values).max()) or 1.0
    return float((values / scale).std()) * scale or 1.0
