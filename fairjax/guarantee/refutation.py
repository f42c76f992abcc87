"""Showing that a bound for new people is broken, with the bound's own confidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from fairjax.guarantee import estimates
from fairjax.guarantee.certificate import Certificate
from fairjax.guarantee.counted import counted_gap
from fairjax.guarantee.grouping import Grouping
from fairjax.guarantee.ledger import Ledger
from fairjax.guarantee.outputs import LevelOutput, Output
from fairjax.guarantee.scope import GAP_NAMES, Scope
from fairjax.guarantee.statement import Statement
from fairjax.messages import quote, round_down, round_up
from fairjax.sample import Sample
from fairjax.thinning import one_row_each, thinned


class Refutation(NamedTuple):
    """The independent rows that were looked at, a gap that some model reaches, and words if that breaks the claim."""

    scope: Scope
    output: Output
    rows: Sample
    least_gap: float = 0.0
    finding: str = ""

    @property
    def groupings(self) -> list[Grouping]:
        """One for each comparison."""
        return [Grouping.of_sample(part, self.scope.criterion) for part in self.rows.by_attribute]

    @property
    def empty(self) -> list[str]:
        """The groups that have no row in some stratum. Probabilities leave none without."""
        return [
            " with ".join(filter(None, (scope.groups[group], scope.strata[stratum])))
            for scope, grouping in zip(self.scope.divided(), self.groupings, strict=True)
            for stratum, group in np.argwhere((grouping.counts == 0) & (not scope.estimated))
        ]

    def afresh(self, delta: float) -> Certificate:
        """The bound from these rows alone: of several attributes, the largest."""
        if not self.scope.estimated:
            return max((self.output.certify(own, delta) for own in self.groupings), key=lambda found: found.gap)
        table, errors = self.estimated()
        gap, seen = estimates.limits(table, errors, delta)[0], counted_gap(table)
        return Certificate(gap, seen, gap - seen, delta, (None, None), None, (len(self.rows),) * 2)

    def estimated(self) -> tuple[np.ndarray, np.ndarray]:
        """For probabilities, the table and its errors."""
        assert isinstance(self.output, LevelOutput)
        ledger = Ledger.of(self.rows, self.scope.criterion, self.output)
        return ledger.table, ledger.errors


def refute(claim: Statement, output: Output, rows: Sample) -> Refutation:
    """Several attributes divide δ among them, and each is held to its own bound."""
    rng, parts = np.random.default_rng(0), claim.parts or (claim,)
    own = one_row_each(rows, rng)
    kept, rows = thinned(rows.take(own), rng)
    found = Refutation(claim.scope, output.take(own[kept]), replace(rows, weights=None))
    delta = (1 - claim.confidence if claim.confidence > 0 else 0.05) / (2 if claim.ratio > 0 else 1) / len(parts)
    for part, spec, grouping in zip(parts, claim.gaps or [""], found.groupings, strict=True) if len(kept) else ():
        if claim.scope.estimated:
            least, most = estimates.refuting_limits(*found.estimated(), delta)
        else:
            least = found.output.least_gap(grouping, delta)
            most = _most_ratio(found.output.table(grouping), delta) if isinstance(found.output, LevelOutput) else 1.0
        finding = _broken(part, least, most)
        finding += f", for {quote(spec)}" * bool(finding and spec)
        found = found._replace(least_gap=max(found.least_gap, least), finding=found.finding or finding)
    return found


def _broken(claim: Statement, least_gap: float, most_ratio: float) -> str:
    if least_gap > claim.gap:
        return (
            f"the {GAP_NAMES[claim.scope.criterion]} of some model of the representation is at least {least_gap:.3f}, "
            f"against a bound of {round_up(claim.gap):g}"
        )
    if most_ratio < claim.ratio:
        return (
            f"a model selects one group at no more than {most_ratio:.3f} times another's rate, "
            f"against a bound of {round_down(claim.ratio):g}"
        )
    return ""


def _most_ratio(table: np.ndarray, delta: float) -> float:
    """An upper limit on the smallest ratio of two groups' shares of a level, from exact limits on every share."""
    tail, others = delta / (2 * table.size), table.sum(axis=2, keepdims=True) - table
    low = np.where(table > 0, betaincinv(np.maximum(table, 1), others + 1, tail), 0.0).max(axis=1)
    high = np.where(others > 0, 1 - betaincinv(np.maximum(others, 1), table + 1, tail), 1.0).min(axis=1)
    return float((high / np.maximum(low, 1e-300)).min())
