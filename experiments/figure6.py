"""Figure 6: accuracy and group fairness of classifiers on the CFB's representation of Adult."""

from experiments import drawing
from experiments.study import Study
from experiments.variational import Experiment


def run(study: Study) -> None:
    table = Experiment(study, "adult-cfb").indicators()
    study.write("figure6", table, drawing.indicators(table))
