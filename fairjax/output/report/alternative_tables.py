"""The page's tables that set the user's score beside its repairs."""

import numpy as np

from fairjax.encoders.repair.alternatives import Alternative
from fairjax.kinds.repair import RepairRun
from fairjax.output.report.layout import Cell, PageTable, Row
from fairjax.output.report.words import figure, lower_bound, percent

MEASURES = {"accuracy": "Accuracy", "mean_outcome": "Mean outcome of the selected"}
BUDGET = {True: "within budget", False: "over budget", None: ""}


def by_group(run: RepairRun, found: Alternative) -> PageTable:
    """Each named attribute's groups before and after one repair, and their people who gain and lose by it."""
    rows = []
    for attribute, (_, names) in list(run.attributes.items())[: max(len(run.attributes) - 1, 1)]:
        for name, group in zip(names, found.groups[attribute].to_dict("records"), strict=True):
            rates = percent(group["rate_before"]), percent(group["rate_after"])
            texts = f"{group['count']:,}", *rates, f"+{group['gain']:,} −{group['lose']:,}"
            rows.append(Row(Cell(name), [*map(Cell, texts)]))
        ratios = "", *map(lower_bound, found.ratios[attribute]), ""
        rows.append(Row(Cell(_ratio_name(run, attribute)), [*map(Cell, ratios)], strong=True))
    return PageTable("Group", ["Rows", "Selected by your score", "By the repair", "Who gain and lose"], rows)


def overview(run: RepairRun) -> PageTable:
    """What each repair does to usefulness and to the ratios, under the score's own figures at that volume."""
    shown = [name for name in MEASURES if not np.isnan(getattr(run.alternatives[0], name)[1])]

    def figures(found: Alternative, side: int) -> list[Cell]:
        useful = (figure(getattr(found, name)[side]) for name in shown)
        return [*map(Cell, (*useful, *(lower_bound(pair[side]) for pair in found.ratios.values())))]

    rows, above = [], None
    chosen = {percent(found.volume): found for found in run.alternatives if found.point.chosen}
    for found in run.alternatives:
        if (volume := Cell(percent(found.volume))) != above:
            own = figures(chosen.get(volume.text, found), 0)
            rows.append(Row(Cell("Your score"), [above := volume, *own, Cell(""), Cell("")]))
        volume = volume._replace(note=f"level {found.cut} and up" if found.point.levels > 2 else "")
        changes = Cell(percent(sum(found.moved) / len(run.rows))), Cell(figure(found.shift))
        rows.append(Row(_head(found), [volume, *figures(found, 1), *changes], strong=found.point.chosen))
    ratios = (_ratio_name(run, name) for name in run.attributes)
    columns = ["Selected", *(MEASURES[name] for name in shown), *ratios, "Decisions that change", "Largest shift"]
    return PageTable("", columns, rows)


def _ratio_name(run: RepairRun, attribute: str) -> str:
    ratio = "Ratio" if run.statement.scope.whole_groups else "Ratio of whole groups"
    return f"{ratio} for {attribute}" if len(run.attributes) > 1 else ratio


def _head(found: Alternative) -> Cell:
    note = "chosen" if found.point.chosen else BUDGET[found.point.statement.budget_met]
    equal = f"equal to {', '.join(map(str, found.equal))}" if found.equal else ""
    return Cell(f"Point {found.point.point}", "; ".join(filter(None, (note, equal))))
