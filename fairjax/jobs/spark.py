"""`release_spark`: the whole-table release of a Spark DataFrame, part by part."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fairjax.encoders.plan import Plan
from fairjax.errors import BudgetError, InputError
from fairjax.jobs.loading import counted
from fairjax.jobs.pipeline import run_pipeline
from fairjax.messages import listing, spelling
from fairjax.options import Options
from fairjax.tables.frames import in_python, table_with_roles
from fairjax.tables.origin import Origin

PART, GROUP = "_fairjax_part", "_fairjax_group"


class ReleasedSpark(NamedTuple):
    """The released Spark DataFrame, and the gap that Spark counted on it."""

    table: Any
    gap: float


def release_spark(
    frame: Any,
    *,
    sensitive: str | Sequence[str],
    max_gap: float,
    keep: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    min_cell: int | None = None,
    part_rows: int = 500_000,
) -> ReleasedSpark:
    """Release a Spark DataFrame whole, in parts that each fit one executor, and count the gap of their union.

    Each group's rows are dealt round the parts, and each part is released as by `release_table`. The union's gap is at
    most that of the parts' own sizes plus the largest within a part, so the parts get what is left of `max_gap`.
    The rows come back in no order, as a local checkpoint, so that those which were counted are those which are written.

    Args:
        frame: one row for each person. It needs Spark 4, and fairjax on every executor.
        sensitive: the columns whose values, combined, are the groups.
        max_gap: the largest gap that any model of the released rows may have.
        keep: copy these columns into the output, unchanged.
        categorical: numbers that are codes for categories.
        min_cell: the fewest people who share a row: 10 unless given.
        part_rows: about how many rows are released together.

    Returns:
        A pair: the released Spark DataFrame as `table`, and the `gap` that Spark counted on it.
    """
    from pyspark.sql import Window
    from pyspark.sql import functions as sql

    asked = Options(sensitive=sensitive, max_gap=max_gap, keep=keep, categorical=categorical, min_cell=min_cell)  # type: ignore[arg-type]
    plan = Plan.of_release(replace(asked, shuffle=True), targeted=False)
    if absent := [name for name in (*plan.sensitive, *plan.keep, *plan.categorical) if name not in frame.columns]:
        raise InputError(f"the table has no column {listing(absent)}. Its columns are {listing(frame.columns, 15)}.")
    if part_rows < 1:
        raise InputError(f"part_rows must be a number of rows, not {part_rows!r}.")
    names = {f"c{at}": name for at, name in enumerate(frame.columns)}  # Spark would read a dot in a name as a path
    frame, parts = frame.toDF(*names), max(1, -(-frame.count() // part_rows))
    labels = [key for key, name in names.items() if name in plan.sensitive]
    group = sql.when(~sql.array_contains(sql.array(*map(sql.isnull, labels)), True), sql.to_json(sql.struct(*labels)))
    frame = frame.withColumns({GROUP: group, PART: sql.spark_partition_id()})
    turn = sql.row_number().over(Window.partitionBy(PART, GROUP).orderBy(sql.rand()))
    dealt = frame.withColumn(PART, sql.pmod(turn + sql.hash(PART, GROUP).cast("long"), parts)).localCheckpoint()
    if (left := max_gap - _gap(dealt, [PART])) < max_gap / 2:
        raise BudgetError("no release is possible: a group is too small to be in every part evenly. Raise part_rows.")

    features = [key for key, name in names.items() if name not in (*plan.sensitive, *plan.keep)]
    kept = [key for key, name in names.items() if name in plan.keep]
    shape, plan = dealt.select(*features, *kept, GROUP).schema.toNullable(), replace(plan, max_gap=left)
    union = dealt.groupBy(PART).applyInArrow(lambda part: _released(part, plan, names, features, kept), shape)
    if (gap := _gap(union := union.localCheckpoint(), features)) > max_gap:
        raise BudgetError(f"no release is possible: the parts together have a gap of {gap:.4f}. Raise part_rows.")
    return ReleasedSpark(union.drop(GROUP).toDF(*(names[key] for key in (*features, *kept))), gap)


def _released(part: pa.Table, plan: Plan, names: dict[str, str], features: list[str], kept: list[str]) -> pa.Table:
    """One part, in random order. A column that stays out, such as one of names, is empty."""
    part = part.take(np.random.default_rng().permutation(len(part)))
    with spelling(in_python):
        table, task, written = table_with_roles(part.select([*names]).rename_columns([*names.values()]), plan)
        shown = run_pipeline(counted(table, task, plan, Origin(table.source), written.__getitem__)).outputs()
    columns = {key: shown.get(name, [None] * len(part)) for key, name in zip(names, written, strict=True)}
    typed = {key: pa.array(columns[key], from_pandas=True).cast(part[key].type) for key in features}
    return pa.table(typed | {key: part[key] for key in (*kept, GROUP)})


def _gap(frame: Any, columns: Sequence[str]) -> float:
    """The largest total variation between two groups' shares of the distinct rows of these columns."""
    from pyspark.sql import functions as sql

    frame = frame.where(frame[GROUP].isNotNull())
    sizes = dict(frame.groupBy(GROUP).count().collect())
    shares = [
        (sql.count_if(frame[GROUP] == name) / size).alias(f"{GROUP}{i}") for i, (name, size) in enumerate(sizes.items())
    ]
    if len(shares) < 2:
        raise InputError("the table has fewer than two groups.")
    rows = frame.groupBy(*columns).agg(*shares)
    pairs = combinations([rows[f"{GROUP}{i}"] for i in range(len(shares))], 2)
    return max(rows.agg(*(sql.sum(sql.abs(a - b)) / 2 for a, b in pairs)).first())
