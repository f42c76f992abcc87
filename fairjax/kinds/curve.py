"""The kinds of encoder that train a curve and keep it as a model: a network, levels and a scorecard."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fairjax.base import Batch
from fairjax.checks import guards
from fairjax.checks.drift import profile_of
from fairjax.checks.erasure import erasure_notes, hiding_first
from fairjax.checks.points import curve_notes, point_notes
from fairjax.checks.ranking import ranking_notes
from fairjax.encoders.encoder import Encoder
from fairjax.encoders.fingerprint import Fingerprint
from fairjax.encoders.fitting import check_rows, fit_levels
from fairjax.encoders.model import Model
from fairjax.encoders.network import fit_network
from fairjax.encoders.scorecard.fitting import fit_card
from fairjax.encoders.trainer import Sweeps
from fairjax.errors import BudgetError
from fairjax.evaluation.benefit import no_benefit
from fairjax.evaluation.choice import shown_point
from fairjax.evaluation.downstream import skill
from fairjax.evaluation.ratio_advice import low_ratio_notes
from fairjax.evaluation.results import PointResult, curve_table
from fairjax.evaluation.selection_rates import share_ahead
from fairjax.evaluation.table_attack import Audit
from fairjax.evaluation.verdict import cost, no_point, unequal_errors
from fairjax.guarantee.scope import GROUP_USES, UNLAWFUL
from fairjax.guarantee.statement import NOT_INDEPENDENT
from fairjax.kinds.basis import Basis, Counted
from fairjax.kinds.cautions import cautions
from fairjax.kinds.evidence import Evidence, evidence_of
from fairjax.kinds.run import Run
from fairjax.messages import Finding, count
from fairjax.sample import Sample, one_hot
from fairjax.tables.coding import Inputs
from fairjax.tables.origin import Origin
from fairjax.tables.preparing import Splits


@dataclass(frozen=True, eq=False)
class CurveRun(Run):
    """A curve of encoders. Its statement is that of the shown point or, if there is none, of the first.

    Attributes:
        inputs: the training rows as the rule saw them.
    """

    points: tuple[PointResult, ...]
    model: Model
    inputs: Batch

    template = "curve.html.jinja"
    owners_files = ("report.html", "curve.csv", "curve.png", "model.fairjax")

    @classmethod
    def fit(cls, basis: Basis) -> tuple[Encoder, Batch]:
        """The encoder, and every training row as its rule saw it."""
        rows = basis.data.train
        check_rows(basis.plan, basis.data.layout, rows)
        if rows.weights is None or basis.held_out is not None:
            return cls.fit_rows(basis.sweeps(), basis, rows)
        # A count has its weights in their own units, and rows of weight 0. Those are encoded as new rows would be.
        weighted = rows.where(counts := rows.weights > 0)
        scaled = replace(weighted, weights=rows.weights[counts] / rows.weights[counts].mean())
        encoder, fitted = cls.fit_rows(basis.sweeps(), basis, scaled)
        x = np.empty((len(rows), fitted.x.shape[1]), fitted.x.dtype)
        x[counts] = fitted.x
        if not counts.all():
            x[~counts] = encoder.inputs(rows.take(~counts)).x
        return encoder, replace(rows, x=x).batch()

    @classmethod
    def fit_rows(cls, sweeps: Sweeps, basis: Basis, rows: Sample) -> tuple[Encoder, Batch]:
        raise NotImplementedError

    @classmethod
    def state(cls, basis: Basis, fitted: tuple[Encoder, Batch], raw: Audit | None) -> Self:
        faults = _faults(basis.data, *fitted)
        inverted = [point for point, found in faults.items() if any(map(basis.gate.stops, found))]
        points, raw = basis.assess(*fitted, raw, inverted)
        if fitted[0].rule.entry.in_input_units:
            faults = {point.point: found for point in points if (found := [*erasure_notes(point, raw)])}
            points = hiding_first(points, faults)
        statement = (shown_point(points) or points[0]).statement
        return cls(basis, statement, raw, points, _model(basis, fitted[0], points, faults), fitted[1])

    def findings(self) -> Iterator[Finding]:
        yield from (*curve_notes(self.model), *low_ratio_notes(self.shown))
        if isinstance(self.basis, Counted):
            if not (self.shown and self.worth_releasing):
                raise self.refusal()
            yield from (
                *point_notes(self.model, self.shown.point),
                *self.basis.against(self.statement, self.outputs),
            )

    @cached_property
    def shown(self) -> PointResult | None:
        """The chosen point or else the nearest to the budget: the one that met every attacker."""
        return shown_point(self.points)

    @property
    def usable(self) -> bool:
        return bool(self.shown and self.shown.chosen)

    @property
    def worth_releasing(self) -> bool:
        return self.usable

    def outputs(self) -> pd.DataFrame:
        (levels,), _ = self.model.encoder.rule.apply(self.inputs, self.model.select())
        return pd.DataFrame(levels.astype(np.int64), self.basis.kept.index).add_prefix("y")

    def about(self) -> dict[str, Any]:
        return self.model.about(self.model.select())

    @cached_property
    def table(self) -> pd.DataFrame:
        return curve_table(self.points)

    @cached_property
    def evidence(self) -> Evidence:
        data, detail = self.data, self.shown and self.shown.detail
        if not (detail and data.coding and detail.uses):
            return Evidence()
        at = data.train.grouped if isinstance(self.basis, Counted) else slice(None)
        originals = tuple(found._replace(codes=found.codes[at]) for found in data.originals)
        scores = self.raw.scores if self.raw else None
        return evidence_of(detail.uses[0], scores, self.rows, data.coding.schema, originals, self.plan.criteria)

    @cached_property
    def raw_figures(self) -> dict[str, float]:
        """Two levels are a decision, so the AUC beside theirs is of the raw columns' decision for as many people."""
        figures, scores = super().raw_figures, self.raw and self.raw.scores
        if not (self.raw and scores and self.shown and self.shown.levels == 2 and self.evidence.cutoffs):
            return figures
        if scores.prediction.ndim == 1:
            return figures
        ahead = share_ahead(scores.prediction[:, 1], self.rows.take(scores.positions).weights, self.plan.seed)
        decided = scores._replace(prediction=one_hot(1 * (ahead < self.evidence.cutoffs[0].released.share), 2))
        cut = self.raw.with_scores(decided, self.rows, self.plan.criteria._replace(select=None))
        return figures | {name: value for name, value in cut.figures.items() if name.startswith("auc")}

    @cached_property
    def no_benefit(self) -> str:
        """A sentence, if the chosen point is no better than guessing, or no fairer than the raw columns."""
        if not (self.usable and self.shown and self.shown.detail):
            return ""
        uses = zip(self.shown.detail.uses, self.rows.outcomes, strict=True)
        skills = [skill(use.predictions[0][t.known], t.labels[t.known], int(t.known.sum())) for use, t in uses]
        return no_benefit(self.shown, skills, self.raw)

    @property
    def outcome(self) -> str:
        if not self.usable:
            return "unmet" if self.plan.budget else "unusable"
        return "no benefit" if self.no_benefit and not self.statement.obstacle else super().outcome

    @property
    def verdict(self) -> tuple[str, ...]:
        if self.usable:
            return tuple(filter(None, (self.no_benefit, self.statement.sentence)))
        void = (f"No bound would be valid with any budget, since {NOT_INDEPENDENT}.",) * self.statement.void
        return no_point(self.points, self.plan.budget, targeted=self.plan.use_target), *void

    @property
    def cost(self) -> str:
        assert self.shown is not None
        return cost(self.shown, self.raw_figures)

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        if not (self.usable and self.shown):
            return ()
        errors = unequal_errors(self.shown, self.raw_figures)
        return *cautions(self.evidence, self.statement.scope, self.plan.score), *filter(None, [errors])

    @property
    def group_caution(self) -> str:
        use = self.statement.scope.group_use
        return {"none": "", "read": UNLAWFUL}.get(use, GROUP_USES[use])

    def refusal(self) -> BudgetError:
        return BudgetError(no_point(self.points, self.plan.budget, targeted=self.plan.use_target), self.table)

    def _encoder_in_words(self) -> Iterable[str]:
        levels = (self.shown or self.points[0]).levels
        return [count(levels, "level") if levels else f"method {self.plan.name}"]


class NetworkRun(CurveRun):
    """Any method that gives real numbers, with or without noise."""

    @classmethod
    def fit_rows(cls, sweeps: Sweeps, basis: Basis, rows: Sample) -> tuple[Encoder, Batch]:
        assert basis.held_out is not None
        return fit_network(sweeps, basis.data.layout, rows, basis.data.validation, basis.held_out)


class LevelsRun(CurveRun):
    """Ordered bands of the trees' estimates."""

    @classmethod
    def fit_rows(cls, sweeps: Sweeps, basis: Basis, rows: Sample) -> tuple[Encoder, Batch]:
        return fit_levels(sweeps, basis.data.layout, rows, basis.held_out)


class ScorecardRun(CurveRun):
    """Levels from a sum of points."""

    template = "card.html.jinja"

    @classmethod
    def fit_rows(cls, sweeps: Sweeps, basis: Basis, rows: Sample) -> tuple[Encoder, Batch]:
        assert basis.data.coding is not None
        assert basis.held_out is not None
        return fit_card(sweeps, basis.data.coding.schema, rows, basis.data.validation, basis.held_out)


def _model(basis: Basis, encoder: Encoder, points: tuple[PointResult, ...], faults: dict[int, list[Finding]]) -> Model:
    data, origin, coding = basis.data, basis.origin, basis.data.coding
    ledger = (shown_point(points) or points[0]).statement.ledger
    model = Model(
        encoder=encoder,
        coding=coding,
        points=tuple(replace(p, detail=None, statement=replace(p.statement, ledger=None)) for p in points),
        options=basis.plan.stored(),
        dim=max((point.detail.dim for point in points if point.detail), default=0),
        inputs=origin.inputs or Inputs(coding.schema.columns if coding else ()),
        held_out=dict(zip(data.groups, ledger.covered.tolist() if ledger else data.test.group_sizes, strict=True)),
        origin={name: getattr(origin, name) for name in ("source", "sha256", "synthetic", "held_out_sha256")},
        conventions=origin.conventions,
        profile=profile_of(coding.schema, guards.sample_of(data.train)) if coding else [],
        notes=basis.lasting(),
        faults={str(p): [{"kind": f.kind.name, "fields": f.fields} for f in found] for p, found in faults.items()},
        by_level={str(p.point): use.by_level for p in points if p.detail for use in p.detail.uses[:1] if use.by_level},
        fingerprint=Fingerprint.of(data.train.x) if coding else None,
    )
    spellings = _other_spellings(model, origin) if encoder.rule.levels and coding else {}
    return replace(model, conventions=origin.conventions | {"spellings": spellings}) if spellings else model


def _other_spellings(model: Model, origin: Origin) -> dict[str, list[str]]:
    """The cells that the reader had to clean or merge, in the columns of labels that the model reads. An export cleans
    nothing, so it must know them."""
    features = [feature for feature in model.columns.schema.features if feature.kind != "missing"]
    labels = {feature.column: {"", *feature.levels} for feature in features}
    amounts = {feature.column for feature in features if not feature.levels}
    found = {
        name: [text for text in origin.spellings[name].to_pylist() if text not in labels.get(name, ())]
        for name in model.columns_read
        if name in origin.spellings and name not in amounts
    }
    return {name: texts for name, texts in found.items() if texts}


def _faults(data: Splits, encoder: Encoder, inputs: Batch) -> dict[int, list[Finding]]:
    """The findings on ranking, of each point that has any."""
    if not (encoder.rule.levels and data.coding):
        return {}
    classes, faults = data.coding.roles.given.names if data.coding.roles.given else (), {}
    for point in np.flatnonzero(~np.asarray(encoder.rule.curve.diverged)).tolist():
        (levels,), _ = encoder.rule.apply(inputs, point)
        rankings = encoder.rankings(inputs, levels.shape[1])
        faults[point] = list(ranking_notes(levels, rankings, data.train, data.groups, classes))
    return {point: found for point, found in faults.items() if found}
