"""`sweep`, for the command line and FairEncoder alike: check, train, then attack, certify and choose."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fairjax.base import Batch
from fairjax.certificate.grouping import Grouping
from fairjax.certificate.outputs import output_of
from fairjax.checks import guards
from fairjax.checks.before_training import table_notes
from fairjax.checks.budget import check_floor
from fairjax.checks.suitability import check_method, slow_start, uncounted_rows, unreachable_budget
from fairjax.columns.preparing import Splits
from fairjax.cores import meanwhile
from fairjax.encoder.fitted import Encoder
from fairjax.encoder.fitting import fit, fits_trees
from fairjax.encoder.plan import Plan
from fairjax.evaluation.assessment import Assessment, Shown, assess_points
from fairjax.evaluation.attack import QUICK
from fairjax.evaluation.auditing import Audit, Scores, audit_rows
from fairjax.evaluation.bounds import NEW_PEOPLE, Rules
from fairjax.evaluation.sizes import small_groups
from fairjax.messages import Alerts, Note
from fairjax.sample import Sample, joined
from fairjax.workflow.swept import Origin, Swept, group_sizes, model_of, points_of, rules_of

DISTANCE_ROWS = 200_000
ENOUGH_ROWS, FEW_COLUMNS = 2_000, 3


def sweep(
    data: Splits,
    plan: Plan,
    origin: Origin,
    notes: Iterable[Note] = (),
    *,
    guard: bool = True,
    distinct_people: bool = False,
    proceed: Callable[[], bool] = lambda: True,
    **running: Any,
) -> Swept | None:
    """Refuse an impossible budget, pass on the reader's `notes`, warn of misleading columns if `guard`, and train.

    Then, unless `proceed` says that this process has done its share, judge the curve. `running` goes to `fit`.
    """
    plan, alerts = replace(plan, use_target=plan.use_target and bool(data.train.outcomes)), Alerts()
    check_method(plan, data.layout)
    counts, strata = held_out_counts(data, plan.criterion)
    check_floor(plan, counts, data.groups, strata, data.coding.roles if data.coding else None)
    alerts.tell((*unreachable_budget(plan), *slow_start(plan, data.layout)))
    alerts.tell((*notes, *data.notes, *uncounted_rows(plan, data), *guards.columns_left_out(data.left_out)))
    alerts.tell(small_groups(data.groups, group_sizes(data.test)))
    if guard:
        alerts.tell(table_notes(data, distinct_people=distinct_people))
    with meanwhile(lambda: _raw_attack(data, plan)) as attacked:
        encoder, seen = fit(plan, data.layout, data.train, data.validation, counts, **running)
    return _judge(data, plan, origin, alerts, encoder, seen, attacked.result()) if proceed() else None


def held_out_counts(data: Splits, criterion: str) -> tuple[np.ndarray, list[str | None]]:
    """The held-out rows (strata, groups) in each stratum that has rows anywhere, and those strata's names."""
    *_, counts = each = [part.counts(criterion) for part in (data.train, data.validation, data.test)]
    occurs = np.flatnonzero(np.sum(each, axis=(0, 2)))
    names = data.coding.roles.stratum_names(criterion) if data.coding else [None] * len(counts)
    return counts[occurs], [names[stratum] for stratum in occurs]


def _judge(
    data: Splits, plan: Plan, origin: Origin, alerts: Alerts, encoder: Encoder, seen: Batch, attacked: Audit | None
) -> Swept:
    rules, train = rules_of(plan, NEW_PEOPLE, encoder.levels), Shown(data.train, seen)
    validation, test = (Shown(rows, encoder.inputs(rows)) for rows in (data.validation, data.test))
    raw = _raw_columns(data, encoder, rules, attacked) if data.layout else None
    found = assess_points(points_of(encoder), train, _steering(encoder, train, validation), test, rules, raw)
    if encoder.scorer:
        found = _with_released_distances(found, encoder, data.train, plan.criterion)
    return Swept(data, origin, alerts, found, raw, model_of(data, plan, origin, alerts, encoder, found))


def _raw_attack(data: Splits, plan: Plan) -> Audit | None:
    """If the encoder will have trees, they will be a model of the raw columns, and only the attack is new."""
    if not fits_trees(plan, data.layout, data.train):
        return None
    return audit_rows(replace(data.train, outcomes=()), data.test, data.layout, rules_of(plan, NEW_PEOPLE), QUICK)


def _raw_columns(data: Splits, encoder: Encoder, rules: Rules, attacked: Audit | None) -> Audit:
    if not (attacked and encoder.scorer and encoder.view):
        return audit_rows(data.train, data.test, data.layout, rules)
    expected = encoder.view.expected(encoder.scorer.score(data.test.x))[0][0]
    scores = Scores("trees", expected if encoder.view.targets[0] else expected[:, 0], np.arange(len(data.test)))
    return attacked.with_scores(scores, data.test, rules)


def _steering(encoder: Encoder, train: Shown, validation: Shown) -> Shown:
    """The rows that choose the point. A small rule on cross-fitted estimates has not learnt its training rows by heart,
    so they join the validation rows, which alone are too few to rank neighbouring points."""
    dim = encoder.outputs(train.inputs.take(slice(1)), 0)[0].size
    if not encoder.levels and not (encoder.scorer and len(train.rows) >= ENOUGH_ROWS and dim <= FEW_COLUMNS):
        return validation
    inputs = jax.tree.map(lambda *parts: np.concatenate(parts), train.inputs, validation.inputs)
    return Shown(joined(train.rows, validation.rows), inputs)


def _with_released_distances(found: Assessment, encoder: Encoder, rows: Sample, criterion: str) -> Assessment:
    """With `train_distance` as it is if the training rows are released: through the saved trees, which know them."""
    rows = rows.take(np.random.default_rng(0).permutation(np.flatnonzero(rows.groups >= 0))[:DISTANCE_ROWS])
    inputs, (cells,), table = encoder.inputs(rows), Grouping.of_samples([rows], criterion), found.table.copy()
    for point in np.flatnonzero(table["status"] != "diverged"):
        values, sigmas = encoder.outputs(inputs, point)
        table.loc[point, "train_distance"] = output_of(values[0], sigmas[0], encoder.levels).distance(cells)
    return replace(found, table=table)
