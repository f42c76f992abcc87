"""A trained model: all that a later release needs."""

import os
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from flax import serialization

import fairjax
from fairjax.base import Method
from fairjax.certificate.outputs import Output, output_of
from fairjax.certificate.walk import Budget
from fairjax.columns.coding import Coding, Inputs
from fairjax.columns.fast_path import FastPath
from fairjax.encoder import model_file
from fairjax.encoder.fitted import Encoder
from fairjax.errors import BudgetError, InputError
from fairjax.evaluation.choice import choose
from fairjax.evaluation.claim import Claim
from fairjax.evaluation.verdict import no_point
from fairjax.files import atomic_write
from fairjax.messages import Kind, Note, listing, option
from fairjax.methods.catalogue import CATALOGUE
from fairjax.sample import Sample

NOT_INDEPENDENT = "the rows behind the bound were not independent people"
PLAIN_FIELDS = ("plan", "dim", "held_out", "origin", "conventions", "profile", "notes", "settings", "exact_keys")


@dataclass(frozen=True, eq=False)
class Model:
    """It holds a secret and facts about the training rows, so it stays with the owner.

    Attributes:
        encoder: every point of the curve.
        coding: how a table becomes the encoder's input; None for images.
        table: curve.csv.
        plan: the fields of the sweep's `Plan`.
        dim: how many numbers a row's representation has.
        inputs: the columns that an array without names must have.
        held_out: each group's name, and its number of rows that the statement rests on.
        origin: the `source` of the training rows, its `sha256` if it was a file, whether it is `synthetic`, and
            the `held_out_sha256` of the held-out rows' own file, which a model may lack.
        conventions: how that source was read, so that later ones are read alike.
        profile: what the training rows looked like, to notice drift.
        notes: whatever voids or narrows the bound, in words for a recipient. Every release repeats them.
        settings: the parameters of the FairEncoder that fitted it, beyond the plan.
        exact_keys: whether noise is keyed on ids and numbers exactly as they are written, as in the first format.
        digest: for a count, the `rows_digest` of the table that was released, to know it again.
        secret: the key of the noise in releases with ids.
    """

    encoder: Encoder
    coding: Coding | None
    table: pd.DataFrame
    plan: dict[str, Any]
    dim: int
    inputs: Inputs
    held_out: dict[str, int]
    origin: dict[str, Any]
    conventions: dict[str, Any]
    profile: list[dict[str, Any]]
    notes: list[dict[str, Any]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    exact_keys: bool = False
    digest: int | None = None
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)

    @property
    def budget(self) -> Budget:
        return Budget(self.plan["max_gap"], self.plan["min_ratio"])

    @cached_property
    def points(self) -> list[dict[str, Any]]:
        """The table's rows."""
        return self.table.to_dict("records")

    @property
    def columns(self) -> Coding:
        """The coding, for a job that reads a table."""
        if self.coding is None:
            raise InputError("this model was trained on images, so it cannot read a table.")
        return self.coding

    @property
    def columns_read(self) -> tuple[str, ...]:
        """The columns that a release is computed from."""
        roles = self.columns.roles
        told = [
            *(roles.groups.columns if self.encoder.needs_group else ()),
            *([roles.given.spec.column] if roles.given else ()),
        ]
        return tuple(dict.fromkeys((*self.columns.schema.columns, *told)))

    @cached_property
    def fast_path(self) -> FastPath:
        return FastPath(self.columns, self.inputs, self.conventions, rounded=not self.exact_keys)

    @property
    def in_input_units(self) -> bool:
        return self.encoder.own is None and CATALOGUE[self.encoder.name].in_input_units

    @property
    def lasting_notes(self) -> list[Note]:
        return [Kind.for_all(note["kind"], "{words}", voids=note["voids"])(words=note["words"]) for note in self.notes]

    @property
    def void(self) -> bool:
        return any(note["voids"] for note in self.notes)

    def claim(self, point: int) -> Claim:
        roles, encoder = self.coding and self.coding.roles, self.encoder
        return Claim.of(
            self.points[point],
            list(self.held_out),
            obstacle=NOT_INDEPENDENT if self.void else "",
            given=roles and roles.given and roles.given.spec.column,
            group_use="read" if encoder.needs_group else "estimated" if encoder.estimates_group else "none",
            by_person=bool(roles and roles.person),
            weighted=bool(roles and roles.weight),
        )

    def rows_of(self, frame: pd.DataFrame, source: str, x: np.ndarray | None = None) -> Sample:
        """A table as the encoder takes it: without the target, and without the group unless the method reads it.

        `x` is its features, if they are encoded already.
        """
        roles = self.columns.roles
        x = self.columns.schema.encode(frame, source, rounded=not self.exact_keys) if x is None else x
        groups = roles.groups.codes(frame, source) if self.encoder.needs_group else np.full(len(x), -1)
        if self.encoder.needs_group and self.encoder.view is None and (groups < 0).any():
            raise InputError(
                f"this model's method reads the group, but {listing(roles.groups.columns)} is missing or unknown in "
                f"{(groups < 0).sum():,} rows of {source}. Fill it in, or leave those rows out."
            )
        return Sample(x, groups, len(self.held_out), given=roles.given_in(frame, source))

    def output(self, rows: Sample, point: int, source: str) -> Output:
        """What one point gives for these rows, before any noise."""
        values, sigmas = self.encoder.outputs(self.encoder.inputs(rows), point)
        if not np.isfinite(values).all():
            raise InputError(
                f"point {point} gives no finite output for some rows of {source}. Look for extreme values."
            )
        levels = self.points[point]["levels"]
        return output_of(values[0], sigmas[0], int(levels) if levels > 0 else 0)

    def select(self, point: int | None = None, max_gap: float | None = None) -> int:
        """The given point, or the best within `max_gap`, or else the one that the sweep chose."""
        if point is not None and max_gap is not None:
            raise InputError(f"give {option.point} or {option.max_gap}, not both.")
        if point is not None:
            return self._checked(point)
        if max_gap is not None and not 0 < max_gap <= 1:
            raise InputError(f"{option.max_gap} is a share above 0 and at most 1, such as 0.05, but got {max_gap:g}.")
        chosen = [row["point"] for row in self.points if row["chosen"]]
        if max_gap is None and chosen:
            return int(chosen[0])
        if budget := self.budget if max_gap is None else Budget(max_gap):
            if (best := choose(self.table, *budget)) is None:
                raise BudgetError(no_point(self.table, budget), self.table)
            return best
        finite = self.table[self.table["status"] != "diverged"]
        if finite.empty:
            raise InputError(no_point(self.table, budget))
        return int(finite.sort_values("validation_utility", ascending=False, kind="stable")["point"].iloc[0])

    def _checked(self, point: int) -> int:
        if not isinstance(point, int | np.integer) or not 0 <= point < len(self.points):
            raise InputError(f"the model has no point {point}: its points are 0 to {len(self.points) - 1}.")
        if self.points[point]["status"] == "diverged":
            raise InputError(f"point {point} diverged in training and cannot be used. Choose another from curve.csv.")
        return int(point)

    def same_encoder(self, other: "Model") -> bool:
        """Whether both give every row the same mean at every point."""
        mine, theirs = (
            serialization.msgpack_serialize([model.encoder.to_dict(), model.coding and model.coding.schema.to_dict()])
            for model in (self, other)
        )
        return mine == theirs

    def to_bytes(self) -> bytes:
        facts = {
            "fairjax": fairjax.__version__,
            "coding": self.coding and self.coding.to_dict(),
            "inputs": self.inputs._asdict(),
            "table": {name: [str(column.dtype), column.tolist()] for name, column in self.table.items()},
            "digest": self.digest,
            **{name: getattr(self, name) for name in PLAIN_FIELDS},
        }
        return model_file.pack(self.encoder.to_dict(), facts, self.secret)

    @classmethod
    def from_bytes(cls, raw: bytes, source: str = "the saved model", method: Method | None = None) -> "Model":
        """`method` is for a model that was trained with a user's own."""
        try:
            encoder, facts, secret = model_file.unpack(raw, source)
            return cls(
                encoder=Encoder.from_dict(encoder, method),
                coding=facts["coding"] and Coding.from_dict(facts["coding"]),
                table=pd.DataFrame({name: pd.Series(v, dtype=kind) for name, (kind, v) in facts["table"].items()}),
                inputs=Inputs(tuple(facts["inputs"]["names"]), facts["inputs"]["named"]),
                secret=secret,
                digest=facts.get("digest"),
                **{name: facts[name] for name in PLAIN_FIELDS},
            )
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{source} holds a model that fairjax {fairjax.__version__} cannot use ({error!r}). "
                "Upgrade fairjax, or run the sweep again."
            ) from error

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        """Pickle the file's bytes, since a built-in method's closures cannot be pickled."""
        return Model.from_bytes, (self.to_bytes(), "the pickled model", self.encoder.own)

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            with atomic_write(path, private=True) as file:
                file.write(self.to_bytes())
        except OSError as error:
            raise InputError(f"cannot write the model file {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | os.PathLike[str], method: Method | None = None) -> "Model":
        path = model_file.model_path(path)
        return cls.from_bytes(model_file.read_bytes(path), str(path), method)


def lasting(notes: list[Note]) -> list[dict[str, Any]]:
    """Those of a run's notes that concern a recipient, in the form that a model keeps."""
    return [{"kind": note.kind.name, "words": note.public, "voids": note.kind.voids} for note in notes if note.public]
