"""`release`: a table in, and its levels out, with the gap counted on those very rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairjax.base import Batch
from fairjax.certificate.outputs import output_of
from fairjax.checks import guards
from fairjax.checks.before_training import table_notes
from fairjax.checks.holding import Watch
from fairjax.checks.points import kept_notes, point_notes, rows_digest
from fairjax.checks.suitability import COPIES_IN_COUNT
from fairjax.columns.division import HOLDOUT, undivided
from fairjax.columns.preparing import Splits, encoded
from fairjax.columns.roles import Rows, Task
from fairjax.columns.splits import split_people
from fairjax.cores import meanwhile
from fairjax.encoder.fitted import Encoder
from fairjax.encoder.fitting import fit_counted
from fairjax.encoder.plan import Plan
from fairjax.errors import BudgetError, InputError, NothingToLearnError
from fairjax.evaluation.assessment import Shown, assess_points
from fairjax.evaluation.auditing import Audit, Scores, audit_rows
from fairjax.evaluation.bounds import COUNTED
from fairjax.evaluation.verdict import no_point
from fairjax.messages import Alerts, Note, listing, option
from fairjax.release.writing import output_names, released_frame
from fairjax.workflow.swept import Origin, Swept, model_of, points_of, rules_of


class Counted(NamedTuple):
    """The judged curve and, if a point is within the budget, its release and what has been counted of that."""

    swept: Swept
    table: pd.DataFrame | None = None
    watch: Watch | None = None


def release(
    table: Rows,
    task: Task,
    plan: Plan,
    origin: Origin,
    kept: pd.DataFrame,
    notes: Callable[[Sequence[str]], Iterable[Note]] = lambda used: (),
    *,
    shuffle: bool = False,
    guard: bool = True,
    distinct_people: bool = False,
    progress: bool = False,
) -> Counted:
    """`kept` goes out beside the levels. `notes` gives the reader's notes on the columns that prove to be used."""
    data, alerts = _prepared(table, task, plan), Alerts()
    assert data.coding is not None
    output_names(len(task.targets), kept)
    alerts.tell((*notes((*data.coding.used, *data.left_out)), *data.notes, *guards.columns_left_out(data.left_out)))
    found = table_notes(data, distinct_people=distinct_people) if guard else ()
    alerts.tell(COPIES_IN_COUNT() if note.kind.voids else note for note in found)
    with meanwhile(lambda: _raw_attack(data, plan)) as attacked:
        encoder, seen = fit_counted(plan, data.layout, data.train, progress=progress)
    swept = _judge(data, plan, origin, alerts, encoder, seen, attacked.result())
    if (point := swept.assessment.chosen) is None:
        return Counted(swept)
    digest = rows_digest(data.coding.schema.encode(*table, rounded=True))
    swept = swept._replace(model=replace(swept.model, digest=digest))
    values, sigmas = encoder.outputs(seen, point)
    output, watch = output_of(values[0], sigmas[0], encoder.levels), Watch(swept.model, point)
    watch.add(*table, output, kept)
    alerts.tell(
        (*point_notes(swept.model, point), *kept_notes(swept.model, kept), *watch.notes(table.source, shuffled=shuffle))
    )
    frame = released_frame(output.values.astype(np.int64), kept)
    if shuffle:  # by the operating system's randomness, never by the seed
        frame = frame.iloc[np.random.default_rng().permutation(len(frame))].reset_index(drop=True)
    return Counted(swept, frame, watch)


def refusal(swept: Swept) -> BudgetError:
    return BudgetError(no_point(swept.model.table, swept.model.budget), swept.model.table)


def _prepared(table: Rows, task: Task, plan: Plan) -> Splits:
    if not task.targets:
        raise InputError(f"a release is bands of a target, so it needs {option.target}.")
    if not plan.budgeted:
        raise InputError(f"a release needs a budget: give {option.max_gap(0.05)} or {option.min_ratio(0.8)}.")
    try:
        data = encoded(undivided(table, task))
    except NothingToLearnError as error:
        raise BudgetError(f"no release is possible: {error}") from None
    if np.count_nonzero(data.train.counts(plan.criterion), axis=1).max() < 2:
        assert data.coding is not None
        classes = listing(filter(None, data.coding.roles.stratum_names(plan.criterion)), 4)
        raise BudgetError(
            f"no release is possible: the groups are to be compared within {classes}, but none of these has rows of "
            f"two groups. Choose another {option.given} or {option.criterion}."
        )
    return data


def _judge(
    data: Splits, plan: Plan, origin: Origin, alerts: Alerts, encoder: Encoder, seen: Batch, raw: Audit | None
) -> Swept:
    rules, counted = rules_of(plan, COUNTED, encoder.levels), data.train.groups >= 0
    rows = Shown(data.train, seen).take(counted)
    data = replace(data, originals=tuple(found._replace(codes=found.codes[counted]) for found in data.originals))
    if raw and encoder.view:  # the trees' cross-fitted estimates are a model of the raw columns for every row
        scores = Scores("trees", encoder.view.first_target(rows.inputs.x), np.arange(len(rows.rows)))
        raw = raw.with_scores(scores, rows.rows, rules)
    found = assess_points(points_of(encoder), rows, rows, rows, rules, raw)
    return Swept(data, origin, alerts, found, raw, model_of(data, plan, origin, alerts, encoder, found))


def _raw_attack(data: Splits, plan: Plan) -> Audit | None:
    rows = replace(data.train.where(data.train.groups >= 0), outcomes=())
    _, held = split_people(rows, HOLDOUT, np.random.default_rng(plan.seed))
    if min(len(np.unique(rows.groups[part])) for part in (held, ~held)) < 2:
        return None
    return audit_rows(rows.take(~held), rows.take(held), data.layout, rules_of(plan, COUNTED), attackers=("trees",))
