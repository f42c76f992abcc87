"""What the groups' sizes allow, known before any training."""

from dataclasses import replace

import numpy as np

from fairjax.encoders.plan import Plan
from fairjax.errors import BudgetError
from fairjax.evaluation.ratio_advice import level_shares, ratio_advice, ratio_floor
from fairjax.guarantee import Ledger, Scope, estimates
from fairjax.guarantee.fixed_sequence import Budget
from fairjax.guarantee.gaussian import floor_of, rows_needed
from fairjax.guarantee.level_bounds import levels_floor, levels_rows_needed
from fairjax.guarantee.scope import SHARPER, separately_advice
from fairjax.messages import no_rows_needed, option, quote, roughly, round_down, round_up
from fairjax.sample import Sample

THINNED = (
    "With weights, a row counts only with the chance of its weight over the largest in its group, "
    "so capping the largest weights leaves more rows. "
)


def smallest_gap(counts: np.ndarray, confidence: float = 0.95, *, levels: bool = False) -> float:
    """No budget below this can be met, with these held-out rows (strata, groups)."""
    return (levels_floor if levels else floor_of)(counts, Budget(1.0).walk_delta(1 - confidence))


def check_floors(plan: Plan, held_out: Sample, strata: np.ndarray, scope: Scope) -> None:
    """`check_floor` for each comparison of the `scope`, within those of its `strata` that have rows anywhere."""
    if scope.estimated:
        check_estimable(plan, held_out, scope, plan.budget.walk_delta(1 - plan.confidence))
        return
    for part, rows in zip(scope.divided(), held_out.by_attribute, strict=True):
        names = tuple(part.strata[at] if at < len(part.strata) else None for at in strata)
        check_floor(plan, rows.counts(plan.criterion)[strata], replace(part, strata=names))


def check_estimable(plan: Plan, rows: Sample, scope: Scope, delta: float | None = None) -> None:
    """Refuse a budget that the limits would miss even if all the groups were estimated to be alike.

    With a `delta` they are limits for new people, and otherwise for these rows.
    """
    ledger = Ledger.of(rows, plan.criterion)
    errors, sizes = ledger.errors if delta else ledger.own_errors, np.abs(ledger.table)
    gap, ratio = estimates.limits(sizes * level_shares(2, plan.select), errors, delta or estimates.DELTA)
    if not plan.budget.met_by(gap, ratio):
        stratum, group = np.unravel_index(np.diagonal(errors, axis1=1, axis2=2).argmax(), errors.shape[:2])
        among = f" with {name}" if (name := scope.strata[stratum]) else ""
        raise BudgetError(
            f"cannot meet the budget of {plan.budget}: the probabilities of {quote(scope.groups[group])}{among} tell "
            f"as much as {estimates.effective_sizes(ledger.errors)[stratum, group]:,} people of known group would. "
            f"That allows a gap of {round_up(gap):g} and a ratio of {round_down(ratio):g} at best. "
            f"Ease the budget. {SHARPER}"
        )


def check_floor(plan: Plan, counts: np.ndarray, scope: Scope) -> None:
    """Refuse a budget that even a perfect encoder could not be shown to meet.

    `counts` has the held-out rows (strata, groups) of the `scope`.
    """
    groups, strata = scope.groups, scope.strata
    budget, levels = plan.budget, plan.entry.output == "levels"
    delta = budget.walk_delta(1 - plan.confidence)
    stratum = int(np.argmax((1 / np.maximum(np.sort(counts, axis=1)[:, :2], 1e-9)).sum(axis=1)))
    first, second = np.argsort(counts[stratum], kind="stable")[:2]
    among = f" with {strata[stratum]}" if strata[stratum] else ""
    few = f"group {groups[first]} has {counts[stratum, first]:,} held-out rows{among}"
    few += f" after {scope.thinning}" if scope.thinning else ""
    merge = "Merge small groups, " if len(groups) > 2 else ""
    counted = (THINNED if scope.weight else "") + no_rows_needed() + separately_advice(scope.intersected)
    gap = plan.max_gap
    if gap is not None and gap < 1 and (best := (levels_floor if levels else floor_of)(counts, delta)) >= gap:
        # A useful encoder spends about as much of the budget on its own distance as goes to the floor.
        other = int(counts[stratum, second])
        least, ample = ((levels_rows_needed if levels else rows_needed)(room, delta, other) for room in (gap, gap / 2))
        allows = f"which allow {round_up(best):g} at best" if best < 1 else "too few for any gap below 1"
        raise BudgetError(
            f"cannot certify a gap of {gap:g}: {few}, {allows}. {merge + 'raise' if merge else 'Raise'} "
            f"{option.max_gap}, or bring at least {roughly(least):,} held-out rows "
            f"of {'that' if other >= least else 'each'} group{among} "
            f"(about {roughly(ample):,} leave room for a useful encoder). "
            f"{'' if levels or not plan.use_target else _with_levels(levels_floor(counts, delta), gap)}{counted}"
        )
    if (
        plan.min_ratio is not None
        and (best := ratio_floor(counts, level_shares(2, plan.select), delta)) <= plan.min_ratio
    ):
        advice = ratio_advice(counts, level_shares(plan.levels or 2, plan.select), scope, plan.confidence)
        raise BudgetError(
            f"cannot certify a ratio of {plan.min_ratio:g}: {few}, which allow {best:.2f} at best. {advice} "
            f"{'Merging small groups helps too. ' if merge else ''}{counted}"
        )


def _with_levels(floor: float, gap: float) -> str:
    if floor < gap:
        return f"With {option.levels(2)} these rows allow {round_up(floor):g}, so that may work. "
    return f"Even with {option.levels} they allow only {round_up(floor):g}. " if floor < 1 else ""
