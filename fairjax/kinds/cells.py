"""A release of the whole table: every feature under its own name, with each row replaced by its cell's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import Progress

from fairjax.checks.group_columns import GIVES_AWAY_GROUP
from fairjax.checks.guards import CONSTANT_COLUMNS
from fairjax.encoders.cells import sharing
from fairjax.encoders.cells.changes import MISSING, Changes
from fairjax.encoders.cells.embedding import Column
from fairjax.encoders.cells.matcher import MIN_CELL, Match, match
from fairjax.encoders.cells.population import Population
from fairjax.encoders.cells.rows import Cells, row_codes, shown_values
from fairjax.encoders.cells.series import Series
from fairjax.encoders.cells.spelling import spelt, without_unused_labels
from fairjax.encoders.cells.steering import target_estimates
from fairjax.encoders.cells.survival import Compared, Target
from fairjax.errors import BudgetError
from fairjax.evaluation.table_attack import Audit
from fairjax.guarantee import Statement
from fairjax.guarantee.scope import Attribute
from fairjax.kinds.basis import Counted
from fairjax.kinds.run import Run
from fairjax.kinds.sequel import HELD, Sequel
from fairjax.messages import Finding, Kind, count, listing, quote
from fairjax.tables.coding import Coding
from fairjax.tables.reading import Table
from fairjax.tables.schema import Feature
from fairjax.tables.selection import Uninformative, reason_to_leave_out
from fairjax.tables.values import codes_of, is_number, numbers_of

SHARED_OUTCOME = Kind.for_all(
    "cells-share-outcome",
    "Under this criterion, people who share a released row have the same outcome. One known outcome tells the "
    "others', and a model looks too good unless each released row stays on one side of a train and test split.",
)
UNCHANGED = Kind.for_all(
    "kept-unmatched",
    "Kept columns go out unchanged, and the statement does not cover a model that reads them: {columns}.",
)
GROUP_COPY = Kind(
    "group-copy",
    "{finding}. Such a column stays out of the release, as the sensitive one does.",
    outcome="mend",
)
GROUP_COLUMNS = Kind(
    "group-column-matched",
    "{finding}. The count holds all the same, but what tells the group comes back nearly at random, and pulls the "
    "match away from the other columns: leave it out with {option.drop}.",
)
RARE_COLUMNS = Kind(
    "rare-labels-left-out",
    "Left out {columns}, where most people share their label with too few others: no label of fewer than "
    "{min_cell:,} people goes out. To release such a column, merge its labels into broader ones.",
    outcome="mend",
)
RARE_LABELS = Kind(
    "rare-labels",
    "Some labels of {columns} are had by fewer than {min_cell:,} people, so commoner ones go out in their place.",
    outcome="mend",
)
NOTICED = 0.01  # the share of a column's rows whose rare labels are worth a warning


class Fitted(NamedTuple):
    """The cells of the `rows` that go out, which are all that `basis` has, and the features they were matched on."""

    basis: Counted
    rows: np.ndarray | slice
    columns: dict[Feature, Column]
    population: Population
    match: Match
    sequel: Sequel | None


@dataclass(frozen=True, eq=False)
class CellsRun(Run):
    """The whole table.

    Attributes:
        shown: the distinct rows.
        changes: which of them each row is released as, and what that did to the table.
        series: the record of its series with this release in it, if it is remembered.
    """

    basis: Counted
    shown: pd.DataFrame
    changes: Changes
    notes: list[Finding]
    sequel: Sequel | None
    series: Series | None

    template = "cells.html.jinja"
    owners_files = ("report.html",)
    recipients_files = ("data-dictionary.md",)

    @classmethod
    def screen(cls, basis: Counted) -> Iterator[Finding]:
        """Constant columns come back, so nothing is said of them. What is exposed depends on who is held back."""
        return (_for_cells(finding) for finding in basis.findings() if finding.kind is not CONSTANT_COLUMNS)

    @classmethod
    def fit(cls, basis: Counted) -> Fitted:
        plan, population, min_cell = basis.plan, _population(basis), basis.plan.min_cell or MIN_CELL
        rows: np.ndarray | slice = slice(None)
        if sequel := Sequel.of(basis, population, min_cell):
            population, rows = sequel.population, np.flatnonzero(~sequel.held) if sequel.held.any() else rows
        columns, left_out = _features(basis, rows, population.persons, sequel.series.column if sequel else None)
        data = replace(basis.data, train=basis.data.train.take(rows), left_out=basis.data.left_out | left_out)
        kept = basis.kept.iloc[rows]
        basis.gate.check(replace(basis, data=data, kept=kept).exposed())
        kept = pd.DataFrame({name: without_unused_labels(kept[name]).array for name in kept}, kept.index)
        assert data.layout is not None
        with _bar(basis.progress) as advance:
            estimates = target_estimates(data.train, data.layout, plan.seed)
            compared = [column._replace(ordered=feature.kind != "category") for feature, column in columns.items()]
            matched = match(
                compared, population, plan.budget, min_cell, estimates=estimates, seed=plan.seed, advance=advance
            )
        return Fitted(replace(basis, data=data, kept=kept), rows, columns, population, matched, sequel)

    @classmethod
    def state(cls, basis: Counted, fitted: Fitted, raw: Audit | None) -> Self:
        basis, rows, columns, population, (cells, donors, notes), sequel = fitted
        plan, persons, min_cell = basis.plan, population.persons, basis.plan.min_cell or MIN_CELL
        made = Cells(cells, donors, population.row_weights, persons, min_cell)
        values = shown_values([*columns.values()], made, np.random.default_rng(plan.seed))
        # Cells that show the same values are one, for the count and for a series.
        _, first, distinct = np.unique(row_codes(values), return_index=True, return_inverse=True)
        compared = {
            feature.column: Compared(column, own[first], tuple(level or MISSING for level in feature.levels))
            for (feature, column), own in zip(columns.items(), values, strict=True)
        }
        changes = Changes(compared, distinct[cells], population, min_cell, _kept_target(basis), plan.seed)
        scope, series = (
            replace(basis.scope("matched"), min_cell=min_cell),
            None if sequel is None else sequel.extended(changes.cells),
        )
        if sequel and series and (cohorts := sequel.returning):
            scope = replace(scope, joined_gap=max(cohort.gap for cohort in (*cohorts, series.cohorts[-1])))
        statement = Statement.count(scope, pd.DataFrame({"row": changes.cells}), basis.data.train)
        if not (statement.budget_met and plan.budget.met_by(*population.counted(changes.cells))):
            raise BudgetError(f"no release is possible: the cells are outside the budget of {plan.budget}.")
        return cls(basis, statement, raw, _written(basis, rows, changes), changes, notes, sequel, series)

    def findings(self) -> Iterator[Finding]:
        basis = self.basis
        yield from self.notes
        if self.plan.criterion != "parity":
            yield SHARED_OUTCOME()
        without_role = (name for name in basis.kept if name not in _coding(basis).roles.columns)
        if features := [
            name for name in without_role if not reason_to_leave_out(basis.table.frame[name], asked_for=False)
        ]:
            yield UNCHANGED(columns=listing(features))
        yield from basis.against(self.statement)

    def outputs(self) -> pd.DataFrame:
        return self.shown.take(self.changes.cells).set_axis(self.basis.kept.index)

    def input_rows(self, rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(~self.sequel.held)[rows] if self.sequel else rows

    def about(self) -> dict[str, Any]:
        scope, series = self.statement.scope, None
        if self.sequel and self.series:
            series = {"release": len(self.series.cohorts), "joined_gap": scope.joined_gap}
            series["held_back"] = len(self.sequel.waiting)
        return {"whole_table": {"min_cell": scope.min_cell, **self.changes.public(), "series": series}}

    def records(self) -> dict[Path, bytes | pd.DataFrame]:
        if not (self.sequel and self.series):
            return {}
        path, waiting = self.sequel.path, self.sequel.waiting
        return {path: self.series.to_bytes(), **({path.with_name(HELD): waiting} if len(waiting) else {})}

    @property
    def cost(self) -> str:
        return self.changes.cost

    @property
    def group_caution(self) -> str:
        return "The count is about released rows, not raw ones. Matching reads the group, which may be unlawful."

    def _encoder_in_words(self) -> Iterator[str]:
        if self.series:
            earlier = self.changes.population.earlier
            returning = "" if earlier is None else f", with {count(int((earlier >= 0).sum()), 'returning row')}"
            yield f"release {len(self.series.cohorts)} of a series by {quote(self.series.column)}{returning}"


def _for_cells(note: Finding) -> Finding:
    """A check's note, in words that suit a release with no encoder and no held-out rows."""
    if note.kind is GIVES_AWAY_GROUP:
        return (GROUP_COPY if "copies" in note.fields else GROUP_COLUMNS)(**note.fields)
    return note


def _coding(basis: Counted) -> Coding:
    assert basis.data.coding is not None
    return basis.data.coding


def _population(basis: Counted) -> Population:
    """Rows that the count leaves out need a cell too. So each has its stratum, and opportunity is matched as odds."""
    rows, groups, parity = basis.data.train, _coding(basis).groups, basis.plan.criterion == "parity"
    strata = replace(rows, groups=np.zeros(len(rows), int)).strata("parity" if parity else "odds").codes
    pairs = zip(groups.parts, zip(*groups.combinations, strict=True), strict=True)
    attributes = tuple(Attribute(part.spec.column, part.names, classes) for part, classes in pairs)
    separately = bool(groups.attributes)
    return Population(rows.groups, basis.data.groups, strata, rows.weights, rows.persons, attributes, separately)


def _features(
    basis: Counted, rows: np.ndarray | slice, persons: np.ndarray | None, ids: str | None
) -> tuple[dict[Feature, Column], dict[str, str]]:
    """The features that may go out, and the reason for each that may not."""
    min_cell, columns, rare, thinned = basis.plan.min_cell or MIN_CELL, {}, [], []
    copies = (name for note in basis.gate.findings if note.kind is GROUP_COPY for name in note.fields["copies"])
    left_out = dict.fromkeys(copies, "it is a copy of the group")
    for feature in _coding(basis).schema.features:
        if feature.kind == "missing" or feature.column in left_out or feature.column == ids:
            continue
        column = _column(feature, basis.table, rows)
        if not column.ordered and sharing.mostly_rare(_labelled(feature, column), persons, min_cell):
            rare.append(feature.column)
            continue
        columns[feature] = column
        thinned += [feature.column] * bool(sharing.hidden(column, persons, min_cell).mean() >= NOTICED)
    left_out |= dict.fromkeys(rare, f"most of its labels are had by fewer than {min_cell:,} people")
    if not columns:
        why = "".join(f" Column {quote(name)} stays out because {reason}." for name, reason in [*left_out.items()][:3])
        raise BudgetError(f"no release is possible: no column is left to release.{why}")
    found = (RARE_COLUMNS, rare), (RARE_LABELS, thinned)
    basis.gate.check(kind(columns=listing(names), min_cell=min_cell) for kind, names in found if names)
    return columns, left_out


def _column(feature: Feature, table: Table, rows: np.ndarray | slice) -> Column:
    """A column of 0 and 1 is matched on as a category, but has a mean, and may be in order with other numbers."""
    values = table.frame[feature.column].iloc[rows]
    if feature.kind == "category" and not (is_number(values) and set(feature.levels) <= {"", "0", "1"}):
        return Column(codes_of(values, feature.levels).astype(np.float32), ordered=False)
    if feature.kind == "date":
        ticks = values.to_numpy("datetime64[us]")
        return Column(np.where(np.isnat(ticks), np.nan, ticks.astype(np.int64)), ordered=True, date=True)
    return Column(numbers_of(values, table.source), ordered=True)


def _labelled(feature: Feature, column: Column) -> np.ndarray:
    """A category's codes, with NaN for that of a missing value."""
    return np.where(column.values == feature.missing_code, np.nan, column.values)


def _kept_target(basis: Counted) -> Target | None:
    for target, outcome in zip(_coding(basis).roles.targets, basis.data.train.outcomes, strict=True):
        if target.column in basis.kept and outcome.known.any():
            if not outcome.classes:
                return Target(f"{target.column}, in its deviations,", outcome.labels, binary=False)
            last = np.where(outcome.known, outcome.codes == outcome.classes - 1, np.nan)
            return Target(f"{target.column} being {quote(target.labels[-1])}", last, binary=True)
    return None


def _written(basis: Counted, rows: np.ndarray | slice, changes: Changes) -> pd.DataFrame:
    """The distinct rows, with the table's own columns in its order. A weight is the mean of those who share the row."""
    written, cells, population, found = basis.written(list(basis.table.frame)), changes.cells, changes.population, {}
    for name in written:
        if name in changes.raw:
            column, shown, _ = changes.raw[name]
            found[name] = spelt(shown, column, written[name].iloc[rows], population.persons, changes.min_cell)
        elif isinstance(basis.data.left_out.get(name), Uninformative):  # so that next month has the same columns
            same = Column(np.where(basis.table.frame[name].isna(), np.nan, 0.0), ordered=False)
            found[name] = spelt(
                same.values[np.zeros(changes.distinct_rows, int)], same, written[name], None, changes.min_cell
            )
        elif name == _coding(basis).roles.weight and name not in basis.kept:
            means = np.bincount(cells, population.row_weights) / np.bincount(cells)
            found[name] = pd.Series([float(f"{mean:.10g}") for mean in means])
    return pd.DataFrame(found)


@contextmanager
def _bar(shown: bool) -> Iterator[Callable[[float], None]]:
    with Progress(console=Console(stderr=True), disable=not shown, refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task("Matching people into cells", total=1.0)
        yield lambda share: bar.advance(task, share)
        bar.update(task, completed=1.0)
