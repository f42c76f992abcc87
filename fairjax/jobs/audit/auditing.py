"""`audit`: what anybody's table gives away, and whom a model's decisions or scores favour."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fairjax.checks.copies import copies_among
from fairjax.checks.gate import Gate
from fairjax.checks.survey_weights import unused_weight
from fairjax.errors import InputError
from fairjax.evaluation.impact import FEW_VALUES, largest_excess, quantile_bands
from fairjax.evaluation.metrics import Criteria
from fairjax.evaluation.sizes import small_groups
from fairjax.guarantee import Scope, Statement
from fairjax.guarantee.comparisons import Comparison, over
from fairjax.jobs.audit import impact_tables
from fairjax.jobs.audit.impact_tables import Breakdown, Record
from fairjax.jobs.audit.verdict import shares_rows, verdict
from fairjax.messages import Finding, Kind, listing, option, quote
from fairjax.options import Options
from fairjax.output.report.audit_page import AuditResult, for_reviewer
from fairjax.sample import Sample
from fairjax.tables.coding import with_labels
from fairjax.tables.division import NO_STRATUM, lacking
from fairjax.tables.favourable import Side, target_side
from fairjax.tables.outcomes import Target
from fairjax.tables.predictions import Prediction, read_decision, read_score
from fairjax.tables.preparing import choose_features, prepare
from fairjax.tables.reading import Table, find_name, notes_on
from fairjax.tables.roles import Roles, Rows, Task, weighted_rows
from fairjax.tables.specs import find_level, parse_spec
from fairjax.tables.values import is_number, label, levels_of, numbers_of

LIKELY, SURELY = 2.0, 3.0  # standard errors
FIGURES = ("accuracy", "auc", "r2", "dp_gap", "eo_gap", "error_gap", "attacker_accuracy", "linear_attacker_accuracy")
NOT_ATTACKED = Kind("not-attacked", "Column {column!r} was not attacked or counted: {reason}.")
LABELS_EXAMINED = Kind(
    "labels-examined",
    "The count and the attack also read {columns}, which are columns of {option.labels}. To examine {source} alone, as "
    "in recounting a release, give labels with no other columns than the groups and roles, or use {option.features}.",
)
NO_ATTACK = Kind("no-attack", "No attacker was trained: {reason}")
REVERSED = Kind(
    "reversed",
    "Those with {rule} have a lower {target} on average than the others, so one of the two runs the other way. "
    "The errors assume that they run the same way, and the ratios that it is good to be selected.",
)


def audit(table: Table, task: Task, options: Options) -> AuditResult:
    """Count and attack a table, or tabulate the decisions and scores in it.

    With decisions or scores, other columns are examined only if the task names them as features.
    """
    table = with_labels(table, task, (text for text in options.decision if not {"<", ">"} & set(text)))
    rows, gate, criterion = Rows(table.frame, table.source), Gate(options.accept), options.criterion
    task, positive = _for_target(task.named_in(rows), rows, options), task.positive
    _check_options(task, options)
    roles = Roles.fit(rows, task)
    people = roles.read(rows)
    if np.count_nonzero(Comparison.of(people).where(weighted_rows(rows, task)).totals()) < 2:
        raise InputError(f"only one group of {table.source} has rows with a weight above 0.")
    predictions = _predictions(rows, roles, people, options, positive, of_target=task.positive is not None)
    examined = _other_columns(table, task, roles, gate) if task.features or not predictions else []
    columns = {name: table.frame[name] for name in examined if name not in roles.columns or name in task.features}
    for output in predictions:
        if output.score is None:
            columns[output.rule] = pd.Series(np.where(output.known, output.selected, np.nan))
        else:
            columns[output.column] = pd.Series(output.score)
    outputs = [found.column for found in predictions]
    others = table.frame.drop(columns=[*roles.columns, *task.drop, *outputs])
    gate.check(
        (
            *notes_on(table, [*examined, *outputs, *roles.columns]),
            *_on_sides(predictions, roles, people, task.positive, criterion),
            *(note for note in lacking(roles, rows, people) if not predictions or note.kind is NO_STRATUM),
            *(() if roles.weight else unused_weight(others, can_drop=not task.features)),
        )
    )
    breakdowns = impact_tables.breakdowns(rows, roles, people, options.reference)
    unknown = int((people.groups < 0).sum())
    result = {
        "source": table.source,
        "basis": "estimated" if roles.probabilities else "counted",
        "rows": len(people),
        "unknown": unknown,
        "unknown_by_column": dict.fromkeys(roles.probabilities, unknown)
        | {part.spec.column: int((part.codes(*rows) < 0).sum()) for part in roles.groups.parts},
        "columns": list(dict.fromkeys(examined + outputs)),
        "medians": [found.rule for found in predictions if found.score is not None],
        "target": roles.targets[0].column if roles.targets else None,
        "positive": roles.targets[0].positive if roles.targets else None,
        "reference": impact_tables.named_references(breakdowns),
        "weight": roles.weight,
        "given": task.given,
        "criterion": criterion,
        **_recounted(columns, roles, people, criterion),
        "clearest_difference": None if roles.probabilities else _clearest_difference(columns, predictions, breakdowns),
        **_tables(predictions, breakdowns, roles, people, criterion),
    }
    # Where the groups mostly share their rows, as in a release of a whole table, equal rows are no copies of a person.
    distinct_people, remarks = options.distinct_people or shares_rows(result), Gate(refuses=False)
    result |= _attack(rows, replace(task, features=tuple(examined), drop=()), remarks, distinct_people)
    leaks, findings = verdict(result, attacked=bool(examined))
    said = {"warnings": gate.words + remarks.words, "notes": [*for_reviewer(gate.findings + remarks.findings)]}
    found = AuditResult(leaks=leaks, verdict=" ".join(findings), findings=findings, **result, **said)
    found.all_tables = options.all_tables
    return found


def _for_target(task: Task, table: Rows, options: Options) -> Task:
    """Without its positive label, if that can only be a decision's."""

    def have(texts: Sequence[str]) -> bool:
        return any(parse_spec(text, *table).has(task.positive, table.frame) for text in texts)

    plain = [name for text in options.decision if (name := find_name(text, table.frame.columns))]
    if task.positive is None or not plain or have(task.targets):
        return task
    if not (have(plain) or task.targets):
        find_level(task.positive, levels_of(table.frame[plain[0]]), plain[0], table.source)  # raises
    return replace(task, positive=None) if have(plain) else task


def _check_options(task: Task, options: Options) -> None:
    outputs = options.decision or options.scores
    if task.probabilities and (task.features or not outputs):
        raise InputError(
            f"from {option.probabilities} an audit can estimate whom a {option.decision} or a {option.score} favours. "
            f"To count and attack other columns it needs each row's group, from {option.sensitive}."
        )
    if options.reference and not outputs:
        raise InputError(f"{option.reference} is for the ratios of a {option.decision} or a {option.score}: give one.")


def _predictions(
    table: Rows, roles: Roles, people: Sample, options: Options, positive: str | None, of_target: bool
) -> list[Prediction]:
    found = [read_decision(table, text, positive, of_target=of_target) for text in dict.fromkeys(options.decision)]
    found += [read_score(table, text, people.weights) for text in dict.fromkeys(options.scores)]
    for prediction in found:
        if (role := roles.columns.get(prediction.column, "given")) not in ("given", "the target"):
            raise InputError(f"column {quote(prediction.column)} cannot be both a model's output and {role}.")
    if found and (len(roles.targets) > 1 or any(len(target.labels) > 2 for target in roles.targets)):
        raise InputError(
            f"errors are counted against one target with two classes or a real value, which "
            f"{listing(target.column for target in roles.targets)} is not. "
            f"Name one class against the rest, as in {option.target(f'{roles.targets[0].column}=VALUE')}."
        )
    return list({prediction.rule: prediction for prediction in found}.values())


def _on_sides(
    predictions: Sequence[Prediction], roles: Roles, people: Sample, positive: str | None, criterion: str
) -> Iterator[Finding]:
    """Whether it is clear which side of each decision, score and target is the favourable one."""
    sides = [target_side(target, positive) for target in roles.targets]
    matters = bool(predictions) or criterion == "opportunity"
    for target, side in zip(roles.targets, sides, strict=True):
        yield from side.findings() if matters and target.classes else filter(None, [target.guess])
    for prediction in predictions:
        yield from prediction.findings()
        if sides and not (sides[0].doubt or prediction.side.doubt):
            yield from _reversed(prediction, people, roles.targets[0], sides[0])


def _reversed(prediction: Prediction, people: Sample, target: Target, side: Side) -> Iterator[Finding]:
    """If the selected fare worse than the others, one of the two sides may be wrong."""
    outcome = people.outcomes[0]
    halves = Comparison(prediction.selected.astype(np.intp), 2, people.weights, people.persons)
    halves = halves.where(prediction.known & outcome.known)
    spread = np.nanstd(outcome.values) * np.sqrt(over(1.0, halves.effective_sizes()).sum())
    if not (difference := np.diff(halves.means(outcome.values))[0]) < -LIKELY * spread:
        return
    name = f"rate of {quote(target.classes.names[1])}" if target.classes else quote(target.column)
    if difference < -SURELY * spread and not (side.sure and prediction.side.sure):
        cause = f"those with {quote(prediction.rule)} have a lower {name} than the others"
        yield from (*prediction.side.findings(cause), *side.findings(cause))
    else:
        yield REVERSED(rule=quote(prediction.rule), target=name)


def _other_columns(table: Table, task: Task, roles: Roles, gate: Gate) -> list[str]:
    names, left_out = choose_features(Rows(table.frame, table.source), task, roles, np.arange(len(table.frame)))
    gate.check(notes_on(table, (), left_out))
    gate.check(NOT_ATTACKED(column=name, reason=reason) for name, reason in left_out.items())
    if table.typer and table.typer.raw.labels and not task.features:
        beside = table.typer.names[-len(table.typer.raw.labels["names"]) :]
        if found := [name for name in beside if name in names and name not in roles.columns]:
            gate.check([LABELS_EXAMINED(columns=listing(found, 4), source=table.source)])
    return names


def _recounted(columns: dict[str, pd.Series], roles: Roles, people: Sample, criterion: str) -> dict[str, Any]:
    """The gap and the ratio that no function of these columns can pass on these rows, counted as a release is."""
    frame = pd.DataFrame({name: column.array for name, column in columns.items()} or {"": np.zeros(len(people))})
    distinct = {"distinct_rows": int((~frame.duplicated()).sum())}
    if roles.probabilities:
        return {"counted_gap": None, "counted_ratio": None, "counted_rows": 0} | distinct
    count = Statement.count(Scope(roles.groups.names, criterion, tuple(roles.stratum_names(criterion))), frame, people)
    assert count.ledger is not None
    return {
        "counted_gap": None if count.failure else count.gap,
        "counted_ratio": None if count.failure else count.ratio,
        "counted_rows": int(count.ledger.covered.sum()),
    } | distinct


def _clearest_difference(
    columns: dict[str, pd.Series], predictions: Sequence[Prediction], breakdowns: Sequence[Breakdown]
) -> Record | None:
    """The value of one column whose share sets a group apart most surely. The p-value allows for the search."""
    best, tests, rules = None, 0, {found.rule for found in predictions}
    for name, column in columns.items():
        codes, values = _few_values(column)
        for breakdown in breakdowns:
            if excess := largest_excess(codes, breakdown.groups):
                tests += excess.tests
                if best is None or excess.surprise > best[0].surprise:
                    best = excess, breakdown.names[excess.group], name, values[excess.value]
    if best is None:
        return None
    excess, category, name, value = best
    rates = {"rate": float(excess.rate), "others": float(excess.others)}
    if name in rules and value != "missing":
        rates = rates if value == "1" else {side: 1 - rate for side, rate in rates.items()}
    condition = name if name in rules and value != "missing" else f"{quote(name)} is {value}"
    return {"condition": condition, "category": category, **rates, "p_value": min(excess.p_value * tests, 1.0)}


def _few_values(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A code for each row, and what each code stands for."""
    if is_number(column) and column.nunique() > FEW_VALUES:
        numbers = numbers_of(column, "the table")
        codes = quantile_bands(numbers, 10)
        return codes + 1, ["missing", *(impact_tables.band_name(numbers[codes == k]) for k in range(codes.max() + 1))]
    common = column.value_counts().index[:FEW_VALUES]
    names = [label(value) if is_number(column) else quote(label(value)) for value in common]
    return np.where(column.isna(), 0, common.get_indexer(column) + 2), ["missing", "a rare value", *names]


def _tables(
    predictions: Sequence[Prediction], breakdowns: list[Breakdown], roles: Roles, people: Sample, criterion: str
) -> dict[str, list[Record]]:
    tables: dict[str, list[Record]] = {"impact": [], "errors": [], "calibration": [], "changes": []}
    strata = replace(people, groups=np.zeros(len(people), int)).strata(criterion)  # a row may lack only some attributes
    within = impact_tables.within_classes(breakdowns, strata, roles.stratum_names(criterion))
    tables["impact"] += impact_tables.impact_records(predictions, breakdowns + within)
    for prediction, outcome, breakdown in product(predictions, people.outcomes, breakdowns):
        tables["errors"] += impact_tables.error_records(prediction, outcome, breakdown)
        tables["calibration"] += impact_tables.calibration_records(prediction, outcome, breakdown)
    decisions = [prediction for prediction in predictions if prediction.score is None]
    for later, breakdown in product(decisions[1:], breakdowns):
        tables["changes"] += impact_tables.change_records(decisions[0], later, breakdown)
    return tables


def _attack(table: Rows, task: Task, gate: Gate, distinct_people: bool) -> dict[str, Any]:
    """What attackers find in the task's features. Nothing if it has none, or if the table cannot be split."""
    nothing: Record = dict.fromkeys((*FIGURES, "chance", "margin")) | {"attackers": {}, "held_out_rows": {}}
    if not task.features:
        return nothing
    from fairjax.evaluation.table_attack import audit_rows  # slow to import, and not needed for decisions

    try:
        data = prepare(table, task, validation=0)
        held = data.test.group_sizes
        gate.check(small_groups(data.groups, held))
        gate.check(() if distinct_people else copies_among((data.train, data.test), data.groups))
        found = audit_rows(data.train, data.test, data.layout, Criteria())
    except InputError as error:
        gate.check([NO_ATTACK(reason=str(error))])
        return nothing
    figures = {name: float(value) for name in FIGURES if pd.notna(value := found.figures.get(name, np.nan))}
    attack = {"chance": found.attack.chance, "margin": found.attack.margin, "attackers": found.attack.scores}
    return nothing | figures | attack | {"held_out_rows": dict(zip(data.groups, held, strict=True))}
