"""Fitting a scorecard: a pilot sweep on many narrow bins, merging those that are alike, and the real sweep."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from fairjax.base import Batch, Layout
from fairjax.encoders import placement
from fairjax.encoders.encoder import Encoder
from fairjax.encoders.levels import fitting as banding
from fairjax.encoders.numbering import renumbered
from fairjax.encoders.plan import Plan
from fairjax.encoders.rule import Rule
from fairjax.encoders.scorecard.bin_merging import merged
from fairjax.encoders.scorecard.bins import BinnedColumn, Binning
from fairjax.encoders.scorecard.shapes import Binned, ranked_ranges
from fairjax.encoders.trainer import Sweeps
from fairjax.encoders.training_rows import described
from fairjax.encoders.trees.cross_fitting import Estimand, fit_estimates
from fairjax.encoders.view import chances_of, group_estimands
from fairjax.errors import InputError
from fairjax.messages import listing, option, quote, suggestion
from fairjax.methods.scorecard import MISSING, POINTS, UNSEEN
from fairjax.sample import Sample
from fairjax.tables.reading import find_name
from fairjax.tables.schema import Feature, Schema
from fairjax.tables.values import MISSING as NO_LABEL
from fairjax.tables.values import fold

FEWEST_ROWS, MOST_LABELS = 10, 1000  # of a label that gets points of its own, and of such labels in a column
PRIOR = 1.0  # the precision of a prior on each weight, in log-odds
PILOT_AIM = 0.05  # if there is no budget


def fit_card(
    sweeps: Sweeps, schema: Schema, rows: Sample, validation: Sample, held_out: np.ndarray
) -> tuple[Encoder, Batch]:
    """The encoder, whose points share their bins, and every row's bins."""
    plan = sweeps.plan
    _check_target(rows)
    directions = _directions(plan, schema)
    bands, room, noise, options = banding.allowance(plan, rows, held_out)
    everyone, rows = rows, rows.where(rows.outcomes[0].known)
    columns = [_narrow(at, schema.features[at], rows.x[:, at], sign) for at, sign in directions.items()]
    for number, column in enumerate(columns):
        if directions[column.position] == 0 and column.size > 1:
            columns[number], directions[column.position] = _shaped(column, rows, validation), 1
    narrow = Binning(tuple(columns))
    steadier = _group_chances(rows, schema.layout, plan) | _softened_target(rows, schema.layout, plan)

    def train(stage: str, bins: Binning, aims: Any, repeats: int = 1) -> Rule:
        signs = [directions[column.position] for column in bins.columns]
        chosen = plan.arguments(count=bands.count, directions=signs, ridge=PRIOR / len(rows), **options)
        method, schedule = (
            plan.entry.build(**chosen, layout=bins.layout),
            plan.entry.schedule(len(rows), plan.epochs, False),
        )
        curve = sweeps.run(stage, method, _batch(rows, bins, plan.criterion, steadier), aims, schedule, repeats=repeats)
        return Rule(plan.name, chosen, bins.layout, curve)

    pilot = train("pilot", narrow, [room or PILOT_AIM, placement.NO_AIM])
    weights = np.stack(pilot.curve.state["rule"]["card"]["points"], axis=-1) / POINTS
    ordered = [sign is not None for sign in directions.values()]
    codes = narrow.apply(rows).astype(np.intp)
    scores = weights[np.arange(len(weights)), codes, 1].sum(axis=1) + pilot.curve.params["intercept"][1]
    bins = merged(narrow, weights, _information(codes, scores, rows, weights.shape[1]), ordered)
    aims: Any = plan.multipliers
    if aims is None:
        free = banding.free_aim(replace(rows, x=expit(scores)[:, None]), bands, plan)
        aims = placement.binding(placement.aims(plan.size // plan.repeats, free, room, noise), free)
    seen = replace(everyone, x=bins.apply(everyone))
    return Encoder((bins,), renumbered(train("curve", bins, aims, plan.repeats), seen)), seen.batch()


def _check_target(rows: Sample) -> None:
    if len(rows.outcomes) > 1:
        raise InputError(f"a scorecard has one sum, so it takes one target. Give one, or use {option.method:levels}.")
    if (classes := rows.outcomes[0].classes) > 2:
        raise InputError(
            f"a scorecard ranks by one sum, but the target has {classes} classes. Set one against the rest, say that "
            f"they are amounts with {option.target_type:real}, or use {option.method:levels}."
        )


def _directions(plan: Plan, schema: Schema) -> dict[int, int | None]:
    """By position, each column's direction as the method takes it."""
    features = {at: feature for at, feature in enumerate(schema.features) if feature.kind != "missing"}
    signs: dict[str, int] = {}
    for sign, flag, names in ((1, option.increasing, plan.increasing), (-1, option.decreasing, plan.decreasing)):
        for written in names:
            if (name := find_name(written, schema.columns)) is None:
                hint = suggestion(written, schema.columns, "features")
                raise InputError(f"{flag} names {quote(written)}, which the scorecard does not read. {hint}")
            if signs.setdefault(name, sign) != sign:
                raise InputError(f"{quote(name)} cannot be in both {option.increasing} and {option.decreasing}.")
    for feature in features.values():
        if feature.column in signs and not _are_amounts(feature.levels):
            raise InputError(
                f"{quote(feature.column)} cannot have a direction, since it holds labels, such as "
                f"{listing([level for level in feature.levels if level], 3)}. Write them as numbers in their order."
            )
    return {at: signs.get(feature.column, None if feature.levels else 0) for at, feature in features.items()}


def _are_amounts(labels: tuple[str, ...]) -> bool:
    """Whether they are numbers, or false and true, in rising order."""
    try:
        return bool((np.diff([float(fold(label)) for label in labels if label != NO_LABEL]) >= 0).all())
    except ValueError:
        return False


def _narrow(position: int, feature: Feature, values: np.ndarray, direction: int | None) -> BinnedColumn:
    """A bin for every range and label. A rare label counts as unseen, unless the column has a direction."""
    if not feature.levels:
        return BinnedColumn(position, feature.edges, np.arange(len(feature.edges) + 1, dtype=np.int32))
    counts = np.bincount(values[values >= 0].astype(np.intp), minlength=len(feature.levels) + 1)
    missing = np.arange(len(counts)) == feature.missing_code
    own = (counts >= FEWEST_ROWS) & (np.argsort(np.argsort(-counts, kind="stable")) < MOST_LABELS)
    own = (own | (direction is not None)) & ~missing
    own[-1] = False
    return BinnedColumn(position, None, np.select([own, missing], [own.cumsum() - 1, MISSING], UNSEEN).astype(np.int32))


def _shaped(column: BinnedColumn, training: Sample, validation: Sample) -> BinnedColumn:
    """With its bins numbered in the order in which their points are to rise."""

    def binned(rows: Sample) -> Binned:
        codes, weights = column.codes(rows.x), np.ones(len(rows)) if rows.weights is None else rows.weights
        known = (codes >= 0) & rows.outcomes[0].known
        return Binned(codes[known], rows.outcomes[0].values[known], weights[known])

    return column._replace(bins=ranked_ranges(column.size, binned(training), binned(validation)))


def _group_chances(rows: Sample, layout: Layout, plan: Plan) -> dict[str, np.ndarray]:
    """The method's `chances`, given each row's columns and stratum, by trees that did not see the row."""
    if rows.probabilities is not None:
        return {}
    strata = rows.strata(plan.criterion)
    told, estimands = np.column_stack([rows.x, strata.codes]), group_estimands(rows, strata.known, rough=True)
    _, scores = fit_estimates(replace(rows, x=told), estimands, Layout((*layout.levels, strata.classes)), plan.seed)
    chances = np.zeros((len(rows), len(estimands), strata.classes, max(q.classes for q in estimands)), np.float32)
    for at, own in enumerate(np.split(scores, np.cumsum([q.width for q in estimands[:-1]], dtype=int), axis=1)):
        asked = estimands[at].known
        chances[asked, at, strata.codes[asked], : estimands[at].classes] = chances_of(own[asked])
    return {"chances": chances.reshape(len(rows), -1)}


def _softened_target(rows: Sample, layout: Layout, plan: Plan) -> dict[str, np.ndarray]:
    """The method's `target`: halfway from each row's outcome to the estimate of trees that did not see the row."""
    (outcome,) = rows.outcomes
    _, scores = fit_estimates(rows, [Estimand(outcome.labels, outcome.classes, outcome.known)], layout, plan.seed)
    estimate = expit(scores[:, 0]) if outcome.classes else scores[:, 0]
    return {"target": ((outcome.values + estimate) / 2).astype(np.float32)}


def _batch(rows: Sample, bins: Binning, criterion: str, steadier: dict[str, np.ndarray]) -> Batch:
    batch = described(replace(rows, x=bins.apply(rows)), criterion)
    weights = {} if rows.weights is None else {"weights": rows.weights.astype(np.float32)}
    return batch._replace(t=rows.outcomes[0].t, extras=batch.extras | weights | steadier)


def _information(codes: np.ndarray, scores: np.ndarray, rows: Sample, width: int) -> np.ndarray:
    """The Fisher information about each bin's weight: (columns, bins)."""
    chance = expit(scores)
    each = chance * (1 - chance) + 0.02 if rows.outcomes[0].classes else np.full(len(rows), 0.25)
    each = each if rows.weights is None else each * rows.weights
    return np.stack([np.bincount(own % width, each, width) for own in codes.T])
