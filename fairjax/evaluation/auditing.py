"""The attack and the downstream model on any table: raw columns, or somebody else's representation."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairjax.base import Batch, Layout
from fairjax.cores import workers
from fairjax.errors import InputError
from fairjax.evaluation.attack import Attack, Attackers
from fairjax.evaluation.downstream import fit_downstream, target_of
from fairjax.evaluation.metrics import Performance, measure
from fairjax.evaluation.models import Task, quietly

READ_VALUES = 2**24  # at most this many values of each part are read, but never fewer rows than FEWEST_ROWS
FEWEST_ROWS = 6_000
FIT_ROWS = 50_000
ONE_HOT_LEVELS, ONE_HOT_COLUMNS = 64, 512
FOLDS, SMOOTHING = 5, 2.0


@dataclass(frozen=True)
class Audit:
    """What a table gives away (`attack`) and, with a target, how the `model` named did on it (`performance`)."""

    attack: Attack
    performance: Performance | None
    model: str | None
    rows: int

    @property
    def figures(self) -> dict[str, float]:
        """The figures that a curve's table also has, under the same names."""
        attack = {"attacker_accuracy": self.attack.accuracy, "linear_attacker_accuracy": self.attack.linear_accuracy}
        return (self.performance.figures if self.performance else {}) | attack


def audit(train: Batch, test: Batch, layout: Layout | None = None, seed: int = 0, confidence: float = 0.95) -> Audit:
    """Fit the attackers and a downstream model on `train.x`, and score them on `test.x`. NaN is a missing value."""
    if train.s is None or test.s is None:
        raise InputError("an audit needs the groups: set Batch.s in both the training and the held-out rows")
    if len(train.x) < 4 or len(test.x) < 2:
        raise InputError(f"{len(train.x)} training and {len(test.x)} held-out rows are too few to audit")
    rng = np.random.default_rng(seed)
    train, test = _sample(train, rng), _sample(test, rng)
    levels = layout.levels if layout else (0,) * train.x.shape[1]
    if not train.x.shape[1] == test.x.shape[1] == len(levels):
        raise InputError(
            f"the training rows have {train.x.shape[1]} columns, the held-out rows {test.x.shape[1]} "
            f"and the layout {len(levels)}: they must agree"
        )
    groups, seed = test.s.argmax(axis=1), int(rng.integers(2**31))
    if np.ptp(groups) == 0 or np.ptp(train.s.argmax(axis=1)) == 0:
        raise InputError("the training or the held-out rows hold one group only: an audit needs at least two in each")

    def attack() -> Attack:
        task, x = _task(train.x, test.x, levels, train.s)
        return Attackers(task, seed).score(x, groups)

    def downstream() -> tuple[Performance | None, str | None]:
        if train.t is None or test.t is None:
            return None, None
        task, x = _task(train.x, test.x, levels, train.t)
        cut = max(len(task.x) // 8, 1)
        rest = Task(task.x[cut:], task.labels[cut:], task.classes, task.levels)
        name, predict = fit_downstream(rest, task.x[:cut], task.labels[:cut], seed)
        return measure(predict(x), target_of(test.t)[0], groups, confidence, seed), name

    with quietly(), workers(2) as pool:
        attacked, predicted = pool.submit(attack), pool.submit(downstream)
    return Audit(attacked.result(), *predicted.result(), rows=len(groups))


def _sample(batch: Batch, rng: np.random.Generator) -> Batch:
    """The rows shuffled and flat, and fewer of them if there are very many."""
    n, width = len(batch.x), int(np.prod(np.shape(batch.x)[1:]))
    rows = rng.permutation(n)[: max(READ_VALUES // max(width, 32), FEWEST_ROWS)]
    x, s, t = (None if part is None else np.asarray(part)[rows] for part in batch[:3])
    return Batch(np.reshape(np.asarray(x), (len(rows), width)), s, t)


def _task(train: np.ndarray, test: np.ndarray, levels: tuple[int, ...], wanted: np.ndarray) -> tuple[Task, np.ndarray]:
    """Both parts in a form that every model can read, for predicting the one-hot or real `wanted`."""
    order = np.argsort(levels, kind="stable")
    sizes = np.array(levels)[order]
    narrow = set(order[(sizes <= ONE_HOT_LEVELS) & (np.cumsum(sizes) <= ONE_HOT_COLUMNS)].tolist())
    columns: list[tuple[np.ndarray, int]] = []
    for i, k in enumerate(levels):
        column = np.concatenate([train[:, i], test[:, i]])
        if k == 0:
            columns += [(values, 0) for values in _numbers(column, len(train))]
            continue
        codes = np.where((column >= 0) & (column < k), column, k).astype(np.intp)
        columns += [(codes, k + 1)] if i in narrow else [(v, 0) for v in _category_means(codes, k + 1, wanted).T]
    x = np.stack([values for values, _ in columns], axis=1, dtype=np.result_type(train, np.float32))
    labels, classes = target_of(wanted)
    rows = slice(min(len(train), FIT_ROWS))
    return Task(x[rows], labels[rows], classes, tuple(k for _, k in columns)), x[len(train) :]


def _numbers(column: np.ndarray, trained: int) -> list[np.ndarray]:
    """The column with its holes filled and, since a hole may itself tell the group, where they were."""
    known = np.isfinite(column)
    if known.all():
        return [column]
    seen = column[:trained][known[:trained]]
    return [np.where(known, column, np.median(seen) if seen.size else 0.0), ~known]


def _category_means(codes: np.ndarray, levels: int, wanted: np.ndarray) -> np.ndarray:
    """Each row's category as its mean of `wanted`, which covers the first rows. None of those sees its own value."""
    n, values = len(wanted), wanted[:, 1:] if wanted.shape[1] == 2 else wanted
    values = np.column_stack([values - values.mean(axis=0), np.ones(n)])
    fold = np.arange(n) % FOLDS
    cells = sparse.csr_array((np.ones(n), (fold * levels + codes[:n], np.arange(n))), shape=(FOLDS * levels, n))
    sums = (cells @ values).reshape(FOLDS, levels, -1)
    total = sums.sum(axis=0)
    seen = np.concatenate([total[codes[:n]] - sums[fold, codes[:n]], total[codes[n:]]])
    return seen[:, :-1] / (seen[:, -1:] + SMOOTHING)
