"""A bound on the gap between groups that any model of a noisy representation can have."""

import math
from typing import Any

import numpy as np

from fairjax.errors import InputError
from fairjax.guarantee.certificate import Certificate
from fairjax.guarantee.grouping import Grouping
from fairjax.guarantee.inputs import check_aligned, one_number, probability
from fairjax.guarantee.mixture import distances

SAMPLING_SHARE = 0.1  # of delta, spent on the integral when it has to be sampled


def certify(mean: Any, sigma: Any, groups: Any, delta: float = 0.05, strata: Any = None) -> Certificate:
    """Bound the gap of every model whose only input is `mean + sigma * noise`, for new rows like these.

    The bound is TV(Q₀, Q₁) + √(ln(1/δ)·(1/n₀ + 1/n₁)/2), where Qₛ is the Gaussian mixture of group s's nₛ rows.

    Args:
        mean: the frozen encoder's means (n, d), on rows that played no part in making it.
        sigma: the standard deviation of its Gaussian noise. Without noise the bound is 1.
        groups: each row's group (n,), as labels of any type.
        delta: the probability that the bound may fail. Divide it by the number of encoders you choose among.
        strata: compare groups only within these labels (n,): the target, for equalised odds. Rows labelled -1 are
            left out, for equal opportunity, unless the labels are just -1 and +1.

    Returns:
        A `Certificate`, whose `gap` is the bound.

    Example:
        >>> import numpy as np, fairjax
        >>> bound = fairjax.certify(np.zeros((2000, 1)), 1.0, np.arange(2000) % 2)
        >>> print(f"{bound.distance:.3f} + {bound.floor:.3f}")
        0.000 + 0.055
    """
    check_aligned(mean=mean, groups=groups, strata=strata)
    return certify_grouping(mean, sigma, Grouping.of(groups, strata), delta)


def certify_grouping(mean: Any, sigma: Any, grouping: Grouping, delta: float) -> Certificate:
    """`certify` for rows already coded, where a group may have no rows at all."""
    delta, counts = probability(delta), grouping.counts
    first, spent = _first_terms(mean, sigma, grouping, SAMPLING_SHARE * delta)
    second = _second_terms(counts, delta - spent[:, None, None])
    # The pair with the largest true gap is fixed before the rows are seen, so the maximum costs no more delta.
    total = np.triu(first + second, k=1)
    stratum, a, b = worst = np.unravel_index(np.argmax(total), total.shape)
    return Certificate(
        gap=min(float(total[worst]), 1.0),
        distance=float(first[worst]),
        floor=min(float(second[worst]), 1.0),
        delta=delta,
        pair=(grouping.group_labels[a], grouping.group_labels[b]),
        stratum=grouping.stratum_labels[stratum],
        rows=(int(counts[stratum, a]), int(counts[stratum, b])),
    )


def distance(mean: Any, sigma: Any, groups: Any, strata: Any = None) -> float:
    """The bound's first term alone, for the pair of groups whose mixtures are furthest apart on these rows."""
    return distance_of_grouping(mean, sigma, Grouping.of(groups, strata))


def distance_of_grouping(mean: Any, sigma: Any, grouping: Grouping) -> float:
    """`distance` for rows already coded."""
    first, _ = _first_terms(mean, sigma, grouping, risk=0.005)
    return float(np.triu(first, k=1).max())


def floor(groups: Any, delta: float, strata: Any = None) -> float:
    """The bound's second term alone, for the smallest pair of groups: no certificate on these rows is lower."""
    return floor_of(Grouping.of(groups, strata).counts, delta)


def floor_of(counts: np.ndarray, delta: float) -> float:
    """`floor`, from the number of rows in each stratum and group."""
    return min(float(np.triu(_second_terms(counts, probability(delta)), k=1).max()), 1.0)


def rows_needed(gap: float, delta: float, other: int | None = None) -> int:
    """The held-out rows that a group needs for the floor to fall to `gap`, beside a group of `other` rows.

    Without `other`, or if that group is too small as well, the rows that each of the two needs.
    """
    room = 2 * probability(gap, "gap") ** 2 / -math.log(probability(delta))
    return math.ceil(1 / (room - 1 / other) if other and other * room > 2 else 2 / room)


def attacker_limit(gap: float, groups: int) -> float:
    """The most balanced accuracy that an attacker can have under a parity certificate."""
    return (1 + (groups - 1) * gap) / groups


def _first_terms(mean: Any, sigma: Any, grouping: Grouping, risk: float) -> tuple[np.ndarray, np.ndarray]:
    """Distances (strata, groups, groups), 1 where nothing is known, and the risk that each stratum's integral took."""
    mean, sigma, counts = _means(mean, len(grouping.groups)), _sigma(sigma), grouping.counts
    first, spent = np.ones((*counts.shape, counts.shape[1])), np.zeros(len(counts))
    if sigma > 0:
        for stratum in np.flatnonzero(counts.all(axis=1)):
            rows = grouping.strata == stratum
            first[stratum], spent[stratum] = distances(mean[rows], sigma, grouping.groups[rows], risk)
    return first, spent


def _second_terms(counts: np.ndarray, delta: float | np.ndarray) -> np.ndarray:
    """McDiarmid's term (strata, groups, groups); infinite for a group with no rows."""
    with np.errstate(divide="ignore"):
        inverse = 1 / counts
    return np.sqrt(-np.log(delta) * (inverse[:, :, None] + inverse[:, None, :]) / 2)


def _means(mean: Any, rows: int) -> np.ndarray:
    try:
        mean = np.atleast_1d(np.asarray(mean, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError("mean must be an array of numbers with one row per person") from None
    if len(mean) != rows or mean.size == 0:
        raise InputError(f"mean has shape {mean.shape} and groups has {rows} rows: give a mean of shape ({rows}, d)")
    mean = mean.reshape(rows, -1)
    if (bad := np.flatnonzero(~np.isfinite(mean).all(axis=1))).size:
        raise InputError(f"mean is NaN or infinite in {bad.size} of {rows} rows, first in row {bad[0]}")
    return mean


def _sigma(sigma: Any) -> float:
    if not 0 <= (value := one_number(sigma, "sigma")) < math.inf:
        raise InputError(f"sigma must be finite and at least 0, not {value}")
    return value
