"""Accuracy at a certified gap on six tasks, through the command line with default settings."""

import csv
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import results, tables
from benchmarks.processes import record, run_fairjax
from benchmarks.results import Entry, Results
from benchmarks.tasks import SEEDS, TASKS, Task

FIGURES = ("accuracy", "auc", "certified_gap", "dp_gap", "eo_gap", "attacker_accuracy")
BUDGET_NOT_MET = 3


def chosen_point(folder: Path) -> Entry:
    """The figures of the point that a sweep chose; none if no point met its budget."""
    if not (folder / "curve.csv").exists():
        return {}
    with open(folder / "curve.csv", newline="") as file:
        chosen = [row for row in csv.DictReader(file) if row["chosen"].lower() == "true"]
    return {name: float(row[name]) for row in chosen for name in FIGURES if row[name]}


def run_task(task: Task, seed: int, cache: Path) -> Entry:
    with tempfile.TemporaryDirectory() as folder:
        options = (*task.options, "--max-gap", task.max_gap, "--seed", seed, "--out", folder)
        cost = run_fairjax("sweep", *options, cache=cache, statuses=(0, BUDGET_NOT_MET))
        return chosen_point(Path(folder)) | cost


def main() -> None:
    options = results.parser(__doc__, tasks=TASKS, seeds=[str(seed) for seed in SEEDS]).parse_args()
    saved = Results(options.out, "quality")
    for seed in map(int, options.seeds):  # every task once before any twice, in case the run is cut short
        for name in options.tasks:
            record(saved, f"{name}/{seed}", partial(run_task, TASKS[name], seed, options.out / "compiled"))
    print(tables.quality(saved))


if __name__ == "__main__":
    main()
