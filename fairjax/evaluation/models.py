"""The models that attackers and downstream users fit, from scikit-learn, behind one small interface."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

Transform = Callable[[np.ndarray], np.ndarray]
BLOCK = 16_384  # rows predicted at a time, which bounds the memory of expanded features
FEW_COLUMNS = 4
WHITEN_UP_TO = 64


@dataclass(frozen=True)
class Task:
    """What to learn from.

    Attributes:
        x: finite numbers and category codes (n, columns).
        labels: class codes, or real numbers if `classes` is 0.
        classes: how many classes there are, whether or not each occurs.
        levels: per column, 0 for a number or the count of its categories. Empty if all are numbers.
        smooth: true for a noisy representation of few dimensions, where small models reach the best rule.
    """

    x: np.ndarray
    labels: np.ndarray
    classes: int
    levels: tuple[int, ...] = ()
    smooth: bool = False


def fit(name: str, task: Task, seed: int) -> Transform:
    """Fit one of `MODELS`. The result maps rows to class probabilities (n, classes), or to real values (n,)."""
    if task.classes and np.ptp(task.labels) == 0:
        return lambda x: np.tile(np.arange(task.classes) == task.labels[0], (len(x), 1)).astype(np.float64)
    features, model = MODELS[name](task, seed)
    model.fit(features(task.x), task.labels)

    def predict(x: np.ndarray) -> np.ndarray:
        blocks = (features(x[start : start + BLOCK]) for start in range(0, len(x), BLOCK))
        if not task.classes:
            return np.concatenate([model.predict(block) for block in blocks])
        probabilities = np.zeros((len(x), task.classes))
        probabilities[:, model.classes_] = np.concatenate([model.predict_proba(block) for block in blocks])
        return probabilities

    return predict


@contextmanager
def quietly() -> Iterator[None]:
    """Steps are capped on purpose, so a model that stops short is no news. Enter this outside any threads."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        yield


def _linear(task: Task, seed: int) -> tuple[Transform, Any]:
    return _dense(task), LogisticRegression(max_iter=200) if task.classes else Ridge()


def _radial(task: Task, seed: int) -> tuple[Transform, Any]:
    """A linear model plus smooth bumps. The penalty shrinks it towards the linear rule, not towards a constant."""
    dense = _dense(task)
    sample = np.unique(dense(task.x[:: len(task.x) // 2000 + 1]), axis=0)
    centers, _ = kmeans_plusplus(sample, min(16 * sample.shape[1], len(sample)), random_state=seed)
    width = np.median(np.sort(cdist(centers, centers, "sqeuclidean"))[:, 1]) if len(centers) > 1 else 1.0

    def features(x: np.ndarray) -> np.ndarray:
        z = dense(x)
        closeness = (2 * z @ centers.T - np.square(centers).sum(axis=1)) / (2 * width + 1e-6)
        closeness -= closeness.max(axis=1, keepdims=True)
        return np.hstack([z, softmax(np.maximum(closeness, -30.0), axis=1)])

    solver = "newton-cholesky" if task.classes == 2 else "lbfgs"
    return features, LogisticRegression(solver=solver, max_iter=200) if task.classes else Ridge()


def _trees(task: Task, seed: int) -> tuple[Transform, Any]:
    kind = HistGradientBoostingClassifier if task.classes else HistGradientBoostingRegressor
    few = task.smooth or len(task.x) < 2000
    size = {"max_iter": 15 if task.smooth else 40, "max_leaf_nodes": 8} if few else {"max_iter": 80}
    return np.asarray, kind(
        learning_rate=0.3 if task.smooth else 0.15,
        l2_regularization=1.0,
        min_samples_leaf=int(np.clip(len(task.x) // 20, 1, 20)),
        categorical_features=[i for i, k in enumerate(task.levels) if k] or None,
        early_stopping=False,
        random_state=seed,
        **size,
    )


def _network(task: Task, seed: int) -> tuple[Transform, Any]:
    hidden, steps, rate = ((24,), 150, 0.02) if task.smooth else ((64, 32), 600, 0.005)
    batch = min(256, len(task.x))
    epochs = int(np.clip(steps * batch // len(task.x), 3, 100))
    return _dense(task), MLPClassifier(
        hidden, alpha=0.01, batch_size=batch, learning_rate_init=rate, max_iter=epochs, random_state=seed
    )


def _neighbours(task: Task, seed: int) -> tuple[Transform, Any]:
    algorithm = "kd_tree" if task.x.shape[1] <= FEW_COLUMNS and not any(task.levels) else "brute"
    return _dense(task), KNeighborsClassifier(int(np.clip(len(task.x) ** 0.5 / 4, 1, 25)), algorithm=algorithm)


MODELS = {"logistic": _linear, "radial": _radial, "trees": _trees, "network": _network, "neighbours": _neighbours}


def _dense(task: Task) -> Transform:
    """One-hot categories and whitened numbers: an encoder cannot hide a group in a direction of tiny variance."""
    levels = task.levels or (0,) * task.x.shape[1]
    numbers = np.flatnonzero(np.equal(levels, 0))
    center = task.x.mean(axis=0, dtype=np.float64)[numbers]
    scale = task.x.std(axis=0, dtype=np.float64)[numbers]
    scale[scale <= 1e-12 * np.abs(center)] = np.inf
    rotation = None
    if 1 < len(numbers) <= WHITEN_UP_TO:
        z = (task.x[:, numbers] - center) / scale
        variance, axes = np.linalg.eigh(z.T @ z / len(z))
        rotation = (axes / np.sqrt(np.maximum(variance, 1e-10))) @ axes.T

    def features(x: np.ndarray) -> np.ndarray:
        z = (x[:, numbers] - center) / scale
        z = z if rotation is None else z @ rotation
        hot = [x[:, [i]] == np.arange(k) for i, k in enumerate(levels) if k]
        return np.hstack([z, *hot], dtype=np.float64 if len(levels) <= FEW_COLUMNS else np.float32)

    return features
