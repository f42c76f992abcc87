"""Saved results as Markdown. A figure that was not measured is a dash."""

import math
import statistics
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from benchmarks.forms import FORMS
from benchmarks.results import Entry, Results
from benchmarks.tasks import CARDS, CLASSIFIERS, ENCODINGS, REPAIRED, ROWS, SCORED_ROWS, SEEDS, TASKS, TURNS
from benchmarks.workloads import WORKLOADS, Workload

NONE = "–"
LIBRARIES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX"}
SCALE = {
    "help": "`fairjax --help`",
    "demo": "The `demo` sweep",
    "certify": "Certifying 30 points on 100,000 rows, d = 2",
    "points-300": "An epoch of Adult, 300 points",
    "acs-epoch": "An epoch of ACS, 8 points",
    "large-epoch": "An epoch of ten times ACS, 8 points",
    "large-sweep": "Ten times ACS, file to report",
    "large-transform": "Ten times ACS, `transform`",
    "categories": "A column of 50,000 categories, 300,000 rows",
    "embedding": "An embedding 768 wide, 20,000 rows",
    "in-memory": "100,000 rows 384 wide, from memory",
    "streamed": "The same number, as part of a stream of 12 GB",
    "adversary": "The adversary's gradient, 1,024 rows by 1,000 columns, 3 groups",
}
SCORE_SIDES = {
    "model": "The model as it is",
    "best": "Best rule in hindsight",
    "fairjax": "**fairjax**",
    "oxonfair": "OxonFair",
    "fairjax-free": "**fairjax**, any volume",
    "exponentiated-gradient": "ExponentiatedGradient, any volume",
    "best-read": "Reading the group: best thresholds in hindsight",
    "fairjax-read": "Reading the group: **fairjax**",
    "oxonfair-read": "Reading the group: OxonFair",
    "fairjax-free-read": "Reading the group: **fairjax**, any volume",
    "threshold-optimizer": "Reading the group: ThresholdOptimizer, any volume",
}
PEER_BUDGETS = (0.05, 0.10, 0.25, 1.0)
PEERS = {
    "certified": "fairjax certified",
    "cfb": "fairjax cfb",
    "ce-optarl": "fairjax ce-optarl",
    "drop": "drop the column",
    "correlation-remover": "CorrelationRemover",
    "leace": "LEACE",
    "prototypes": "PrototypeRepresentationLearner",
    "exponentiated-gradient": "ExponentiatedGradient",
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def shown(value: float, unit: str = "", digits: int = 3) -> str:
    """So many significant digits, without an exponent."""
    if not math.isfinite(value):
        return NONE
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value) or 1)), 0)}f}{unit}"


def figure(saved: Results, name: str, field: str = "seconds") -> float:
    return (saved.get(name) or {}).get(field, math.nan)


def machine(saved: Results) -> tuple[str, str]:
    """The hardware that the figures are from, and the versions."""
    device = saved.get("device") or {"device": "cpu"}
    accelerator = "" if device["device"] == "cpu" else f", with {device['kind']}"
    versions = ", ".join(f"{name} {version}" for name, version in saved.machine["versions"].items())
    return saved.machine["hardware"] + accelerator, versions


def _title(workload: Workload) -> str:
    return f"{workload.title}, {workload.points} points, batch {workload.batch_size}"


def _timed(saved: Results) -> dict[str, Workload]:
    return {name: workload for name, workload in WORKLOADS.items() if f"{name}/fairjax" in saved.entries}


def speed(saved: Results) -> str:
    """Each figure is the median over the turns that its two sides took."""
    rows: list[tuple[object, ...]] = []
    for name, workload in _timed(saved).items():
        seconds = {form: entry["seconds"] for form in FORMS if (entry := saved.get(f"{name}/{form}"))}
        turns = [entry for key, entry in saved.entries.items() if key.startswith(f"{name}/turn-")]
        for form, title in _rivals(sorted(seconds, key=seconds.__getitem__)).items():
            later = [(turn["fairjax"], turn["pytorch"]) for turn in turns if turn.get("form") == form]
            ours, theirs = np.transpose([(figure(saved, f"{name}/fairjax"), seconds[form]), *later])
            times = shown(np.median(ours), " s"), shown(np.median(theirs), " s"), shown(np.median(theirs / ours), "×")
            own = "" if rows and rows[-1][0] == _title(workload) else times[0]  # said once for each curve
            rows.append((_title(workload), title + FORMS[form].title, own, *times[1:], len(ours)))
    return markdown(("Whole curve", "Against", "fairjax, an epoch", "PyTorch, an epoch", "Ratio", "Turns"), rows)


def kernel_gains(saved: Results) -> str:
    rows = [
        (name, entry["sweep"], shown(entry["kernel"], " s"), shown(entry["plain"], " s"), shown(entry["ratio"], "×"))
        for name in saved.entries
        if (entry := saved.get(name))
    ]
    return markdown(("Piece", "Sweep", "An epoch with it", "With plain JAX", "Ratio"), rows)


def boosting(saved: Results) -> str:
    libraries = ("fairjax", "LightGBM", "scikit-learn")
    rows = [
        (
            f"{name}, {entry['rows']:,} by {entry['columns']}",
            *(f"{shown(entry[f'{library} seconds'], ' s')}, {entry[f'{library} loss']:.4f}" for library in libraries),
        )
        for name in saved.entries
        if (entry := saved.get(name))
    ]
    return markdown(("Table", *libraries), rows)


def _rivals(fastest_first: list[str]) -> dict[str, str]:
    """The forms that get a row, each under the first of these descriptions that fits it."""
    candidates = {
        "the first turn's fastest form: ": fastest_first,
        "its fastest without `torch.compile`: ": [form for form in fastest_first if not FORMS[form].compiled],
        "": [form for form in fastest_first if FORMS[form].loader],
    }
    rivals: dict[str, str] = {}
    for title, found in candidates.items():
        if found:
            rivals.setdefault(found[0], title)
    return rivals


def forms(saved: Results) -> str:
    titles = {"fairjax": "**fairjax**"} | {name: form.title for name, form in FORMS.items()}
    rows = [
        (title, *(_cost(saved.entries.get(f"{name}/{form}"), timed=form != "fairjax") for name in _timed(saved)))
        for form, title in titles.items()
        if any(f"{name}/{form}" in saved.entries for name in _timed(saved))
    ]
    return markdown(("Form", *map(_title, _timed(saved).values())), rows)


def _cost(entry: Entry | None, timed: bool) -> str:
    if entry is None or "error" in entry:
        return "failed" if entry else NONE
    parts = [shown(entry["seconds"], " s"), shown(entry["peak_gb"], " GB", 2)][not timed :]
    if entry["compile_seconds"]:
        parts.append(
            f"{'loads from its cache' if entry.get('compile_cached') else 'compiles'} in "
            f"{shown(entry['compile_seconds'], ' s', 2)}"
        )
    return "<br>".join(parts)


def rate(saved: Results) -> str:
    rates = {title: figure(saved, f"product/{name}", "gflops") for name, title in LIBRARIES.items()}
    best = max(filter(math.isfinite, rates.values()), default=math.nan)
    rows = []
    for name, workload in _timed(saved).items():
        work = figure(saved, f"{name}/work", "gflop")
        reached = work / figure(saved, f"{name}/fairjax")
        rows.append((_title(workload), shown(work), shown(reached), shown(100 * reached / best, "%", 2)))
    table = markdown(("Whole curve", "Useful GFLOP an epoch", "fairjax, GFLOP/s", "Share of the best rate"), rows)
    listed = ", ".join(f"{shown(value)} in {title}" for title, value in rates.items())
    return f"A large float32 matrix product reaches, in GFLOP/s: {listed}.\n\n{table}"


def job(saved: Results) -> str:
    def row(title: str, ours: tuple[str, str], against: str, theirs: tuple[str, str]) -> tuple[str, ...]:
        own, other = (_turns(saved, *side) for side in (ours, theirs))
        return title, _time(np.median(own)), against, _time(np.median(other)), shown(np.median(other / own), "×")

    classifier = "one ExponentiatedGradient point", ("fair-classifier", "seconds")
    rows = [
        row("Adult, file to certified curve (`sweep`)", ("sweep", "seconds"), *classifier),
        row("Adult, file to release (`release`)", ("release", "seconds"), *classifier),
    ]
    for count in SCORED_ROWS:
        title = f"Scoring {count:,} row{'s' * (count > 1)}"
        rows.append(row(title, ("scoring", f"fairjax-{count}"), "the pipeline", ("scoring", f"pipeline-{count}")))
    return markdown(("Work", "fairjax", "Against", "Its time", "Ratio"), rows)


def _turns(saved: Results, name: str, field: str) -> np.ndarray:
    return np.array([figure(saved, f"{name}/{turn}", field) for turn in TURNS])


def _time(seconds: float) -> str:
    return shown(1000 * seconds, " ms") if seconds < 0.1 else shown(seconds, " s")


def job_costs(saved: Results) -> str:
    rows = []
    for name, title in {"sweep": "`sweep`", "release": "`release`", "fair-classifier": "ExponentiatedGradient"}.items():
        cold = shown(figure(saved, f"{name}/cold"), " s"), shown(figure(saved, f"{name}/cold", "peak_gb"), " GB")
        warm = shown(_turns(saved, name, "peak_gb").max(), " GB")
        rows.append((title, *cold, warm, _point(saved.get(f"{name}/{TURNS[0]}") or {})))
    return markdown(("Work", "Time, cold", "Peak memory, cold", "Peak memory, warm", "Result"), rows)


def _point(entry: Entry) -> str:
    if "accuracy" not in entry:
        return NONE
    kind, gap = ("certified", entry["certified_gap"]) if "certified_gap" in entry else ("measured", entry["gap"])
    return f"accuracy {entry['accuracy']:.3f} at a {kind} gap of {gap:.3f}"


def scale(saved: Results) -> str:
    rows = [
        (title, "failed" if "error" in entry else shown(entry["seconds"], " s"), _memory(entry))
        for name, title in SCALE.items()
        if (entry := saved.entries.get(name))
    ]
    return markdown(("Job", "Time", "Peak memory"), rows)


def _memory(entry: Entry) -> str:
    return shown(entry.get("peak_gb", math.nan), " GB")


def _seeds(saved: Results, name: str) -> list[Entry]:
    return [saved.entries[key] for seed in SEEDS if (key := f"{name}/{seed}") in saved.entries]


def _median(runs: Sequence[Entry], field: str) -> str:
    """A run that failed or was refused counts as the worst."""
    if not runs:
        return NONE
    middle = statistics.median_low(run.get(field, 0.0) for run in runs)
    return f"{middle:.4f}" if middle else "none"


def _largest(runs: Sequence[Entry], field: str) -> str:
    return f"{max(gaps):.4f}" if (gaps := [run[field] for run in runs if field in run]) else NONE


def levels(saved: Results) -> str:
    rows = []
    for name, row in ROWS.items():
        few, many = (_seeds(saved, f"{name}/{count}") for count in (row.levels[0], row.levels[-1]))
        ours = _median(few, "accuracy"), _median(many, "auc"), _largest(few + many, "gap")
        theirs = (_classifier(_seeds(saved, f"{row.people.name}/{side}")) for side in CLASSIFIERS)
        rows.append((row.title, "counted" if row.people.counted else "new people", *ours, *theirs))
    return markdown(("Table", "Statement", "Accuracy", "AUC", "Largest gap", *CLASSIFIERS.values()), rows)


def _classifier(runs: Sequence[Entry]) -> str:
    if not runs:
        return NONE
    fewer = f" ({len(runs)} of {len(SEEDS)} seeds)" if len(runs) < len(SEEDS) else ""
    return f"{_median(runs, 'accuracy')} at {_median(runs, 'gap')}{fewer}"


def scorecards(saved: Results) -> str:
    rows = []
    sides = (
        ("**scorecard**", "scorecard", ""),
        ("trees' levels", "levels", ""),
        ("card without a budget", "scorecard", "free-"),
    )
    for name, (title, *_) in CARDS.items():
        for side, method, prefix in sides:
            few, many = (_seeds(saved, f"{name}/{method}/{count}") for count in (2, 6))
            figures = (
                _median(few, f"{prefix}accuracy"),
                _median(many, f"{prefix}auc"),
                _largest(few + many, f"{prefix}certified_gap"),
            )
            lines = max((run[f"{prefix}lines"] for run in few + many if f"{prefix}lines" in run), default=NONE)
            rows.append((title, side, len(many), *figures, lines))
    return markdown(("Table", "Encoder", "Seeds", "Accuracy", "AUC", "Largest certified gap", "Most lines"), rows)


def exports(saved: Results) -> str:
    def median(side: str, field: str) -> float:
        return float(np.median([figure(saved, f"{side}/{turn}", field) for turn in TURNS]))

    def row(title: str, ours: float, rival: str, theirs: float, agreement: float, unit: str) -> tuple[str, ...]:
        times = (shown(seconds * {" ms": 1000, " s": 1}[unit], unit) for seconds in (ours, theirs))
        return title, next(times), rival, next(times), shown(theirs / ours, "×"), shown(100 * agreement, "%", 6)

    one, transform, same = (
        partial(figure, saved, "one-row"),
        median("transform", "cpu_seconds"),
        median("duckdb", "agreement"),
    )
    rows = [
        row(
            f"One row of Adult in onnxruntime, {title}",
            one(name),
            "scikit-learn pipeline",
            one("pipeline"),
            one(f"{name}-agreement"),
            " ms",
        )
        for name, title in (("scorecard", "scorecard"), ("levels", "trees"))
    ] + [
        row(f"Ten times ACS in DuckDB, {name} to {name}", median("duckdb", name), "`transform`", transform, same, " s")
        for name in ("table", "file")
    ]
    return markdown(
        ("Export", "CPU time", "Against", "Its CPU time", "Ratio", "Rows with the level of `transform`"), rows
    )


def classes(saved: Results) -> str:
    found = {title: _seeds(saved, name) for name, title in ENCODINGS.items()}
    rows = [(title, len(runs), _median(runs, "accuracy"), _largest(runs, "gap")) for title, runs in found.items()]
    return markdown(("Representation", "Seeds", "Accuracy", "Largest certified gap"), rows)


def erase(saved: Results) -> str:
    titles = {"first": "First task", "second": "Second task", "MLP": "Network", "trees": "Trees"}
    titles |= {"neighbours": "Neighbours", "SVM": "SVM", "new": "New rows", "moved": "Change"}
    rows = [
        (*name.split("/"), *(f"{entry[key]:.3f}" for key in titles), shown(round(entry["seconds"]), " s", 1))
        for name in saved.entries
        if (entry := saved.get(name))
    ]
    return markdown(("Case", "Eraser", *titles.values(), "Fitting"), rows)


def quality(saved: Results) -> str:
    rows = []
    for name, task in TASKS.items():
        runs = _seeds(saved, name)
        figures = _median(runs, "accuracy"), _median(runs, "auc"), _largest(runs, "certified_gap")
        rows.append((task.title, f"{task.max_gap:g}", len(runs), *figures))
    return markdown(("Task", "Budget", "Seeds", "Accuracy", "AUC", "Largest certified gap"), rows)


def peers(saved: Results) -> str:
    rows = []
    for name, title in PEERS.items():
        if entry := saved.get(name):
            gaps, accuracies = np.transpose(
                sorted((p["worst_gap"], p["accuracy"]) for p in entry["points"] if p["kept"])
            )
            # Read off the line, or a contender whose setting falls just past a budget would look worse than it is.
            best = np.interp(PEER_BUDGETS, gaps, np.maximum.accumulate(accuracies), left=math.nan)
            rows.append((title, len(entry["points"]), f"{gaps[0]:.3f}", *map(shown, best)))
    budgets = (f"Accuracy within {gap:g}" if gap < 1 else "Accuracy at any gap" for gap in PEER_BUDGETS)
    return markdown(("Contender", "Settings tried", "Smallest worst gap", *budgets), rows)


def given_scores(saved: Results) -> str:
    def cell(entry: Entry | None) -> str:
        return "{accuracy:.4f} / {ratio:.3f} / {volume:.1%}".format(**entry) if entry else NONE

    rows = ([title, *(cell(saved.get(f"{name}/{side}")) for name in REPAIRED)] for side, title in SCORE_SIDES.items())
    return markdown(["Accuracy / ratio / selected", *(title for title, _ in REPAIRED.values())], rows)
