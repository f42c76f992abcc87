"""`certify`: whether a saved model still does on new rows what it did at training."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fairjax.checks.drift import Drift
from fairjax.checks.gate import Gate
from fairjax.checks.points import known_rows_notes, point_notes
from fairjax.encoders.model import Model
from fairjax.errors import InputError
from fairjax.guarantee import Certificate, Statement
from fairjax.guarantee.outputs import LevelOutput, Output
from fairjax.guarantee.refutation import Refutation, refute
from fairjax.guarantee.statement import ASSUMPTION
from fairjax.jobs.watching import watch_outcomes, watch_shares, weights_in
from fairjax.messages import Finding, Kind, listing, quote, round_down, round_up
from fairjax.output.certificate_file import plain
from fairjax.output.people import roles_for
from fairjax.sample import Sample
from fairjax.tables.division import lacking
from fairjax.tables.reading import Table, notes_on
from fairjax.tables.roles import Rows
from fairjax.tables.values import absent_columns

CERTIFIED_ON = Kind(
    "certified-on", "{source} is the file that the bound was made from, so it is no check of the bound. Use new rows."
)


def certify(model: Model, table: Table, sha256: str, point: int | None = None) -> dict[str, Any]:
    """Set one point on `table` beside what it was at training: its levels' shares, its predictions and its bound.

    The result is JSON-safe, and its `verdict` starts with whatever went wrong. `holds` is false only if a model is
    shown to exceed the bound, and null if the rows cannot settle it. Levels are watched even without groups.
    """
    point, source, gate = model.select(point), table.source, Gate(refuses=False)
    saved, banded = model.points[point].statement, bool(model.encoder.rule.levels)
    roles = roles_for(saved, model.columns.roles, table.frame)
    everybody = Rows(roles.groups.completed(table.frame), source)
    absent = absent_columns(everybody.frame, roles.columns) if banded else []
    rows = None if absent else roles.including(everybody).read(everybody)
    compared = zip(saved.scope.divided(), rows.by_attribute, strict=True) if rows else ()
    sizes = [dict(zip(scope.groups, part.group_sizes, strict=True)) for scope, part in compared]
    obstacle = (
        f"{source} lacks {listing(absent)}" if absent else min(_too_few_groups(own, source) for own in sizes or [{}])
    )
    if obstacle and not banded:
        raise InputError(f"{obstacle}. A gap needs rows of at least two.")
    scored = rows.groups >= 0 if rows and not banded else np.ones(len(table.frame), bool)
    features, drift = model.rows_of(table.frame[scored], source), Drift(model.columns.schema, model.profile)
    drift.add(features.x, table.frame[scored])
    output, weights = model.output(features, point, source), weights_in(table, roles.weight)[scored]
    gate.check((*notes_on(table, model.columns.used), *_same_rows(model, point, source, features.x, sha256)))
    gate.check((*(lacking(roles, everybody, rows) if rows else ()), *model.lasting_notes, *point_notes(model, point)))
    gate.check((*(drifted := list(drift.shifts(source))), *drift.novelties(source)))
    shares, moved = watch_shares(model, point, output, weights)
    outcomes, worse = watch_outcomes(model, point, output, table, scored, weights, gate)
    bound = dict.fromkeys(("holds", "certified_gap", "distance", "floor", "least_gap", "ratio"))
    said, broken = f"The bound was not checked, since {obstacle}.", False
    if rows and not obstacle:
        known = rows.groups >= 0
        bound, said, broken = _bound(model, saved, output.take(known[scored]), rows.where(known))
    faults = [*moved, *map(str, worse)]
    faults += map(str, drifted if faults else ())  # the likely cause
    steady = ["The levels' shares are as at training."] * (not moved and any(own["stable"] for own in shares))
    return bound | {
        "verdict": " ".join([said, *faults] if broken else [*faults, said, *steady]),
        "point": point,
        "criterion": saved.scope.criterion,
        "confidence": model.options.confidence,
        "saved_gap": saved.gap,
        "saved_ratio": plain(saved.ratio),
        "reads_group": model.encoder.needs_group,
        "rows": {name: size for own in sizes for name, size in own.items()},
        "shares": shares,
        "outcomes": outcomes,
        "warnings": gate.words,
    }


def _too_few_groups(sizes: dict[str, int], source: str) -> str:
    if len(present := [name for name, size in sizes.items() if size]) > 1:
        return ""
    return f"{source} has " + (f"only the group {quote(present[0])}" if present else "none of the model's groups")


def _bound(model: Model, saved: Statement, output: Output, rows: Sample) -> tuple[dict[str, Any], str, bool]:
    """The figures of the bound on rows that have a group, what they come to, and whether that is bad news."""
    checked = refute(saved, output, rows)
    fresh, empty = checked.afresh(1 - model.options.confidence), checked.empty
    counted = _counted(saved, output, rows) if isinstance(output, LevelOutput) else None
    distance = counted.seen[0] if counted and not empty else fresh.distance
    ratio = counted.seen[1] if counted else None
    holds, verdict = _verdict(saved, replace(fresh, distance=distance), checked, counted)
    below, each = False, {}
    if counted and ratio is not None and (asked := saved.scope.budget.min_ratio) and not empty:
        side = "below" if (below := round(ratio, 9) < asked) else "within"
        own = f"The ratio of selection rates is {round_down(ratio):.3f}, {side} the budget of {asked:g}"
        own += f", and its confidence limit is {round_down(counted.ratio):.3f}." if saved.scope.estimated else "."
        verdict = f"{own} {verdict}" if below and holds is not False else f"{verdict} {own}"
    if counted and counted.parts:
        each = {"gaps": counted.gaps, "intersection_gap": counted.intersection_gap}
        verdict += " These figures are for one attribute at a time. Between the intersections the gap here is "
        verdict += f"{counted.intersection_gap:.3f}."
    verdict += f" Each figure is an estimate from probabilities. {ASSUMPTION}" * saved.scope.estimated
    figures = {"certified_gap": fresh.gap, "distance": distance, "floor": fresh.floor, **each}
    return {"holds": holds, **figures, "least_gap": checked.least_gap, "ratio": ratio}, verdict, below or holds is False


def _counted(saved: Statement, levels: LevelOutput, rows: Sample) -> Statement:
    """All the rows by their weights, where a bound takes a plain sample. For new people, each person counts once."""
    if rows.persons is not None and not saved.counted:
        _, person, times = np.unique(rows.persons, return_inverse=True, return_counts=True)
        rows = replace(rows, weights=(1.0 if rows.weights is None else rows.weights) / times[person])
    scope = saved.scope.intersecting(rows.combinations) if rows.combinations else saved.scope
    return Statement.count(scope, levels, rows)


def _same_rows(model: Model, point: int, source: str, x: np.ndarray, sha256: str) -> Iterator[Finding]:
    tally = model.fingerprint.tally(x) if model.fingerprint else np.zeros(3)
    yield from known_rows_notes(model, point, source, tally, sha256)
    if sha256 == model.origin.get("held_out_sha256"):
        yield CERTIFIED_ON(source=source)


def _verdict(
    saved: Statement, fresh: Certificate, checked: Refutation, counted: Statement | None
) -> tuple[bool | None, str]:
    shown = f"{'give a confidence limit of' if saved.scope.estimated else 'certify'} {round_up(fresh.gap):g}"
    bound, own = f"bound of {round_up(saved.gap):g}", f"By themselves they {shown}."
    afresh = f" These rows {shown} for new people like them." if fresh.gap < 1 else ""
    if saved.counted and counted:
        what = "Its confidence limit" if saved.scope.estimated else "It"
        return None, (
            f"This model's gap was {saved.stated_basis} on its own table, and promised nothing for other rows. "
            f"{what} was {saved.gap:.3f} there, and is {counted.gap:.3f} here.{afresh}"
        )
    if saved.gap >= 1:
        return None, f"This point has no bound to check.{afresh}"
    if checked.finding:
        return False, (
            f"The saved bound does not hold on these rows: {checked.finding}. {own} "
            "They are from another population, so sweep again on rows like them."
        )
    if empty := checked.empty:
        return None, f"These rows cannot tell whether the {bound} holds: they have nobody of {listing(empty, 4)}."
    if fresh.floor >= saved.gap:
        return None, f"These rows are too few to check the {bound}. {own} Bring more rows of the smallest groups."
    if fresh.distance > saved.gap:
        return None, (
            f"The {bound} is in doubt: on these rows the groups are {fresh.distance:.3f} apart, though sampling error "
            f"could explain that. {own} Bring more rows, or sweep again on rows like them."
        )
    if saved.obstacle and fresh.gap > saved.gap:
        return None, f"The {bound} is void, since {saved.obstacle}, and these rows do not restore it. {own}"
    return True, f"The {bound} holds on these rows: the groups are {fresh.distance:.3f} apart. {own}"
