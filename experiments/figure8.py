"""Figure 8: accuracy and group fairness of classifiers on the CFB's representation of COMPAS."""

from experiments import drawing
from experiments.study import Study
from experiments.variational import Experiment


def run(study: Study) -> None:
    table = Experiment(study, "compas-cfb").indicators()
    study.write("figure8", table, drawing.indicators(table))
