"""What is wrong with a trained curve, with one of its points, or with the way a point is released."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from fairjax.checks.erasure import NOT_ERASED
from fairjax.checks.ranking import RANKING_KINDS
from fairjax.encoders.model import Model
from fairjax.evaluation.results import NO_NOISE, UNEVEN_NOISE
from fairjax.evaluation.verdict import WAYS_OUT, inverted_within, without_inversion
from fairjax.messages import Finding, Kind, listing, round_down, round_up
from fairjax.tables.coding import Coding
from fairjax.tables.reading import find_name
from fairjax.tables.roles import Roles

NOTABLE_UTILITY = 0.02
COLLAPSED = Kind.for_all(
    "collapsed", "Point {point} has collapsed: it keeps nothing useful, so its small gaps are no achievement."
)
_UNBOUNDED = "{cause}, so this release is not certified: nothing bounds the gap of a model trained on it."
UNBOUNDED = Kind("unbounded", _UNBOUNDED + " {way_out}", _UNBOUNDED, outcome="refuse")
UNCERTIFIED = Kind("uncertified", _UNBOUNDED + " {way_out}", _UNBOUNDED)
_OVER_BUDGET = "Point {point} is {stated} at {gap:g}{ratio}, which is over the sweep's budget of {budget}."
OVER_BUDGET = Kind(
    "over-budget",
    _OVER_BUDGET + " Use the chosen point, choose by another {option.max_gap}, or sweep with an easier budget.",
    _OVER_BUDGET,
    outcome="refuse",
)
_TRAINED_ON = (
    "{source} {holds} that the model was trained on, but a bound is for new people. "
    "Among the training rows the groups are {distance:.3f} apart."
)
TRAINED_ON = Kind.for_all("trained-on", _TRAINED_ON)
LEARNT_BY_HEART = Kind(
    "learnt-by-heart",
    _TRAINED_ON + " That is beyond the bound. To hand these very rows over, use {option.release}.",
    _TRAINED_ON,
    outcome="refuse",
    voids=True,
)
_RELEASED_BEFORE = (
    "{source} holds rows of the table that this model was made to release. The model has seen their targets, so their "
    "levels here leak the targets and may differ from the first release."
)
_ONLY_THE_NEW = " Hand over that release, and transform only the new people."
RELEASED_BEFORE = Kind("released-before", _RELEASED_BEFORE + _ONLY_THE_NEW, _RELEASED_BEFORE, outcome="refuse")
_SEEN_PROBABILITIES = (
    "{source} holds rows whose probabilities this model has seen, so their levels may differ from the first release's "
    "and an estimate of their gap is too favourable."
)
SEEN_PROBABILITIES = Kind(
    "seen-probabilities", _SEEN_PROBABILITIES + _ONLY_THE_NEW, _SEEN_PROBABILITIES, outcome="refuse", voids=True
)
_KEPT_GROUP = "The release holds the sensitive column {columns} itself, so it is for an auditor only."
KEPT_GROUP = Kind("kept-group", _KEPT_GROUP + " Take it out of {option.keep}.", _KEPT_GROUP, outcome="refuse")
KEPT_FEATURE = Kind.for_all(
    "kept-feature", "The bound does not cover a model that also reads the kept column {columns}."
)
PASSED_OVER = Kind(
    "inverted-points",
    "The most useful points within the budget put much weaker people above stronger ones, so a less useful one was "
    "chosen. {way_out}",
    outcome="mend",
    grave=True,
    gist="the budget leaves little that is useful",
)
DIVERGED = Kind("diverged", "Diverged in training, and cannot be used: point {points}.")
UNCONVERGED = Kind(
    "unconverged",
    "The optimal adversary did not converge on most batches at point {points}, so training may have hidden the group "
    "less well than it could. The attacks on the result still hold.",
)
READS_GROUP = Kind("reads-group", "A later release from this model will need {columns}.")
TRAINING_ROWS = Kind(
    "training-rows",
    "Among the training rows the groups are {distance:.3f} apart at point {point}, more than its bound of {gap:g}. "
    "The bound is for new people: releasing the training rows themselves protects them less.",
)


def point_notes(model: Model, point: int, *, needs_bound: bool = False) -> Iterator[Finding]:
    """What the user must know before handing over anything from this point.

    The lack of a bound is refused if the method claims one, and there is a budget or the caller `needs_bound`.
    """
    said, budget = model.points[point].statement, model.budget
    if model.points[point].status == "collapsed":
        yield COLLAPSED(point=point)
    yield from _faults(model, point)
    if said.gap >= 1 and not said.counted:
        claimed = said.failure not in (NO_NOISE, UNEVEN_NOISE)
        if budget or model.encoder.rule.entry.output != "plain":  # no bound was asked of such a method
            kind = UNBOUNDED if claimed and (budget or needs_bound) else UNCERTIFIED
            yield kind(cause=said.failure.capitalize(), way_out=WAYS_OUT[said.failure])
    elif not said.counted and not budget.met_by(said.gap, said.ratio):
        ratio = "" if budget.min_ratio is None else f" and a ratio of {round_down(said.ratio):g}"
        stated = "estimated" if said.scope.estimated else "certified"
        yield OVER_BUDGET(point=point, stated=stated, gap=round_up(said.gap), ratio=ratio, budget=budget)


def _faults(model: Model, point: int) -> Iterator[Finding]:
    kinds = RANKING_KINDS | {NOT_ERASED.name: NOT_ERASED}
    return (kinds[note["kind"]](**note["fields"]) for note in model.faults.get(str(point), ()))


def curve_notes(model: Model) -> Iterator[Finding]:
    if diverged := [found.point for found in model.points if found.status == "diverged"]:
        yield DIVERGED(points=", ".join(map(str, diverged)))
    curve = model.encoder.rule.curve
    if (shares := curve.history.get("converged")) is not None:
        last = shares[np.arange(len(shares)), curve.epochs - 1]
        if len(unconverged := np.flatnonzero((last < 0.5) & ~curve.diverged)):
            yield UNCONVERGED(points=", ".join(map(str, unconverged)))
    if model.encoder.needs_group:
        yield READS_GROUP(columns=listing(model.columns.groups.columns) if model.coding else "the group")
    for found in (found for found in model.points if found.chosen):
        yield from _faults(model, found.point)
        better = (
            point.validation_utility - found.validation_utility for point in inverted_within(model.points, model.budget)
        )
        if model.budget and max(better, default=0.0) > NOTABLE_UTILITY:
            yield PASSED_OVER(way_out=without_inversion(model.points, model.budget))
        if found.train_distance > found.statement.gap:
            yield TRAINING_ROWS(distance=found.train_distance, point=found.point, gap=round_up(found.statement.gap))


def kept_notes(coding: Coding, kept: Iterable[str]) -> Iterator[Finding]:
    for kind, columns in ((KEPT_GROUP, coding.groups.columns), (KEPT_FEATURE, coding.schema.columns)):
        if found := [name for name in kept if find_name(name, columns)]:
            yield kind(columns=listing(found))


def beside_the_outputs(roles: Roles, kept: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The kept columns but for the sensitive ones, and the names of those that are meant to differ by group."""
    meant = [*(target.column for target in roles.targets), *([roles.given.spec.column] if roles.given else [])]
    others = kept[[name for name in kept if not find_name(name, roles.groups.columns)]]
    return others, [name for name in others if find_name(name, meant)]


def known_rows_notes(
    model: Model,
    point: int,
    source: str,
    tally: np.ndarray,
    sha256: str | None,
    within_bound: Callable[[], bool] = bool,
) -> Iterator[Finding]:
    """If the model was trained on these rows, or on some of them. `tally` is from its fingerprint.

    An older model may have no fingerprint, and knows its rows by their file's `sha256` alone.
    `within_bound` says whether the rows' own groups show that the bound holds on them.
    """
    found, fingerprint = model.points[point], model.fingerprint
    if not (fingerprint.recognises(tally) if fingerprint else sha256 and sha256 == model.origin["sha256"]):
        return
    if found.statement.counted:
        if not model.options.score:  # a repair has not seen the targets
            yield RELEASED_BEFORE(source=source)
        elif found.statement.scope.estimated:
            yield SEEN_PROBABILITIES(source=source)
    elif found.statement.gap < 1:
        holds = "is the file" if sha256 == model.origin["sha256"] else "holds rows"
        beyond = found.train_distance > found.statement.gap + found.floor and not within_bound()
        yield (LEARNT_BY_HEART if beyond else TRAINED_ON)(source=source, holds=holds, distance=found.train_distance)
