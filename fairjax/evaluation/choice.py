"""Which points to test against a budget, and which one to hand over."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fairjax.evaluation.results import PointResult
from fairjax.guarantee.fixed_sequence import Budget

AS_USEFUL = 0.001  # in validation utility, which is about as much accuracy


def walk_order(hopeful: Iterable[PointResult]) -> list[int]:
    """The points that are worth testing, least leaky first, by figures that no held-out row has touched.

    One failure ends a walk. So it skips a point that is no more useful than a safer one, which would never be chosen,
    and is given none that the validation rows show to be over the budget.
    """
    order, best = [], -math.inf
    for point in _least_leaky_first(point for point in hopeful if point.status == "ok"):
        if _utility(point) > best:
            best = _utility(point)
            order.append(point.point)
    return order


def choose(points: Iterable[PointResult], budget: Budget, statuses: Sequence[str] = ("ok",)) -> int | None:
    """The point of most validation utility within the budget, or the knee without one. None if none qualifies.

    Held-out rows enter only through the bounds, which hold for all points at once, and the raw columns' attacker.
    With separate attributes, the smallest gap between intersections decides among points that are about as useful.
    """
    usable = _least_leaky_first(  # so that of two equally useful points, the safer wins
        point
        for point in points
        if point.status in statuses and (not budget or budget.met_by(point.statement.gap, point.statement.ratio))
    )
    if not usable:
        return None
    fairer = np.array([point.fairer is not False for point in usable])
    utility = np.array([*map(_utility, usable)])
    merit = utility if budget else _heights(np.array([point.leakage for point in usable]), utility)
    merit = np.where(fairer | ~fairer.any(), merit, -np.inf)
    if budget and usable[0].statement.parts:
        equal = [point for point, own in zip(usable, merit, strict=True) if own >= merit.max() - AS_USEFUL]
        return min(equal, key=lambda point: (point.statement.intersection_gap, -_utility(point))).point
    return usable[np.argmax(merit)].point


def with_choice(points: Iterable[PointResult], chosen: int | None) -> tuple[PointResult, ...]:
    return tuple(replace(point, chosen=point.point == chosen) for point in points)


def shown_point(points: Sequence[PointResult]) -> PointResult | None:
    """The chosen point, or else the useful one that comes nearest to the budget."""
    usable = [point for point in points if point.chosen] or [point for point in points if point.status == "ok"]
    return min(usable, key=lambda point: (point.statement.gap, point.leakage), default=None)


def _least_leaky_first(points: Iterable[PointResult]) -> list[PointResult]:
    return sorted(points, key=lambda point: np.nan_to_num(point.leakage, nan=np.inf))


def _utility(point: PointResult) -> float:
    return 0.0 if math.isnan(point.validation_utility) else point.validation_utility


def _heights(leakage: np.ndarray, utility: np.ndarray) -> np.ndarray:
    """How far each point lies above the chord from the least leaky point to the most useful. `leakage` ascends."""
    top = int(np.argmax(utility))
    run = leakage[top] - leakage[0]
    heights = utility - utility[0] - ((utility[top] - utility[0]) / run * (leakage - leakage[0]) if run else 0.0)
    return heights + 1e-12 * (np.arange(len(utility)) == top)
