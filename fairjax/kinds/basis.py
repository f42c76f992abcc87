"""A table that is ready for fitting, on one of the two bases of a statement: a count, or a bound for new people."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import jax
import numpy as np
import pandas as pd

from fairjax.base import Batch
from fairjax.checks import guards
from fairjax.checks.before_training import table_notes
from fairjax.checks.budget import check_estimable, check_floors
from fairjax.checks.exposure import Exposure
from fairjax.checks.gate import Gate
from fairjax.checks.group_columns import group_columns
from fairjax.checks.points import beside_the_outputs, kept_notes
from fairjax.checks.proxies import probability_columns
from fairjax.checks.suitability import check_method, slow_start, uncounted_rows, unreachable_budget
from fairjax.checks.survey_weights import kept_weight
from fairjax.encoders.encoder import Encoder
from fairjax.encoders.fitting import fits_trees
from fairjax.encoders.model import lasting, scope_of
from fairjax.encoders.plan import Plan
from fairjax.encoders.trainer import Sweeps
from fairjax.encoders.view import View
from fairjax.evaluation.assessment import InputRows, Points, bound_points, count_points
from fairjax.evaluation.attack import QUICK
from fairjax.evaluation.results import PointResult
from fairjax.evaluation.sizes import small_groups
from fairjax.evaluation.table_attack import Audit, Scores, audit_rows
from fairjax.guarantee import Scope, Statement
from fairjax.guarantee.members import compared_sizes, distance, stacked
from fairjax.guarantee.outputs import output_of
from fairjax.messages import Finding, count
from fairjax.sample import Sample, joined
from fairjax.tables.division import HOLDOUT, NO_GROUP, NO_STRATUM, NO_TARGET
from fairjax.tables.origin import Origin
from fairjax.tables.preparing import Splits
from fairjax.tables.reading import Table
from fairjax.tables.splits import split_people

DISTANCE_ROWS = 200_000
ENOUGH_ROWS, FEW_COLUMNS = 2_000, 3
LEFT_OUT = {
    "other_groups": "of other groups",
    "no_group": "without a group",
    "zero_weight": "of weight 0",
    "no_class": "without a class to be compared in",
    "no_outcome": "without a known outcome",
    "negative_outcome": "with a negative outcome, which this criterion does not compare",
    "alone": "in a class that has one group only",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis(ABC):
    """The prepared rows, what was asked of them, and the gate that their findings pass.

    `kept` are the columns that go out unchanged beside a release.
    """

    plan: Plan
    data: Splits
    origin: Origin
    gate: Gate
    kept: pd.DataFrame = field(default_factory=pd.DataFrame)
    progress: bool = False

    # The report's words for the statement, for what goes out, and for whom the statement is about.
    stated: ClassVar[str]
    output: ClassVar[str]
    about: ClassVar[str]

    @property
    @abstractmethod
    def rows(self) -> Sample:
        """Those that give the figures."""

    @property
    @abstractmethod
    def held_out(self) -> np.ndarray | None:
        """The held-out rows in each stratum and group, for which an encoder must leave room; None for a count."""

    @abstractmethod
    def findings(self) -> Iterator[Finding]:
        """All that is known before fitting. A budget that no encoder could meet is raised."""

    def exposed(self) -> Iterator[Finding]:
        """What the order of the rows and the kept columns give away, if the rows go out."""
        return iter(())

    @abstractmethod
    def sweeps(self) -> Sweeps: ...

    @abstractmethod
    def attack_raw_columns(self) -> Audit | None:
        """What can be done without the encoder, and so while it trains."""

    @abstractmethod
    def assess(
        self, encoder: Encoder, inputs: Batch, raw: Audit | None, inverted: Collection[int]
    ) -> tuple[tuple[PointResult, ...], Audit | None]:
        """Each point's results, and the raw columns'. `inputs` are the training rows as the rule saw them.

        The `inverted` points are never chosen.
        """

    @abstractmethod
    def rows_in_words(self) -> str:
        """How many there are, in each split."""

    @abstractmethod
    def figures_rows(self) -> str:
        """The `rows`, in words."""

    @abstractmethod
    def whom(self) -> str:
        """The people that the statement is about."""

    @abstractmethod
    def coverage(self, statement: Statement) -> tuple[str, str]:
        """The rows that the statement rests on and those that it is silent on, with a heading."""

    def scope(self, group_use: str = "none") -> Scope:
        return scope_of(self.data.groups, self.data.coding, self.plan, group_use, self.lasting())

    def lasting(self) -> list[dict]:
        """The findings so far, as a model keeps them."""
        return lasting(self.gate.findings)

    def _of_columns(self) -> Iterator[Finding]:
        data = self.data
        yield from (*self.origin.notes, *guards.columns_left_out(data.left_out))
        if self.plan.needs_favourable:
            yield from (finding for side in data.sides for finding in side.findings())
        if data.coding and self.plan.probabilities:
            yield from probability_columns(data.coding, data.train)
        if not self.origin.named:
            yield from table_notes(data, distinct_people=self.plan.distinct_people)
        elif data.coding:  # what the statement says of the group depends on this one
            yield from group_columns(data.coding, data.train)


@dataclass(frozen=True, eq=False, kw_only=True)
class Counted(Basis):
    """Every row is a training row and is released. The gap is counted on them.

    `written` gives some of the table's columns in the form in which they go out. A file is read again for them.
    """

    table: Table
    written: Callable[[list[str]], pd.DataFrame]

    stated, output, about = "Counted", "release", "these rows"

    @cached_property
    def rows(self) -> Sample:
        return self.data.train.where(self.data.train.grouped)

    @property
    def held_out(self) -> None:
        return None

    def findings(self) -> Iterator[Finding]:
        if self.plan.probabilities:
            check_estimable(self.plan, self.rows, self.scope())
        # The statement's ledger speaks of the rows that are left out.
        ledgers = (NO_GROUP, NO_STRATUM) if self.plan.criterion == "parity" else (NO_GROUP, NO_STRATUM, NO_TARGET)
        yield from (finding for finding in self.data.notes if finding.kind not in ledgers)
        yield from self._of_columns()
        assert self.data.coding is not None
        yield from kept_notes(self.data.coding, self.kept)
        kept, _ = beside_the_outputs(self.data.coding.roles, self.kept)
        if self.data.coding.roles.weight is None and not self.origin.named:
            yield from kept_weight(self.table.frame[list(kept)])

    def exposed(self) -> Iterator[Finding]:
        assert self.data.coding is not None
        kept, outcomes = beside_the_outputs(self.data.coding.roles, self.kept)
        exposure, in_order = Exposure(), not self.plan.shuffle
        exposure.add(self.data.train, kept, kept.index if in_order else None)
        yield from exposure.notes(self.plan.budget.as_gap, in_order=in_order, outcomes=outcomes)

    def against(self, statement: Statement, outputs: Callable[[], pd.DataFrame] | None = None) -> Iterator[Finding]:
        """The findings on a release of these rows. `outputs` gives theirs, if a person's rows may differ in them."""
        yield from statement.notes(self.origin.source)
        if outputs is not None and (person := statement.scope.person) in self.kept:
            (exposure := Exposure()).add(self.data.train, None, outputs=outputs().to_numpy())
            yield from exposure.linked(self.plan.budget.as_gap, str(person))

    def lasting(self) -> list[dict]:
        return lasting(self.gate.findings, counted=True)

    def sweeps(self) -> Sweeps:
        return Sweeps(self.plan, self.progress)

    def attack_raw_columns(self) -> Audit | None:
        rows = replace(self.rows, outcomes=())
        _, held = split_people(rows, HOLDOUT, np.random.default_rng(self.plan.seed))
        if min(len(np.unique(rows.groups[part])) for part in (held, ~held)) < 2:
            return None
        return audit_rows(rows.take(~held), rows.take(held), self.data.layout, self.plan.criteria, attackers=("trees",))

    def assess(
        self, encoder: Encoder, inputs: Batch, raw: Audit | None, inverted: Collection[int]
    ) -> tuple[tuple[PointResult, ...], Audit | None]:
        rows, plan = self.data.train, self.plan
        if raw and rows.outcomes and isinstance(view := encoder.stages[-1], View):
            # The cross-fitted estimates are a model of the raw columns for every row.
            estimates = view.first_target(inputs.x[rows.grouped])
            raw = raw.with_scores(_raw_scores(plan, estimates), self.rows, plan.criteria)
        scope = self.scope(encoder.group_use)
        return count_points(points_of(encoder, inverted), scope, plan.criteria, InputRows(rows, inputs), raw), raw

    def rows_in_words(self) -> str:
        return f"{sum(self.data.train.group_sizes):,} rows"

    def figures_rows(self) -> str:
        return f"the {count(len(self.rows), 'row')} with a group"

    def whom(self) -> str:
        how = "estimated" if self.plan.probabilities else "counted"
        return f"The people in this table, and nobody else. The gap is {how} on their released rows."

    def coverage(self, statement: Statement) -> tuple[str, str]:
        ledger = statement.ledger
        left_out = ledger and "; ".join(f"{n:,} {LEFT_OUT[reason]}" for reason, n in ledger.reasons.items() if n)
        if not (ledger and left_out):
            return "Rows counted", "Every row."
        return "Rows counted", f"{ledger.covered.sum():,} of {ledger.total:,}. Left out: {left_out}."


@dataclass(frozen=True, eq=False, kw_only=True)
class NewPeople(Basis):
    """Training rows fit, validation rows steer, and held-out rows give a bound for people like them."""

    checkpoints: Path | None = None

    stated, output, about = "Certified", "representation", "new people"

    @property
    def rows(self) -> Sample:
        return self.data.test

    @cached_property
    def _strata(self) -> np.ndarray:
        """Those that have rows anywhere."""
        splits = self.data.train, self.data.validation, self.data.test
        return np.flatnonzero(np.sum([part.counts(self.plan.criterion) for part in splits], axis=(0, 2)))

    @property
    def held_out(self) -> np.ndarray:
        return stacked([part[self._strata] for part in compared_sizes(self.data.test, self.plan.criterion)])

    def findings(self) -> Iterator[Finding]:
        plan, data, scope = self.plan, self.data, self.scope()
        check_method(plan, data.layout)
        check_floors(plan, data.test, self._strata, scope)
        yield from (*unreachable_budget(plan), *slow_start(plan, data.layout), *data.notes)
        yield from uncounted_rows(plan, data)
        for part, rows in zip(scope.divided(), data.test.by_attribute, strict=True):
            yield from small_groups(part.groups, rows.group_sizes)
        yield from self._of_columns()

    def sweeps(self) -> Sweeps:
        rows = self.data.train, self.data.validation
        return Sweeps.open(self.plan, rows, self.progress, self.checkpoints, self.plan.resume)

    def attack_raw_columns(self) -> Audit | None:
        """If the encoder will have trees, they will be a model of the raw columns, and only the attack is new."""
        data = self.data
        if not fits_trees(self.plan, data.layout, data.train):
            return None
        return audit_rows(replace(data.train, outcomes=()), data.test, data.layout, self.plan.criteria, QUICK)

    def assess(
        self, encoder: Encoder, inputs: Batch, raw: Audit | None, inverted: Collection[int]
    ) -> tuple[tuple[PointResult, ...], Audit | None]:
        data, plan = self.data, self.plan
        train, estimated = InputRows(data.train, inputs), fits_trees(plan, data.layout, data.train)
        validation, test = (InputRows(rows, encoder.inputs(rows)) for rows in (data.validation, data.test))
        raw = self._raw_columns(encoder, raw) if data.layout else None
        splits = train, _steering(encoder, estimated, train, validation), test
        points = bound_points(points_of(encoder, inverted), self.scope(encoder.group_use), plan.criteria, splits, raw)
        if estimated or plan.score:
            points = _with_released_distances(points, encoder, data.train, plan.criterion)
        return points, raw

    def _raw_columns(self, encoder: Encoder, attacked: Audit | None) -> Audit:
        data, plan = self.data, self.plan
        if not (attacked and isinstance(view := encoder.stages[-1], View)):
            return audit_rows(data.train, data.test, data.layout, plan.criteria)
        expected = view.expected(encoder.stages[0].apply(data.test))[0][0]
        scores = _raw_scores(plan, expected if view.targets[0] else expected[:, 0])
        return attacked.with_scores(scores, data.test, plan.criteria)

    def rows_in_words(self) -> str:
        data, thinning = self.data, self.scope().thinning
        train, validation, held_out = (sum(part.group_sizes) for part in (data.train, data.validation, data.test))
        rows = f"{train:,} training, {validation:,} validation and {held_out:,} held-out rows"
        return rows + (f" (those left after {thinning})" if thinning else "")

    def figures_rows(self) -> str:
        return f"the {count(len(self.rows), 'held-out row')}"

    def whom(self) -> str:
        return f"New people from the same population as {self.figures_rows()}, which played no part in training."

    def coverage(self, statement: Statement) -> tuple[str, str]:
        share = min((note.fields["share"] for note in self.data.notes if note.kind is NO_GROUP), default=1)
        others = f"{min(share, 0.999):.1%} of the rows. Nothing here is about people whose group is unknown."
        return "Group known for", "Every row." if share == 1 else others


def points_of(encoder: Encoder, inverted: Collection[int] = ()) -> Points:
    """An encoder as evaluation sees it."""
    rule, terms = encoder.rule, lambda part: encoder.terms(part.rows)
    return Points(rule.name, rule.curve, rule.apply, terms, encoder.needs_group, rule.level_counts, inverted)


def _raw_scores(plan: Plan, estimates: np.ndarray) -> Scores:
    return Scores("score" if plan.score else "trees", estimates, np.arange(len(estimates)))


def _steering(encoder: Encoder, estimated: bool, train: InputRows, validation: InputRows) -> InputRows:
    """The rows that choose the point. A small rule on cross-fitted estimates has not learnt its training rows by heart,
    so they join the validation rows, which alone are too few to rank neighbouring points."""
    dim = encoder.rule.apply(train.inputs.take(slice(1)), 0)[0].size
    if not encoder.rule.levels and not (estimated and len(train.rows) >= ENOUGH_ROWS and dim <= FEW_COLUMNS):
        return validation
    inputs = jax.tree.map(lambda *parts: np.concatenate(parts), train.inputs, validation.inputs)
    return InputRows(joined(train.rows, validation.rows), inputs)


def _with_released_distances(
    points: tuple[PointResult, ...], encoder: Encoder, rows: Sample, criterion: str
) -> tuple[PointResult, ...]:
    """With `train_distance` as it is if the training rows are released: through the saved trees, which know them."""
    rows = rows.take(np.random.default_rng(0).permutation(np.flatnonzero(rows.groups >= 0))[:DISTANCE_ROWS])
    inputs, rows = encoder.inputs(rows), replace(rows, weights=None)

    def apart(point: int) -> float:
        values, sigmas = encoder.rule.apply(inputs, point)
        return distance(output_of(values[0], sigmas[0], encoder.rule.levels), rows, criterion)

    return tuple(p if p.status == "diverged" else replace(p, train_distance=apart(p.point)) for p in points)
