"""Three attributes each on its own, beside their intersections; and repairs from simulated probabilities of race."""

import warnings
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

import fairjax
from benchmarks import proxies, results
from benchmarks.classifiers import DECIDE, out_of_fold
from benchmarks.frames import Labelled, divided, scored
from benchmarks.processes import record
from benchmarks.results import Entry, Results
from benchmarks.tables import markdown
from benchmarks.tasks import CLASSIFIERS, GAP, RATIO, People
from fairjax.encoders.levels.shift_cap import MAX_SHIFT

SPECS = ("sex", "race=White", "age:40")
WAYS: dict[str, tuple[str, dict[str, bool]]] = {
    "separately": ("fairjax, `--separately`", {"separately": True}),
    "intersection": ("fairjax, the intersections", {}),
    "separately-read": ("fairjax, `--separately --read-group`", {"separately": True, "read_group": True}),
    "intersection-read": ("fairjax, the intersections, `--read-group`", {"read_group": True}),
}
DECISION, RANKING = 2, 6  # levels
ROWS = 48_842  # all of Adult, and a sample of ACS
# The dataset, the number of groups, how the probabilities are made, and the cap on a shift.
REPAIRS = {
    "adult-2": ("adult", 2, "sound", MAX_SHIFT),
    "uncapped": ("adult", 2, "sound", 1),
    "adult-4": ("adult", 4, "sound", MAX_SHIFT),
    "acs-2": ("acs", 2, "sound", MAX_SHIFT),
    "acs-4": ("acs", 4, "sound", MAX_SHIFT),
    "address": ("adult", 2, "address", MAX_SHIFT),
    "overconfident": ("adult", 2, "overconfident", MAX_SHIFT),
}


@cache
def adult() -> tuple[Labelled, pd.DataFrame, pd.DataFrame]:
    """The rows by their intersections, the three columns, and the attributes as the SPECs cut them."""
    rows, _ = divided(People("adult", "sex"))
    columns = rows.x[["race", "age"]].assign(sex=rows.groups)
    attributes = pd.DataFrame(dict(zip(SPECS, (rows.groups, columns.race == "White", columns.age >= 40), strict=True)))
    groups = attributes.groupby(list(SPECS)).ngroup().to_numpy()
    return Labelled(rows.x.drop(columns=["race", "age", "fnlwgt"]), rows.target, groups), columns, attributes


def recounted(levels: np.ndarray) -> Entry:
    """The figures with `gap` between the intersections, and each attribute's gap under its SPEC."""
    rows, _, attributes = adult()
    each = {spec: scored(levels, rows._replace(groups=own.to_numpy()))["gap"] for spec, own in attributes.items()}
    return scored(levels, rows) | each


def released(way: str, count: int) -> Entry:
    rows, columns, _ = adult()
    frame = pd.concat([rows.x, columns], axis=1).assign(income=rows.target)
    try:
        found = fairjax.release_table(
            frame, sensitive=SPECS, target="income", max_gap=GAP, levels=count, **WAYS[way][1]
        )
    except fairjax.BudgetError as refusal:
        return {"refused": str(refusal)}
    entry, said = recounted(found.table["y0"].to_numpy()), found.certificate
    stated = said.get("gaps", {}) | {"gap": said.get("intersection_gap", said["certified_gap"])}
    return entry | {"recounts": all(abs(gap - entry[name]) < 1e-12 for name, gap in stated.items())}


def by_fairlearn(name: str) -> Entry:
    return recounted(DECIDE[name](adult()[0], None, GAP, 0))


@cache
def sampled(name: str) -> tuple[Labelled, np.ndarray]:
    """The rows, and the score of trees that saw neither the row nor anybody's race."""
    rows, _ = divided(proxies.PEOPLE[name][1])
    rows = rows.take(np.sort(np.random.default_rng(0).permutation(len(rows.target))[:ROWS]))
    return rows, out_of_fold(rows, rows.target, 0)[:, 1]


def repaired(name: str, size: int, case: str, max_shift: float, draws: int) -> Entry:
    """Means over the draws that were not refused, beside one repair that is fitted to the true groups."""
    rows, score = sampled(name)
    groups, names = proxies.merged(rows.groups, size), [f"p{group}" for group in range(size)]
    frame = rows.x.drop(columns="fnlwgt", errors="ignore").assign(score=score, outcome=rows.target)

    def repair(columns: dict[str, np.ndarray], **protected: Any) -> Entry:
        asked = {"target": "outcome", "score": "score", "select": proxies.SELECTED, "min_ratio": RATIO}
        try:
            found = fairjax.release_table(frame.assign(**columns), max_shift=max_shift, **asked, **protected)
        except fairjax.BudgetError:
            return {"ratio": np.nan, "accuracy": np.nan}
        selected = found.table["y0"].to_numpy()
        rates = np.bincount(groups, selected) / np.bincount(groups)
        return {"ratio": rates.min() / rates.max(), "accuracy": np.mean(selected == rows.target)}

    drawn = (proxies.probabilities(groups, score, case, np.random.default_rng(seed)) for seed in range(draws))
    table = pd.DataFrame([repair(dict(zip(names, each.T, strict=True)), probabilities=names) for each in drawn])
    figures = table.mean().to_dict() | {"least": table["ratio"].min()}
    figures["known"] = repair({"group": groups}, sensitive="group")["accuracy"]
    counts = {"draws": draws, "refused": int(table["ratio"].isna().sum()), "met": int((table["ratio"] >= RATIO).sum())}
    return counts | {key: float(value) for key, value in figures.items() if pd.notna(value)}


def shown(entry: Entry, key: str) -> str:
    return f"{entry[key]:.3f}" if key in entry else "refused"


def attributes_table(saved: Results) -> str:
    sides = [(title, f"{way}/{DECISION}", f"{way}/{RANKING}") for way, (title, _) in WAYS.items()]
    sides += [(f"{title}, the intersections", name, name) for name, title in CLASSIFIERS.items()]
    rows = [
        [title, shown(first, "accuracy"), shown(second, "auc"), *(shown(first, key) for key in (*SPECS, "gap"))]
        for title, *names in sides
        for first, second in [map(saved.get, names)]
        if first and second
    ]
    return markdown(["Tool", "Accuracy", "AUC", "Gap: sex", "White or not", "Age from 40", "Intersections"], rows)


def repairs_table(saved: Results) -> str:
    rows = [
        [
            f"{proxies.PEOPLE[name][0]}, {size} groups",
            proxies.CASES[case],
            max_shift,
            *(entry[key] for key in ("draws", "refused", "met")),
            *(shown(entry, key) for key in ("ratio", "least", "accuracy", "known")),
        ]
        for title, (name, size, case, max_shift) in REPAIRS.items()
        if (entry := saved.get(f"repair/{title}"))
    ]
    head = [
        "Table",
        "Probabilities",
        "Cap",
        "Draws",
        "Refused",
        f"True ratio at least {RATIO}",
        "Its mean",
        "Its least",
    ]
    return markdown([*head, "Accuracy", "With known groups"], rows)


PUBLISHED = {"groups-separately": attributes_table, "groups-repairs": repairs_table}


def main() -> None:
    parser = results.parser(__doc__, parts=[*WAYS, *CLASSIFIERS, *REPAIRS])
    parser.add_argument("--draws", type=int, default=proxies.DRAWS, help="of the probabilities (default: %(default)s)")
    options = parser.parse_args()
    saved = Results(options.out, "groups")
    warnings.simplefilter("ignore", fairjax.FairjaxWarning)
    for part in options.parts:
        if part in WAYS:
            for count in (DECISION, RANKING):
                record(saved, f"{part}/{count}", partial(released, part, count))
        elif part in CLASSIFIERS:
            record(saved, part, partial(by_fairlearn, part))
        else:
            record(saved, f"repair/{part}", partial(repaired, *REPAIRS[part], options.draws))
    print(attributes_table(saved), repairs_table(saved), sep="\n\n")
