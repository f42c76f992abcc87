"""A sweep from prepared rows to a result and a model: check, train, then attack, certify and choose."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.base import Batch
from fairjax.data.schema import Schema
from fairjax.data.tasks import Inputs, Prepared
from fairjax.evaluation import Assessment, assess, audit, distance, strata_for
from fairjax.evaluation.sizes import small_groups
from fairjax.training import encode
from fairjax.workflow import guards, wording
from fairjax.workflow.alerts import Alerts
from fairjax.workflow.budget import check_floor
from fairjax.workflow.drift import profile_of
from fairjax.workflow.fitting import Encoder, Plan, fit
from fairjax.workflow.model import Model
from fairjax.workflow.repeats import copied_rows
from fairjax.workflow.result import GroupRows, Origin, Result
from fairjax.workflow.suitability import check_method, slow_start, unreachable_budget

DISTANCE_ROWS = 200_000


class Trained(NamedTuple):
    """A trained curve that no held-out row has touched yet. `seen` is the training rows as the network saw them."""

    data: Prepared
    plan: Plan
    encoder: Encoder
    seen: Batch
    alerts: Alerts


def train(
    data: Prepared,
    plan: Plan,
    notes: Iterable[str] = (),
    *,
    alerts: Alerts | None = None,
    guard: bool = True,
    checkpoint: Path | None = None,
    resume: bool = False,
    progress: bool = False,
) -> Trained:
    """Refuse an impossible budget, pass on the reader's `notes`, warn of misleading columns if `guard`, and train."""
    check_method(plan, data.arrays)
    rows, validation, test, layout = data.arrays
    groups, strata = test.s.argmax(axis=1), strata_for(plan.criterion, test.t)
    check_floor(plan, groups, strata, data.groups, data.labels)
    alerts = alerts or Alerts()
    alerts.tell((*unreachable_budget(plan), *slow_start(plan, layout)))
    alerts.tell((*notes, *data.notes, *guards.columns_left_out(data.left_out)))
    alerts.tell(small_groups(data.groups, _sizes(test)))
    if guard and data.coding is not None:
        alerts.tell(copied_rows(data.arrays), grave=True)
        sample = guards.sample_of(rows)
        for role in ("target", "group"):
            alerts.tell(guards.giveaways(data.coding.schema, sample, role), grave=role == "target")
        alerts.tell(guards.integer_codes(data.coding.schema, sample))
    encoder, seen = fit(
        plan, layout, rows, validation, groups, strata, checkpoint=checkpoint, resume=resume, progress=progress
    )
    return Trained(data, plan, encoder, seen, alerts)


def judge(trained: Trained, origin: Origin, conventions: dict[str, Any]) -> tuple[Assessment, Model]:
    """Attack and certify every point on the held-out rows, choose one, and warn of what is wrong with the curve."""
    data, plan, encoder, seen, alerts = trained
    rows, validation, test, _ = data.arrays
    assessment = assess(
        encoder.method,
        encoder.curve,
        seen,
        encoder.prepare(test),
        validation=encoder.prepare(validation),
        criterion=plan.criterion,
        confidence=plan.confidence,
        max_gap=plan.max_gap,
        seed=plan.seed,
        use_target=plan.use_target,
    )
    table = assessment.table.assign(train_distance=_training_distances(trained, assessment.table))
    alerts.tell(_curve_warnings(table, assessment.chosen, encoder))
    model = Model(
        encoder=encoder,
        coding=data.coding,
        table=table,
        plan=asdict(plan),
        dim=max((detail.dim for detail in assessment.details if detail), default=0),
        inputs=Inputs(data.coding.schema.columns if data.coding else ()),
        held_out=dict(zip(data.groups, _sizes(test), strict=True)),
        origin={name: getattr(origin, name) for name in ("source", "sha256", "synthetic", "held_out_sha256")},
        conventions=conventions,
        profile=profile_of(data.coding.schema, guards.sample_of(rows).x) if data.coding else [],
    )
    return replace(assessment, table=table), model


def summarise(trained: Trained, assessment: Assessment, origin: Origin) -> Result:
    """Set the curve beside the raw columns, and put it in words."""
    data, plan, table, chosen = trained.data, trained.plan, assessment.table, assessment.chosen
    rows, validation, test, layout = data.arrays
    baseline = audit(rows, test, layout, plan.seed, plan.confidence) if layout else None
    noisy = chosen is not None and table["sigma"].iloc[chosen] > 0
    target = data.coding.target.column if data.coding and data.coding.target else "label" if data.labels else None
    return Result(
        outcome=wording.outcome_of(table, chosen, plan.max_gap),
        verdict=wording.verdict(table, chosen, plan.max_gap, data.groups, baseline.figures if baseline else {}),
        assessment=assessment,
        baseline=baseline,
        training_distance=float(table["train_distance"].iloc[chosen]) if noisy else None,
        method=plan.method,
        criterion=plan.criterion,
        confidence=plan.confidence,
        max_gap=plan.max_gap,
        groups=data.groups,
        group_rows=tuple(map(GroupRows, _sizes(rows), _sizes(validation), _sizes(test))),
        target=target,
        labels=data.labels,
        target_trained=target is not None and plan.use_target,
        features=describe_features(data.coding.schema) if data.coding else {},
        left_out=data.left_out,
        warnings=trained.alerts.told,
        covers=wording.COVERS,
        not_covered=wording.not_covered(plan.criterion),
        origin=origin,
        doubts=trained.alerts.grave,
    )


def describe_features(schema: Schema) -> dict[str, str]:
    described: dict[str, str] = {}
    for feature in schema.features:
        if feature.kind == "missing":
            described[feature.column] += ", some missing"
        else:
            described[feature.column] = f"category, {len(feature.levels):,} values" if feature.levels else feature.kind
    return described


def _sizes(batch: Batch) -> list[int]:
    return np.count_nonzero(batch.s, axis=0).tolist()


def _training_distances(trained: Trained, table: pd.DataFrame) -> np.ndarray:
    """How far apart the groups are among the training rows if those are released.

    The network may have seen cross-fitted scores for them, whereas a release uses the saved trees, which know them.
    """
    encoder, rows, distances = trained.encoder, trained.data.arrays.train, table["train_distance"].to_numpy(copy=True)
    if trained.seen.x is rows.x:
        return distances
    rows = rows.take(np.random.default_rng(0).permutation(len(rows.x))[:DISTANCE_ROWS])
    groups, strata, prepared = rows.s.argmax(axis=1), strata_for(trained.plan.criterion, rows.t), encoder.prepare(rows)
    for point in np.flatnonzero(table["sigma"] > 0):
        means, sigmas = encode(encoder.method, encoder.curve.take(slice(point, point + 1)), prepared)
        distances[point] = distance(means[0], sigmas[0], groups, strata)
    return distances


def _curve_warnings(table: pd.DataFrame, chosen: int | None, encoder: Encoder) -> Iterator[str]:
    if diverged := table.loc[table["status"] == "diverged", "point"].tolist():
        yield f"Diverged in training, and cannot be used: point {', '.join(map(str, diverged))}."
    if encoder.needs_group:
        yield f"The method {table['method'].iloc[0]} feeds the group to its encoder, so a release needs that column."
    if chosen is not None:
        yield from wording.training_rows_warning(table.iloc[chosen])
