"""From a trained curve to each point's results: attack it, state what holds of it, and choose one."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fairjax.base import Batch
from fairjax.cores import workers
from fairjax.errors import InputError
from fairjax.evaluation.benefit import HARDLY
from fairjax.evaluation.choice import choose, shown_point, with_choice
from fairjax.evaluation.information import variational_bits
from fairjax.evaluation.metrics import Criteria
from fairjax.evaluation.models import quietly
from fairjax.evaluation.new_people import FixedSequenceTest
from fairjax.evaluation.panel import ATTACKERS
from fairjax.evaluation.point import FIT_ROWS, Detail, Setting, judge
from fairjax.evaluation.results import Figures, PointResult
from fairjax.evaluation.table_attack import Audit
from fairjax.guarantee import COUNTED, NEW_PEOPLE, Scope, Statement
from fairjax.guarantee.grouping import Grouping
from fairjax.guarantee.outputs import LevelOutput, Output, output_of
from fairjax.sample import Sample, evenly_drawn
from fairjax.training import Curve

OF_EACH_TARGET = ("accuracy", "auc", "r2", "dp_gap")
HELD_VALUES = 2**23  # outputs held at once, over all points; judging a point takes some thirty times their bytes
CHECK_ROWS = 50_000  # of the validation rows, and of the held-out rows that the loss's terms are averaged over


class InputRows(NamedTuple):
    """Some rows, and the same rows as the rule reads them."""

    rows: Sample
    inputs: Batch

    def take(self, rows: Any) -> "InputRows":
        return InputRows(self.rows.take(rows), self.inputs.take(rows))


class Points(NamedTuple):
    """A curve as evaluation sees it: a slice of its points' `outputs` and σ, and the mean `terms` of its loss.

    `levels` is how many each point's outputs have, if the encoder promises a number. The `inverted` points put weak
    people above strong ones, and are never chosen.
    """

    name: str
    curve: Curve
    outputs: Callable[[Batch, slice], tuple[np.ndarray, np.ndarray]]
    terms: Callable[[InputRows], dict[str, np.ndarray]]
    reads_group: bool | float = math.nan
    levels: tuple[int, ...] = ()
    inverted: Collection[int] = ()


def bound_points(
    points: Points, scope: Scope, criteria: Criteria, splits: tuple[InputRows, ...], raw: Audit | None = None
) -> tuple[PointResult, ...]:
    """Results for new people. Of the `splits`, the first fits models, the second chooses, and the held-out third gives
    the figures and the bounds. Given what the `raw` columns do, a point that is no fairer is the last choice."""
    assessor = Assessor(points, criteria, splits, raw)
    test = FixedSequenceTest(scope, assessor.setting, len(points.curve.multiplier), bool(points.levels))
    blank = Statement(scope, NEW_PEOPLE, math.nan, confidence=criteria.confidence)
    found = test.sharpened(assessor.results(lambda point, outputs: test.statement(point, *outputs[1:]), blank))
    return assessor.attacked_in_full(with_choice(found, choose(found, scope.budget)))


def count_points(
    points: Points, scope: Scope, criteria: Criteria, table: InputRows, raw: Audit | None = None
) -> tuple[PointResult, ...]:
    """Results for the rows of `table` themselves. The figures are of those that have a group."""
    values, sigmas = points.outputs(table.inputs, slice(None))
    # All three splits are these rows, so their outputs are looked up by the row's number.
    known = points._replace(outputs=lambda numbers, block: (values[block][:, numbers.x], sigmas[block]))
    numbered = InputRows(table.rows, Batch(np.arange(len(table.rows))))
    assessor = Assessor(known, criteria, (numbered.take(table.rows.grouped),) * 3, raw)
    found = assessor.results(
        lambda point, _: Statement.count(scope, LevelOutput(values[point], points.levels[point]), table.rows),
        Statement(scope, COUNTED, math.nan),
    )
    chosen = choose(found, scope.budget)
    if chosen is None and not points.inverted:  # the owner asked for these rows, and the verdict says their worth
        chosen = choose(found, scope.budget, ("ok", "collapsed"))
    return assessor.attacked_in_full(with_choice(found, chosen))


class Assessor:
    """Measures a curve's points on training, validation and held-out rows, a few points at a time."""

    def __init__(self, points: Points, criteria: Criteria, splits: tuple[InputRows, ...], raw: Audit | None) -> None:
        (train, validation, test), rng = splits, np.random.default_rng(criteria.seed)
        dim = points.outputs(test.inputs.take(slice(1)), slice(1))[0].size
        # Fewer training rows than held-out rows would inflate their distance, which is compared with the bound.
        train = _plain_sample(train, max(min(FIT_ROWS, 2 * HELD_VALUES // dim), len(test.rows)), rng)
        self._points, self._raw, self._splits = points, raw, (train, _plain_sample(validation, CHECK_ROWS, rng), test)
        for name, part in (("train", train), ("test", test)):
            if np.ptp(part.rows.groups) == 0:
                raise InputError(f"the {name} rows are all of one group: a gap needs at least two")
        a, b, c = rows = [part.rows for part in self._splits]
        use_target, (d, e, f) = criteria.use_target and bool(c.outcomes), Grouping.of_samples(rows, criteria.criterion)
        seed, decided = int(rng.integers(2**31)), criteria.select is not None
        self.setting = Setting(a, b, c, d, e, f, criteria.criterion, use_target, criteria.confidence, seed, decided)
        self._block = int(np.clip(HELD_VALUES // (sum(map(len, rows)) * dim), 1, len(points.curve.multiplier)))

    def results(self, state: Callable[[int, list[Output]], Statement], blank: Statement) -> list[PointResult]:
        """Every point, with the statement that `state` makes from its outputs, or `blank` if it diverged."""
        name, curve, count = self._points.name, self._points.curve, len(self._points.curve.multiplier)
        multipliers, seeds, terms = np.asarray(curve.multiplier), np.asarray(curve.seed), self._terms()

        def result(point: int, outputs: list[Output] | None) -> PointResult:
            multiplier = float(str(multipliers[point]))  # 0.1, not 0.10000000149
            found = PointResult(point, name, multiplier, int(seeds[point]), blank, reads_group=self._points.reads_group)
            if outputs is None:
                return replace(found, fairer=False)
            detail = judge(self.setting, *outputs, in_full=not outputs[0].bounded)
            own = {term: float(values[point]) for term, values in terms.items()}
            found = _measured(found, detail, state(point, outputs), own, self._raw)
            return replace(found, status="inverted") if point in self._points.inverted else found

        with quietly(), workers(self._block) as pool:
            blocks = (slice(start, start + self._block) for start in range(0, count, self._block))
            return [found for at in blocks for found in pool.map(result, range(count)[at], self._outputs(at))]

    def attacked_in_full(self, points: tuple[PointResult, ...]) -> tuple[PointResult, ...]:
        """The same, after the point that is shown has met every attacker and kept its predictions."""
        shown = shown_point(points)
        outputs = shown and next(self._outputs(slice(shown.point, shown.point + 1)))
        if not (shown and outputs and outputs[0].bounded):
            return points
        with quietly(), workers(1) as pool:
            detail = pool.submit(judge, self.setting, *outputs, in_full=True).result()
        full = replace(shown, detail=detail, figures=Figures(shown.figures | _attacks(detail)))
        return tuple(full if point is shown else point for point in points)

    def _outputs(self, block: slice) -> Iterator[list[Output] | None]:
        """For each point of the block its output on every split, or None if it diverged."""
        found = [self._points.outputs(part.inputs, block) for part in self._splits]
        for at, diverged in enumerate(np.asarray(self._points.curve.diverged)[block]):
            pairs = [(values[at], sigmas[at]) for values, sigmas in found]
            finite = not diverged and all(np.isfinite(array).all() for pair in pairs for array in pair)
            whole = finite and pairs[0][0].dtype.kind in "biu"
            most = max(int(values.max()) + 1 for values, _ in pairs) if whole else 0
            promised = self._points.levels[block][at] if self._points.levels else 0
            yield [output_of(*pair, max(promised, most)) for pair in pairs] if finite else None

    def _terms(self) -> dict[str, np.ndarray]:
        """By point, the information that the loss bounds and, without a target, the loss's own utility."""
        (_, validation, test), points, terms = self._splits, self._points, {}
        if not points.levels:
            checked = test.take(slice(None, None, -(-len(test.rows) // CHECK_ROWS)))
            terms = variational_bits(points.terms(checked), checked.rows)
        if not self.setting.use_target:  # over several draws of the noise
            rows = len(validation.rows)
            own = points.terms(validation.take(np.tile(np.arange(rows), np.clip(16_000 // rows, 1, 8))))
            terms |= {"utility": own["utility"]} if "utility" in own else {}
        return {name: np.asarray(values, float) for name, values in terms.items()}


def _plain_sample(part: InputRows, most: int, rng: np.random.Generator) -> InputRows:
    """Up to `most` rows that have a group, shuffled, each as often as its weight says."""
    rows = rng.permutation(np.flatnonzero(part.rows.groups >= 0))
    if part.rows.weights is not None:
        rows = rng.permutation(rows[evenly_drawn(part.rows.weights[rows], len(rows))])
    taken = part.take(rows[:most])
    return taken._replace(rows=replace(taken.rows, weights=None))


def _measured(
    point: PointResult, detail: Detail, statement: Statement, terms: dict[str, float], raw: Audit | None
) -> PointResult:
    own, utility, fairer = statement.certificate, terms.pop("utility", detail.utility), None
    figures = Figures(_attacks(detail) | {"i_sy_bits": detail.information / math.log(2)} | terms)
    for use in detail.uses[:1]:
        figures |= use.performance.figures | {"measured_gap": use.gap, "flip_rate": use.flip_rate}
        if raw is not None:
            fairer = bool(statement.gap < raw.attack.gap or use.steering_gap < HARDLY * raw.steering_gap)
    for number, use in enumerate(detail.uses[1:], 1):
        figures |= {f"{name}_{number}": use.performance.figures[name] for name in OF_EACH_TARGET}
    return replace(
        point,
        statement=statement,
        status="collapsed" if detail.collapsed else "ok",
        levels=detail.levels,
        sigma=detail.sigma,
        leakage=detail.leakage,
        validation_utility=utility,
        distance=(seen := statement.seen[0]),
        floor=own.floor if own else statement.gap - seen,
        train_distance=seen if statement.counted else detail.train_distance,
        ratio=statement.seen[1] if detail.levels and statement.ledger else math.nan,
        fairer=fairer,
        figures=figures,
        detail=detail,
    )


def _attacks(detail: Detail) -> dict[str, float]:
    attack = detail.attack
    each = {f"{name}_balanced_accuracy": score for name, score in attack.scores.items() if name in ATTACKERS}
    return {"attacker_accuracy": attack.accuracy, "linear_attacker_accuracy": attack.linear_accuracy, **each}
