"""One point's results as a type, and curve.csv as a table of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairjax.evaluation.metrics import FIGURES
from fairjax.evaluation.panel import FOR_ALL, FOR_VECTORS
from fairjax.guarantee import COUNTED, NEW_PEOPLE, Scope, Statement

if TYPE_CHECKING:
    from fairjax.evaluation.point import Detail

COLUMNS = (
    *("point", "method", "multiplier", "seed", "status", "chosen"),
    *("accuracy", "auc", "r2", "dp_gap", "eo_gap", "error_gap", "attacker_accuracy", "linear_attacker_accuracy"),
    *("certified_gap", "criterion", "confidence"),
    *("i_xy_bits", "i_sy_bits", "i_ty_given_s_bits", "h_x_given_sy_bits"),
    *("tpr_gap", "majority_accuracy", *(name for name in FIGURES if name.endswith(("_low", "_high")))),
    *(f"{name}_balanced_accuracy" for name in FOR_ALL),
    *("distance", "floor", "train_distance", "validation_utility", "leakage", "sigma"),
    *("basis", "levels", "certified_ratio", "ratio", "measured_gap", "flip_rate", "fairer", "reads_group"),
    *(f"{name}_balanced_accuracy" for name in FOR_VECTORS),
)
FIELDS = (
    *("point", "method", "multiplier", "seed", "status", "chosen", "sigma", "leakage", "validation_utility"),
    *("distance", "floor", "train_distance", "ratio", "fairer", "reads_group"),
)
STATED = ("basis", "certified_gap", "certified_ratio", "confidence")
ABOUT, INTERSECTION_GAP = "estimated_for", "intersection_gap"  # of an estimate's row, and of separate attributes'
FEW_ROWS = 0.25  # a floor this high means a group of a few dozen held-out rows, or fewer
NO_NOISE, UNEVEN_NOISE = "the method adds no noise", "the method adds noise whose size depends on the row"
TOO_FEW, FAR_APART = "some group has too few held-out rows", "the groups stay far apart"


class Figures(dict[str, float]):
    """Measurements under their names in curve.csv. One that was not taken is NaN."""

    def __missing__(self, name: str) -> float:
        return math.nan


@dataclass(frozen=True, eq=False)
class PointResult:
    """What was found of one point of a curve. A field that curve.csv has too means what it means there.

    Attributes:
        statement: what holds of every model of the point. Its figures are NaN if the point diverged.
        levels: how many levels each output has, or 0.
        fairer: None unless it was compared with the raw columns.
        figures: what some models did with it.
        detail: those models' predictions and scores, which a model file does not keep.
    """

    point: int
    method: str
    multiplier: float
    seed: int
    statement: Statement
    status: str = "diverged"
    chosen: bool = False
    levels: int = 0
    sigma: float = math.nan
    leakage: float = math.nan
    validation_utility: float = math.nan
    distance: float = math.nan
    floor: float = math.nan
    train_distance: float = math.nan
    ratio: float = math.nan
    fairer: bool | None = None
    reads_group: bool | float = math.nan
    figures: Figures = field(default_factory=Figures)
    detail: "Detail | None" = None

    def __post_init__(self) -> None:
        if self.statement.gap >= 1 and not self.statement.failure:
            object.__setattr__(self, "statement", replace(self.statement, failure=self._why_unbounded()))

    def _why_unbounded(self) -> str:
        if not self.levels and (self.sigma == 0 or math.isnan(self.figures["i_sy_bits"])):
            return NO_NOISE if self.sigma == 0 else UNEVEN_NOISE
        return TOO_FEW if self.floor >= FEW_ROWS else FAR_APART


def curve_table(points: Sequence[PointResult]) -> pd.DataFrame:
    """curve.csv."""
    table = pd.DataFrame([_row(point) for point in points])
    return table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)])


def _row(point: PointResult) -> dict[str, Any]:
    said = point.statement
    stated = dict(zip(STATED, (said.stated_basis, said.gap, said.ratio, said.confidence), strict=True))
    stated |= {ABOUT: said.about} if said.scope.estimated else {}
    stated |= {INTERSECTION_GAP: said.intersection_gap} if said.scope.attributes else {}
    for attribute, part in zip(said.scope.attributes, said.parts, strict=False):
        stated |= {f"gap of {attribute.spec}": part.gap, f"ratio of {attribute.spec}": part.ratio}
    own = {name: getattr(point, name) for name in FIELDS}
    return {**point.figures, **own, **stated, "criterion": said.scope.criterion, "levels": point.levels or math.nan}


def points_in(table: pd.DataFrame, scope: Scope) -> tuple[PointResult, ...]:
    """The points of a stored `curve_table`."""
    points = []
    for row in table.drop(columns="criterion").to_dict("records"):
        statement, levels = _statement_in(row, scope), row.pop("levels")
        own = {name: row.pop(name) for name in FIELDS if name in row}
        points.append(
            PointResult(**own, statement=statement, levels=int(levels) if levels > 0 else 0, figures=Figures(row))
        )
    return tuple(points)


def _statement_in(row: dict[str, Any], scope: Scope) -> Statement:
    """Its figures are taken out of the row."""
    said = Statement(scope, *map(row.pop, STATED))
    if scope.estimated:
        return replace(said, basis=NEW_PEOPLE if row.pop(ABOUT) == NEW_PEOPLE else COUNTED)
    if not scope.attributes:
        return said
    parts = (
        replace(part, gap=row.pop(f"gap of {spec}", math.nan), ratio=row.pop(f"ratio of {spec}", math.nan))
        for part, (spec, *_) in zip(said.divided(), scope.attributes, strict=True)
    )
    return replace(said, parts=tuple(parts), intersection_gap=row.pop(INTERSECTION_GAP))
