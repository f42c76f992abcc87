"""From a trained curve to its table: attack and certify every point, and choose one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.base import Batch
from fairjax.certificate.grouping import Grouping
from fairjax.certificate.outputs import Output, output_of
from fairjax.certificate.walk import walk
from fairjax.cores import workers
from fairjax.errors import InputError
from fairjax.evaluation.attack import ATTACKERS
from fairjax.evaluation.auditing import Audit
from fairjax.evaluation.bounds import COUNTED, Bound, Rules, bound_of
from fairjax.evaluation.choice import choose, walk_order
from fairjax.evaluation.information import variational_bits
from fairjax.evaluation.metrics import FIGURES
from fairjax.evaluation.models import quietly
from fairjax.evaluation.point import FIT_ROWS, Detail, Part, Setting, judge
from fairjax.sample import Sample, evenly_drawn
from fairjax.training import Curve

COLUMNS = (
    *("point", "method", "multiplier", "seed", "status", "chosen"),
    *("accuracy", "auc", "r2", "dp_gap", "eo_gap", "error_gap", "attacker_accuracy", "linear_attacker_accuracy"),
    *("certified_gap", "criterion", "confidence"),
    *("i_xy_bits", "i_sy_bits", "i_ty_given_s_bits", "h_x_given_sy_bits"),
    *("tpr_gap", "majority_accuracy", *(name for name in FIGURES if name.endswith(("_low", "_high")))),
    *(f"{name}_balanced_accuracy" for name in ATTACKERS),
    *("distance", "floor", "train_distance", "validation_utility", "leakage", "sigma"),
    *("basis", "levels", "certified_ratio", "ratio", "measured_gap", "flip_rate", "fairer", "reads_group"),
)
OF_EACH_TARGET = ("accuracy", "auc", "r2", "dp_gap")
HELD_VALUES = 2**23  # outputs held at once, over all points; judging a point takes some thirty times their bytes
CHECK_ROWS = 50_000  # of the validation rows, and of the held-out rows that the loss's terms are averaged over
HARDLY = 0.75  # a point that keeps this share of the raw columns' gap is hardly fairer than they are


class Shown(NamedTuple):
    """Some rows, and the same rows as the network reads them."""

    rows: Sample
    inputs: Batch

    def take(self, rows: Any) -> "Shown":
        return Shown(self.rows.take(rows), self.inputs.take(rows))


class Points(NamedTuple):
    """A curve as evaluation sees it: a slice of its points' `outputs` and σ, and the mean `terms` of its loss."""

    name: str
    curve: Curve
    outputs: Callable[[Batch, slice], tuple[np.ndarray, np.ndarray]]
    terms: Callable[[Shown], dict[str, np.ndarray]]
    reads_group: bool | float = math.nan


@dataclass(frozen=True)
class Assessment:
    """A curve's `table` (curve.csv), each point's measurements and own bound, and the rows that gave the figures.

    A point that diverged has None for both. `shown` is the chosen point or else the nearest to the budget: the one
    that met every attacker, and whose predictions are kept.
    """

    table: pd.DataFrame
    details: tuple[Detail | None, ...]
    bounds: tuple[Bound | None, ...]
    shown: int | None
    test: Part

    def detail(self, point: int) -> Detail | None:
        return self.details[point]

    @property
    def chosen(self) -> int | None:
        """The chosen point, if any qualifies."""
        return next(iter(self.table.loc[self.table["chosen"], "point"].tolist()), None)


def assess_points(
    points: Points, train: Shown, validation: Shown, test: Shown, rules: Rules, raw: Audit | None = None
) -> Assessment:
    """Models are fitted on `train`, `validation` chooses, and `test` gives the figures and the bounds.

    Given what the `raw` columns do, a point that is no fairer is not chosen over one that is.
    """
    rng, count = np.random.default_rng(rules.seed), len(points.curve.multiplier)
    dim = points.outputs(test.inputs.take(slice(1)), slice(1))[0].size
    # Fewer training rows than held-out rows would inflate their distance, which is compared with the bound.
    train = _plain_sample(train, max(min(FIT_ROWS, 2 * HELD_VALUES // dim), len(test.rows)), rng)
    shown = train, _plain_sample(validation, CHECK_ROWS, rng), test
    use_target = rules.use_target and bool(test.rows.outcomes)
    setting = Setting(*_parts(shown, rules.criterion), use_target, rules.confidence, int(rng.integers(2**31)))

    def measured(outputs: list[Output] | None) -> tuple[Detail | None, Bound | None]:
        if outputs is None:
            return None, None
        return judge(setting, *outputs, in_full=not outputs[0].bounded), bound_of(rules, count, setting, *outputs[1:])

    size = int(np.clip(HELD_VALUES // (sum(len(part.rows) for part in shown) * dim), 1, count))
    with quietly(), workers(size) as pool:
        blocks = (_outputs(points, shown, slice(start, start + size), rules.levels) for start in range(0, count, size))
        details, bounds = map(
            list, zip(*(found for block in blocks for found in pool.map(measured, block)), strict=True)
        )
        table = pd.DataFrame([_row(detail, bound, raw) for detail, bound in zip(details, bounds, strict=True)])
        table = _completed(table, points, shown, rules, use_target)
        point = _shown_point(table)
        if point is not None and (outputs := next(_outputs(points, shown, slice(point, point + 1), rules.levels))):
            if outputs[0].bounded:
                details[point] = pool.submit(judge, setting, *outputs, in_full=True).result()
            for name, value in _attacks(details[point]).items():
                table.loc[point, name] = value
    return Assessment(table, tuple(details), tuple(bounds), point, setting.test)


def _plain_sample(part: Shown, most: int, rng: np.random.Generator) -> Shown:
    """Up to `most` rows that have a group, shuffled, each as often as its weight says."""
    rows = rng.permutation(np.flatnonzero(part.rows.groups >= 0))
    if part.rows.weights is not None:
        rows = rng.permutation(rows[evenly_drawn(part.rows.weights[rows], len(rows))])
    taken = part.take(rows[:most])
    return taken._replace(rows=replace(taken.rows, weights=None))


def _parts(shown: tuple[Shown, ...], criterion: str) -> tuple[Part, Part, Part]:
    for name, part in (("train", shown[0]), ("test", shown[2])):
        if np.ptp(part.rows.groups) == 0:
            raise InputError(f"the {name} rows are all of one group: a gap needs at least two")
    a, b, c = map(Part, (part.rows for part in shown), Grouping.of_samples([part.rows for part in shown], criterion))
    return a, b, c


def _outputs(points: Points, shown: tuple[Shown, ...], block: slice, levels: int) -> Iterator[list[Output] | None]:
    """For each point of the block its output on every part, or None if it diverged."""
    found = [points.outputs(part.inputs, block) for part in shown]
    for at, diverged in enumerate(np.asarray(points.curve.diverged)[block]):
        pairs = [(values[at], sigmas[at]) for values, sigmas in found]
        finite = not diverged and all(np.isfinite(array).all() for pair in pairs for array in pair)
        most = max(int(values.max()) + 1 for values, _ in pairs) if finite and pairs[0][0].dtype.kind in "biu" else 0
        yield [output_of(*pair, max(levels, most)) for pair in pairs] if finite else None


def _row(detail: Detail | None, bound: Bound | None, raw: Audit | None) -> dict[str, Any]:
    if detail is None or bound is None:
        return {"status": "diverged", "fairer": False, "hopeful": False, "passes": False}
    row = {
        "status": "collapsed" if detail.collapsed else "ok",
        **_attacks(detail),
        "certified_gap": bound.gap,
        "certified_ratio": bound.ratio,
        "ratio": bound.seen_ratio,
        "distance": bound.certificate.distance if bound.certificate else bound.gap,
        "floor": bound.certificate.floor if bound.certificate else 0.0,
        "i_sy_bits": detail.information / math.log(2),
        "train_distance": detail.train_distance if bound.certificate else bound.gap,
        "validation_utility": detail.utility,
        **{name: getattr(detail, name) for name in ("leakage", "sigma")},
        "levels": detail.levels or math.nan,
        **{name: getattr(bound, name) for name in ("hopeful", "passes")},
        "fairer": True,
    }
    for use in detail.uses[:1]:
        row |= use.performance.figures | {"measured_gap": use.gap, "flip_rate": use.flip_rate}
        row["fairer"] = raw is None or bound.gap < raw.attack.gap or use.steering_gap < HARDLY * raw.steering_gap
    for number, use in enumerate(detail.uses[1:], 1):
        row |= {f"{name}_{number}": use.performance.figures[name] for name in OF_EACH_TARGET}
    return row


def _attacks(detail: Detail) -> dict[str, float]:
    attack = detail.attack
    each = {f"{name}_balanced_accuracy": score for name, score in attack.scores.items() if name in ATTACKERS}
    return {"attacker_accuracy": attack.accuracy, "linear_attacker_accuracy": attack.linear_accuracy, **each}


def _completed(
    table: pd.DataFrame, points: Points, shown: tuple[Shown, ...], rules: Rules, use_target: bool
) -> pd.DataFrame:
    """With the columns that are not one point's own: the loss's terms, the walk's bounds and the choice."""
    (_, validation, test), curve, budget = shown, points.curve, rules.budget
    table = table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)])
    terms = {}
    if not rules.levels:
        checked = test.take(slice(None, None, -(-len(test.rows) // CHECK_ROWS)))
        terms = variational_bits(points.terms(checked), checked.rows)
    if not use_target:  # the loss's own utility, over several draws of the noise
        rows = len(validation.rows)
        own = points.terms(validation.take(np.tile(np.arange(rows), np.clip(16_000 // rows, 1, 8))))
        terms |= {"validation_utility": own["utility"]} if "utility" in own else {}
    table = table.assign(
        **{name: np.where(table["status"] == "diverged", np.nan, np.asarray(v, float)) for name, v in terms.items()},
        point=np.arange(len(table)),
        method=points.name,
        multiplier=[float(str(value)) for value in np.asarray(curve.multiplier)],  # 0.1, not 0.10000000149
        seed=np.asarray(curve.seed, dtype=np.int64),
        criterion=rules.criterion,
        confidence=math.nan if rules.basis == COUNTED else rules.confidence,
        basis=rules.basis,
        reads_group=points.reads_group,
    )
    passed = walk(walk_order(table), table["passes"].__getitem__)
    table.loc[passed, "certified_gap"] = table["certified_gap"].clip(upper=budget.max_gap)
    table.loc[passed, "certified_ratio"] = table["certified_ratio"].clip(lower=budget.min_ratio)
    chosen = choose(table, *budget)
    if chosen is None and rules.basis == COUNTED:
        # The owner asked for these rows, and the verdict says what they are worth.
        chosen = choose(table.replace({"status": {"collapsed": "ok"}}), *budget)
    return table.assign(chosen=table["point"] == chosen).drop(columns=["hopeful", "passes"])


def _shown_point(table: pd.DataFrame) -> int | None:
    usable = table[table["chosen"]] if table["chosen"].any() else table[table["status"] == "ok"]
    return next(iter(usable.sort_values(["certified_gap", "leakage"])["point"].tolist()), None)
