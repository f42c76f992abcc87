"""Everything that one run found: what the command line prints and report.html shows."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairjax.certificate.walk import Budget
from fairjax.checks.subgroups import Subgroup
from fairjax.evaluation.assessment import Assessment
from fairjax.evaluation.auditing import Audit
from fairjax.evaluation.claim import Claim
from fairjax.evaluation.selection_rates import Cutoff, Regrouped
from fairjax.workflow.swept import Origin


class GroupRows(NamedTuple):
    """One group's rows in each split. In a count, all are training rows."""

    train: int
    validation: int
    held_out: int


class TargetName(NamedTuple):
    """A target's column, and its classes in the order of their codes; none for a real target."""

    column: str
    labels: tuple[str, ...]

    @property
    def positive(self) -> str | None:
        return self.labels[1] if len(self.labels) == 2 else None


class Evidence(NamedTuple):
    """Who is selected by a model of the shown point, beside one of the raw columns. All of it is of the first target.

    Attributes:
        label: the class that counts as being selected: the positive one, or of many the commonest. For a real target
            it is 1, and means a prediction above the mean.
        cutoffs: from the strictest; none for many classes.
        regrouped: one for each sensitive column whose values were merged or cut.
        subgroups: the parts of the population in which groups are treated most differently, the worst first.
    """

    label: int = 1
    cutoffs: tuple[Cutoff, ...] = ()
    regrouped: tuple[Regrouped, ...] = ()
    subgroups: tuple[Subgroup, ...] = ()


@dataclass(frozen=True, eq=False)
class Result:
    """A finished run. Names, labels and sentences may hold the user's text, so a page must escape them.

    Attributes:
        outcome: `certified`; `no benefit` (the chosen point is no better than guessing, or no fairer than the raw
            columns); `uncertified` (it has no bound, or a voided one); `unmet` (no point is within the budget); or
            `unusable` (there is no budget, and every point collapsed or diverged).
        verdict: the outcome in plain sentences, the headline first.
        cautions: those of its sentences that say what a small gap between whole groups hides.
        doubts: those of the warnings that may void the verdict.
        claim: what is stated of the shown point or, if there is none, of the first. Its scope holds of all.
        assessment: each point in full. Its table is curve.csv.
        baseline: the same attack and downstream model on the raw feature columns.
        groups: the groups' names, such as `sex=Female`, in the order of the codes that details use.
        group_rows: their sizes, in the same order.
        without_group: the number of other rows.
        coverage: the share of the table's rows whose group is known.
        strata: the names of the strata in which they are compared, by code; one None for plain parity.
        cross_table: for levels, the rows (strata, groups, levels) behind the shown point's statement.
        target_trained: false if there is no target, or it was used for scoring alone.
        features: each column that the encoder reads, and how: `number`, `date` or `category, 7 values`, for example.
        roles: each column that has a role, and that role in words.
        left_out: each column that was left out unasked, and why.
        warnings: every warning of the run, one sentence or two each.
        void: whether one of them voids every bound in `table`.
    """

    outcome: str
    verdict: tuple[str, ...]
    cautions: tuple[str, ...]
    doubts: tuple[str, ...]
    claim: Claim
    budget: Budget
    method: str
    assessment: Assessment
    baseline: Audit | None
    evidence: Evidence
    groups: tuple[str, ...]
    group_rows: tuple[GroupRows, ...]
    strata: tuple[str | None, ...]
    cross_table: np.ndarray | None
    targets: tuple[TargetName, ...]
    target_trained: bool
    features: dict[str, str]
    roles: dict[str, str]
    left_out: dict[str, str]
    warnings: tuple[str, ...]
    origin: Origin
    without_group: int = 0
    coverage: float = 1.0
    void: bool = False
    created: date = field(default_factory=lambda: datetime.now(UTC).date())

    @property
    def table(self) -> pd.DataFrame:
        """curve.csv: a row per point."""
        return self.assessment.table

    @property
    def thinning(self) -> str:
        """Why the bound rests on fewer rows than were held out, if it does."""
        claim = self.claim
        steps = {"taking one row of each person": claim.by_person, "sampling by weight": claim.weighted}
        taken = " and ".join(step for step, used in steps.items() if used)
        return f"those left after {taken}" if taken and not claim.counted else ""

    @property
    def chosen(self) -> int | None:
        """The chosen point, which is also its row in `table`; None if the outcome is `unmet` or `unusable`."""
        return self.assessment.chosen
