"""What a table of levels is worth, and how far it is from a budget.

Training calls these on soft counts in JAX and the budget search on hard counts in NumPy, so they take either kind of
array, with any leading axes.
"""

from typing import Any

TINY = 1e-9


def ranking(positive: Any, negative: Any) -> Any:
    """The AUC, less 1/2, of ordered levels that hold so much of each class: (..., levels)."""
    xp = positive.__array_namespace__()
    below = xp.cumsum(negative, axis=-1) - negative / 2
    return (positive * below).sum(axis=-1) / (positive.sum(axis=-1) * negative.sum(axis=-1) + TINY) - 0.5


def explained(share: Any, total: Any) -> Any:
    """The variance that the levels' means explain, given each level's `share` of the rows and `total` of a value."""
    return (total**2 / (share + 1e-6)).sum(axis=-1) - total.sum(axis=-1) ** 2


def group_shares(table: Any) -> tuple[Any, Any]:
    """From counts (..., strata, groups, levels): each group's shares, and whether it has rows, with an axis of 1."""
    sizes = table.sum(axis=-1, keepdims=True)
    return table / (sizes + TINY), sizes > TINY


def gaps(table: Any) -> Any:
    """The total variation between every two groups, (..., strata, groups, groups); 0 if either has no rows."""
    shares, present = group_shares(table)
    apart = abs(shares[..., :, None, :] - shares[..., None, :, :]).sum(axis=-1) / 2
    return apart * present * present.swapaxes(-1, -2)


def ratio_shortfalls(table: Any, ratio: Any, margin: float = 0.0) -> Any:
    """How far each level's smallest share lies below `ratio` times its largest: (..., strata, levels).

    `margin` times the root of the share is kept in hand for sampling error. The root's tangent at an even share stands
    for it, which also keeps a level from emptying.
    """
    xp, count = table.__array_namespace__(), table.shape[-1]
    shares, present = group_shares(table)
    high, low = shares.max(axis=-2), xp.where(present, shares, 1).min(axis=-2)
    return (ratio * high - low + margin * (high * count + 1) / (2 * count**0.5)) * present.any(axis=-2)
