"""The model that a recipient would fit to the target, and what it is worth on rows other than the held-out ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from fairjax.evaluation.metrics import auc, r2
from fairjax.evaluation.models import Problem, Transform, fit
from fairjax.sample import Outcome

LOG_LOSS_WEIGHT = 0.05  # enough to break near-ties
SURELY = 3  # standard errors
USEFUL_SKILL = 0.1  # an AUC of 0.55, or a correlation of 0.1


class Downstream(NamedTuple):
    name: str
    predict: Transform


class Skill(NamedTuple):
    """Rank agreement with the target, 0 by chance and 1 at best, and its standard error."""

    value: float
    error: float


def fit_downstream(problem: Problem, x: np.ndarray, target: np.ndarray, seed: int) -> tuple[Downstream, np.ndarray]:
    """The linear model or a flexible one, whichever has the lower loss on the validation rows `x`, and its
    predictions for those."""
    flexible = "radial" if problem.x.shape[1] <= 3 and not any(problem.levels) else "trees"
    linear = Downstream("logistic" if problem.classes else "linear", fit("logistic", problem, seed))
    tried = ((model, model.predict(x)) for model in (linear, Downstream(flexible, fit(flexible, problem, seed))))
    return min(tried, key=lambda pair: _loss(pair[1], target))


def fit_on_levels(problem: Problem, column: int | None) -> Downstream:
    """A look-up table, from the target's own `column` if it has one.

    A table that is scored on the rows that made it would find skill in noise, so where the levels have an order it is
    held to that order: rising with the target, unless they surely fall with it.
    """
    if column is None:
        return Downstream("table", fit("table", problem, 0))
    look_up = fit("table", replace(problem, x=problem.x[:, [column]]), 0)
    rows = np.bincount(problem.x[:, column]) + 1
    table = look_up(np.arange(len(rows))[:, None])
    if problem.classes <= 2:
        seen = table[:, 1] if problem.classes else table
        trend = skill(problem.x[:, column].astype(float), problem.labels, len(problem.x))
        ordered = isotonic_regression(seen, weights=rows, increasing=not trend.value < -SURELY * trend.error).x
        table = np.column_stack([1 - ordered, ordered]) if problem.classes else ordered
    return Downstream("table", lambda y: table[np.minimum(y[:, column], len(table) - 1)])


def level_rates(
    levels: np.ndarray, count: int, outcome: Outcome, prediction: np.ndarray, weights: np.ndarray | None
) -> dict[str, list]:
    """Each level's `share` of the rows that have an outcome, and its `rate`, which is None if it has no rows.

    That is the share with the positive outcome, the mean of a real one or, of many classes, the accuracy.
    """
    weights = outcome.known * (1.0 if weights is None else weights)
    values = prediction.argmax(axis=1) == outcome.values if outcome.classes > 2 else np.nan_to_num(outcome.values)
    sizes, totals = (np.bincount(levels, weights * part, count).tolist() for part in (1.0, values))
    rates = [total / size if size else None for total, size in zip(totals, sizes, strict=True)]
    return {"share": [size / (sum(sizes) or 1) for size in sizes], "rate": rates}


def utility(prediction: np.ndarray, target: np.ndarray, ranking: Skill) -> float:
    """What ranks the points of a curve: the mean of accuracy and AUC less a little of the log-loss, or R².

    `ranking` is the prediction's `skill`.
    """
    if prediction.ndim == 1:
        return r2(prediction, target)
    accuracy, area = np.mean(prediction.argmax(axis=1) == target), (1 + np.nan_to_num(ranking.value)) / 2
    return float(accuracy + area) / 2 - LOG_LOSS_WEIGHT * _loss(prediction, target)


def skill(prediction: np.ndarray, target: np.ndarray, rows: int) -> Skill:
    """2 AUC - 1, or the correlation, over repeated draws of `rows` rows. NaN if the target never varies."""
    if not len(target) or np.ptp(target) == 0:
        return Skill(np.nan, np.nan)
    if prediction.ndim == 1:
        return Skill(float(np.corrcoef(prediction, target)[0, 1]) if prediction.std() > 1e-12 else 0.0, rows**-0.5)
    share = np.bincount(target).max() / len(target)
    return Skill(2 * auc(prediction, target) - 1, (3 * rows * share * (1 - share)) ** -0.5)


def is_useless(train: Skill, validation: Skill) -> bool:
    """Nothing was learnt, or nothing carries over to new rows.

    A few validation rows can hide a weak skill by chance, so they count only if they contradict the training rows.
    """
    contradicted = train.value - validation.value > SURELY * validation.error
    return not train.value >= USEFUL_SKILL or (contradicted and validation.value + validation.error < USEFUL_SKILL)


def _loss(prediction: np.ndarray, target: np.ndarray) -> float:
    if prediction.ndim == 1:
        return float(np.mean(np.square(prediction - target)))
    return float(-np.mean(np.log(np.maximum(prediction[np.arange(len(target)), target], 1e-6))))
