"""fairlearn's prototype learner, given the exact gradient of its own objective.

As shipped it differentiates numerically, one pass over the rows for each of a thousand parameters, so no practical
budget lets it converge. Its objective, first point, bounds, optimiser and transform are left as they are.
"""

from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import torch
from fairlearn.preprocessing import PrototypeRepresentationLearner
from scipy.optimize import minimize


def fit_prototypes(x: np.ndarray, t: np.ndarray, s: np.ndarray, **settings: Any) -> PrototypeRepresentationLearner:
    learner = PrototypeRepresentationLearner(random_state=0, **settings)
    with mock.patch(f"{type(learner).__module__}.minimize", partial(minimize, jac=partial(gradient, learner))):
        return learner.fit(x, t, sensitive_features=s)


def gradient(learner: PrototypeRepresentationLearner, packed: np.ndarray, *data: Any) -> np.ndarray:
    """Of the learner's objective for two groups, at the packed prototypes, their predictions and the metric."""
    x, t, s = (torch.from_numpy(np.require(array, np.float64, "W")) for array in data)
    point, count, width = torch.tensor(packed, requires_grad=True), learner.n_prototypes, x.shape[1]
    prototypes, predictions, metric = point.split([count * width, count, width])
    prototypes = prototypes.reshape(count, width)
    squared = (x**2 @ metric)[:, None] - 2 * x @ (prototypes * metric).T + prototypes**2 @ metric
    shares = torch.softmax(-squared.clamp_min(1e-12).sqrt(), dim=1)
    # The squared error of `shares @ prototypes` less a constant, with no array as large as x.
    rebuilding = torch.sum(shares * (shares @ (prototypes @ prototypes.T) - 2 * x @ prototypes.T)) / len(x)
    log_loss = torch.nn.functional.binary_cross_entropy((shares @ predictions).clamp(1e-15, 1 - 1e-15), t)
    unfairness = (shares[s == 1].mean(0) - shares[s == 0].mean(0)).abs().mean()
    loss = learner.reconstruct_weight * rebuilding + learner.target_weight * log_loss
    return torch.autograd.grad(loss + learner.fairness_weight * unfairness, point)[0].numpy()
