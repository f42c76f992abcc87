"""The tables of a bias audit as JSON-safe records: each decision or score, by sensitive columns and intersections."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.evaluation import impact
from fairjax.guarantee.comparisons import Comparison
from fairjax.messages import listing, option, quote, suggestion
from fairjax.sample import Outcome, Sample
from fairjax.tables.predictions import Prediction
from fairjax.tables.roles import Roles, Rows
from fairjax.tables.specs import Classes
from fairjax.tables.values import fold

MOST_CATEGORIES = 200  # an intersection with more lists only those that have rows
CALIBRATION_BANDS = 5
MAIN_ALLOWANCE = 0.8  # of the chance of a false alarm, for the attributes' own tables if there are others
ESTIMATED = "estimated group"  # what probabilities sort the rows by

Record = dict[str, Any]


class Breakdown(NamedTuple):
    """The rows sorted `by` some sensitive columns: each category's `values` in them, and its name.

    Ratios are against the highest of the `candidates`. A breakdown `within` one class of the given column holds only
    that class's rows.
    """

    by: list[str]
    values: list[list[str]]
    names: list[str]
    groups: Comparison
    candidates: np.ndarray
    within: str | None = None

    def records(self, prediction: Prediction, figures: pd.DataFrame, **more: Any) -> Iterator[Record]:
        head = {"of": prediction.column, "rule": prediction.rule, "by": self.by, "within": self.within, **more}
        columns = {name: column.tolist() for name, column in figures.items()}
        for at, (values, name) in enumerate(zip(self.values, self.names, strict=True)):
            row = {key: None if pd.isna(column[at]) else column[at] for key, column in columns.items()}
            yield head | {"group": values, "category": name} | row


def breakdowns(table: Rows, roles: Roles, rows: Sample, references: Sequence[str] = ()) -> list[Breakdown]:
    """By each sensitive column, by each pair, and by all. Each uses every row whose own columns are known."""
    everybody = Comparison.of(rows).where(True if rows.weights is None else rows.weights > 0)
    if names := [*roles.probabilities]:
        (allowed,) = _candidates(references, [[(name,) for name in names]])
        return [Breakdown([ESTIMATED], [[name] for name in names], names, everybody, allowed)]
    parts, found = roles.groups.parts, []
    codes = np.column_stack([part.codes(*table) for part in parts])
    codes[False if rows.weights is None else rows.weights <= 0] = -1
    candidates = _candidates(references, [_spellings(part) for part in parts])
    for chosen in (c for size in sorted({1, 2, len(parts)}) for c in combinations(range(len(parts)), size)):
        own, sizes = codes[:, list(chosen)], [len(parts[i].names) for i in chosen]
        few = math.prod(sizes) <= MOST_CATEGORIES
        cells = [*product(*map(range, sizes))] if few else [*map(tuple, np.unique(own[own.min(axis=1) >= 0], axis=0))]
        index = pd.MultiIndex.from_tuples(cells).get_indexer(pd.MultiIndex.from_arrays(own.T))
        members = [[*zip(chosen, cell, strict=True)] for cell in cells]
        found.append(
            Breakdown(
                [parts[i].spec.column for i in chosen],
                [[(parts[i].levels or parts[i].names)[code] for i, code in member] for member in members],
                [" & ".join(parts[i].names[code] for i, code in member) for member in members],
                replace(everybody, codes=index, size=len(cells)),
                np.array([all(candidates[i][code] for i, code in member) for member in members]),
            )
        )
    return found


def _spellings(part: Classes) -> list[tuple[str, ...]]:
    """What each class may be called: its name, such as `race=White`, and its label if it has one."""
    labels = part.levels or (("", part.spec.value) if part.spec.value else ())
    return [tuple(filter(None, pair)) for pair in zip_longest(part.names, labels)]


def _candidates(references: Sequence[str], attributes: Sequence[Sequence[tuple[str, ...]]]) -> list[np.ndarray]:
    """For each attribute, which classes may be the reference: the one that is named, or else any."""
    known = [(at, code, text) for at, part in enumerate(attributes) for code, own in enumerate(part) for text in own]
    named: dict[int, int] = {}
    for wanted in references:
        found = {(at, code) for at, code, text in known if text == wanted}
        found = found or {(at, code) for at, code, text in known if fold(text) == fold(wanted)}
        if not found:
            way_out = suggestion(wanted, [own[-1] for part in attributes for own in part], "groups")
            raise InputError(f"{option.reference} names {quote(wanted)}, but the audit has no such group. {way_out}")
        if len(names := dict.fromkeys(attributes[at][code][0] for at, code in sorted(found))) > 1:
            raise InputError(
                f"{option.reference} names {quote(wanted)}, which fits {listing(names)}. Give one of these."
            )
        for at, code in found:
            if named.setdefault(at, code) != code:
                both = listing(attributes[at][own][0] for own in (named[at], code))
                raise InputError(f"{option.reference} takes one group of each attribute, but names {both}.")
    return [np.isin(range(len(part)), named.get(at, range(len(part)))) for at, part in enumerate(attributes)]


def named_references(whole: Sequence[Breakdown]) -> list[str]:
    return [part.names[part.candidates.argmax()] for part in whole if len(part.by) == 1 and not part.candidates.all()]


def within_classes(whole: Sequence[Breakdown], strata: Outcome, names: Sequence[str | None]) -> list[Breakdown]:
    """The same breakdowns, within each class of the given column and of the criterion's outcomes."""
    return [
        part._replace(groups=part.groups.where(strata.codes == code), within=name)
        for (code, name), part in product(enumerate(names), whole)
        if name
    ]


def impact_records(predictions: Sequence[Prediction], breakdowns: Sequence[Breakdown]) -> Iterator[Record]:
    """All the tables share one chance of a false alarm, of which the attributes' own tables get the most."""
    main = [len(part.by) == 1 and not part.within for part in breakdowns]
    shares = {True: 1.0} if all(main) else {True: MAIN_ALLOWANCE, False: 1 - MAIN_ALLOWANCE}
    for prediction, (part, first) in product(predictions, zip(breakdowns, main, strict=True)):
        groups, allowance = part.groups.where(prediction.known), shares[first] / main.count(first) / len(predictions)
        figures = impact.selection_rates(prediction.selected, groups, part.candidates, allowance)
        named = {key: figures[key].map(dict(enumerate(part.names))) for key in ("reference", "short_of")}
        yield from part.records(prediction, figures.assign(**named))


def error_records(prediction: Prediction, outcome: Outcome, breakdown: Breakdown) -> Iterator[Record]:
    """Against a target with two classes, or a real one."""
    groups, truth, score = breakdown.groups.where(prediction.known & outcome.known), outcome.values, prediction.score
    figures = pd.DataFrame({"count": groups.rows(), "mean_outcome": _mean_outcome(outcome, groups)})
    if score is not None:
        figures["mean_score"] = groups.means(score)
        if outcome.classes and not groups.estimated:
            figures["auc"] = impact.aucs(-score if prediction.low else score, truth, groups)
        if not outcome.classes or 0 <= np.nanmin(score) <= np.nanmax(score) <= 1:
            expected = 1 - score if outcome.classes and prediction.low else score
            figures["rmse"] = np.sqrt(groups.means((expected - truth) ** 2).clip(0))
    elif outcome.classes:
        figures = figures.join(impact.error_rates(prediction.selected, truth, groups))
    return breakdown.records(prediction, figures)


def _mean_outcome(outcome: Outcome, groups: Comparison) -> np.ndarray:
    return groups.means(outcome.values).clip(*((0, 1) if outcome.classes else (-np.inf, np.inf)))


def calibration_records(prediction: Prediction, outcome: Outcome, breakdown: Breakdown) -> Iterator[Record]:
    """The mean outcome among people to whom the model said the same: a decision, or a fifth of the scores."""
    groups, score = breakdown.groups.where(prediction.known & outcome.known), prediction.score
    if score is None:
        bands, names = prediction.selected, ["not selected", "selected"]
    else:
        bands = impact.quantile_bands(score, CALIBRATION_BANDS, groups.weights)
        names = [band_name(score[bands == band]) for band in range(bands.max() + 1)]
    for band, name in enumerate(names):
        inside = groups.where(bands == band)
        figures = pd.DataFrame({"count": inside.rows(), "mean_outcome": _mean_outcome(outcome, inside)})
        if score is not None:
            figures["mean_score"] = inside.means(score)
        yield from breakdown.records(prediction, figures, band=band, band_name=name)


def change_records(before: Prediction, after: Prediction, breakdown: Breakdown) -> Iterator[Record]:
    figures = impact.changes(before.selected, after.selected, breakdown.groups.where(before.known & after.known))
    for side in ("before", "after"):
        figures[f"ratio_{side}"] = impact.ratios(figures[f"rate_{side}"].to_numpy(), breakdown.candidates)
    return breakdown.records(after, figures, against=before.rule)


def band_name(values: np.ndarray) -> str:
    return " to ".join(dict.fromkeys(f"{end:.4g}" for end in (values.min(), values.max())))
