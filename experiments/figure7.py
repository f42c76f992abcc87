"""Figure 7: the panels of Figures 3 and 4, on COMPAS."""

import pandas as pd

from experiments import drawing
from experiments.study import Study
from experiments.variational import Experiment


def run(study: Study) -> None:
    tables = [Experiment(study, name).leakage() for name in ("compas-cpf", "compas-cfb")]
    figure, axes = drawing.panels(2 * len(tables))
    for left, right, table in zip(axes[::2], axes[1::2], tables, strict=True):
        drawing.trade_off(left, table)
        drawing.leakage(right, table)
    study.write("figure7", pd.concat(tables), figure)
