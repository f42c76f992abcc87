"""`fairjax sweep` and `fairjax release`: the commands that train."""

import hashlib
import io
import shlex
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax

from fairjax import report
from fairjax.cli.options import given, read_options
from fairjax.cli.printing import say, tell
from fairjax.cli.summary import print_result
from fairjax.columns.roles import Rows, Task
from fairjax.columns.values import name_in
from fairjax.datasets import named
from fairjax.datasets.downloads import sha256_of
from fairjax.encoder.plan import Plan
from fairjax.errors import BudgetError, InputError
from fairjax.messages import Kind, Note, count, listing
from fairjax.reading import ReadOptions, Table, notes_on, read_table
from fairjax.release import certificate_file, folder
from fairjax.release.csv_file import write_csv
from fairjax.release.writing import write_chunks
from fairjax.workflow import release as releasing
from fairjax.workflow import sweep as sweeping
from fairjax.workflow.loading import Loaded, at_random, load_tables
from fairjax.workflow.result import Result
from fairjax.workflow.summary import summarise
from fairjax.workflow.swept import Origin, Swept

LABELS_READ = Kind(
    "labels-read",
    "The encoder reads {columns} of the labels as well as the array, so a release will need {option.labels}. "
    "To encode the array alone, use {option.drop}.",
)


def sweep(arguments: Namespace) -> None:
    _check(arguments, folder.RESULTS)
    loaded = (_named if arguments.dataset else _from_file)(arguments)
    swept = sweeping.sweep(
        *loaded._replace(origin=_with_command(loaded.origin, arguments)),
        guard=not arguments.dataset,
        distinct_people=arguments.distinct_people,
        proceed=lambda: _writes_results(arguments, loaded.plan.size),
        checkpoint=arguments.out / folder.CHECKPOINTS,
        resume=arguments.resume,
        progress=sys.stderr.isatty(),
    )
    if swept is None:
        return
    result = summarise(swept)
    _write(arguments.out, result, _files(arguments.out, swept, result))
    if result.outcome == "unmet":
        raise BudgetError(result.verdict[0], result.table)


def release(arguments: Namespace) -> None:
    _check(arguments, (*folder.RESULTS, *folder.RELEASE))
    plan, name = Plan("levels", **given(arguments, Plan)), folder.RELEASE[0]
    if arguments.dataset:
        frame, task = named.whole(arguments.dataset, **given(arguments, Task))
        table, origin = Table(frame, arguments.dataset, copies=frame), _dataset_origin(arguments.dataset)
    else:
        task, table = _task(arguments), read_table(arguments.table, read_options(arguments), copy=arguments.keep)
        origin = Origin(table.source, sha256_of(arguments.table), guesses=table.guesses, conventions=table.conventions)
    kept = table.copies[list(dict.fromkeys(name_in(table.frame, column, table.source) for column in arguments.keep))]
    swept, released, watch = releasing.release(
        *(
            Rows(table.frame, table.source),
            task,
            plan,
            _with_command(origin, arguments),
            kept,
            partial(notes_on, table),
        ),
        shuffle=arguments.shuffle,
        guard=not arguments.dataset,
        distinct_people=arguments.distinct_people,
        progress=sys.stderr.isatty(),
    )
    if released is None or watch is None:
        raise releasing.refusal(swept)
    result, written = summarise(swept), io.BytesIO()
    files = _files(arguments.out, swept, result)
    certificate = certificate_file.certificate(
        watch,
        swept.alerts.told,
        release=write_chunks([released], written, name)
        | {"kept": list(kept), "noise": "none", "shuffled": arguments.shuffle},
        input={"file": origin.source, "sha256": origin.sha256},
        model={"file": folder.MODEL, "sha256": hashlib.sha256(files[folder.MODEL]).hexdigest()},
    )
    files |= zip(folder.RELEASE, (written.getvalue(), certificate_file.to_bytes(certificate)), strict=True)
    _write(arguments.out, result, files)
    say(f"Hand over {name} and its certificate. It has {listing(released)} for {count(len(released), 'row')}.")


def _check(arguments: Namespace, results: Collection[str]) -> None:
    test, holdout = getattr(arguments, "test", None), getattr(arguments, "holdout", None)
    if (arguments.table is None) == (not arguments.dataset):
        raise InputError("give a TABLE or --dataset NAME, and not both. To try fairjax out, use --dataset demo.")
    if test and holdout is not None:
        raise InputError("give --test or --holdout, not both.")
    if arguments.dataset and (test or read_options(arguments) != ReadOptions()):
        raise InputError("--test and the options for reading a table do not apply to --dataset.")
    if test and arguments.labels:
        raise InputError("--labels goes beside one table, so it cannot be used with --test. Use --holdout.")
    folder.check_writable(arguments.out)
    folder.refuse_to_overwrite([arguments.out / name for name in results], (arguments.table, test, arguments.labels))


def _task(arguments: Namespace) -> Task:
    return Task(**{"sensitive": (), **given(arguments, Task)})


def _plan(arguments: Namespace) -> Plan:
    return Plan(**given(arguments, Plan), use_target=not arguments.no_target)


def _with_command(origin: Origin, arguments: Namespace) -> Origin:
    return replace(origin, command=shlex.join(["fairjax", *(word for word in arguments.argv if word != "--resume")]))


def _dataset_origin(name: str, held_out: str = "") -> Origin:
    return Origin(name, held_out=held_out, synthetic=name in named.SYNTHETIC)


def _named(arguments: Namespace) -> Loaded:
    name, plan, holdout = arguments.dataset, _plan(arguments), arguments.holdout
    if holdout is None and name not in named.WITH_TEST_ROWS:
        holdout = plan.entry.holdout
    roles = given(arguments, Task) | ({"all_numbers": True} if plan.entry.in_input_units else {})
    held_out = "the dataset's own test rows" if name in named.WITH_TEST_ROWS else at_random(holdout, plan.seed)
    return Loaded(
        named.prepared(name, seed=plan.seed, holdout=holdout, **roles), plan, _dataset_origin(name, held_out), []
    )


def _from_file(arguments: Namespace) -> Loaded:
    plan, task, options = _plan(arguments), _task(arguments), read_options(arguments)
    table, sha256 = read_table(arguments.table, options), sha256_of(arguments.table)
    test, test_sha256 = arguments.test, arguments.test and sha256_of(arguments.test)
    if test_sha256 == sha256:
        raise InputError(f"--test {test.name} is the same as {table.source}. Held-out rows must be other people.")
    loaded = load_tables(
        table, task, plan, test and (lambda like: read_table(test, options, like=like)), arguments.holdout
    )
    if arguments.labels and arguments.table.suffix.lower() == ".npy" and not task.features and loaded.data.coding:
        loaded.notes.extend(_labels_as_features(table, used=loaded.data.coding.schema.columns))
    return loaded._replace(origin=replace(loaded.origin, sha256=sha256, held_out_sha256=test_sha256))


def _labels_as_features(table: Table, used: Collection[str]) -> Iterator[Note]:
    """Beside an embedding, a column with no role is more likely an outcome than a feature."""
    beside = table.frame.columns[len(table.conventions["layout"]["names"]) :]
    if found := [name for name in beside if name in used]:
        yield LABELS_READ(columns=listing(found))


def _writes_results(arguments: Namespace, points: int) -> bool:
    """Every process has the whole curve now. The others leave, so that none times out waiting for the first."""
    first = jax.process_index() == 0
    if arguments.distributed:
        jax.distributed.shutdown()
    if first:
        tell(f"Attacking and certifying {count(points, 'point')}.")
    return first


def _files(out: Path, swept: Swept, result: Result) -> dict[str, bytes]:
    curve = io.BytesIO()
    write_csv(result.table, curve)
    page = report.render(result).encode(errors="replace")
    contents = (curve.getvalue(), report.png(result.table), page, folder.model_bytes(out, swept.model))
    return dict(zip(folder.RESULTS, contents, strict=True))


def _write(out: Path, result: Result, files: dict[str, bytes]) -> None:
    kept = folder.write_results(out, files)
    print_result(result)
    say("", f"Wrote {', '.join(files)} to {out}. Keep {folder.MODEL} to yourself.")
    if kept:
        say(f"The folder held another model, which earlier releases may depend on. It is now in {kept}.")
