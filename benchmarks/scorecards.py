"""A scorecard's accuracy with 2 levels and AUC with 6, beside the trees' levels and a card without a budget."""

import warnings
from functools import partial

import fairjax
from benchmarks import results
from benchmarks.frames import divided
from benchmarks.processes import record, use_every_core
from benchmarks.results import Entry, Results
from benchmarks.tables import NONE, by_seed, largest_of, markdown, median_of
from benchmarks.tasks import CARDS, SEEDS


def fitted(table: str, method: str, levels: int, seed: int) -> Entry:
    """The chosen point's figures on the held-out rows, and as `free` those of the last point, which has no budget."""
    _, people, budget = CARDS[table]
    train, test = divided(people)
    encoder = fairjax.FairEncoder(budget, method=method, levels=levels, random_state=seed, accept=["survey-weight"])
    encoder.fit(
        train.x, train.target, sensitive_features=train.groups, test=tuple(test) if test and len(test.x) else None
    )
    entry: Entry = {}
    for prefix, point in (("", encoder.point_), ("free-", len(encoder.curve_) - 1)):
        figures, card = encoder.curve_.iloc[point], encoder._model.card(point)
        entry |= {prefix + name: float(figures[name]) for name in ("accuracy", "auc", "certified_gap")}
        entry |= {f"{prefix}lines": sum(len(part.lines) for part in card.characteristics)} if card else {}
    return entry


def scorecards_table(saved: Results) -> str:
    rows = []
    sides = (
        ("**scorecard**", "scorecard", ""),
        ("trees' levels", "levels", ""),
        ("card without a budget", "scorecard", "free-"),
    )
    for name, (title, *_) in CARDS.items():
        for side, method, prefix in sides:
            few, many = (by_seed(saved, f"{name}/{method}/{count}") for count in (2, 6))
            if not few + many:
                continue
            figures = (
                median_of(few, f"{prefix}accuracy"),
                median_of(many, f"{prefix}auc"),
                largest_of(few + many, f"{prefix}certified_gap"),
            )
            lines = max((run[f"{prefix}lines"] for run in few + many if f"{prefix}lines" in run), default=NONE)
            rows.append((title, side, len(many), *figures, lines))
    return markdown(("Table", "Encoder", "Seeds", "Accuracy", "AUC", "Largest certified gap", "Most lines"), rows)


PUBLISHED = {"scorecards": scorecards_table}


def main() -> None:
    options = results.parser(__doc__, tables=CARDS, seeds=[str(seed) for seed in SEEDS]).parse_args()
    saved = Results(options.out, "scorecards")
    use_every_core()
    warnings.simplefilter("ignore", fairjax.FairjaxWarning)
    for seed in map(int, options.seeds):
        for table in options.tables:
            for method in ("scorecard", "levels"):
                for levels in (2, 6):
                    record(saved, f"{table}/{method}/{levels}/{seed}", partial(fitted, table, method, levels, seed))
    print(scorecards_table(saved))
