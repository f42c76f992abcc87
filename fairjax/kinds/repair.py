"""The kind of encoder that repairs the user's own score."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from fairjax.base import Batch
from fairjax.encoders.encoder import Encoder
from fairjax.encoders.levels.shift_cap import MAX_SHIFT
from fairjax.encoders.repair.alternatives import Alternative, alternatives, by_score_alone, in_words
from fairjax.encoders.repair.fitting import fit_repair
from fairjax.encoders.trainer import Sweeps
from fairjax.errors import BudgetError
from fairjax.evaluation.benefit import NO_FAIRER
from fairjax.evaluation.table_attack import Audit, Scores
from fairjax.guarantee.comparisons import Comparison, comparisons
from fairjax.kinds.basis import Basis
from fairjax.kinds.curve import LevelsRun
from fairjax.kinds.evidence import Evidence, evidence_of_decision
from fairjax.messages import option, quote, round_down
from fairjax.sample import Sample


class RepairRun(LevelsRun):
    """Levels that rise with the score, corrected for the group or an estimate of it."""

    template = "repair.html.jinja"

    @classmethod
    def fit_rows(cls, sweeps: Sweeps, basis: Basis, rows: Sample) -> tuple[Encoder, Batch]:
        assert basis.data.layout is not None
        new_people = None if basis.held_out is None else (basis.data.validation, basis.held_out)
        return fit_repair(sweeps, basis.data.layout, rows, new_people)

    @classmethod
    def state(cls, basis: Basis, fitted: tuple[Encoder, Batch], raw: Audit | None) -> Self:
        """The baseline is the score cut into levels of the shown point's sizes, so that like is compared with like."""
        run, rows = super().state(basis, fitted, raw), basis.rows
        if not (run.raw and run.shown and (shown := run.model.by_level.get(str(run.shown.point)))):
            return run
        (levels,), _ = run.model.encoder.rule.apply(run.seen, run.shown.point)
        alone = by_score_alone(rows.x[:, -1], levels[:, 0], rows.weights, basis.plan.seed)
        scores = Scores("score", np.array(shown["prediction"])[alone], np.arange(len(rows)))
        return replace(run, raw=run.raw.with_scores(scores, rows, basis.plan.criteria._replace(select=None)))

    @cached_property
    def seen(self) -> Batch:
        """The `rows` as the rule reads them, which for a release is as it was fitted."""
        if self.statement.counted:
            return self.inputs.take(self.data.train.grouped)
        return self.model.encoder.inputs(self.rows)

    @property
    def max_shift(self) -> float:
        return self.plan.max_shift or MAX_SHIFT

    @property
    def worth_releasing(self) -> bool:
        return bool(self.usable and self.shown and self.shown.status == "ok")

    @cached_property
    def evidence(self) -> Evidence:
        if self.rows.outcomes or self.plan.probabilities or not (self.plan.select and self.shown and self.data.coding):
            return super().evidence
        (levels,), _ = self.model.encoder.rule.apply(self.seen, self.shown.point)
        return evidence_of_decision(levels[:, 0] > 0, self.rows, self.data.coding.schema, self.plan.criteria)

    @cached_property
    def alternatives(self) -> list[Alternative]:
        """Each point beside the score."""
        compared = {name: comparison for name, (comparison, _) in self.attributes.items()}
        return alternatives(self.model.encoder.rule, self.seen, self.points, self.rows, compared, self.plan.seed)

    @cached_property
    def attributes(self) -> dict[str, tuple[Comparison, tuple[str, ...]]]:
        """Each attribute that was named, with its groups' names; and last, of several, their intersections."""
        groups, whole = self.model.columns.groups, (Comparison.of(self.rows), self.data.groups)
        if len(groups.parts) < 2:
            return {"the groups": whole}
        each = {
            quote(part.spec.column if part.spec.plain else part.names[-1]): (comparison, part.names[: comparison.size])
            for part, comparison in zip(groups.parts, comparisons(self.rows, groups.combinations), strict=True)
        }
        complete = np.min(groups.combinations, axis=1)[self.rows.groups] >= 0
        return each | {"their intersections": (whole[0].where(complete), whole[1])}

    @property
    def repair(self) -> str:
        """What the chosen point changes of the score's decisions, or nothing."""
        return "".join(in_words(found, self.plan.score or "") for found in self.alternatives if found.point.chosen)

    @property
    def cost(self) -> str:
        return self.repair or super().cost

    @cached_property
    def no_benefit(self) -> str:
        """The same people are judged before and after, so a ratio that rose is a benefit, however small."""
        said, chosen = super().no_benefit, (found for found in self.alternatives if found.point.chosen)
        rose = any(round_down(after) > round_down(before) for own in chosen for before, after in own.ratios.values())
        return "" if said == NO_FAIRER and rose else said

    @property
    def verdict(self) -> tuple[str, ...]:
        first, *others = super().verdict
        return first if self.usable else first + self._about_the_cap(), *others

    def refusal(self) -> BudgetError:
        return BudgetError(f"{super().refusal()}{self._about_the_cap()}", self.table)

    def _about_the_cap(self) -> str:
        """One more way out, if the cap held anybody back."""
        rule = self.model.encoder.rule
        uncapped = replace(rule, options=rule.options | {"max_shift": None})
        if (rule.apply(self.inputs)[0] == uncapped.apply(self.inputs)[0]).all():
            return ""
        return (
            f" The repair may shift nobody by more than {self.max_shift:g} in the ranks of the score, which held it "
            f"back. Allow more, up to {option.max_shift(1)} for any shift."
        )
