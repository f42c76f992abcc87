"""The tasks on which accuracy at a certified gap is measured."""

from typing import NamedTuple

SEEDS = (0, 1, 2)


class Task(NamedTuple):
    """`targets` maps a column of curve.csv to the value that it must reach, and the one to push for if any."""

    title: str
    options: tuple[str, ...]
    max_gap: float
    targets: dict[str, tuple[float, float | None]]


_ADULT = ("--dataset", "adult")
TASKS = {
    "adult-05": Task("Adult, sex", _ADULT, 0.05, {"accuracy": (0.840, 0.850), "auc": (0.85, None)}),
    "adult-10": Task("Adult, sex", _ADULT, 0.10, {"accuracy": (0.848, 0.860)}),
    "acs": Task("ACS income, sex", ("--dataset", "acs"), 0.04, {"accuracy": (0.797, 0.802)}),
    "odds": Task("Adult, sex, equalised odds", (*_ADULT, "--criterion", "odds"), 0.15, {"accuracy": (0.855, 0.868)}),
    "compas": Task("COMPAS, race", ("--dataset", "compas"), 0.15, {"accuracy": (0.62, 0.66)}),
    "no-target": Task("Adult, sex, income never seen", (*_ADULT, "--no-target"), 0.09, {"auc": (0.74, 0.82)}),
}
