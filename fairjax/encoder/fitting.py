"""From encoded rows to a trained `Encoder`: the settings that a user does not have to choose."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fairjax.base import Batch, Layout, Method
from fairjax.certificate.gaussian import floor_of
from fairjax.encoder import banding, placement
from fairjax.encoder.fitted import Encoder, build_method, example_of
from fairjax.encoder.plan import Plan
from fairjax.encoder.trainer import Trainer
from fairjax.encoder.training_rows import described, resampled
from fairjax.encoder.view import View
from fairjax.errors import InputError
from fairjax.estimates.cross_fitting import FOLDS, fit_estimates
from fairjax.estimates.scoring import Estimates
from fairjax.sample import Sample, evenly_drawn
from fairjax.training import Curve, encode

PILOT_POINTS = 6
SMALL_TABLE = 3_000  # rows, up to which a counted release gains from twice the folds


class Seen(NamedTuple):
    """The training rows with the network's input as their `x`, and what made that from the columns."""

    rows: Sample
    view: View | None = None
    scorer: Estimates | None = None
    scores: Any = None


def fit(
    plan: Plan,
    layout: Layout | None,
    rows: Sample,
    steering: Sample,
    held_out: np.ndarray,
    *,
    checkpoint: Path | None = None,
    resume: bool = False,
    progress: bool = False,
) -> tuple[Encoder, Batch]:
    """The encoder, and every training row as its network saw it.

    `held_out` is the number of held-out rows in each stratum and group, for the floor. `checkpoint` is a folder.
    """
    _check(plan, layout, rows)
    trainer = Trainer.open(plan, (rows, steering), progress, checkpoint, resume)
    seen = _seen(plan, layout, rows)
    if plan.entry.output == "levels":
        options, curve = banding.for_new_people(trainer, seen.rows, held_out)
        return Encoder(plan.name, options, layout, seen.scorer, curve, seen.view), seen.rows.batch()
    return _fit_network(trainer, layout, seen, steering, held_out), seen.rows.batch()


def fit_counted(plan: Plan, layout: Layout | None, rows: Sample, *, progress: bool = False) -> tuple[Encoder, Batch]:
    """Levels that meet the budget when counted on these very rows, and the rows' cross-fitted estimates."""
    plan = replace(plan, method="levels")
    _check(plan, layout, rows)
    seen = _seen(plan, layout, rows, 2 * FOLDS if len(rows) <= SMALL_TABLE else FOLDS)
    options, curve = banding.for_these_rows(Trainer(plan, progress), seen.rows)
    return Encoder(plan.name, options, layout, seen.scorer, curve, seen.view), seen.rows.batch()


def fits_trees(plan: Plan, layout: Layout | None, rows: Sample) -> bool:
    """Whether the encoder will read the trees' estimates in place of the columns."""
    return plan.entry.on_estimates is not None and layout is not None and plan.use_target and bool(rows.outcomes)


def _check(plan: Plan, layout: Layout | None, rows: Sample) -> None:
    if np.count_nonzero(rows.counts(plan.criterion).sum(axis=0)) < 2:
        raise InputError(f"the rows that the criterion {plan.criterion!r} compares hold fewer than two groups.")
    if plan.entry.output == "levels":
        if layout is None or not (plan.use_target and rows.outcomes):
            raise InputError("levels are bands of a target that is estimated from a table's columns: give both.")
        banding.check_cells(plan, rows)
    elif len(rows.outcomes) > 1 and plan.use_target and plan.entry.needs_target:
        raise InputError(f"the method {plan.name} trains on one target. Give one, or use the default method or levels.")


def _seen(plan: Plan, layout: Layout | None, rows: Sample, folds: int = FOLDS) -> Seen:
    if plan.entry.on_estimates is None or layout is None:
        return Seen(rows)
    view = View.of(rows, plan.criterion, plan.read_group, plan.entry.output == "levels")
    if not fits_trees(plan, layout, rows):
        view = replace(view, targets=())
        return Seen(replace(rows, x=view.inputs(rows.x, rows)), view)
    scorer, scores = fit_estimates(rows, view.questions(rows), layout, plan.seed, folds)
    return Seen(replace(rows, x=view.inputs(scores, rows)), view, scorer, scores)


def _fit_network(
    trainer: Trainer, layout: Layout | None, seen: Seen, steering: Sample, held_out: np.ndarray
) -> Encoder:
    plan, (rows, view, scorer, scores) = trainer.plan, seen
    options = plan.method_options(**(plan.entry.on_estimates or {}) if scorer else {})
    own = plan.method if isinstance(plan.method, Method) else None
    method = own or build_method(plan.name, options, layout, view, scorer)
    if view and not scorer:
        steering = replace(steering, x=view.inputs(steering.x, steering))
    train = _batch(plan, rows, view, view.expected(scores)[0] if view and scorer else ())
    # A few scores cannot be overfitted, so on estimates the last epoch is best.
    validation = None if scorer or not steering.complete.any() else _batch(plan, steering, view)
    schedule = plan.entry.schedule(len(train.x), plan.epochs, scorer is not None)
    count = plan.size // plan.repeats
    multipliers: Any = plan.multipliers
    if multipliers is None:
        multipliers = placement.default_multipliers(method.multipliers, count)
        if plan.entry.output == "noisy" and layout is not None:
            trial = placement.default_multipliers(method.multipliers, PILOT_POINTS)
            pilot = trainer.run("pilot", method, train, trial, schedule, validation=validation, room=count)
            # Cross-fitted scores are as good as new rows', and there are more of them.
            multipliers = _placed(plan, method, pilot, rows if scorer else steering, held_out)
    curve = trainer.run("curve", method, train, multipliers, schedule, validation=validation, repeats=plan.repeats)
    return Encoder(plan.name, options, layout, scorer, curve, view, own, example_of(train) if own else None)


def _batch(plan: Plan, rows: Sample, view: View | None, expected: Any = ()) -> Batch:
    """A method with a view learns from every row, and the others from the complete ones."""
    if view:
        return resampled(described(rows, plan.criterion, expected), rows.weights)
    rows = rows if plan.use_target else replace(rows, outcomes=())
    rows = rows.where(rows.complete)
    return resampled(rows.batch(), rows.weights)


def _placed(plan: Plan, method: Method, pilot: Curve, rows: Sample, held_out: np.ndarray) -> np.ndarray:
    count, counted = plan.size // plan.repeats, np.flatnonzero(rows.strata(plan.criterion).known)
    if not len(counted):
        return placement.default_multipliers(method.multipliers, count)
    rows = rows.take(counted[:: -(-len(counted) // placement.MOST_ROWS)])
    rows = rows if rows.weights is None else rows.take(evenly_drawn(rows.weights, len(rows)))
    here, there = map(placement.standard_error, (rows.counts(plan.criterion), held_out))
    room = None if plan.max_gap is None else plan.max_gap - floor_of(held_out, placement.walk_delta(plan))
    values = encode(method, pilot, rows.batch()._replace(t=None))
    found = placement.leakages(
        *values, rows.groups, rows.strata(plan.criterion).codes, (there / here) ** 2 if room else 0
    )
    found = np.where(pilot.diverged, np.nan, found)
    return placement.place(method.multipliers, found, count, room, math.hypot(here, there))
