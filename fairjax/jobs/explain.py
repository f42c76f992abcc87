"""`explain`: which columns drive a model's output, and which give the group away. It is for the owner alone."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax.checks.explanation import explain_columns, row_reasons, strongest_reasons, typical_rows
from fairjax.checks.gate import Gate
from fairjax.encoders.levels.standing import standing
from fairjax.encoders.model import Model
from fairjax.encoders.scorecard.card import points_of_rows
from fairjax.files import atomic_write
from fairjax.messages import Kind, count, listing
from fairjax.output.writing import write_chunks
from fairjax.sample import Outcome, Sample, evenly_drawn
from fairjax.tables.favourable import reversed_reasons
from fairjax.tables.reading import Table, notes_on
from fairjax.tables.schema import Feature, Schema
from fairjax.tables.specs import Classes
from fairjax.tables.values import absent_columns

CHUNK_ROWS = 20_000
FEWEST_ROWS = 30  # that influence is measured on
FEW_ROWS = Kind("few-rows", "{source} has only {rows}, so influence is measured on typical values from training.")
NO_GROUPS = Kind("no-groups", "{source} lacks {columns}, so nothing is said about which columns give the group away.")


class Explained:
    """One point as a function of a table's columns. What the encoder is told outright counts as further columns.

    Attributes:
        x, typical: the table's rows, and made-up rows with the values that were typical in training.
        ranked: for each output, whether it is levels of which the higher is the better.
    """

    def __init__(self, model: Model, point: int, table: Table) -> None:
        self._model, self._point, self._source = model, point, table.source
        coding, self._read = model.columns, model.rows_of(table.frame, table.source)
        roles, features, columns = coding.roles, list(coding.schema.features), [self._read.x]
        typical = [typical_rows(coding.schema, model.profile)]
        if model.encoder.needs_group:
            features.append(Feature(" & ".join(roles.groups.columns), "category", 0.0, 1.0, roles.groups.names))
            columns.append(self._read.groups[:, None])
            typical.append(evenly_drawn(np.array(list(model.held_out.values())), len(typical[0]))[:, None])
        if roles.given and self._read.given:
            features.append(Feature(roles.given.spec.column, "category", 0.0, 1.0, roles.given.names))
            columns.append(self._read.given.codes[:, None])
            typical.append(_classes_of(typical[0], coding.schema, roles.given)[:, None])
        self.schema, self.x = Schema(tuple(features)), np.hstack(columns, dtype=np.float32)
        self.typical = np.hstack(typical, dtype=np.float32)
        rule = model.encoder.rule
        targets = rule.options.get("targets") if rule.levels else None
        self.ranked = [classes <= 2 for classes in targets] if targets else [False] * model.dim

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._model.output(self._rows(x), self._point, self._source).values.astype(np.float64)

    def unrounded(self, x: np.ndarray) -> np.ndarray:
        """With the score behind each ranked output in its place, since one column alone seldom changes a level."""
        if not any(self.ranked):
            return self(x)
        encoder = self._model.encoder
        scores = standing(encoder.rule, self._point, encoder.inputs(self._rows(x)))
        return scores if all(self.ranked) else np.where(self.ranked, scores, self(x))

    def _rows(self, x: np.ndarray) -> Sample:
        read, width = self._read, self._read.x.shape[1]
        groups = x[:, width].astype(np.intp) if self._model.encoder.needs_group else np.full(len(x), -1)
        given = read.given and Outcome.of_codes(x[:, -1], read.given.classes)
        return replace(read, x=x[:, :width], groups=groups, given=given)


def _classes_of(x: np.ndarray, schema: Schema, given: Classes) -> np.ndarray:
    """Those of the rows' own values, if the given column is a feature too, and else each class in turn."""
    if given.spec.column in schema.columns:
        return given.codes(schema.decode(x), "the training rows")
    return np.arange(len(x)) % len(given.names)


def explain(
    model: Model, table: Table, point: int | None = None, out: Path | None = None, accept: Iterable[str] = ()
) -> dict[str, Any]:
    """Each column's `influence` and `proxy`, JSON-safe. With `out`, each row's main reasons are written there."""
    point, gate, groups = model.select(point), Gate(accept), model.columns.groups
    output, absent = Explained(model, point, table), absent_columns(table.frame, groups.columns)
    gate.check(
        (
            *notes_on(table, model.columns_read),
            *([NO_GROUPS(source=table.source, columns=listing(absent))] if absent else []),
        )
    )
    if out and model.encoder.rule.levels:
        gate.check(reversed_reasons(model.columns.roles.targets, model.options.positive))
    codes = np.full(len(output.x), -1) if absent else groups.codes(table.frame, table.source)
    if few := len(output.x) < FEWEST_ROWS:
        gate.check([FEW_ROWS(source=table.source, rows=count(len(output.x), "row"))])
    rows = Sample(output.x, codes, len(model.held_out))
    effects = explain_columns(output.schema, rows, output, output.typical if few else None)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=out.parent) as draft:
            write_chunks(_reasons(output, model, point), draft, out.name)
            with atomic_write(out, private=True) as file:
                shutil.copyfileobj(draft, file)
    columns = [{"name": effect.name, "influence": effect.influence, "proxy": effect.proxy} for effect in effects]
    return {"columns": columns, "point": point, "reads_group": model.encoder.needs_group, "warnings": gate.words}


def _reasons(output: Explained, model: Model, point: int) -> Iterator[pd.DataFrame]:
    """A scorecard's are exact: a column's effect is its points, if they are negative."""
    card = model.card(point)
    for start in range(0, len(output.x), CHUNK_ROWS):
        x = output.x[start : start + CHUNK_ROWS]
        if card:
            names, points = [part.column for part in card.characteristics], points_of_rows(model.encoder, point, x)
            yield strongest_reasons(names, points[:, None, :].clip(max=0)).assign(points=points.sum(axis=1))
        else:
            yield row_reasons(output.schema, x, output.typical, output.unrounded, output.ranked)
