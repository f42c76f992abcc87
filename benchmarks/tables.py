"""Saved results as Markdown. A figure that was not measured is a dash, and a target without a figure is not met."""

import math
import statistics
from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.forms import FORMS
from benchmarks.results import Entry, Results
from benchmarks.tasks import SEEDS, TASKS
from benchmarks.workloads import WORKLOADS, Workload

NONE = "–"
LIBRARIES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX"}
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


def verdict(value: float, least: float, push: float | None = None, unit: str = "") -> str:
    """The target and the goal beyond it, and which of them the value reaches."""
    goals = [f"{goal:g}{unit}" for goal in (least, push) if goal is not None]
    if math.isnan(value):
        return f"{goals[0]}: not measured"
    if value < least:
        return f"{goals[0]}: **missed**"
    if push is None:
        return f"{goals[0]}: met"
    return f"{goals[0]} and {goals[1]}: both met" if value >= push else f"{goals[0]}: met; {goals[1]}: not yet"


def machine(saved: Results) -> str:
    """Where the figures are from, and whether from one run."""
    versions = ", ".join(f"{name} {version}" for name, version in saved.machine["versions"].items())
    device = saved.get("device") or {"device": "cpu"}
    accelerator = "" if device["device"] == "cpu" else f", with {device['kind']}"
    runs = len({entry["run"] for entry in saved.entries.values()})
    count = f"{runs} runs" if runs > 1 else "one run"
    return f"Measured in {count} on {saved.machine['hardware']}{accelerator}; {versions}."


def _title(workload: Workload) -> str:
    return f"{workload.title}, {workload.points} points, batch {workload.batch_size}"


def speed(saved: Results) -> str:
    rows = []
    for name, workload in WORKLOADS.items():
        ours = figure(saved, f"{name}/fairjax")
        timed = [form for form in FORMS if saved.get(f"{name}/{form}")]
        timed.sort(key=lambda form: figure(saved, f"{name}/{form}"))
        fastest, eager = next(iter(timed), None), next((form for form in timed if not FORMS[form].compiled), None)
        against: list[tuple[str, str | None, tuple[float, float | None] | None]] = [
            (f"the fastest form: {FORMS[fastest].title if fastest else NONE}", fastest, workload.target)
        ]
        if eager and eager != fastest:
            against.append((f"the fastest without `torch.compile`: {FORMS[eager].title}", eager, None))
        if workload.loader_target:
            against.append((FORMS["loader"].title, "loader", workload.loader_target))
        for title, form, target in against:
            theirs = figure(saved, f"{name}/{form}")
            times = shown(ours, " s"), shown(theirs, " s"), shown(theirs / ours, "×")
            rows.append((_title(workload), title, *times, verdict(theirs / ours, *target, "×") if target else ""))
    return markdown(("Whole curve", "Against", "fairjax, an epoch", "PyTorch, an epoch", "Ratio", "Target"), rows)


def forms(saved: Results) -> str:
    titles = {"fairjax": "**fairjax**"} | {name: form.title for name, form in FORMS.items()}
    rows = [
        (title, *(_cost(saved.entries.get(f"{name}/{form}")) for name in WORKLOADS))
        for form, title in titles.items()
        if any(f"{name}/{form}" in saved.entries for name in WORKLOADS)
    ]
    table = markdown(("Form", *map(_title, WORKLOADS.values())), rows)
    return (
        f"{table}\n\nEach cell has the time of an epoch, the peak memory of all processes, and any compile time. "
        "PyTorch is timed on some steps, and where it goes one by one on one model, and scaled to the whole curve."
    )


def _cost(entry: Entry | None) -> str:
    if entry is None or "error" in entry:
        return "failed" if entry else NONE
    parts = [shown(entry["seconds"], " s"), shown(entry["peak_gb"], " GB", 2)]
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
    for name, workload in WORKLOADS.items():
        work = figure(saved, f"{name}/work", "gflop")
        reached = work / figure(saved, f"{name}/fairjax")
        rows.append((_title(workload), shown(work), shown(reached), shown(100 * reached / best, "%", 2)))
    table = markdown(("Whole curve", "Useful GFLOP an epoch", "fairjax, GFLOP/s", "Share of the best rate"), rows)
    listed = ", ".join(f"{shown(value)} in {title}" for title, value in rates.items())
    return f"A large float32 matrix product reaches, in GFLOP/s: {listed}.\n\n{table}"


def scale(saved: Results) -> str:
    def limited(title: str, value: float, limit: float, unit: str) -> tuple[str, ...]:
        outcome = "not measured" if math.isnan(value) else "met" if value <= limit else "**missed**"
        return title, shown(value, unit), f"at most {limit:g}{unit}: {outcome}"

    def cost(title: str, name: str) -> tuple[str, ...]:
        entry = saved.entries.get(name)
        if entry is None or "error" in entry:
            return title, "**failed**" if entry else NONE, ""
        gap = "certified_gap" if "certified_gap" in entry else "dp_gap"
        point = f"; accuracy {entry['accuracy']:.3f} at a {gap.replace('dp_', 'measured ').replace('_', ' ')}"
        return (
            title,
            f"{shown(entry['seconds'], ' s')}, {shown(entry['peak_gb'], ' GB')}{point} of {entry[gap]:.3f}",
            "",
        )

    def ratio(first: str, second: str) -> float:
        return figure(saved, first) / figure(saved, second)

    lead = ratio("fair-classifier", "adult-warm")
    rows = [
        limited("`fairjax --help`", figure(saved, "help"), 0.5, " s"),
        limited("The `demo` sweep, cold cache", figure(saved, "demo"), 60, " s"),
        limited("Adult, file to report, cold cache", figure(saved, "adult-cold"), 90, " s"),
        limited("The same, peak memory", figure(saved, "adult-cold", "peak_gb"), 2, " GB"),
        cost("Adult, file to report, warm cache", "adult-warm"),
        cost("ExponentiatedGradient on boosted trees, one point", "fair-classifier"),
        ("That one point against the whole warm run", shown(lead, "×"), verdict(lead, 1, 3, "×")),
        limited("Certifying 30 points on 100,000 rows, d = 2", figure(saved, "certify"), 5, " s"),
        limited("An epoch of 300 points against 30", ratio("points-300", "points-30"), 11, "×"),
        limited("An epoch of ten times ACS against ACS", ratio("large-epoch", "acs-epoch"), 12, "×"),
        ("Ten times ACS, file to report", shown(figure(saved, "large-sweep"), " s"), ""),
        limited("The same, peak memory", figure(saved, "large-sweep", "peak_gb"), 4, " GB"),
        ("Ten times ACS, `transform`", shown(figure(saved, "large-transform"), " s"), ""),
        limited("The same, peak memory", figure(saved, "large-transform", "peak_gb"), 1, " GB"),
        cost("A column of 50,000 categories, 300,000 rows", "categories"),
        cost("An embedding 768 wide, 20,000 rows", "embedding"),
    ]
    return markdown(("Job", "Measured", "Target"), rows)


def quality(saved: Results) -> str:
    rows = []
    for name, task in TASKS.items():
        runs = [saved.entries[key] for seed in SEEDS if (key := f"{name}/{seed}") in saved.entries]
        gaps = [run["certified_gap"] for run in runs if "certified_gap" in run]
        for measure, target in task.targets.items():
            values = [run.get(measure, 0.0) for run in runs]  # a run that failed or met no budget counts as the worst
            middle = statistics.median(values) if values else math.nan
            seeds = ", ".join(f"{value:.4f}" if value else "none" for value in values) or NONE
            figures = shown(max(gaps, default=math.nan)), measure.replace("auc", "AUC"), shown(middle, digits=4), seeds
            rows.append((task.title, f"{task.max_gap:g}", *figures, verdict(middle, *target)))
    return markdown(("Task", "Budget", "Largest certified gap", "Measure", "Median", "Each seed", "Target"), rows)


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
