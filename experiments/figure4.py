"""Figure 4: I(S;Y) against the multiplier, for the sweeps of Figure 3."""

import pandas as pd

from experiments import drawing
from experiments.figure3 import SWEEPS
from experiments.study import Study
from experiments.variational import Experiment


def run(study: Study) -> None:
    tables = [Experiment(study, name).leakage() for name in SWEEPS if name in study.preset.sweeps]
    figure, axes = drawing.panels(len(tables))
    for panel, table in zip(axes, tables, strict=True):
        drawing.leakage(panel, table)
    study.write("figure4", pd.concat(tables), figure)
