"""What the recipient of a whole table loses, and what known members of a cell tell of the others."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from fairjax.matching.embedding import Column, band_edges
from fairjax.matching.matcher import Population

KNOWN = 0.1  # the share of people whose group the attacker knows
DRAWN_ROWS = 200_000  # the attack is repeated until it has judged about so many rows, but at most 20 times


class Change(NamedTuple):
    """What became of one column.

    Attributes:
        moved: the share of values that left their band.
        moved_by_group: the same for each group; NaN for one without rows.
        before, after: the shares of the bands.
    """

    moved: float
    moved_by_group: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @property
    def shares_moved(self) -> float:
        """The total variation between the shares before and after."""
        return float(np.abs(self.before - self.after).sum() / 2)


def bands_of(column: Column, like: Column | None = None) -> np.ndarray:
    """Each value's band: its category, or its decile among the numbers of `like`. Band 0 holds the missing values."""
    values, known = column.values, ~np.isnan(column.values)
    if column.ordered:
        raw = (like or column).values
        values = np.searchsorted(band_edges(raw[~np.isnan(raw)]), values)
    return np.where(known, values + 1, 0).astype(np.int32)


def change_of(before: np.ndarray, after: np.ndarray, groups: np.ndarray, group_count: int) -> Change:
    """From the rows' bands."""
    moved, width = before != after, max(before.max(), after.max()) + 1
    rows, left = (np.bincount(groups + 1, weights, group_count + 1)[1:] for weights in (None, moved))
    shares = (np.bincount(bands, minlength=width) / len(bands) for bands in (before, after))
    return Change(float(moved.mean()), left / np.where(rows > 0, rows, np.nan), *shares)


def pairs_moved(before: np.ndarray, after: np.ndarray) -> float:
    """The total variation between the shares of two columns' bands together, averaged over pairs. (columns, rows)."""
    both, found = np.hstack([before, after]).astype(np.int64), []
    sign = np.repeat([1.0, -1.0], before.shape[1])
    for a, b in combinations(both, 2):
        found.append(np.abs(np.bincount(a * (b.max() + 1) + b, sign)).sum() / len(sign))
    return float(np.mean(found))


def insider_auc(cells: np.ndarray, population: Population, rng: np.random.Generator, known: float = KNOWN) -> float:
    """How well somebody who knows the group of a share of the people tells that of the others, for the worst group.

    A cell's make-up is nearly fixed, so the fewer of a group are among its known members, the more are among the rest.
    """
    groups, names, strata, _, persons = population
    strata = np.zeros_like(groups) if strata is None else strata
    rows = np.flatnonzero((groups >= 0) & (strata >= 0))
    if persons is not None:
        rows = rows[np.unique(persons[rows], return_index=True)[1]]
    groups, strata, cells = groups[rows], strata[rows], cells[rows]
    found = np.full((int(np.clip(DRAWN_ROWS // len(rows), 1, 20)), len(names)), np.nan)
    for aucs in found:
        told = rng.random(len(rows)) < known
        hidden = np.bincount(cells, ~told).clip(1)
        for group in range(len(names)):
            inside = groups == group
            share = np.bincount(strata, inside) / np.bincount(strata).clip(1)
            lacking = np.bincount(cells, told * (share[strata] - inside)) / hidden
            aucs[group] = _auc(lacking[cells[~told]].round(9), inside[~told])
    return float(0.5 + np.abs(found.mean(axis=0) - 0.5).max())


def _auc(scores: np.ndarray, positive: np.ndarray) -> float:
    yes, no = int(positive.sum()), int((~positive).sum())
    return (rankdata(scores)[positive].sum() - yes * (yes + 1) / 2) / (yes * no) if yes and no else 0.5
