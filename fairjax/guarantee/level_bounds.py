"""Bounds for new people on a representation with a few levels and no noise.

A `table` holds the counts of independent held-out rows, (strata, groups, levels), as `cross_table` gives them.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri_exp

from fairjax.errors import InputError
from fairjax.guarantee.binomial import Difference, hoeffding
from fairjax.guarantee.certificate import Certificate
from fairjax.guarantee.counted import cross_table
from fairjax.guarantee.gaussian import rows_needed
from fairjax.guarantee.grouping import Grouping
from fairjax.guarantee.inputs import check_aligned, factorize, probability


def certify_levels(levels: Any, groups: Any, delta: float = 0.05, strata: Any = None) -> Certificate:
    """Bound the gap of every model whose only input is a person's level, for new rows like these.

    The bound is the exact binomial upper limit on ½·Σₖ |q₀(k) − q₁(k)|, where qₛ(k) is group s's share of level k.

    Args:
        levels: the frozen encoder's output on rows that played no part in making it: labels of any type (n,), or
            several columns of them (n, d), which are bounded together.
        groups: each row's group (n,), as labels of any type.
        delta: the probability that the bound may fail. Divide it by the number of encoders you choose among.
        strata: compare groups only within these labels (n,), as in `certify`.

    Returns:
        A `Certificate`, whose `gap` is the bound.

    Example:
        >>> import numpy as np, fairjax
        >>> levels = np.repeat([0, 1, 0, 1], [500, 500, 400, 600])
        >>> bound = fairjax.certify_levels(levels, np.repeat(["female", "male"], 1000))
        >>> print(f"{bound.distance:.2f} {bound.gap:.2f}")
        0.10 0.14
    """
    check_aligned(levels=levels, groups=groups, strata=strata)
    grouping = Grouping.of(groups, strata)
    codes = _codes(levels, len(grouping.groups))
    found = bound_gap(cross_table(codes, codes.max() + 1, grouping), delta)
    a, b = (grouping.group_labels[group] for group in found.pair)
    return replace(found, pair=(a, b), stratum=grouping.stratum_labels[found.stratum])


def bound_gap(table: np.ndarray, delta: float) -> Certificate:
    """The bound on a cross-table. Its `pair` and `stratum` are indices."""
    delta, rows = probability(delta), table.sum(axis=2)
    if not rows.all():
        stratum, empty = map(int, np.argwhere(rows == 0)[0])
        a, b = (0, empty or 1)
        return Certificate(1.0, 1.0, 1.0, delta, (a, b), stratum, (int(rows[stratum, a]), int(rows[stratum, b])))
    places, n, m, scaled, _ = _pairs(table)
    distance, log_delta = scaled / n / m, math.log(delta)
    ceiling = distance + hoeffding(n, m, log_delta)
    # The pair with the largest true gap is fixed before the rows are seen, so the maximum costs no more delta.
    gap, worst, tried = -1.0, 0, set()
    for i in np.argsort(-_normal_limit(scaled, n, m, log_delta), kind="stable"):  # the likely worst go first
        if ceiling[i] <= gap:
            continue
        small, large = sorted((int(n[i]), int(m[i])))  # the limit is the same either way round
        if (seen := Difference(int(scaled[i]), small, large, log_delta)) not in tried:
            tried.add(seen)
            if (limit := seen.upper_limit(gap)) > gap:
                gap, worst = limit, i
    (stratum, a, b), apart = places[worst].tolist(), float(distance[worst])
    gap = max(gap, apart)
    return Certificate(gap, apart, gap - apart, delta, (a, b), stratum, (int(n[worst]), int(m[worst])))


def bound_ratio(table: np.ndarray, delta: float) -> float:
    """With probability 1 - `delta`, no model selects one group at less than this times another's rate.

    The table must have a place for every level that the encoder can give. One that a group never got makes it 0.
    """
    tail, others = probability(delta) / 2, table.sum(axis=2, keepdims=True) - table
    if not table.all():
        return 0.0
    low = betaincinv(table, others + 1, tail)  # Clopper and Pearson's limits
    high = np.where(others > 0, 1 - betaincinv(np.maximum(others, 1), table + 1, tail), 1.0)
    second, first = np.split(np.sort(high, axis=1)[:, -2:], 2, axis=1)
    return min(float((low / np.where(high == first, second, first)).min()), 1.0)


def least_gap(table: np.ndarray, delta: float) -> float:
    """A gap that some model reaches, with probability 1 - `delta`. Groups without rows are passed over.

    Here the pair and the set of levels are picked after looking, so delta is divided among them. Half of it goes to
    the few sets that lie above or below a cut, where ordered levels usually differ, and half to all sets.
    """
    count, delta = table.shape[2], probability(delta)
    _, n, m, any_set, cut = _pairs(table)
    if count < 2 or not len(n):
        return 0.0
    each, log_sets = math.log(delta / 2 / len(n)), math.log(2**count - 2)
    shares = ((any_set, each - log_sets), (cut, float(np.logaddexp(each - log_sets, each - math.log(2 * count - 2)))))
    found = [0.0]
    for scaled, log_delta in shares:
        i = np.argmin(_normal_limit(-scaled, n, m, log_delta))
        found.append(-Difference(-int(scaled[i]), int(m[i]), int(n[i]), log_delta).upper_limit())
    return max(found)


def levels_floor(counts: np.ndarray, delta: float) -> float:
    """The bound if the smallest groups of each stratum had equal shares, from the rows (strata, groups)."""
    return bound_gap(np.sort(counts, axis=1)[:, :2, None], delta).gap


def levels_rows_needed(gap: float, delta: float, other: int | None = None) -> int:
    """The held-out rows that a group needs for the floor to fall to `gap`, beside a group of `other` rows.

    Without `other`, or if that group is too small as well, the rows that each of the two needs.
    """

    def enough(rows: int) -> bool:
        return levels_floor(np.array([[rows, max(rows, other or 0)]]), delta) <= gap

    return bisect_left(range(rows_needed(gap, delta, other)), True, lo=1, key=enough)


def _pairs(table: np.ndarray) -> tuple[np.ndarray, ...]:
    """For every two groups with rows in a stratum: their place (stratum, a, b), their rows n and m, and n m times their
    largest difference of shares, over all sets of levels and over the sets on one side of a cut."""
    table = table.astype(np.int64, casting="same_kind")
    rows = table.sum(axis=2)
    places = np.argwhere(np.triu((rows > 0)[:, :, None] & (rows > 0)[:, None, :], k=1))
    any_set, cut = [], []
    for block in np.array_split(places, len(places) * table.shape[2] // 2**20 + 1):
        stratum, a, b = block.T
        excess = table[stratum, a] * rows[stratum, b, None] - table[stratum, b] * rows[stratum, a, None]
        any_set.append(excess.clip(0).sum(axis=1))
        cut.append(np.abs(excess.cumsum(axis=1)).max(axis=1))
    stratum, a, b = places.T
    return places, rows[stratum, a], rows[stratum, b], np.concatenate(any_set), np.concatenate(cut)


def _normal_limit(scaled: np.ndarray, n: np.ndarray, m: np.ndarray, log_delta: float) -> np.ndarray:
    """Roughly the upper limit, for choosing which pair to work on."""
    return scaled / n / m - ndtri_exp(log_delta) * np.sqrt(1 / n + 1 / m) / 2


def _codes(levels: Any, rows: int) -> np.ndarray:
    """One code a row for the combination of its levels."""
    array = np.array(levels, dtype=object if isinstance(levels, list | tuple) else None)
    if array.ndim not in (1, 2) or len(array) != rows or array.size == 0:
        raise InputError(f"levels has shape {array.shape} and groups has {rows} rows: give ({rows},) or ({rows}, d)")
    (codes, _), *others = (factorize(column, "levels") for column in array.reshape(rows, -1).T)
    for column, labels in others:
        codes = np.unique(codes * len(labels) + column, return_inverse=True)[1]
    return codes
