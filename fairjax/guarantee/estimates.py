"""Confidence limits on the gap and the ratio of every model of some levels, for groups known only as probabilities.

A `table` (..., strata, groups, levels) holds the people that the regression of `Comparison` puts in each place. Two
groups' shares of a set of levels have the covariance K[a, b] √(v[a] v[b]), where v is the variance of one person's
being in the set. K (strata, groups, groups), the `errors`, depends on the probabilities and not on the levels; for
labels it would be one over each group's size. docs/certificate.md derives it. The limits are normal approximations.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fairjax.guarantee.comparisons import SINGULAR, Comparison, ratio_limits

DELTA = 0.05  # of each limit on a table's own rows
NOBODY = 1e-9  # a smaller share of the people is rounding error
UNKNOWN = 1e6  # as K, leaves no limit


class Moments(NamedTuple):
    """BᵀWB over all the rows (groups, groups), and BᵀW²B within each stratum. Those of a table's chunks add up."""

    gram: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, compared: Comparison, strata: np.ndarray, count: int) -> "Moments":
        """A person's rows are taken to err together."""
        members = compared.memberships()
        weights = np.ones(len(members)) if compared.weights is None else compared.weights.astype(np.float64)
        own: np.ndarray = weights
        if compared.persons is not None:
            person = np.unique(compared.persons, return_inverse=True)[1]
            own = np.bincount(person, weights)[person]
        within = (np.flatnonzero(strata == stratum) for stratum in range(count))
        squares = [members[rows].T @ (members[rows] * (weights * own)[rows, None]) for rows in within]
        return cls(members.T @ (members * weights[:, None]), np.stack(squares))

    @property
    def unmixing(self) -> np.ndarray:
        """diag(BᵀW 1) (BᵀWB)⁻¹, which turns sums weighted by the probabilities into each group's own.

        It is 0 if the rows cannot tell the groups apart.
        """
        sizes = self.gram.sum(axis=1)
        if not sizes.all() or np.linalg.eigvalsh(self.gram / np.sqrt(np.outer(sizes, sizes)))[0] <= SINGULAR:
            return np.zeros_like(self.gram)
        return sizes[:, None] * np.linalg.inv(self.gram)

    def errors(self, table: np.ndarray) -> np.ndarray:
        """K. Nothing can be said of a group that is estimated to have nobody in a stratum that has rows."""
        sizes, used = table.sum(axis=2), np.abs(self.squares).sum(axis=(1, 2))[:, None] > 0
        each = self.unmixing * np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)[:, :, None]
        unknown = UNKNOWN * ((sizes <= 0) & used)
        return each @ self.squares @ each.swapaxes(1, 2) + unknown[:, :, None] * np.eye(len(self.gram))

    def sampling_errors(self, table: np.ndarray) -> np.ndarray:
        """The part of K that known groups would have too, since the rows are a sample. For labels it is all of K."""
        sizes, squares = table.sum(axis=2), self.squares.sum(axis=2) @ self.unmixing.T
        own = np.divide(squares.clip(0), sizes**2, out=np.zeros_like(sizes), where=sizes > 0)
        return own[:, :, None] * np.eye(len(self.gram))


def limits(table: np.ndarray, errors: np.ndarray, delta: float) -> tuple[float, float]:
    """An upper limit on the gap and a lower limit on the ratio, each of which fails with probability `delta`.

    The levels and the pair that truly set either are fixed before the probabilities are seen, so taking the worst of
    all the limits costs no more δ.
    """
    if (errors >= UNKNOWN).any():
        return 1.0, 0.0
    z, (shares, pooled) = -float(ndtri(delta)), _shares(table)
    spreads, apart = _spreads(shares, pooled), ~np.eye(table.shape[1], dtype=bool)
    ratios = (
        ratio_limits(shares[at, :, level], errors[at] * np.outer(*[spreads[at, :, level]] * 2), z)[0][apart].min()
        for at, level in np.argwhere(pooled[:, 0] > NOBODY)
    )
    return min(float(gap_limits(table, errors, z).max()), 1.0), min(float(min(ratios, default=1.0)), 1.0)


def gap_limits(table: np.ndarray, errors: np.ndarray, z: float) -> np.ndarray:
    """Every two groups' total variation plus `z` standard errors: (..., strata, groups, groups).

    The error is that of the most variable set of levels, which has half the people or all but the commonest level.
    """
    shares, pooled = _shares(table)
    apart = np.abs(shares[..., :, None, :] - shares[..., None, :, :]).sum(axis=-1) / 2
    spreads = _spreads(*(np.maximum(part.max(axis=-1, keepdims=True), 0.5) for part in (shares, pooled)))
    return apart + z * _error(errors, spreads, 1.0)[..., 0]


def ratio_shortfalls(table: np.ndarray, errors: np.ndarray, z: float, ratio: float) -> np.ndarray:
    """For each level (..., strata, levels), a number that is positive just if its lower limit is under `ratio`."""
    shares, pooled = _shares(table)
    short = (
        ratio * shares[..., None, :, :] - shares[..., :, None, :] + z * _error(errors, _spreads(shares, pooled), ratio)
    )
    return short[..., ~np.eye(table.shape[-2], dtype=bool), :].max(axis=-2) * (pooled[..., 0, :] > NOBODY)


def refuting_limits(table: np.ndarray, errors: np.ndarray, delta: float) -> tuple[float, float]:
    """A gap that some model reaches and a ratio that it does not exceed, each with probability 1 - `delta`.

    Here the stratum, the pair and the levels are picked after looking, so δ is divided among them.
    """
    (strata, groups, count), (shares, pooled) = table.shape, _shares(table)
    each, spreads = delta / (strata * groups * (groups - 1)), _spreads(shares, pooled)
    any_set = float(ndtri(each * 0.5 ** min(count - 1, 500)))
    ratios = (
        ratio_limits(shares[at, :, level], errors[at] * np.outer(*[spreads[at, :, level]] * 2), -ndtri(each / count))[1]
        for at, level in np.argwhere(pooled[:, 0] > NOBODY)
    )
    most = min((float(high.min()) for high in ratios), default=1.0)
    return max(float(gap_limits(table, errors, any_set).max()), 0.0), most


def effective_sizes(errors: np.ndarray) -> np.ndarray:
    """About how many people of known group would be compared as surely: (strata, groups)."""
    own = np.diagonal(errors, axis1=1, axis2=2)
    variance = own - np.minimum(errors.min(axis=2), 0)
    return np.divide(1, variance, out=np.zeros_like(own), where=own > 0).astype(np.int64)


def _shares(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's shares of the levels, and everybody's with an axis of 1. A group of nobody gets everybody's."""
    sizes, everybody = table.sum(axis=-1, keepdims=True), table.sum(axis=-2, keepdims=True)
    pooled = everybody / np.maximum(everybody.sum(axis=-1, keepdims=True), 1e-300)
    return np.where(sizes > 0, table / np.where(sizes > 0, sizes, 1), pooled), pooled


def _spreads(shares: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """√v, at the group's own share or at everybody's, whichever varies more: the estimate draws on everybody's rows."""
    return np.sqrt(np.maximum(np.maximum(shares * (1 - shares), pooled * (1 - pooled)), 0))


def _error(errors: np.ndarray, spreads: np.ndarray, ratio: float) -> np.ndarray:
    """The standard error of a's share less `ratio` times b's: (..., strata, a, b, levels)."""
    own = np.diagonal(errors, axis1=-2, axis2=-1)[..., None] * spreads**2
    shared = errors[..., None] * spreads[..., :, None, :] * spreads[..., None, :, :]
    return np.sqrt(np.maximum(own[..., :, None, :] - 2 * ratio * shared + ratio**2 * own[..., None, :, :], 0))
