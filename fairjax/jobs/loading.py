"""The pipeline's first step: from a file, a frame or a named dataset to the `Basis` that an encoder is fitted on."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from fairjax.checks.copies import COPIES_MERGED, as_people, copies_among
from fairjax.checks.gate import Gate
from fairjax.datasets import named
from fairjax.datasets.downloads import sha256_of
from fairjax.encoders.plan import Plan
from fairjax.errors import BudgetError, InputError, NothingToLearnError
from fairjax.guarantee import Ledger
from fairjax.kinds.basis import Counted, NewPeople
from fairjax.messages import Finding, Kind, listing, option
from fairjax.options import Options
from fairjax.output.writing import output_names
from fairjax.tables.coding import with_labels
from fairjax.tables.division import HOLDOUT, divide, undivided
from fairjax.tables.origin import Origin
from fairjax.tables.persons import with_person
from fairjax.tables.preparing import Splits, encoded
from fairjax.tables.reading import ReadOptions, Table, notes_on, read_table, retyped
from fairjax.tables.reading.written import as_written
from fairjax.tables.roles import Rows, Task
from fairjax.tables.values import names_in
from fairjax.tables.weights import weights_of

LABELS_READ = Kind(
    "labels-read",
    "The encoder reads {columns} of the labels as well as the array, so a release will need {option.labels}. "
    "To encode the array alone, use {option.drop}.",
)


def counted_from_file(options: Options, **running: Any) -> Counted:
    """All the rows of the table or the named dataset."""
    _check_source(options)
    if name := options.dataset:
        frame, task = named.whole(name, **named.roles_given(options))
        table, origin = Table(frame, name, copies=frame), _dataset_origin(name)
    else:
        assert options.table is not None
        task, table = Task.of(options), read_table(options.table, ReadOptions.of(options), copy=options.keep)
        origin = Origin(table.source, sha256_of(options.table), guesses=table.guesses)
    plan = Plan.of_release(options, targeted=bool(task.targets))
    written = partial(as_written, table, typed=plan.format == "parquet")
    return counted(table, task, plan, origin, written if plan.whole_table else table.copies.__getitem__, **running)


def counted(
    table: Table,
    task: Task,
    plan: Plan,
    origin: Origin,
    written: Callable[[list[str]], pd.DataFrame],
    command: str = "",
    **running: Any,
) -> Counted:
    """`written` gives some columns in the form in which they go out."""
    gate, names = Gate(plan.accept), names_in(table.frame, plan.keep, table.source)
    kept = written(names) if names or not table.typer else table.frame[names]
    output_names(0 if plan.whole_table else len(task.targets) or 1, kept)
    ids = names_in(table.frame, filter(None, [plan.id]), table.source)
    task = _without_kept(task, _rows(table), [*ids, *(kept if plan.whole_table else ())])
    task, mended = _with_person(table, task, plan)
    table = _typed_by_weighted_rows(with_labels(table, task), task)
    data = _undivided(_rows(table), task, plan)
    if not (origin.named or plan.distinct_people or task.person) and any(copies_among([data.train, data.test])):
        data, mended = replace(data, train=replace(data.train, persons=as_people(data.train))), [COPIES_MERGED()]
    origin = replace(
        origin,
        command=command,
        guesses=origin.guesses and table.guesses,
        conventions=table.conventions,
        spellings=table.spellings,
        notes=(*_notes(data, table), *mended),
    )
    return Counted(plan=plan, data=data, origin=origin, gate=gate, kept=kept, table=table, written=written, **running)


def new_people_from_file(options: Options, command: str = "", **running: Any) -> NewPeople:
    _check_source(options)
    plan = Plan.of_sweep(options, targeted=bool(options.target or options.dataset))
    gate, (data, origin) = Gate(plan.accept), _split_dataset(plan) if plan.dataset else _split_file(plan)
    return NewPeople(plan=plan, data=data, origin=replace(origin, command=command), gate=gate, **running)


def split_table(
    table: Table, task: Task, plan: Plan, read_test: Callable[[dict[str, Any]], Table] | None = None
) -> tuple[Splits, Origin]:
    """The rows as arrays, so that the table, which is larger, can be let go.

    `read_test` reads the held-out rows, if they have a table of their own, by the conventions that it is given.
    """
    holdout, task = plan.holdout or plan.entry.holdout or HOLDOUT, replace(task, **plan.entry.columns_as)
    test, first_conventions = read_test(table.conventions) if read_test else None, table.conventions
    task, mended = _with_person(table, task, plan, test)
    table = with_labels(table, task)
    if read_test and any(table.conventions.get("codes", {}).values()):
        test = read_test(first_conventions := table.conventions)
    rows = _rows(_typed_by_weighted_rows(table, task))
    division = divide(rows, task, test=_rows(test) if test else None, holdout=holdout, seed=plan.seed)
    # The proof lets no held-out row shape the encoder, not even by the kind that a column is given.
    table = retyped(table, division.parts[0].positions, leave=division.roles.columns)
    if read_test and table.conventions != first_conventions:
        test = read_test(table.conventions)
    data = encoded(division.read_from(_rows(table), _rows(test) if test else None))
    held_out = f"the rows of {test.source}" if test else _at_random(holdout, plan.seed, task.person is not None)
    read = {"guesses": table.guesses, "conventions": table.conventions, "notes": (*_notes(data, table, test), *mended)}
    return data, Origin(table.source, held_out=held_out, spellings=table.spellings, **read)  # type: ignore[arg-type]


def _check_source(options: Options) -> None:
    if (options.table is None) == (not options.dataset):
        raise InputError(
            f"give a TABLE or {option.dataset:NAME}, and not both. To try fairjax out, use {option.dataset:demo}."
        )
    if options.test and options.holdout:
        raise InputError(f"give {option.test} or {option.holdout}, not both.")
    if options.dataset and (options.test or options.given_for(ReadOptions)):
        raise InputError(f"{option.test} and the options for reading a table do not apply to {option.dataset}.")
    if options.test and options.labels:
        raise InputError(
            f"{option.labels} goes beside one table, so it cannot be used with {option.test}. Use {option.holdout}."
        )


def _split_dataset(plan: Plan) -> tuple[Splits, Origin]:
    assert plan.dataset is not None
    name, has_test = plan.dataset, plan.dataset in named.WITH_TEST_ROWS
    holdout = plan.holdout or (None if has_test else plan.entry.holdout)
    data = named.prepared(name, seed=plan.seed, holdout=holdout, **named.roles_given(plan), **plan.entry.columns_as)
    held_out = "the dataset's own test rows" if has_test else _at_random(holdout or HOLDOUT, plan.seed, False)
    return data, replace(_dataset_origin(name), held_out=held_out)


def _split_file(plan: Plan) -> tuple[Splits, Origin]:
    assert plan.table is not None
    task, reading, test = Task.of(plan), ReadOptions.of(plan), plan.test
    table, sha256, test_sha256 = read_table(plan.table, reading), sha256_of(plan.table), test and sha256_of(test)
    if test and test_sha256 == sha256:
        raise InputError(f"{option.test(test.name)} is the same as {table.source}. Held-out rows must be other people.")
    data, origin = split_table(table, task, plan, (lambda like: read_table(test, reading, like=like)) if test else None)
    notes = origin.notes
    if plan.labels and plan.table.suffix.lower() == ".npy" and not task.features and data.coding:
        notes += tuple(_labels_as_features(table, used=data.coding.schema.columns))
    return data, replace(origin, sha256=sha256, held_out_sha256=test_sha256 or None, notes=notes)


def _dataset_origin(name: str) -> Origin:
    return Origin(name, synthetic=name in named.SYNTHETIC, named=True)


def _labels_as_features(table: Table, used: Collection[str]) -> Iterator[Finding]:
    """Beside an embedding, a column with no role is more likely an outcome than a feature."""
    beside = table.frame.columns[len(table.conventions["layout"]["names"]) :]
    if found := [name for name in beside if name in used]:
        yield LABELS_READ(columns=listing(found))


def _with_person(table: Table, task: Task, plan: Plan, test: Table | None = None) -> tuple[Task, list[Finding]]:
    return (
        (task, []) if plan.distinct_people else with_person(_rows(table), task, plan.id, test.frame if test else None)
    )


def _notes(data: Splits, *tables: Table | None) -> tuple[Finding, ...]:
    """The reader's, on the columns that are used or are left out unasked."""
    used = data.coding.used if data.coding else ()
    return tuple(note for table in tables if table for note in notes_on(table, used, data.left_out))


def _undivided(table: Rows, task: Task, plan: Plan) -> Splits:
    """Every row is a training row. Weights keep their own units, in which an auditor will recount them."""
    try:
        data = encoded(division := undivided(table, task))
    except NothingToLearnError as error:
        raise BudgetError(f"no release is possible: {error}") from None
    if not Ledger.of(data.train, plan.criterion).closed().rows.any():
        classes = listing(filter(None, division.roles.stratum_names(plan.criterion)), 4)
        if not classes:
            raise BudgetError("no release is possible: only one group has rows with a weight above 0.")
        raise BudgetError(
            f"no release is possible: the groups are to be compared within {classes}, but none of these has rows of "
            f"two groups. Choose another {option.given} or {option.criterion}."
        )
    return replace(data, train=replace(data.train, weights=division.parts[0].rows.weights))


def _without_kept(task: Task, table: Rows, kept: Collection[str]) -> Task:
    """An id is no feature, and nor is a column that goes out as it is beside the whole table."""
    task = task.named_in(table)
    if not task.features:
        return replace(task, drop=(*task.drop, *kept))
    if not (features := tuple(name for name in task.features if name not in kept)):
        raise InputError(f"every one of {option.features} is in {option.keep}, so nothing is left to release.")
    return replace(task, features=features)


def _typed_by_weighted_rows(table: Table, task: Task) -> Table:
    """The table, with no column's kind decided by a row of weight 0."""
    if task.weight is None:
        return table
    task = task.named_in(_rows(table))
    weights = weights_of(table.frame[task.weight], table.source)
    if weights.all() or not weights.any():
        return table
    return retyped(table, weights > 0, leave=[name for name in (task.weight, task.person) if name])


def _rows(table: Table) -> Rows:
    return Rows(table.frame, table.source)


def _at_random(holdout: float, seed: int, by_person: bool) -> str:
    return f"{100 * holdout:g}% of each group's {'people' if by_person else 'rows'}, at random with seed {seed}"
