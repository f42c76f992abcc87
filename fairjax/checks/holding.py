"""Whether a model's statement holds of the rows that are being released, whenever they bring their groups along."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairjax.certificate.counted import counted_gap, counted_ratio
from fairjax.certificate.grouping import Grouping
from fairjax.certificate.outputs import LevelOutput, Output, output_of
from fairjax.checks.exposure import exposure_notes
from fairjax.checks.refuting import Refutation, refute
from fairjax.columns.roles import Roles, Rows
from fairjax.columns.values import absent_columns, column_of
from fairjax.encoder.model import Model
from fairjax.errors import InputError
from fairjax.evaluation.bounds import COUNTED
from fairjax.evaluation.claim import Claim
from fairjax.messages import Kind, Note, count, listing, round_down, round_up
from fairjax.sample import Sample, joined

CHECKED_VALUES = 200_000  # of the output, for a check of the bound; a count takes every row
EXPOSED_ROWS = 50_000
FEWEST_ROWS = 10  # fewer can show nothing against a bound
BROKEN = Kind.for_all("broken-bound", "The bound does not hold on the rows of {source}: {finding}.", voids=True)
STRANGERS = Kind(
    "other-groups",
    "{source} has {rows} of groups that the statement is not about: {names}. Nothing limits how they are treated.",
    "{source} has {rows} of groups that the statement is not about. Nothing limits how they are treated.",
)
NO_GROUP = Kind.for_all("rows-without-group", "{source} has {rows} without a group, which the {check} leaves out.")
UNREADABLE = Kind(
    "unchecked", "The groups of {source} could not be checked: {cause}", "The groups could not be checked."
)
UNCOUNTED = Kind.for_all(
    "uncounted",
    "This model's gap was counted on the table that it came from. {source} lacks {columns}, so its gap cannot be "
    "counted and this release is not certified. For a bound on new people, sweep with levels.",
)
OVER_BUDGET = Kind.for_all(
    "counted-over-budget",
    "On these rows the counted gap is {gap:g} and the ratio {ratio:g}, outside the budget of {budget}.",
)
ALONE = Kind.for_all(
    "one-group-strata",
    "All rows with {strata} are of one group, so the count compares {rows} with nobody and says nothing of them.",
)


def roles_for_bound(model: Model, frame: pd.DataFrame) -> Roles:
    """The roles that the model's statement involves. Rows that do not name their person count as one each."""
    roles = model.columns.roles
    targets = () if model.plan["criterion"] == "parity" else roles.targets
    return replace(roles, targets=targets, person=None if absent_columns(frame, [roles.person or ""]) else roles.person)


class Watch:
    """Takes in a release a chunk at a time, in bounded memory, and then says what can be claimed of it."""

    def __init__(self, model: Model, point: int) -> None:
        self.model, self.point = model, point
        self._counting = model.points[point]["basis"] == COUNTED
        self._rng, self._absent, self._trouble = np.random.default_rng(0), list[str](), ""
        self._groups, self._strangers, self._rows = np.zeros(len(model.held_out) + 1, int), Counter[str](), 0
        # Each row draws a lot, and those with the lowest are a random sample of all the chunks.
        self._checked: tuple[np.ndarray, Sample] | None = None
        self._exposed: tuple[np.ndarray, pd.DataFrame, pd.DataFrame] | None = None

    def add(self, frame: pd.DataFrame, source: str, output: Output, kept: pd.DataFrame | None = None) -> None:
        start, self._rows = self._rows, self._rows + len(frame)
        roles = roles_for_bound(self.model, frame)
        self._absent = absent_columns(frame, roles.columns)
        if self._trouble or not set(self._absent).isdisjoint(roles.groups.columns):
            return
        try:
            rows = (Roles(roles.groups) if self._absent else roles).read(Rows(frame, source))
        except InputError as error:  # these columns are not needed for the release itself
            self._trouble = str(error)
            return
        self._groups += np.bincount(rows.groups + 1, minlength=len(self._groups))
        if (rows.groups < 0).any():
            self._strangers.update(roles.groups.strangers(frame, source, rows.groups))
        lots = self._rng.random(len(frame))
        facts = pd.DataFrame({"group": rows.groups, "position": np.arange(start, self._rows)})
        if roles.person:
            facts["person"] = pd.util.hash_pandas_object(column_of(frame, roles.person, source), index=False).array
        self._keep_exposed(lots, facts, kept)
        if not self._absent and output.bounded:
            self._keep_checked(lots, replace(rows, x=output.values))

    def _keep_checked(self, lots: np.ndarray, rows: Sample) -> None:
        if self._checked:
            lots, rows = np.concatenate([self._checked[0], lots]), joined(self._checked[1], rows)
        lowest = slice(None) if self._counting else np.sort(np.argsort(lots)[: CHECKED_VALUES // rows.x.shape[1]])
        self._checked = lots[lowest], rows.take(lowest)

    def _keep_exposed(self, lots: np.ndarray, *parts: pd.DataFrame | None) -> None:
        frames = [pd.DataFrame(index=range(len(lots))) if part is None else part for part in parts]
        if self._exposed:
            lots = np.concatenate([self._exposed[0], lots])
            frames = [pd.concat(pair) for pair in zip(self._exposed[1:], frames, strict=True)]
        lowest = np.sort(np.argsort(lots)[:EXPOSED_ROWS])
        self._exposed = lots[lowest], frames[0].iloc[lowest], frames[1].iloc[lowest]

    @property
    def checks_bound(self) -> bool:
        return self._checked is not None and not self._trouble

    def _output(self) -> tuple[Output, Sample]:
        assert self._checked is not None
        row, rows = self.model.points[self.point], self._checked[1]
        return output_of(rows.x, row["sigma"], int(row["levels"]) if row["levels"] > 0 else 0), rows

    @cached_property
    def _table(self) -> np.ndarray | None:
        """The cross-table of a count, if two groups can be compared in it."""
        if not (self._counting and self.checks_bound):
            return None
        output, rows = self._output()
        assert isinstance(output, LevelOutput)
        table = output.table(Grouping.of_sample(rows, self.model.plan["criterion"]), rows.weights)
        return table if (table.any(axis=2).sum(axis=1) > 1).any() else None

    @cached_property
    def _refutation(self) -> Refutation | None:
        if self._counting or not self.checks_bound or self._rows < FEWEST_ROWS:
            return None
        return refute(self.model.claim(self.point), *self._output())

    @property
    def claim(self) -> Claim:
        """What can be said of these rows."""
        claim = self.model.claim(self.point)
        if self._table is not None:
            return replace(claim, gap=counted_gap(self._table), ratio=counted_ratio(self._table), obstacle="")
        if self._counting:
            return replace(claim, obstacle="the groups cannot be counted on these rows")
        if self._strangers and not self._groups[1:].any() and not claim.obstacle:
            return replace(claim, obstacle="none of these rows is of a group that the bound is about")
        broken = self._refutation and self._refutation.finding
        return replace(claim, obstacle="the saved bound does not hold on these rows") if broken else claim

    @property
    def rows_by_group(self) -> dict[str, Any] | None:
        """None if the rows did not bring their groups."""
        if not self._groups.any() or self._trouble:
            return None
        others = self._strangers.total()
        known = dict(zip(self.model.held_out, self._groups[1:].tolist(), strict=True))
        return {"covered": known, "other_groups": others, "no_group": int(self._groups[0]) - others}

    @property
    def cross_table(self) -> list[dict[str, Any]] | None:
        """For each stratum and group, the rows or their weight at each level, or each combination of levels."""
        if self._table is None:
            return None
        strata, groups = self.model.columns.roles.stratum_names(self.model.plan["criterion"]), list(self.model.held_out)
        return [
            {"stratum": strata[stratum], "group": groups[group], "counts": self._table[stratum, group].tolist()}
            for stratum, group in np.argwhere(self._table.any(axis=2))
        ]

    def notes(self, source: str, *, shuffled: bool) -> Iterator[Note]:
        claim, rows = self.claim, self.rows_by_group
        if self._trouble:
            yield UNREADABLE(source=source, cause=self._trouble)
        elif self._counting and self._table is None:
            yield UNCOUNTED(source=source, columns=listing(self._absent) or "rows of two groups")
        elif self._counting and not self.model.budget.met_by(claim.gap, claim.ratio):
            yield OVER_BUDGET(gap=round_up(claim.gap), ratio=round_down(claim.ratio), budget=self.model.budget)
        elif self._refutation and self._refutation.finding:
            yield BROKEN(source=source, finding=self._refutation.finding)
        yield from self._compared_with_nobody()
        if rows and rows["other_groups"]:
            names = listing((name for name, _ in self._strangers.most_common()), 5)
            yield STRANGERS(source=source, rows=count(rows["other_groups"], "row"), names=names)
        if rows and rows["no_group"]:
            yield NO_GROUP(
                source=source, rows=count(rows["no_group"], "row"), check="count" if self._counting else "check"
            )
        if self._exposed and self._rows >= FEWEST_ROWS and not self._trouble:
            _, sampled, kept = self._exposed
            groups, positions = (sampled[name].to_numpy() for name in ("group", "position"))
            bound, persons = claim.gap if claim.gap < 1 else 0.0, sampled.get("person")
            yield from exposure_notes(
                *(groups, positions, kept.reset_index(drop=True)),
                bound=bound,
                in_order=not shuffled,
                persons=None if persons is None else persons.to_numpy(),
            )

    def _compared_with_nobody(self) -> Iterator[Note]:
        if self._table is None:
            return
        criterion = self.model.plan["criterion"]
        counts, names = self._output()[1].counts(criterion), self.model.columns.roles.stratum_names(criterion)
        if len(alone := np.flatnonzero(np.count_nonzero(counts, axis=1) == 1)):
            yield ALONE(strata=listing((str(names[at]) for at in alone), 5), rows=count(counts[alone].sum(), "row"))
