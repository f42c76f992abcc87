"""Figure 5: a private representation of coloured MNIST that has the shape of the images, at γ = 1 and above."""

import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestCentroid

import fairjax
from experiments import drawing
from experiments.study import Study
from experiments.variational import Experiment
from fairjax.evaluation import mine

SHOWN, EMBEDDED, ATTACKED = 5, 1500, 3000  # digits along a side of a mosaic; rows in a scatter plot; in an attack


def run(study: Study) -> None:
    experiment = Experiment(study, "mnist-example")
    train, test = (batch.take(slice(ATTACKED)) for batch in experiment.rows)
    seen, y = experiment.samples(ATTACKED)
    means = fairjax.encode(experiment.method, experiment.curve, test.take(slice(SHOWN**2)))[0]
    colors, name, count = test.s[:EMBEDDED], _embedding_name(study), len(y)

    labels = ["X", *(f"Y, γ = {gamma:g}" for gamma in experiment.sweep.multipliers)]
    table = pd.DataFrame({"color": colors.argmax(axis=1), "embedding": name})
    columns = ["x", "y", *(f"y{point}_" for point in range(1, count))]
    figure, axes = drawing.panels(3, 1 + count, size=2.6)
    for row, (label, images, mean, column) in enumerate(
        zip(labels, [test.x, *y], [None, *means], columns, strict=True)
    ):
        left, middle, right = axes[3 * row : 3 * row + 3]
        left.set_axis_off()
        if mean is not None:
            _mosaic(left, mean, f"The mean of {label}")
        _mosaic(middle, images[: SHOWN**2], label)
        table[[f"{column}0", f"{column}1"]] = places = _embed(_flat(images[:EMBEDDED]), name)
        right.scatter(places[:, 0], places[:, 1], c=0.85 * colors, s=4, linewidths=0)
        right.set(title=f"{name} of {label}", xticks=[], yticks=[])
    study.write("figure5", table, figure)

    def leakage() -> pd.DataFrame:
        pairs = list(zip(seen, y, strict=True))
        return experiment.bounds().assign(
            i_sy_mine_bits=mine(experiment.method, experiment.curve, *experiment.rows, **settings._asdict()),
            attacker_accuracy=[experiment.attack(*map(_summaries, pair)) for pair in pairs],
            raw_attacker_accuracy=experiment.attack(_summaries(train.x), _summaries(test.x)),
            digit_accuracy=[np.nan if test.t is None else _digit_accuracy(*pair, train.t, test.t) for pair in pairs],
        )

    settings = study.preset.mine["image"]
    study.write_table("figure5_leakage", study.kept_table("example", (experiment.sweep, settings), leakage))


def _digit_accuracy(train: np.ndarray, test: np.ndarray, known: np.ndarray, hidden: np.ndarray) -> float:
    """Of naming the digit whose average draw is nearest."""
    return NearestCentroid().fit(_flat(train), known.argmax(axis=1)).score(_flat(test), hidden.argmax(axis=1))


def _flat(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1)


def _summaries(images: np.ndarray) -> np.ndarray:
    """Each channel's mean and the channels' mean products, over the pixels: where a tint would show."""
    pixels = images.reshape(len(images), -1, images.shape[-1])
    return np.hstack([pixels.mean(axis=1), _flat(pixels.mT @ pixels) / pixels.shape[1]])


def _mosaic(axes: Axes, images: np.ndarray, title: str) -> None:
    low, high = np.quantile(images, [0.01, 0.99])
    mosaic = np.vstack([np.hstack(list(row)) for row in np.split(images, SHOWN)])
    axes.imshow(np.clip((mosaic - low) / (high - low + 1e-12), 0, 1), interpolation="nearest")
    axes.set_title(title)
    axes.set_axis_off()


def _embedding_name(study: Study) -> str:
    if study.preset.umap and find_spec("umap") is None:
        print("figure5: drawing t-SNE, as UMAP is not installed; pip install umap-learn to get it", file=sys.stderr)
        return "t-SNE"
    return "UMAP" if study.preset.umap else "t-SNE"


def _embed(rows: np.ndarray, name: str) -> np.ndarray:
    if name == "t-SNE":
        return TSNE(perplexity=min(30, len(rows) // 4), max_iter=500, random_state=0).fit_transform(rows)
    from umap import UMAP

    return UMAP(random_state=0, n_jobs=1).fit_transform(rows)
