"""Fitting levels to rows of estimates: their number, the points' aims, training, and the budget search."""

import math
from dataclasses import asdict, replace
from typing import Any

import jax
import numpy as np
from scipy.special import ndtri

from fairjax.encoders import placement
from fairjax.encoders.levels.budget_search import SHARE_SLACK, Counter, bisect_towards, search
from fairjax.encoders.levels.inversions import grossly_inverted
from fairjax.encoders.levels.shift_cap import MAX_SHIFT
from fairjax.encoders.levels.tails import with_tails
from fairjax.encoders.numbering import renumbered
from fairjax.encoders.plan import Plan
from fairjax.encoders.rule import Rule
from fairjax.encoders.trainer import Setup, Sweeps
from fairjax.encoders.training_rows import thinned
from fairjax.errors import BudgetError, InputError
from fairjax.guarantee import Ledger, estimates
from fairjax.guarantee.counted import counted_gap, counted_ratio
from fairjax.guarantee.members import Members, compared_sizes, compared_table, stacked
from fairjax.guarantee.outputs import LevelOutput
from fairjax.messages import option, quote
from fairjax.methods.bands import Bands
from fairjax.methods.levels import MOST_LEVELS, rules_of, with_rules
from fairjax.sample import Sample

MOST_CELLS = 1024  # combinations of several targets' levels
ENOUGH_LEVELS = 8  # more add little to a ranking
COUNTED_POINTS = 8
ONE_RANKING = ((0,), (2,))  # the `Bands.targets` of one real target, and of one with two classes
SEARCHES = (30, 300)  # line searches for one point, which looks at about so many rows in all:
SEARCHED_ROWS = 2_000_000
USEFUL = 0.5  # of the levels' utility without a budget


def check_cells(plan: Plan, rows: Sample) -> None:
    targets = len(rows.outcomes)
    if (plan.levels or 2) ** targets > MOST_CELLS:
        raise InputError(
            f"{plan.levels or 2} levels of each of {targets} targets make more than {MOST_CELLS:,} combinations. "
            f"Lower {option.levels}, or give fewer targets."
        )


def first_setup(plan: Plan, rows: Sample, held_out: np.ndarray | None) -> Setup:
    """The first sweep of `for_new_people` or, without `held_out`, of `for_these_rows`."""
    if held_out is None:
        return _counted_setup(plan, rows, _bands(plan, rows, _first_count(plan, rows)))[0]
    return _bounded_setup(plan, rows, held_out)[0]


def for_new_people(sweeps: Sweeps, rows: Sample, held_out: np.ndarray) -> Rule:
    """Points that lie thickest where a bound from so many held-out rows will meet the budget."""
    return _trained(sweeps, *_bounded_setup(sweeps.plan, rows, held_out))


def _bounded_setup(plan: Plan, rows: Sample, held_out: np.ndarray) -> tuple[Setup, dict[str, Any]]:
    bands, room, noise, options = allowance(plan, rows, held_out)
    aims: Any = plan.multipliers
    if aims is None:
        aims = placement.aims(plan.size // plan.repeats, free_aim(rows, bands, plan), room, noise)
    return _setup(plan, rows, bands, aims, options)


def allowance(plan: Plan, rows: Sample, held_out: np.ndarray) -> tuple[Bands, float | None, float, dict[str, Any]]:
    """The levels, the aim at which their bound should just meet the budget, its error, and the options for a ratio."""
    bands = _bands(plan, rows, plan.levels or _default_count(plan, rows, held_out, per_row=0.25))
    delta = placement.walk_delta(plan)
    fewest = np.maximum(np.sort(held_out, axis=1)[:, :2], 1)
    noise = placement.standard_error(held_out)
    options: dict[str, Any] = {}
    room = None if plan.max_gap is None else plan.max_gap + ndtri(delta) * noise
    # Sampling also adds to the counted gap in every level whose shares are equal.
    bias = 0.8 * noise * (bands.cells - 2) / math.sqrt(bands.cells)
    if room is not None:
        room = max(room - bias, room / 3, 1e-3)
    if plan.min_ratio is not None:
        if room is None:
            room = -math.log(plan.min_ratio)
            noise = max(noise * math.sqrt(bands.cells), room / 4)
        # The rule holds every level at the ratio, so the bound is the worst of several errors.
        errors = math.sqrt(2 * math.log(bands.cells)) / 2 - ndtri(delta / 2)
        margin = errors * float((fewest**-0.5).sum(axis=1).max()) * math.sqrt(1 - 1 / bands.cells)
        options = {"ratio": -math.log(plan.min_ratio) / room, "margin": margin}
    return bands, room, noise, options


def for_these_rows(sweeps: Sweeps, rows: Sample) -> Rule:
    """The most levels, up to those asked for, at which a useful point is within the budget on these very rows."""
    plan, tried = sweeps.plan, []
    count = _first_count(plan, rows)
    while True:
        tried.append(_within_budget(sweeps, rows, _bands(plan, rows, count)))
        if tried[-1][0] >= USEFUL or count == 2:
            return max(tried, key=lambda attempt: attempt[0])[1]
        count = max(count // 2, 2)


def _first_count(plan: Plan, rows: Sample) -> int:
    sizes, estimated = stacked(compared_sizes(rows, plan.criterion)), rows.probabilities is not None
    return plan.levels or _default_count(plan, rows, sizes, per_row=0.25 if estimated else 5.0)


def _counted_setup(plan: Plan, rows: Sample, bands: Bands) -> tuple[Setup, dict[str, Any], float | None]:
    """With the method's options, and the aim that should just meet the budget."""
    log_ratio = -math.log(plan.min_ratio or 1)
    room, options = plan.max_gap or log_ratio or None, {}
    if rows.probabilities is not None:  # training leaves room for the worst pair's error, and the search for each one's
        error = -2 * ndtri(estimates.DELTA) * placement.standard_error(compared_sizes(rows, plan.criterion)[0])
        room = max(plan.max_gap - error / 2, plan.max_gap / 10) if plan.max_gap else room
        options["margin"] = float(error) * math.sqrt(1 - 1 / bands.cells)
    rate = log_ratio / (room or 1)
    aims: Any = plan.multipliers
    if aims is None:
        aims = placement.counted_aims(plan.points or COUNTED_POINTS, free_aim(rows, bands, plan), room)
    return *_setup(plan, rows, bands, aims, options | {"ratio": rate or None}), room


def _within_budget(sweeps: Sweeps, rows: Sample, bands: Bands) -> tuple[float, Rule]:
    """The share of the unconstrained utility that the best point within the budget keeps, and the curve."""
    plan = sweeps.plan
    setup, options, room = _counted_setup(plan, rows, bands)
    trained = _trained(sweeps, setup, options)
    curve = trained.curve
    if room is None:
        return 1.0, trained
    first = jax.tree.map(lambda array: array[0], curve.state["rule"])
    counter, scale = _counter(rows, bands, first["start"], plan.criterion), float(first["best"])
    budget, searches = plan.budget, int(np.clip(SEARCHED_ROWS / len(rows), *SEARCHES))
    rules, safe, kept, best = rules_of(bands, *curve.model), None, -1.0, 0
    rules, uncorrected = np.stack([*map(counter.selecting, rules)]), counter.selecting(first["start"]["weights"])
    if bands.monotone and not counter.measure(uncorrected, budget)[1]:  # a score within the budget is left alone
        rules[curve.multiplier >= placement.NEARLY * room] = uncorrected
        return 1.0, _with_weights(trained, rules)
    for point in np.argsort(curve.multiplier, kind="stable"):
        if curve.diverged[point] or curve.multiplier[point] > 1.001 * room:
            continue
        if curve.multiplier[point] >= placement.NEARLY * room:
            if safe is not None and counter.measure(rules[point], budget)[1]:
                rules[point] = bisect_towards(counter, safe, rules[point], budget)
            rules[point] = search(counter, rules[point], budget, scale, searches, [plan.seed, point])
        utility, miss = counter.measure(rules[point], budget)
        if not miss and utility / scale > kept:
            safe, kept, best = rules[point], utility / scale, int(point)
    trained = _with_weights(trained, rules)
    return min(kept, 0.0) if _is_nonsense(trained, best, bands, rows) else kept, trained


def _is_nonsense(rule: Rule, point: int, bands: Bands, rows: Sample) -> bool:
    """Whether this point's levels, once they are numbered, are grossly inverted. Fewer of them may not be."""
    if bands.targets not in ONE_RANKING or bands.monotone:
        return False
    (levels,), _ = renumbered(rule, rows, [rows.x[:, 0]]).apply(rows.batch(), point)
    return bool(grossly_inverted(levels[:, 0], rows.x[:, 0], rows))


def with_fallback(plan: Plan, rule: Rule, rows: Sample, *, counted: bool) -> Rule | None:
    """A numbered rule with `tails` in place of the points that need them, if any do. They suit a gap in one ranking."""
    bands = _bands(plan, rows, rule.levels)
    if bands.targets not in ONE_RANKING or plan.min_ratio or rows.probabilities is not None:
        return None
    start = jax.tree.map(lambda array: array[0], rule.curve.state["rule"]["start"])
    levels = () if rows.given else rule.apply(rows.batch())[0][..., 0]
    inverted = [point for point, own in enumerate(levels) if grossly_inverted(own, rows.x[:, 0], rows)]
    counter, aims = _counter(rows, bands, start, plan.criterion), np.asarray(rule.curve.multiplier)
    inverted = [point for point in inverted if aims[point] <= (plan.max_gap or 1.0) * 1.001]
    rules = with_tails(
        counter, np.asarray(rules_of(bands, *rule.curve.model)), aims, inverted, counted * (plan.max_gap or 0)
    )
    return None if rules is None else replace(_with_weights(rule, rules), numbering=None)


def settled(plan: Plan, rule: Rule, rows: Sample, *, recut: bool) -> Rule:
    """A repair's points, with their caps in ranks of these rows.

    Given a share to select, only the points that select it; if `recut`, after moving each one's cut to it.
    """
    bands = _bands(plan, rows, rule.levels)
    start = jax.tree.map(lambda array: array[0], rule.curve.state["rule"]["start"])
    counter, rules = _counter(rows, bands, start, plan.criterion), rules_of(bands, *rule.curve.model)
    rules = np.stack([*map(counter.selecting, rules)]) if recut else rules
    rule = _with_weights(rule, rules, limits=np.stack([counter.at(weights).limits for weights in rules]))
    if plan.select is None:
        return rule
    misses = np.array([*map(counter.selected, rules)]) - plan.select
    if not len(holding := np.flatnonzero(np.abs(misses) <= SHARE_SLACK)):
        nearest = plan.select + misses[np.abs(misses).argmin()]
        raise BudgetError(
            f"cannot select {plan.select:.1%} to half a point: too many people are tied in the score "
            f"{quote(plan.score)} and in {'their group' if plan.read_group else 'the estimate of their group'}. "
            f"The nearest share is {nearest:.1%}. "
            f"Bring a finer score, or give {option.levels(2)} without {option.select}."
        )
    return replace(rule, curve=rule.curve.take(holding))


def _with_weights(rule: Rule, weights: np.ndarray, **kept: np.ndarray) -> Rule:
    params, state = with_rules(weights, *rule.curve.model)
    return replace(rule, curve=rule.curve._replace(params=params, state=state | {"rule": state["rule"] | kept}))


def _counter(rows: Sample, bands: Bands, start: dict[str, Any], criterion: str) -> Counter:
    errors = None if rows.probabilities is None else Ledger.of(rows, criterion).own_errors
    return Counter.of(bands, start, rows.x, rows.weights, Members.of(rows, criterion), errors)


def _setup(plan: Plan, rows: Sample, bands: Bands, aims: Any, options: dict[str, Any]) -> tuple[Setup, dict[str, Any]]:
    options = plan.arguments(**asdict(bands), **options)
    members = Members.of(rows, plan.criterion).size
    batch = thinned(rows, plan.criterion, int(np.clip(256 * max(bands.cells, members), 6144, 20_000)))
    return Setup(
        plan.entry.build(**options), batch, aims, plan.entry.schedule(len(batch.x), plan.epochs, True)
    ), options


def _trained(sweeps: Sweeps, setup: Setup, options: dict[str, Any]) -> Rule:
    return Rule(sweeps.plan.name, options, None, sweeps.run("curve", *setup, repeats=sweeps.plan.repeats))


def _bands(plan: Plan, rows: Sample, count: int) -> Bands:
    targets = tuple(outcome.classes for outcome in rows.outcomes)
    return (
        Bands(count, targets)
        if plan.score is None
        else Bands(count, targets, True, plan.select, plan.max_shift or MAX_SHIFT)
    )


def _default_count(plan: Plan, rows: Sample, counts: np.ndarray, per_row: float) -> int:
    """A level for each of many classes. Otherwise more levels for a larger smallest group and a looser budget."""
    targets, classes = len(rows.outcomes), max(outcome.classes for outcome in rows.outcomes)
    gap = min(plan.max_gap or 1.0, (1 - (plan.min_ratio or 0.0)) / 3) if plan.budget else 0.1
    cells = 2 + per_row * counts[counts > 0].min(initial=len(rows)) * gap**2
    count = classes if classes > 2 else min(cells ** (1 / targets), ENOUGH_LEVELS)
    return int(max(min(count, MOST_LEVELS, MOST_CELLS ** (1 / targets) + 1e-9), 2))


def free_aim(rows: Sample, bands: Bands, plan: Plan) -> float:
    """About the gap that the levels have without a budget: that of bands of equal size."""
    rows = rows.take(slice(None, None, len(rows) // placement.MOST_ROWS + 1))
    columns = [rows.x[:, columns] for columns in bands.columns]
    edges = np.arange(1, bands.count) / bands.count
    levels = [
        part.argmax(axis=1) * bands.count // part.shape[1]
        if part.shape[1] > 1
        else np.searchsorted([0.5] if (classes, bands.count) == (2, 2) else np.quantile(part, edges), part[:, 0])
        for part, classes in zip(columns, bands.targets, strict=True)
    ]
    table = compared_table(LevelOutput(np.stack(levels, 1), bands.count), rows, plan.criterion)
    if plan.max_gap is None and plan.min_ratio is not None:
        return -math.log(max(counted_ratio(table), 0.05))
    return counted_gap(table)
