"""What a curve came to, in plain sentences. The command line and the report share them."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from fairjax.certificate import attacker_limit
from fairjax.certificate.walk import Budget
from fairjax.evaluation.assessment import HARDLY
from fairjax.evaluation.attack import STANDARD_ERRORS
from fairjax.evaluation.auditing import Audit
from fairjax.evaluation.bounds import COUNTED
from fairjax.evaluation.claim import FEW_ROWS, GROUP_USES, Claim, why_unbounded
from fairjax.evaluation.downstream import USEFUL_SKILL, Skill
from fairjax.evaluation.selection_rates import Cutoff
from fairjax.messages import no_rows_needed, option, round_down, round_up

MEASURED = {"parity": "dp_gap", "odds": "eo_gap", "opportunity": "tpr_gap"}


def gap_column(claim: Claim) -> str:
    """The column of the measured gap that this claim bounds."""
    return "measured_gap" if claim.given else MEASURED[claim.criterion]


def no_benefit(row: Any, skills: Sequence[Skill], claim: Claim, raw: Audit | None) -> str:
    """A sentence, unless the result surely beats guessing on some target and is surely fairer than the raw columns."""
    if skills and not any(skill.value >= max(USEFUL_SKILL, STANDARD_ERRORS * skill.error) for skill in skills):
        fault = "a model trained on this representation is no better than guessing"
    elif raw and not _fairer(row, claim, raw):
        fault = "this representation is no fairer than the raw columns"
    else:
        return ""
    return f"There is no benefit: {fault}, as far as these rows can tell."


def _fairer(row: Any, claim: Claim, raw: Audit) -> bool:
    """Whether the bound rules out what an attacker does with the raw columns, or the measured gap is below theirs."""
    if raw.attack.leaks and claim.certified_gap < raw.attack.gap:
        return True
    least = raw.figures.get(f"{gap_column(claim)}_low", HARDLY * raw.gap)
    if pd.isna(least):
        return row["attacker_accuracy"] < raw.attack.accuracy - raw.attack.margin
    return row[gap_column(claim)] < least


def findings(row: Any, claim: Claim, budget: Budget, raw: Audit | None, cutoffs: Sequence[Cutoff]) -> Iterator[str]:
    """What was measured of the chosen point, and why it was chosen."""
    figures = raw.figures if raw else {}
    why = f"the most useful within the budget of {budget}" if budget else "the best balance of use and fairness"
    sentences = (
        _utility(row, gap_column(claim), figures),
        _errors(row, figures) if claim.criterion == "parity" else "",
        _attack(row, claim, figures),
        _redraws(row, cutoffs),
        GROUP_USES[claim.group_use] if claim.group_use != "none" else "",
        f"Of the encoders that were trained, this is point {row['point']}: {why}.",
    )
    return filter(None, sentences)


def no_point(table: pd.DataFrame, budget: Budget) -> str:
    """Why no point can be chosen, and the way out."""
    usable = table[table["status"] == "ok"]
    start = f"No point meets the budget of {budget}" if budget else "No point can be used"
    if usable.empty:
        counts = " and ".join(f"{count} {status}" for status, count in table["status"].value_counts().items())
        return (
            f"{start}: of {len(table)} trained, {counts}, so nothing useful is kept. "
            "Train for more epochs, train other points, or check that the columns say something about the target."
        )
    best = usable.loc[usable["certified_gap"].idxmin()]
    if best["certified_gap"] >= 1 and best["basis"] != COUNTED:
        cause, way_out = why_unbounded(best)
        way_out += _fewer_rows(best) if best["floor"] >= FEW_ROWS else ""
        return f"{start}: {cause}, so no useful point has a bound. {way_out}"
    found = (
        f"the smallest certified gap of a useful point is {round_up(best['certified_gap']):g} (point {best['point']})"
    )
    if budget.min_ratio is not None:
        found += f", and the largest certified ratio is {round_down(usable['certified_ratio'].max()):g}"
    ease = "Raise the budget to that" if budget.min_ratio is None else "Ease the budget"
    if best["basis"] == COUNTED:
        remedy = f"merge small groups, or let the encoder read the group with {option.read_group(True)}."
    elif budget.met_by(table["certified_gap"], table["certified_ratio"]).any():
        remedy = "train more points for more epochs, since those within it have collapsed."
    elif budget.max_gap is None or best["distance"] - best["floor"] < budget.max_gap:
        # More rows shrink only the floor, and the part of the distance that is sampling error, which is no larger.
        remedy = f"bring more held-out rows.{_fewer_rows(best)}"
    else:
        remedy = "train points that leak less."
    return f"{start}: {found}. {ease}, or {remedy}"


def _fewer_rows(row: Any) -> str:
    levels = "" if row["levels"] > 0 else f" Levels need fewer rows than noise does: try {option.levels(2)}."
    return f"{levels} {no_rows_needed()}"


def _utility(row: Any, gap: str, raw: dict[str, float]) -> str:
    scores = {"accuracy": "an accuracy", "auc": "an AUC"} if pd.notna(row["accuracy"]) else {"r2": "an R²"}
    scores = {name: words for name, words in scores.items() if pd.notna(row[name])}
    if not scores:
        return ""

    def reached(figures: Any) -> str:
        useful = " and ".join(f"{words} of {figures[name]:.3f}" for name, words in scores.items())
        return useful + (f", with a gap of {figures[gap]:.3f}" if pd.notna(figures[gap]) else "")

    before = f" On the raw columns, one reaches {reached(raw)}." if gap in raw else ""
    guess = f" Always guessing the commonest class has an accuracy of {row['majority_accuracy']:.3f}."
    return f"A model trained on it reaches {reached(row)}.{before}{guess if 'accuracy' in scores else ''}"


def _errors(row: Any, raw: dict[str, float]) -> str:
    if not row["eo_gap_low"] > raw.get("eo_gap_high", 1.0):
        return ""
    return (
        "Parity makes the errors less equal: among people with the same true outcome the gap is "
        f"{row['eo_gap']:.3f}, where the raw columns give {raw['eo_gap']:.3f}."
    )


def _redraws(row: Any, cutoffs: Sequence[Cutoff]) -> str:
    usual, most = row["flip_rate"], max((cut.flip_rate for cut in cutoffs), default=0.0)
    if not (usual > 0 or most > 0):
        return ""
    others = f", and for up to {most:.1%} at other cut-offs" if most > usual else ""
    return f"Two draws of the noise give different decisions for {usual:.1%} of people{others}."


def _attack(row: Any, claim: Claim, raw: dict[str, float]) -> str:
    context = [f"chance is {1 / len(claim.groups):.3f}"]
    if raw:
        context.append(f"the raw columns give {raw['attacker_accuracy']:.3f}")
    if claim.criterion == "parity" and not (claim.obstacle or claim.given):
        context.append(f"the bound allows {round_up(attacker_limit(claim.gap, len(claim.groups))):.3f}")
    return (
        f"The strongest attacker recovers the group with a balanced accuracy of {row['attacker_accuracy']:.3f} "
        f"({'; '.join(context)})."
    )
