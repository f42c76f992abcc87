"""The account of a table's rows, in which each is either counted or left out for a named reason."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairjax.guarantee.comparisons import Comparison
from fairjax.guarantee.counted import combined, cross_table
from fairjax.guarantee.estimates import Moments
from fairjax.guarantee.grouping import Grouping
from fairjax.guarantee.outputs import LevelOutput
from fairjax.sample import Sample

# A row gets the first reason that applies. The keys are those of the certificate file.
REASONS = ("other_groups", "no_group", "zero_weight", "no_class", "no_outcome", "negative_outcome", "alone")


@dataclass(frozen=True, eq=False)
class Ledger:
    """Where every row went. The ledgers of a table's chunks add up to its own.

    Attributes:
        rows: the counted rows (strata, groups, outputs).
        weights: their weight likewise, if they have weights.
        left_out: the other rows (REASONS, groups + 1). The last column is for rows of none of the groups.
        moments: if the groups are probabilities, theirs. Each row is then divided among the groups by them.
    """

    rows: np.ndarray
    weights: np.ndarray | None
    left_out: np.ndarray
    moments: Moments | None = None

    @classmethod
    def of(
        cls,
        rows: Sample,
        criterion: str,
        output: LevelOutput | pd.DataFrame | None = None,
        strangers: np.ndarray | None = None,
    ) -> "Ledger":
        """Count the rows by their `output`: levels, or a table whose distinct rows serve as levels.

        `strangers` marks the rows that have a group, but none of those that `rows` can code.
        """
        never, grouping = np.zeros(len(rows), bool), Grouping.of_sample(rows, criterion)
        outcomes = () if criterion == "parity" else rows.outcomes
        applies = [
            never if strangers is None else strangers,
            rows.groups < 0,
            never if rows.weights is None else rows.weights <= 0,
            never if rows.given is None else ~rows.given.known,
            np.logical_or.reduce([never, *(~outcome.known for outcome in outcomes)]),
            grouping.strata < 0,
        ]
        out = np.any(applies, axis=0)
        left_out = np.zeros((len(REASONS), rows.group_count + 1), np.int64)
        np.add.at(left_out, (np.argmax(applies, axis=0)[out], rows.groups[out]), 1)
        grouping = replace(grouping, strata=np.where(out, -1, grouping.strata))
        codes = _codes(output, grouping.strata)
        if (compared := Comparison.of(rows)).estimated:
            count, within = len(grouping.stratum_labels), grouping.strata
            heads, people = (
                np.stack([side.where(within == stratum).table(*codes) for stratum in range(count)])
                for side in (replace(compared, weights=None), compared)
            )
            return cls(heads, people, left_out, Moments.of(compared, within, count))
        weights = None if rows.weights is None else cross_table(*codes, grouping, rows.weights)
        return cls(cross_table(*codes, grouping), weights, left_out)

    def __add__(self, other: "Ledger") -> "Ledger":
        """A later chunk may have more strata and more groups, after those of the earlier ones."""
        weights = None if self.weights is None or other.weights is None else _padded_sum(self.weights, other.weights)
        left_out = np.roll(_padded_sum(*(np.roll(part.left_out, 1, axis=1) for part in (self, other))), -1, axis=1)
        moments = self.moments and other.moments and Moments(*map(_padded_sum, self.moments, other.moments))
        return Ledger(_padded_sum(self.rows, other.rows), weights, left_out, moments)

    def merged(self, classes: tuple[int, ...]) -> "Ledger":
        """The ledger of one attribute, given each group's class in it. The rows of the class -1 have no group."""
        into = np.eye(max(classes) + 2, dtype=np.int64)[[*classes, -1]]
        rows, left_out = into[:-1].T @ self.rows, self.left_out @ into
        left_out[REASONS.index("no_group"), -1] += rows[:, -1].sum()
        return Ledger(rows[:, :-1], None if self.weights is None else into[:-1, :-1].T @ self.weights, left_out)

    @property
    def lone_strata(self) -> np.ndarray:
        """The strata whose rows are all of one group, and so are compared with nobody."""
        return np.flatnonzero(self.rows.any(axis=2).sum(axis=1) == 1)

    def closed(self) -> "Ledger":
        """Once every row is in: the same, with the rows of `lone_strata` left out."""
        stay, left_out = np.ones((len(self.rows), 1, 1), bool), self.left_out.copy()
        stay[self.lone_strata] = False
        left_out[REASONS.index("alone"), :-1] += self.rows[self.lone_strata].sum(axis=(0, 2)).round().astype(int)
        moments = self.moments and self.moments._replace(squares=self.moments.squares * stay)
        return Ledger(self.rows * stay, None if self.weights is None else self.weights * stay, left_out, moments)

    @property
    def table(self) -> np.ndarray:
        """The cross-table that a count is read from. For probabilities it is the regression's estimate."""
        table = self.rows if self.weights is None else self.weights
        return table if self.moments is None else self.moments.unmixing @ table

    @property
    def errors(self) -> np.ndarray:
        """For probabilities, the K of `guarantee.estimates` for the people of whom these rows are a sample."""
        assert self.moments is not None
        return self.moments.errors(self.table)

    @property
    def own_errors(self) -> np.ndarray:
        """K for these very rows, of which only the groups are unknown."""
        assert self.moments is not None
        return self.errors - self.moments.sampling_errors(self.table)

    @property
    def covered(self) -> np.ndarray:
        """The counted rows of each group. For probabilities they are the expected rows, rounded to keep their sum."""
        return np.diff(self.rows.sum(axis=(0, 2)).cumsum().round(), prepend=0).astype(np.int64)

    @property
    def reasons(self) -> dict[str, int]:
        """The rows that each reason leaves out."""
        return dict(zip(REASONS, self.left_out.sum(axis=1).tolist(), strict=True))

    @property
    def total(self) -> int:
        return int(self.covered.sum() + self.left_out.sum())


def _codes(output: LevelOutput | pd.DataFrame | None, strata: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's output as a code, and how many codes there are."""
    if isinstance(output, LevelOutput):
        return combined(output.values, output.each)
    if output is None:
        return np.zeros(len(strata), np.intp), 1
    distinct = output.groupby(list(output.columns), dropna=False, sort=False, observed=True).ngroup()
    # Strata are never compared, so each numbers its own rows. That keeps the table small.
    codes = distinct.groupby(strata).rank(method="dense").to_numpy(np.intp) - 1
    return codes, int(codes.max(initial=0)) + 1


def _padded_sum(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    total = np.zeros(np.maximum(first.shape, second.shape), np.result_type(first, second))
    for part in (first, second):
        total[tuple(map(slice, part.shape))] += part
    return total
