"""What would give smaller cells, for a table whose cells are too few or much larger than was asked."""

import numpy as np

from fairjax.encoders.cells.population import Population
from fairjax.errors import BudgetError
from fairjax.guarantee.fixed_sequence import Budget
from fairjax.messages import Finding, Kind, count, listing, option, quote

FEWEST_CELLS = 3  # fewer different rows are no table
LARGE = 3  # times the smallest size that was asked for

LARGE_CELLS = Kind(
    "large-cells",
    "each released row is shared by {mean:,.0f} people on average, where {min_cell:,} were asked for, so the release "
    "has only {cells:,} cells. {cause}",
)


def cell_count(people: np.ndarray, population: Population, min_cell: int, budget: Budget) -> int:
    """How many cells so many `people` (strata, groups) make, if they all count alike."""
    return sum(len(population.shapes(sizes, min_cell, budget)) for sizes in people if sizes.sum() >= min_cell)


def refusal(cells: int, people: np.ndarray, population: Population, min_cell: int, budget: Budget) -> BudgetError:
    total = int(people.sum())
    return BudgetError(
        f"no release is possible: a table needs {FEWEST_CELLS} cells of {min_cell:,} or more people, but within the "
        f"budget of {budget} these {total:,} make {count(cells, 'cell')}. "
        + _cause(cells, FEWEST_CELLS, people, population, min_cell, budget)
    )


def large_cells(cells: int, people: np.ndarray, population: Population, min_cell: int, budget: Budget) -> list[Finding]:
    if cells >= (wanted := people.sum() // (LARGE * min_cell)):
        return []
    cause = _cause(cells, wanted, people, population, min_cell, budget)
    return [LARGE_CELLS(mean=people.sum() / cells, min_cell=min_cell, cells=cells, cause=cause)]


def _cause(cells: int, wanted: int, people: np.ndarray, population: Population, min_cell: int, budget: Budget) -> str:
    """Why there are fewer cells than are `wanted`, and each single change that was tried and gives more."""
    if population.earlier is not None:  # no option splits the cells of an earlier release
        return (
            "The cause is that many people have left, or that the series began with few cells. For a recipient who "
            f"has no earlier release, start anew with another {option.out}."
        )
    if cell_count(people, population, min_cell, budget) >= wanted:
        return (
            "The cause is that a few people count for very much, by their weights or their number of rows. Cap the "
            "largest weights, take fewer rows of each person, or loosen the budget."
        )
    looser = [
        _separating(cells, people, population, min_cell, budget),
        _loosening(wanted, people, population, min_cell, budget),
    ]
    if population.separately:  # the attribute with the smallest group is the one to merge
        tables = [(people @ np.equal.outer(own, range(len(names))), names) for _, names, own in population.attributes]
        people, names = min(
            tables, key=lambda table: table[0].sum(axis=0).min(where=table[0].any(axis=0), initial=2**62)
        )
        population = Population(population.groups, names)
    sizes = people.sum(axis=0)
    order = [group for group in np.argsort(sizes, kind="stable") if sizes[group]]
    ways = [_merging(cells, wanted, people, order, population, min_cell, budget), *looser]
    if (people.sum(axis=1) // min_cell).sum() < wanted and wanted == FEWEST_CELLS:
        tried = np.unique(np.geomspace(1, min_cell, 12).astype(int))[::-1].tolist()
        smaller = next(
            (size for size in tried if size > 1 and cell_count(people, population, size, budget) >= wanted), None
        )
        cause, ways = (
            "The table is too small.",
            [f"smaller cells would work, with {option.min_cell(smaller)}" if smaller else ""],
        )
    elif sizes[order[0]] < 4 * wanted:
        cause = f"Every cell holds every group, and {quote(population.names[order[0]])} has only {sizes[order[0]]:,}."
    else:
        cause = "Small cells cannot hold the groups evenly enough for this budget."
    if wanted == FEWEST_CELLS:
        times = next(
            (n for n in (2, 3, 4, 6, 10, 30, 100) if cell_count(n * people, population, min_cell, budget) >= wanted),
            None,
        )
        ways.append(f"about {times * sizes.sum():,} people in the same proportions would work" if times else "")
    said = "; ".join(filter(None, ways))
    return f"{cause} {said[:1].upper()}{said[1:]}." if said else f"{cause} Only more people of that group would help."


def _merging(
    cells: int, wanted: int, people: np.ndarray, order: list[int], population: Population, min_cell: int, budget: Budget
) -> str:
    """The fewest of the smallest groups that, as one, give the cells `wanted`; or else all but the largest."""
    for some in np.unique(np.geomspace(2, len(order) - 1, 12).round().astype(int)) if len(order) > 2 else ():
        merged = np.column_stack([people[:, order[:some]].sum(axis=1), people[:, order[some:]]])
        found = cell_count(merged, population, min_cell, budget)
        if found >= wanted or (some == len(order) - 1 and found > max(cells, FEWEST_CELLS - 1)):
            return (
                f"merging {listing(population.names[group] for group in order[:some])} into one group would give "
                f"{found:,} cells of about {people.sum() / found:,.0f}"
            )
    return ""


def _separating(cells: int, people: np.ndarray, population: Population, min_cell: int, budget: Budget) -> str:
    if population.separately or len(population.attributes) < 2:
        return ""
    found = cell_count(people, population._replace(separately=True), min_cell, budget)
    if found < max(2 * cells, FEWEST_CELLS):
        return ""
    return (
        f"comparing each attribute on its own, with {option.separately(True)}, would give {found:,} cells, though "
        "a row may then tell one attribute to somebody who knows another"
    )


def _loosening(wanted: int, people: np.ndarray, population: Population, min_cell: int, budget: Budget) -> str:
    gaps = [Budget(gap) for gap in (0.01, 0.02, 0.05, 0.1, 0.2) if gap > (budget.max_gap or 0)]
    ratios = [Budget(None, ratio) for ratio in (0.9, 0.8, 0.7, 0.5) if ratio < (budget.min_ratio or 1)]
    for looser in gaps if budget.min_ratio is None else ratios:
        if (found := cell_count(people, population, min_cell, looser)) >= wanted:
            change = option.max_gap(looser.max_gap) if looser.max_gap else option.min_ratio(looser.min_ratio)
            return f"a budget of {change} would give {found:,} cells"
    return ""
