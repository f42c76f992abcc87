"""What is stated of one point: a bound for new people, or a count of the rows at hand."""

import math
from typing import NamedTuple

import numpy as np

from fairjax.certificate.counted import counted_gap, counted_ratio
from fairjax.certificate.level_bounds import bound_ratio
from fairjax.certificate.outputs import LevelOutput, Output
from fairjax.certificate.statement import Certificate
from fairjax.certificate.walk import Budget
from fairjax.evaluation.point import Setting

NEW_PEOPLE, COUNTED = "new people", "counted"


class Bound(NamedTuple):
    """One point's own statement.

    Attributes:
        gap, ratio: what holds of every model. The ratio is NaN unless the output is a known number of levels.
        seen_ratio: the ratio on the rows themselves.
        certificate: how the gap came about; None for a count.
        table: for levels, the cross-table (strata, groups, levels) that it comes from.
        hopeful: whether the validation rows leave the budget within reach.
        passes: whether it meets the budget when tested at the δ of a walk.
    """

    gap: float
    ratio: float
    seen_ratio: float
    certificate: Certificate | None
    table: np.ndarray | None
    hopeful: bool = False
    passes: bool = False


class Rules(NamedTuple):
    """What is asked of a curve. `levels` is how many each output has, if the encoder promises a number."""

    criterion: str = "parity"
    confidence: float = 0.95
    budget: Budget = Budget()
    seed: int = 0
    use_target: bool = True
    levels: int = 0
    basis: str = NEW_PEOPLE


def bound_of(rules: Rules, points: int, setting: Setting, validation: Output, test: Output) -> Bound:
    (rows, cells), budget, delta = setting.test, rules.budget, 1 - rules.confidence
    table = (
        test.table(cells, rows.weights if rules.basis == COUNTED else None) if isinstance(test, LevelOutput) else None
    )
    if table is not None and rules.basis == COUNTED:
        return Bound(counted_gap(table), counted_ratio(table), counted_ratio(table), None, table)

    def at(delta: float) -> tuple[Certificate, float]:
        return test.certify(cells, delta), bound_ratio(table, delta) if table is not None and rules.levels else math.nan

    own, ratio = at(budget.own_delta(delta, points * (2 if rules.levels else 1)))
    found = Bound(own.gap, ratio, math.nan if table is None else counted_ratio(table), own, table)
    if not budget or not test.bounded:
        return found
    passes = budget.met_by(own.gap, ratio)  # what holds at a smaller δ holds at a larger
    if not passes and budget.met_by(own.distance, found.seen_ratio):
        walked, walked_ratio = at(budget.walk_delta(delta))
        passes = budget.met_by(walked.gap, walked_ratio)
    steering, most = setting.validation.cells, budget.max_gap or 1.0
    hopeful = validation.distance(steering) <= most or validation.least_gap(steering, delta) <= most
    return found._replace(hopeful=hopeful, passes=bool(passes))
