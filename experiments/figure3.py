"""Figure 3: what the representation keeps against I(X;Y), on Adult and coloured MNIST."""

import pandas as pd

from experiments import drawing
from experiments.study import Study
from experiments.variational import Experiment

SWEEPS = ("adult-cpf", "mnist-cpf", "adult-cfb", "mnist-cfb")


def run(study: Study) -> None:
    tables = [Experiment(study, name).bounds() for name in SWEEPS if name in study.preset.sweeps]
    figure, axes = drawing.panels(len(tables))
    for panel, table in zip(axes, tables, strict=True):
        drawing.trade_off(panel, table)
    study.write("figure3", pd.concat(tables), figure)
