"""How often a clean table is refused or gets a warning, from reading it to releasing new people through an encoder."""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from fairjax import BudgetError, FairjaxWarning
from fairjax.checks.gate import Gate
from fairjax.datasets.demo import loans
from fairjax.encoders.model import Model
from fairjax.encoders.plan import Plan
from fairjax.jobs.loading import counted, split_table
from fairjax.jobs.pipeline import run_pipeline
from fairjax.kinds.basis import NewPeople
from fairjax.kinds.curve import CurveRun
from fairjax.messages import Finding
from fairjax.options import Options
from fairjax.output.stream import ReleaseStream
from fairjax.tables.origin import Origin
from fairjax.tables.reading import tidy_frame
from fairjax.tables.roles import Task

NEW_ROWS = (1, 2, 10, 30, 300, 3_000, 10_000)  # the seeds take these in turn
WHOLE_ROWS = (100, 300, 1_000, 3_000)


def pupils(rows: int, seed: int) -> pd.DataFrame:
    """Counts and categories alone, so that many different people have equal rows, in three uneven groups."""
    rng = np.random.default_rng(seed)
    group, ability = rng.choice(3, rows, p=[0.6, 0.25, 0.15]), rng.normal(size=rows)
    columns = {
        "origin": np.array(["north", "south", "east"])[group],
        "age": 15 + rng.binomial(4, 0.4, rows),
        "absences": rng.poisson(np.exp(0.5 + 0.2 * group - 0.4 * ability)),
        "siblings": rng.poisson(1 + 0.3 * group),
        "track": np.array(["basic", "middle", "upper"])[np.digitize(ability + rng.normal(size=rows), [-0.7, 0.7])],
        "passed": np.where(rng.random(rows) < expit(2 * ability - 0.3 * group), "yes", "no"),
    }
    return pd.DataFrame(columns)


class Case(NamedTuple):
    """A population of independent people, as a function of the number of rows and the seed, and how it is run."""

    draw: Callable[[int, int], pd.DataFrame]
    rows: int
    plan: Plan


def _loans(rows: int, seed: int) -> pd.DataFrame:
    return loans(rows, seed).frame


_of_loans = partial(Plan, sensitive=("sex",), target=("approved",), points=4)
CASES = {
    "loans, noise": Case(_loans, 6_000, _of_loans(method="certified")),
    "loans, levels": Case(_loans, 2_000, _of_loans(max_gap=0.15, levels=4)),
    "pupils, levels": Case(
        pupils, 8_000, Plan(sensitive=("origin",), target=("passed",), max_gap=0.25, points=4, levels=3)
    ),
}


def on_release(model: Model, frame: pd.DataFrame) -> list[Finding]:
    """The rows go out in order, with their row numbers as a kept column."""
    table, stream = (
        tidy_frame(frame, "new", like=model.conventions),
        ReleaseStream(model, model.select(), handed_over=True),
    )
    stream.draw(table.frame, table.source, kept=pd.DataFrame({"row": np.arange(len(frame))}))
    return [*table.notes, *stream.result(table.source)[1]]


def for_new_people(case: Case, seeds: int, fit_every: int) -> Iterator[list[Finding]]:
    """For each seed, the findings on its own table, and on its own new rows with their groups and without."""
    for seed in range(seeds):
        data, origin = split_table(tidy_frame(case.draw(case.rows, 2 * seed), "old"), Task.of(case.plan), case.plan)
        basis = NewPeople(plan=case.plan, data=data, origin=origin, gate=Gate(refuses=False))
        if seed % fit_every == 0:
            run = run_pipeline(basis)
        else:
            basis.gate.check((*basis.findings(), *basis.exposed()))
        assert isinstance(run, CurveRun)
        new = case.draw(NEW_ROWS[seed % len(NEW_ROWS)], 2 * seed + 1)
        forms = new, new.drop(columns=list(case.plan.sensitive))
        yield [*basis.gate.findings, *(finding for frame in forms for finding in on_release(run.model, frame))]


def whole_tables(seeds: int) -> Iterator[list[Finding] | None]:
    """For each seed, the findings on a whole table with a kept id; None if it is refused."""
    for seed in range(seeds):
        case = [*CASES.values()][1 + seed // len(WHOLE_ROWS) % 2]
        frame = case.draw(WHOLE_ROWS[seed % len(WHOLE_ROWS)], seed).rename_axis("id").reset_index()
        plan = Plan.of_release(Options(sensitive=case.plan.sensitive, max_gap=0.05, keep=("id",)), targeted=False)
        try:
            basis = counted(tidy_frame(frame, "t"), Task.of(plan), plan, Origin("t"), frame.__getitem__)
            yield run_pipeline(basis).gate.findings
        except BudgetError:
            yield None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="how many tables to draw (default: %(default)s)")
    parser.add_argument("--fit-every", type=int, default=25, help="seeds that share an encoder (default: %(default)s)")
    options = parser.parse_args()
    runs = {name: for_new_people(case, options.seeds, options.fit_every) for name, case in CASES.items()}
    for name, run in (runs | {"whole tables": whole_tables(options.seeds)}).items():
        with warnings.catch_warnings(action="ignore", category=FairjaxWarning):
            found = list(run)
        refused = sum(each is None or any(finding.kind.outcome == "refuse" for finding in each) for each in found)
        kinds = Counter(kind for each in found for kind in {finding.kind.name for finding in each or ()})
        print(f"{name}: {refused} of {len(found)} seeds were refused. Findings: {dict(kinds) or 'none'}", flush=True)
