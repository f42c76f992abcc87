"""The place of a whole-table release in a series: who was released before, and who must wait."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fairjax.encoders.cells.population import Population
from fairjax.encoders.cells.series import RECORD, Cohort, Series, held_back
from fairjax.encoders.plan import Plan
from fairjax.errors import InputError
from fairjax.files import private_folder
from fairjax.kinds.basis import Counted
from fairjax.messages import Finding, Kind, count, listing, option, round_down, round_up
from fairjax.tables.ids import keys_of
from fairjax.tables.selection import Uninformative, reason_to_leave_out
from fairjax.tables.values import name_in

HELD = "held-back.csv"
_ANEW = "For a recipient who has no earlier release, start anew with another {option.out} and no {option.after}."
UNMET = Kind(
    "series-unmet",
    "These people were released before, in cells that {why}, and files that are joined tell what those cells do. "
    "Release with the groups, budget and {option.min_cell} of before. " + _ANEW,
    "The earlier releases of these people were in cells that {why}.",
    outcome="refuse",
)
LOST = Kind(
    "series-lost",
    "{folder} holds a release of a series, but its record, {record}, is not in the private folder. Restore it, or name "
    "its folder with {option.after}. " + _ANEW,
    "The record of the earlier releases was lost, so this one does not follow them.",
    outcome="refuse",
)
OTHER_ID = Kind(
    "series-other-id",
    "The earlier releases knew people by {before!r}, and this one would by {column!r}. If those are other ids, nobody "
    "is recognised: give {advice}. " + _ANEW,
    outcome="refuse",
    ambiguous=True,
)
NOT_FOLLOWED = Kind(
    "series-not-followed",
    "The earlier releases are not followed, since {why}. If these are the same people, a recipient who can join the "
    "files learns their groups: name their ids with {option.id}.",
)
HELD_BACK = Kind(
    "held-back",
    "Held back {rows} of newcomers, who are too few, or all of one group, to make a cell of their own: {ids}. They go "
    f"out when a later release brings more. {HELD} in the private folder lists them.",
    "The release lacks {rows} of newcomers, who were too few to make a cell of their own.",
    outcome="mend",
)


@dataclass(frozen=True, eq=False)
class Sequel:
    """A release that is remembered.

    Attributes:
        series: the record so far, which is empty for a first release.
        path: where the record goes.
        hashes: of the ids of the rows that go out (roles, rows).
        population: of those rows, with their earlier cells.
        held: which of the table's rows are held back, and `waiting` their row numbers and ids.
        terms: the options that say how the groups are compared.
    """

    series: Series
    path: Path
    hashes: np.ndarray
    population: Population
    held: np.ndarray
    waiting: pd.DataFrame
    terms: dict[str, Any]

    @classmethod
    def of(cls, basis: Counted, population: Population, min_cell: int) -> Self | None:
        """None if there are no ids, or no folder for a record. What the old cells cannot meet is refused here."""
        plan, check = basis.plan, basis.gate.check
        found, earlier_path = _earlier(plan)
        if not found:
            check(_lost(plan))
        owner, column = plan.private or (plan.out and private_folder(plan.out)), _id_column(basis, found)
        if column is None and plan.after:
            raise InputError(f"{option.after} needs to know who is who: name the people's ids with {option.id}.")
        if column is None or not (path := owner / RECORD if owner else earlier_path):
            check([NOT_FOLLOWED(why=f"the table has no column {found.column!r}")] if found else [])
            return None
        if found and found.column != column:
            check([OTHER_ID(before=found.column, column=column, advice=option.id(found.column))])

        assert basis.data.coding is not None
        series, roles = replace(found or Series(column), column=column), basis.data.coding.roles
        named = {"id": column} | ({"person": roles.person} if roles.person not in (None, column) else {})
        written = basis.written([*named.values()])
        hashes = np.array([series.hashes(keys_of(written[name]), role) for role, name in named.items()])
        population = _with_earlier_cells(population, hashes[0], series.first_cells(hashes))
        held = held_back(population, min_cell)
        waiting = pd.DataFrame({"row": np.flatnonzero(held) + 1, "id": written[column].array[held]})
        terms = {
            "given": plan.given,
            "criterion": plan.criterion,
            "weight": roles.weight,
            "separately": population.separately,
        }
        sequel = cls(series, path, hashes[:, ~held], population.take(~held), held, waiting, terms)
        check(sequel._findings(plan, min_cell))
        return sequel

    @property
    def returning(self) -> list[Cohort]:
        return self.series.returning(self.population, self.terms)

    def extended(self, rows: np.ndarray) -> Series:
        """The record after this release, which gave each row one of the distinct `rows`."""
        return self.series.extended(self.hashes, rows, self.population, self.terms)

    def _findings(self, plan: Plan, min_cell: int) -> Iterator[Finding]:
        if cohorts := self.returning:
            gap, ratio = max(cohort.gap for cohort in cohorts), min(cohort.ratio for cohort in cohorts)
            if not plan.budget.met_by(gap, ratio):
                counted = f"a gap of {round_up(gap):g} and a ratio of {round_down(ratio):g} between these groups"
                yield UNMET(why=f"have {counted}, outside the budget of {plan.budget}")
            if (smallest := min(cohort.smallest for cohort in cohorts)) < min_cell:
                yield UNMET(why=f"had as few as {smallest:,} people, and not {min_cell:,}")
        elif self.series.cohorts:
            yield NOT_FOLLOWED(why=f"no {self.series.column!r} of this table was in them")
        if len(self.waiting):
            yield HELD_BACK(rows=count(len(self.waiting), "row"), ids=listing(self.waiting["id"].drop_duplicates()))


def _with_earlier_cells(population: Population, ids: np.ndarray, known: np.ndarray) -> Population:
    """Rows with one id are one person's. A person is known by any of their rows, and first of all by its id."""
    if population.persons is None:
        codes = pd.factorize(ids)[0]
        codes = pd.factorize(np.where(ids == 0, -1 - np.arange(len(ids)), codes))[0]
        population = population._replace(persons=codes if codes.max() + 1 < len(codes) else None)
    if (known < 0).all():
        return population
    earlier = np.where(known[0] >= 0, known[0], known[-1])
    if population.persons is not None:
        earlier = pd.Series(earlier).groupby(population.persons).transform("max").to_numpy()
    return population._replace(earlier=earlier)


def _earlier(plan: Plan) -> tuple[Series | None, Path | None]:
    """The fullest of the records in this release's own private folder and in that of the one that it follows."""
    folders = [plan.private, plan.out and private_folder(plan.out)]
    if plan.after:
        followed = [folder for folder in (plan.after, private_folder(plan.after)) if (folder / RECORD).exists()]
        if not followed:
            raise InputError(
                f"neither {plan.after} nor its private folder has the record of a series, {RECORD}. Give "
                f"{option.after} the folder of an earlier release of the whole table that had ids."
            )
        folders.append(followed[0])
    found = {
        folder / RECORD: Series.load(folder / RECORD) for folder in folders if folder and (folder / RECORD).exists()
    }
    if not found:
        return None, None
    path = max(found, key=lambda path: (len(found[path].people), len(found[path].cohorts)))
    for other in (other for other in found if not found[path].includes(found[other])):
        raise InputError(
            f"{path} and {other} are the records of different series, and a release can follow only one. "
            f"Choose a new {option.out}, and name the one to follow with {option.after}."
        )
    return found[path], path


def _lost(plan: Plan) -> Iterator[Finding]:
    for path in plan.out.glob("release.*.certificate.json") if plan.out else ():
        try:
            said = json.loads(path.read_bytes())["whole_table"]["series"]
        except (ValueError, KeyError, TypeError):
            continue
        if said:
            yield LOST(folder=plan.out, record=RECORD)


def _id_column(basis: Counted, earlier: Series | None) -> str | None:
    """The one that was named, or that the series has used, or a kept one that holds ids."""
    frame, person = basis.table.frame, basis.data.coding and basis.data.coding.roles.person
    if basis.plan.id is not None:
        return name_in(frame, basis.plan.id, basis.table.source)
    if earlier and earlier.column in frame:
        return earlier.column
    reasons = ((name, name == person or reason_to_leave_out(frame[name], asked_for=False)) for name in basis.kept)
    return next((name for name, reason in reasons if reason and not isinstance(reason, Uninformative)), None)
