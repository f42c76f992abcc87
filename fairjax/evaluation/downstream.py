"""The model that a recipient would fit to the target, and what it is worth on rows other than the held-out ones."""

from typing import NamedTuple

import numpy as np

from fairjax.evaluation.metrics import auc, r2
from fairjax.evaluation.models import Task, Transform, fit

LOG_LOSS_WEIGHT = 0.1  # enough to break near-ties in accuracy, and to rank points when a rare target flattens it
USEFUL_SKILL = 0.1  # an AUC of 0.55, or a correlation of 0.1


class Downstream(NamedTuple):
    name: str
    predict: Transform


class Skill(NamedTuple):
    """Rank agreement with the target, 0 by chance and 1 at best, and its standard error."""

    value: float
    error: float


def target_of(t: np.ndarray) -> tuple[np.ndarray, int]:
    """Class codes and the number of classes for a one-hot target; the values and 0 for a real one."""
    t = np.asarray(t)
    return (t.argmax(axis=1), t.shape[1]) if t.shape[1] > 1 else (t[:, 0].astype(np.float64), 0)


def fit_downstream(task: Task, x: np.ndarray, target: np.ndarray, seed: int) -> Downstream:
    """The linear model or a flexible one, whichever has the lower loss on the validation rows `x`."""
    flexible = "radial" if task.x.shape[1] <= 3 and not any(task.levels) else "trees"
    linear = Downstream("logistic" if task.classes else "linear", fit("logistic", task, seed))
    return min(linear, Downstream(flexible, fit(flexible, task, seed)), key=lambda m: _loss(m.predict(x), target))


def utility(prediction: np.ndarray, target: np.ndarray) -> float:
    """What ranks the points of a curve: accuracy less a little of the log-loss, or R²."""
    if prediction.ndim == 1:
        return r2(prediction, target)
    return float(np.mean(prediction.argmax(axis=1) == target)) - LOG_LOSS_WEIGHT * _loss(prediction, target)


def skill(prediction: np.ndarray, target: np.ndarray, rows: int) -> Skill:
    """2 AUC - 1, or the correlation, over repeated draws of `rows` rows. NaN if the target never varies."""
    if np.ptp(target) == 0:
        return Skill(np.nan, np.nan)
    if prediction.ndim == 1:
        return Skill(float(np.corrcoef(prediction, target)[0, 1]) if prediction.std() > 1e-12 else 0.0, rows**-0.5)
    share = np.bincount(target).max() / len(target)
    return Skill(2 * auc(prediction, target) - 1, (3 * rows * share * (1 - share)) ** -0.5)


def is_useless(train: Skill, validation: Skill) -> bool:
    """Nothing was learnt, or nothing carries over to new rows.

    A few validation rows can hide a weak skill by chance, so they count only if they contradict the training rows.
    """
    contradicted = train.value - validation.value > 3 * validation.error
    return not train.value >= USEFUL_SKILL or (contradicted and validation.value + validation.error < USEFUL_SKILL)


def _loss(prediction: np.ndarray, target: np.ndarray) -> float:
    if prediction.ndim == 1:
        return float(np.mean(np.square(prediction - target)))
    return float(-np.mean(np.log(np.maximum(prediction[np.arange(len(target)), target], 1e-6))))
