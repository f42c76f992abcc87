"""Trying to recover the group from a representation."""

from dataclasses import dataclass, replace

import numpy as np

from fairjax.evaluation.models import FEW_COLUMNS, Task, Transform, fit

ATTACKERS = {
    "logistic": "logistic regression",
    "trees": "boosted trees",
    "network": "a small network",
    "neighbours": "nearest neighbours",
}
FIT_ROWS = {True: 10_000, False: 24_000}  # over all groups, by `Task.smooth`
PAIRED_ROWS = 6_000  # for nearest neighbours in many columns, where no tree speeds up the search
SCORED_ROWS = 20_000  # per group, which leaves a standard error of 0.0025
STANDARD_ERRORS = 2.5  # the strongest of four attackers gets this far above chance by luck 2.5% of the time at most


@dataclass(frozen=True)
class Attack:
    """How well the group was recovered on held-out rows.

    Attributes:
        scores: each attacker's balanced accuracy, keyed as `ATTACKERS` is.
        strongest: the key of the highest.
        margin: its sampling error, allowing for its being the best of several.
        chance: the balanced accuracy of a guess.
        linear_accuracy: the plain accuracy of a plain logistic regression.
        majority: the plain accuracy of always naming the largest group.
    """

    scores: dict[str, float]
    strongest: str
    margin: float
    chance: float
    linear_accuracy: float
    majority: float

    @property
    def accuracy(self) -> float:
        """The strongest attacker's balanced accuracy."""
        return self.scores[self.strongest]

    @property
    def leaks(self) -> bool:
        """Whether that beats chance by more than sampling error. False is not a proof that nothing leaks."""
        return self.accuracy - self.margin > self.chance


class Attackers:
    """Every attacker, fitted to the groups in `task.labels`, which are in random order."""

    def __init__(self, task: Task, seed: int) -> None:
        self._groups = task.classes
        self._models = {name: _fit_balanced(name, task, seed) for name in ATTACKERS}
        self._linear = fit("logistic", task, seed)

    def score(self, x: np.ndarray, groups: np.ndarray) -> Attack:
        """Attack rows that the attackers have not seen."""
        counts = np.bincount(groups, minlength=self._groups)
        # Large groups are thinned evenly along the file, which may be sorted.
        rows = np.concatenate([np.flatnonzero(groups == s)[:: -(-n // SCORED_ROWS)] for s, n in enumerate(counts) if n])
        sizes = np.bincount(groups[rows], minlength=len(counts))[counts > 0]
        hits = {name: _hits(model, x[rows], groups[rows], counts > 0) for name, model in self._models.items()}
        scores = {name: float(np.mean(found / sizes)) for name, found in hits.items()}
        strongest = max(scores, key=scores.__getitem__)
        recall = (hits[strongest] + 2) / (sizes + 4)  # a tiny group that is all right or all wrong is still uncertain
        return Attack(
            scores=scores,
            strongest=strongest,
            margin=float(STANDARD_ERRORS * np.sqrt(np.sum(recall * (1 - recall) / sizes)) / len(sizes)),
            chance=1 / len(sizes),
            linear_accuracy=float(np.mean(self._linear(x).argmax(axis=1) == groups)),
            majority=float(counts.max() / len(groups)),
        )


def _fit_balanced(name: str, task: Task, seed: int) -> Transform:
    """A score per group. Dividing probabilities by the prior gives the rule that is best for balanced accuracy."""
    compares_all_pairs = name == "neighbours" and task.x.shape[1] > FEW_COLUMNS
    most = PAIRED_ROWS if compares_all_pairs else FIT_ROWS[task.smooth]
    rows = first_of_each(task.labels, max(most // len(np.unique(task.labels)), 200))
    model = fit(name, replace(task, x=task.x[rows], labels=task.labels[rows]), seed)
    counts = np.maximum(np.bincount(task.labels[rows], minlength=task.classes), 1)
    return lambda x: model(x) / counts


def _hits(model: Transform, x: np.ndarray, groups: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Rows recovered in each group that is present."""
    guess = np.argmax(model(x) * present, axis=1)
    return np.bincount(groups[guess == groups], minlength=len(present))[present]


def first_of_each(groups: np.ndarray, limit: int) -> np.ndarray:
    """The first `limit` rows of each group, in their order."""
    return np.sort(np.concatenate([np.flatnonzero(groups == s)[:limit] for s in np.unique(groups)]))
