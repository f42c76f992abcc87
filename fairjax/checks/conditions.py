"""Conditions on one feature, such as "age ≥ 40", in the table's own words and units."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fairjax.messages import shortened
from fairjax.tables.schema import Feature

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
COMMON = 10  # categories that get a condition of their own


class Condition(NamedTuple):
    """The column `position` of x stands in the `relation` ("is", "is not", "≥" or "<") to the encoded `value`."""

    position: int
    feature: Feature
    relation: str
    value: float
    has_gaps: bool = False  # whether a number can be missing, which is encoded as 0

    def holds(self, x: np.ndarray) -> np.ndarray:
        values = x[:, self.position]
        if self.feature.levels:
            return (values == self.value) == (self.relation == "is")
        return ((values >= self.value) == (self.relation == "≥")) & ((values != 0) | (not self.has_gaps))

    def __str__(self) -> str:
        relation = {"≥": "≤", "<": ">"}[self.relation] if self.feature.scale < 0 else self.relation  # a negated score
        return f"{shortened(self.feature.column, 60)} {relation} {self._value_in_words()}"

    def _value_in_words(self) -> str:
        feature = self.feature
        if feature.levels:
            return shortened(feature.levels[int(self.value)], 60) or "missing"
        kept = 1e-5 * max(abs(self.value), 1)  # by float32
        below, value, above = feature.in_units(self.value + kept * np.arange(-1, 2)).tolist()
        if feature.kind == "date":
            return str(np.datetime64(math.floor(value + 0.01), "D"))
        if value not in feature.knots and (step := min(abs(value - below), abs(above - value))) > 0:
            value = round(value, -math.floor(math.log10(step))) + 0.0
        return f"{value:,.12g}" if abs(value) >= 1e4 else f"{value:.12g}"


def conditions_on(position: int, feature: Feature, values: np.ndarray, has_gaps: bool) -> Iterator[Condition]:
    """The common categories, or cuts at a few of the values, each with its opposite."""
    if feature.levels:
        codes, counts = np.unique(values[values >= 0], return_counts=True)
        for code in codes[np.argsort(-counts, kind="stable")[:COMMON]].tolist():
            relations = ("is", "is not") if len(codes) > 2 else ("is",)
            yield from (Condition(position, feature, relation, code) for relation in relations)
    elif len(values := np.sort(values[values != 0] if has_gaps else values)):
        # Each cut is the next value up, so that one which most rows share is parted from the rest.
        above = np.searchsorted(values, np.quantile(values, QUANTILES, method="lower"), side="right")
        for cut in np.unique(values[np.minimum(above, len(values) - 1)]).tolist():
            yield from (Condition(position, feature, relation, cut, has_gaps) for relation in ("≥", "<"))
