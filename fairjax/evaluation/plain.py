"""The variational paper's own protocol: scikit-learn's logistic regression or random forest, at default settings."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from fairjax.base import Batch
from fairjax.errors import InputError
from fairjax.evaluation.metrics import measure
from fairjax.evaluation.models import quietly


def plain_figures(train: Batch, test: Batch, model: str = "logistic", seed: int = 0) -> dict[str, float]:
    """Fit `model` ("logistic" or "forest") on `train.x`, which holds raw columns or a sampled representation.

    Returns its plain accuracy on the group as `s_accuracy` and, with a one-hot target, the figures of `measure`.
    """
    if model not in ("logistic", "forest"):
        raise InputError(f"unknown model {model!r}: use 'logistic' or 'forest'")
    x_train, x_test = (np.reshape(batch.x, (len(batch.x), -1)) for batch in (train, test))

    def probabilities(one_hot: np.ndarray) -> np.ndarray:
        estimator = LogisticRegression() if model == "logistic" else RandomForestClassifier(random_state=seed)
        with quietly():
            estimator.fit(x_train, np.argmax(one_hot, axis=1))
        return estimator.predict_proba(x_test) @ np.eye(one_hot.shape[1])[estimator.classes_]

    groups = np.argmax(test.s, axis=1)
    figures = {"s_accuracy": float(np.mean(probabilities(train.s).argmax(axis=1) == groups))}
    if train.t is not None:
        figures |= measure(probabilities(train.t), np.argmax(test.t, axis=1), groups, seed=seed).figures
    return figures
