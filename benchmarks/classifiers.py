"""fairlearn's two fair classifiers on scikit-learn's boosted trees, set to a parity gap. Each gives 0/1 decisions."""

from collections.abc import Callable

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.frames import Labelled

FOLDS = 5


def fit_reduction(train: Labelled, gap: float, seed: int) -> Callable[[Labelled], np.ndarray]:
    """Its bound is on each group's distance from the overall rate, so it is given the largest that implies `gap`."""
    shares = np.bincount(train.groups) / len(train.groups)
    parity = DemographicParity(difference_bound=gap * (shares.max() if len(shares) == 2 else 0.5))
    return fit_constrained(train, parity, seed)


def fit_constrained(train: Labelled, parity: DemographicParity, seed: int) -> Callable[[Labelled], np.ndarray]:
    reduction = ExponentiatedGradient(_trees(train, seed), parity)
    reduction.fit(train.numbers, train.target, sensitive_features=train.groups)
    return lambda rows: np.asarray(reduction.predict(rows.numbers, random_state=seed), int)


def exponentiated_gradient(train: Labelled, test: Labelled | None, gap: float, seed: int) -> np.ndarray:
    """Decisions for `test` or, without it, for each row of `train` from the folds that did not see it."""
    if test is not None:
        return fit_reduction(train, gap, seed)(test)
    decisions = np.empty_like(train.target)
    for seen, unseen in _folds(seed).split(train.x):
        decisions[unseen] = fit_reduction(train.take(seen), gap, seed)(train.take(unseen))
    return decisions


def threshold_optimizer(train: Labelled, test: Labelled | None, gap: float, seed: int) -> np.ndarray:
    """The same by a threshold for each group, fitted to cross-fitted scores of `train`. It reads each row's group."""
    scores = out_of_fold(train, train.target, seed)
    rule = fit_thresholds(scores, train, gap)
    if test is not None:
        scores = _trees(train, seed).fit(train.numbers, train.target).predict_proba(test.numbers)
    return np.asarray(rule.predict(scores, sensitive_features=(test or train).groups, random_state=seed), int)


def fit_thresholds(scores: np.ndarray, rows: Labelled, gap: float) -> ThresholdOptimizer:
    rule = ThresholdOptimizer(estimator=_Given(), prefit=True, predict_method="predict_proba", tol=gap)
    return rule.fit(scores, rows.target, sensitive_features=rows.groups)


def out_of_fold(rows: Labelled, labels: np.ndarray, seed: int) -> np.ndarray:
    """Each row's chance of each label, from trees that did not see the row."""
    return cross_val_predict(_trees(rows, seed), rows.numbers, labels, cv=_folds(seed), method="predict_proba")


def _trees(rows: Labelled, seed: int) -> HistGradientBoostingClassifier:
    """By default they stop early on large tables only, and overfit small ones. Over 255 categories are numbers."""
    categories = np.array([kind == "category" and len(kind.categories) <= 255 for kind in rows.x.dtypes])
    return HistGradientBoostingClassifier(categorical_features=categories, early_stopping=True, random_state=seed)


def _folds(seed: int) -> KFold:
    return KFold(FOLDS, shuffle=True, random_state=seed)


class _Given(BaseEstimator):
    """A fitted classifier whose input is already its probabilities."""

    def fit(self, x: np.ndarray, y: np.ndarray) -> "_Given":
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return x

    def __sklearn_is_fitted__(self) -> bool:
        return True


DECIDE: dict[str, Callable[[Labelled, Labelled | None, float, int], np.ndarray]] = {
    "threshold-optimizer": threshold_optimizer,
    "exponentiated-gradient": exponentiated_gradient,
}
