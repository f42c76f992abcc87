"""A model's quality and its gaps between groups, with intervals. A figure that is undefined is NaN."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

GAPS = ("dp_gap", "eo_gap", "tpr_gap", "error_gap")
FIGURES = (
    *("accuracy", "auc", "r2", *GAPS, "majority_accuracy"),
    *(f"{name}_{end}" for name in ("accuracy", *GAPS) for end in ("low", "high")),
)
REPLICATES = 400
PSEUDO_ROWS = 2
THRESHOLDS = 200


@dataclass(frozen=True)
class Performance:
    """How a model did on held-out rows.

    Attributes:
        figures: every name in `FIGURES`.
        rates: a row per `measure` and `group`, with its `value`, `low`, `high` and `rows`. The measures are
            `predicted` (one per class, named in `label`), `accuracy` and, for two classes, `tpr` and `fpr`;
            for a real target, `mean` (of the prediction) and `error` (squared), in the target's standard deviations.
    """

    figures: dict[str, float]
    rates: pd.DataFrame


def measure(
    prediction: np.ndarray, target: np.ndarray, groups: np.ndarray, confidence: float = 0.95, seed: int = 0
) -> Performance:
    """Score class probabilities (n, classes) against codes, or real predictions (n,) against numbers."""
    present, codes = np.unique(groups, return_inverse=True)
    score = _classification if prediction.ndim == 2 else _regression
    figures, rates = score(prediction, target, codes, confidence, np.random.default_rng(seed))
    frame = pd.DataFrame(rates, columns=["measure", "label", "group", "value", "low", "high", "rows"])
    frame["group"] = present[frame["group"]]
    return Performance({name: float(figures.get(name, np.nan)) for name in FIGURES}, frame)


def auc(probabilities: np.ndarray, target: np.ndarray) -> float:
    """The area under the ROC curve; for more than two classes, its mean over each class against the rest."""
    areas = []
    for label in range(probabilities.shape[1] == 2, probabilities.shape[1]):
        positive = target == label
        if 0 < (n := int(positive.sum())) < len(target):
            areas.append((rankdata(probabilities[:, label])[positive].mean() - (n + 1) / 2) / (len(target) - n))
    return float(np.mean(areas)) if areas else np.nan


def r2(prediction: np.ndarray, target: np.ndarray) -> float:
    return float(1 - np.mean(np.square(prediction - target)) / target.var()) if np.ptp(target) else np.nan


def _classification(
    probabilities: np.ndarray, target: np.ndarray, groups: np.ndarray, confidence: float, rng: np.random.Generator
) -> tuple[dict, list[tuple]]:
    k = probabilities.shape[1]
    table = _count((groups, target, probabilities.argmax(axis=1)), (groups.max() + 1, k, k))
    sizes, correct, rates = table.sum(axis=(1, 2)), np.einsum("gtt->g", table), _class_rates(table)
    accuracies = rng.binomial(sizes, correct / sizes, size=(REPLICATES, len(sizes))).sum(axis=1) / len(target)
    low, high = np.quantile(accuracies, [(1 - confidence) / 2, (1 + confidence) / 2])
    figures = {"accuracy": correct.sum() / len(target), "accuracy_low": low, "accuracy_high": high}
    figures |= {"auc": auc(probabilities, target), "majority_accuracy": np.bincount(target).max() / len(target)}
    strays = [
        {name: _spread(rate - rates[name]) for name, rate in _class_rates(tables).items()}
        for tables in _resample(table, rng)
    ]
    for name, rate in rates.items():
        figures |= _gap(name, rate, np.concatenate([stray[name] for stray in strays]), confidence, top=1.0)

    shares = [("predicted", label, table[:, :, label].sum(axis=1), sizes) for label in range(k)]
    shares.append(("accuracy", -1, correct, sizes))
    if k == 2:
        shares += [(name, -1, table[:, t, 1], table[:, t].sum(axis=1)) for name, t in (("tpr", 1), ("fpr", 0))]
    return figures, [
        (name, label, group, *_wilson(hits[group], n, confidence), n)
        for name, label, hits, rows in shares
        for group, n in enumerate(rows)
    ]


def _regression(
    prediction: np.ndarray, target: np.ndarray, groups: np.ndarray, confidence: float, rng: np.random.Generator
) -> tuple[dict, list[tuple]]:
    """Parity is the largest gap in the share of predictions under a threshold."""
    sizes, z, unit = np.bincount(groups), ndtri((1 + confidence) / 2), target.std() or 1.0
    bins = np.searchsorted(np.quantile(prediction, np.arange(1, THRESHOLDS) / THRESHOLDS), prediction)
    table = _count((groups, bins), (len(sizes), THRESHOLDS))
    below = table.cumsum(axis=-1) / sizes[:, None]
    strays = [_spread(tables.cumsum(axis=-1) / sizes[:, None] - below) for tables in _resample(table, rng)]
    figures = {"r2": r2(prediction, target), **_gap("dp_gap", below, np.concatenate(strays), confidence, top=1.0)}

    means = {
        "mean": _group_means((prediction - target.mean()) / unit, groups),
        "error": _group_means(np.square((prediction - target) / unit), groups),
    }
    error, spread = means["error"]
    stray = _spread(rng.standard_normal((REPLICATES, len(sizes), 1)) * spread[:, None])
    figures |= _gap("error_gap", error[:, None], stray, confidence, top=np.inf)
    return figures, [
        (name, -1, group, mean[group], mean[group] - z * spread[group], mean[group] + z * spread[group], n)
        for name, (mean, spread) in means.items()
        for group, n in enumerate(sizes)
    ]


def _group_means(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean and its standard error."""
    by_group = pd.Series(values).groupby(groups)
    return by_group.mean().to_numpy(), by_group.sem().to_numpy()


def _count(codes: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> np.ndarray:
    return np.bincount(np.ravel_multi_index(codes, shape), minlength=np.prod(shape)).reshape(shape)


def _resample(table: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Bootstrap a table of counts (groups, ...) within each group, so that none vanishes, in blocks of replicates.

    A few made-up rows are spread over the cells, or a tiny group whose rows all agree would look certain.
    """
    flat = table.reshape(len(table), -1)
    sizes, block = flat.sum(axis=1), int(np.clip(2**21 // table.size, 1, REPLICATES))
    shares = (flat + PSEUDO_ROWS / flat.shape[1]) / (sizes[:, None] + PSEUDO_ROWS)
    for _ in range(REPLICATES // block):
        yield rng.multinomial(sizes, shares, size=(block, len(table))).reshape(block, *table.shape)


def _class_rates(table: np.ndarray) -> dict[str, np.ndarray]:
    """From counts (..., group, true, predicted), the rates (..., group, rate) that each gap compares."""
    sizes = table.sum(axis=(-2, -1))[..., None]
    with np.errstate(invalid="ignore"):
        given_truth = table / table.sum(axis=-1, keepdims=True)
    return {
        "dp_gap": table.sum(axis=-2) / sizes,
        "eo_gap": given_truth.reshape(*table.shape[:-2], -1),
        "error_gap": np.einsum("...gtt->...g", table)[..., None] / sizes,
        **({"tpr_gap": given_truth[..., 1, 1:]} if table.shape[-1] == 2 else {}),
    }


def _spread(rates: np.ndarray) -> np.ndarray:
    """The largest difference between two groups in any rate (..., group, rate), passing over undefined ones."""
    return np.fmax.reduce(np.fmax.reduce(rates, axis=-2) - np.fmin.reduce(rates, axis=-2), axis=-1)


def _gap(name: str, rates: np.ndarray, strays: np.ndarray, confidence: float, top: float) -> dict[str, float]:
    """A gap, give or take how far any pair's difference strays in the replicates.

    Percentiles of the gap itself would never reach 0, since a gap is a maximum of absolute values.
    """
    undefined = np.isnan(rates)
    if len(rates) < 2 or undefined.all() or (undefined.any(axis=0) & ~undefined.all(axis=0)).any():
        return {}
    gap, strays = float(_spread(rates)), strays[~np.isnan(strays)]
    margin = float(np.quantile(strays, confidence)) if strays.size else np.nan
    return {name: gap, f"{name}_low": np.maximum(gap - margin, 0.0), f"{name}_high": np.minimum(gap + margin, top)}


def _wilson(hits: int, n: int, confidence: float) -> tuple[float, float, float]:
    """A share with Wilson's interval, which stays wide for a tiny group."""
    if n == 0:
        return np.nan, np.nan, np.nan
    share, z = hits / n, ndtri((1 + confidence) / 2)
    middle, half = (hits + z * z / 2) / (n + z * z), z * np.sqrt(hits * (1 - share) + z * z / 4) / (n + z * z)
    return share, float(np.clip(middle - half, 0.0, share)), float(np.clip(middle + half, share, 1.0))
