"""The search for a less discriminatory alternative: the user's score beside each repair of it, at the same volume."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairjax.base import Batch
from fairjax.encoders.rule import Rule
from fairjax.evaluation.impact import changes
from fairjax.evaluation.results import PointResult
from fairjax.evaluation.selection_rates import share_ahead
from fairjax.guarantee.comparisons import Comparison
from fairjax.messages import count, quote, round_down
from fairjax.sample import Sample


class Alternative(NamedTuple):
    """One point as a decision, beside a cut of the score that selects as many people. Pairs have the score's first.

    Attributes:
        equal: the other points that give everybody the same level.
        cut: the lowest level that is selected.
        volume: the share of people selected.
        shift: the `largest_shift`, at any cut.
        accuracy: NaN without a target of two classes.
        mean_outcome: among the selected; NaN without a target.
        groups: for each comparison, each group's two rates and its rows that gain and lose.
        moved: the rows that gain and lose, in all.
    """

    point: PointResult
    equal: tuple[int, ...]
    cut: int
    volume: float
    shift: float
    accuracy: tuple[float, float]
    mean_outcome: tuple[float, float]
    groups: dict[str, pd.DataFrame]
    moved: tuple[int, int]

    @property
    def ratios(self) -> dict[str, tuple[float, float]]:
        """For each comparison, of the lowest group's rate to the highest's."""
        return {name: (_ratio(own["rate_before"]), _ratio(own["rate_after"])) for name, own in self.groups.items()}


def alternatives(
    rule: Rule, inputs: Batch, points: tuple[PointResult, ...], rows: Sample, compared: dict[str, Comparison], seed: int
) -> list[Alternative]:
    """For each different point that selects some rows and not all, from the least changed. `rows.x` ends in the score.

    Of more than two levels, the cut is the nearest to the score's own: those with a better than even chance of the
    positive outcome, or else half.
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights.astype(float)
    outcome, (levels, _) = next(iter(rows.outcomes), None), rule.apply(inputs)
    binary = outcome is not None and outcome.classes == 2
    own = np.average(inputs.x[:, 0] > 0.5, weights=weights) if binary else 0.5
    ahead, everybody = share_ahead(rows.x[:, -1], weights, seed), Comparison(np.zeros(len(rows), int), 1, weights)
    labelled, truth = (everybody.where(outcome.known), outcome.values) if outcome else (everybody, np.nan * weights)
    alike: dict[bytes, list[PointResult]] = {}
    for point in sorted(points, key=lambda point: not point.chosen):
        if point.status != "diverged":
            alike.setdefault(levels[point.point].tobytes(), []).append(point)
    found = []
    for point, *others in alike.values():
        level = levels[point.point, :, 0]
        volumes = _volumes(level, weights)
        if not len(cuts := np.flatnonzero((volumes > 1e-9) & (volumes < 1 - 1e-9))):
            continue
        at = int(cuts[np.abs(volumes[cuts] - own).argmin()])
        both = before, after = ahead < volumes[at], level > at
        accuracy, mean_outcome = zip(
            *((labelled.means(y == truth)[0] if binary else np.nan, labelled.where(y).means(truth)[0]) for y in both),
            strict=True,
        )
        equal, shift = tuple(other.point for other in others), largest_shift(rows.x[:, -1], level, weights)
        groups = {name: changes(*both, comparison) for name, comparison in compared.items()}
        moved = int((after & ~before).sum()), int((before & ~after).sum())
        found.append(Alternative(point, equal, at + 1, volumes[at], shift, accuracy, mean_outcome, groups, moved))
    return sorted(found, key=lambda alternative: -alternative.point.multiplier)


def largest_shift(scores: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> float:
    """The share of people who rank between a cut-off and the farthest person to have crossed it."""
    places, cuts = np.unique(scores, return_inverse=True)[1], 1 - _volumes(levels, weights)
    ranks = np.append(0, np.bincount(places, weights).cumsum()) / weights.sum()
    ends = np.concatenate([[0], cuts, [1]])
    return float(np.maximum(ends[levels] - ranks[places + 1], ranks[places] - ends[levels + 1]).max(initial=0))


def by_score_alone(scores: np.ndarray, levels: np.ndarray, weights: np.ndarray | None, seed: int) -> np.ndarray:
    """The score cut into levels of the same sizes as these, with ties at a cut drawn by lot."""
    return (share_ahead(scores, weights, seed)[:, None] < _volumes(levels, weights)).sum(axis=1)


def in_words(found: Alternative, score: str) -> str:
    """What one point changes."""
    start = f"Beside {quote(score)} at the same volume ({found.volume:.1%} selected), point {found.point.point}"
    if not any(found.moved):
        return f"{start} changes nobody's decision."
    scope = found.point.statement.scope
    ratio = f"the {'estimated ' * scope.estimated}ratio{'' if scope.whole_groups else ' of whole groups'}"
    figures = [
        "{} from {:.3f} to {:.3f}".format(ratio + f" for {name}" * (len(found.groups) > 1), *map(round_down, ratios))
        for name, ratios in found.ratios.items()
        if not np.isnan(ratios).any()
    ]
    figures += [] if np.isnan(found.accuracy[1]) else ["accuracy from {:.3f} to {:.3f}".format(*found.accuracy)]
    moves = f" takes {', '.join(figures)}, and" if figures else ""
    return (
        f"{start}{moves} selects {count(found.moved[0], 'row')} in place of {found.moved[1]:,} others. "
        f"The largest shift is {found.shift:.3f}: nobody crosses a cut-off from more than {100 * found.shift:.1f} "
        "percentiles of the score away."
    )


def _volumes(levels: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The share of people above each level but the last."""
    below = np.bincount(levels, weights).cumsum()
    return 1 - below[:-1] / below[-1]


def _ratio(rates: pd.Series) -> float:
    return rates.min() / rates.max() if rates.max() else np.nan
