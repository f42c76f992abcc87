"""The kinds of panel that the variational paper's figures are made of."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY, RED = "#0072b2", "#d55e00", "#777777", "#cc0000"
DATASETS = {"adult": "Adult", "compas": "COMPAS", "mnist": "Coloured MNIST"}
KEPT = {"minus_h_x_given_sy_bits": "−H(X|S,Y), bits", "i_ty_given_s_bits": "I(T;Y|S), bits"}
INDICATORS = {
    "accuracy": "Accuracy on T",
    "dp_gap": "Discrimination",
    "eo_gap": "Equalised odds gap",
    "error_gap": "Error gap",
    "s_accuracy": "Accuracy on S",
}


def panels(columns: int, rows: int = 1, size: float = 3.0) -> tuple[Figure, list[Axes]]:
    figure = Figure((size * columns, size * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def trade_off(axes: Axes, table: pd.DataFrame) -> None:
    """What one sweep keeps against I(X;Y)."""
    (kept,) = KEPT.keys() & set(table)
    axes.plot(table["i_xy_bits"], table[kept], ".-", color=BLUE, linewidth=0.7)
    axes.set(xlabel="I(X;Y), bits", ylabel=KEPT[kept], title=_title(table))


def leakage(axes: Axes, table: pd.DataFrame) -> None:
    """Both estimates of I(S;Y) against one sweep's multiplier."""
    for column, name, color in (("i_sy_mixture_bits", "mixture", BLUE), ("i_sy_mine_bits", "MINE", ORANGE)):
        axes.plot(table["multiplier"], table[column], ".-", color=color, linewidth=0.7, label=name)
    symbol = "β" if "i_ty_given_s_bits" in table else "γ"
    axes.set(xlabel=symbol, ylabel="I(S;Y), bits", title=_title(table), xscale="log")
    axes.set_ylim(0, max(axes.get_ylim()[1], 0.02))
    axes.legend(frameon=False)


def indicators(table: pd.DataFrame) -> Figure:
    """Each indicator against β, with the raw columns' value and the prior's as level lines."""
    figure, axes = panels(len(INDICATORS), size=2.6)
    for panel, (column, title) in zip(axes, INDICATORS.items(), strict=True):
        for model, color in (("logistic", BLUE), ("forest", GREY), ("prior", RED)):
            rows = table[table["model"] == model]
            points, level = rows.dropna(subset="multiplier"), rows.loc[rows["multiplier"].isna(), column].item()
            if len(points):
                panel.plot(points["multiplier"], points[column], ".", color=color, label=f"{model} on Y")
            if np.isfinite(level):
                panel.axhline(level, color=color, linestyle="--", label=model + " on X" * bool(len(points)))
        panel.set(xlabel="β", title=title)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def _title(table: pd.DataFrame) -> str:
    dataset, method = table["sweep"].iloc[0].split("-")
    return f"{DATASETS[dataset]}, {method.upper()}"
