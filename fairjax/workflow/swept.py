"""What `sweep` and `release` share: judging a trained encoder, and making the model that is stored."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fairjax.certificate.walk import Budget
from fairjax.checks import guards
from fairjax.checks.drift import profile_of
from fairjax.checks.points import curve_notes
from fairjax.columns.coding import Inputs
from fairjax.columns.preparing import Splits
from fairjax.encoder.fitted import Encoder
from fairjax.encoder.model import Model, lasting
from fairjax.encoder.plan import Plan
from fairjax.evaluation.assessment import Assessment, Points
from fairjax.evaluation.auditing import Audit
from fairjax.evaluation.bounds import COUNTED, Rules
from fairjax.messages import Alerts
from fairjax.sample import Sample


@dataclass(frozen=True)
class Origin:
    """Where the rows came from.

    Attributes:
        source: the file's name without its folder, or the dataset's name.
        sha256: the file's checksum; None for a named dataset or rows in memory.
        held_out: which rows were held out, in words.
        synthetic: whether the rows are generated, which a report must say.
        guesses: how the file was read, topic by topic; empty for a named dataset.
        command: the shell command that repeats the run; empty if it was run from Python.
        held_out_sha256: the checksum of the held-out rows' file, if they had their own.
        conventions: how the source was read, so that later ones are read alike.
    """

    source: str
    sha256: str | None = None
    held_out: str = ""
    synthetic: bool = False
    guesses: dict[str, str] = field(default_factory=dict)
    command: str = ""
    held_out_sha256: str | None = None
    conventions: dict[str, Any] = field(default_factory=dict)


class Swept(NamedTuple):
    """A judged curve. `raw` is what the raw columns do; None for images."""

    data: Splits
    origin: Origin
    alerts: Alerts
    assessment: Assessment
    raw: Audit | None
    model: Model


def rules_of(plan: Plan, basis: str, levels: int = 0) -> Rules:
    budget = Budget(plan.max_gap, plan.min_ratio)
    return Rules(plan.criterion, plan.confidence, budget, plan.seed, plan.use_target, levels, basis)


def points_of(encoder: Encoder) -> Points:
    return Points(
        encoder.name, encoder.curve, encoder.outputs, lambda part: encoder.terms(part.rows), encoder.needs_group
    )


def model_of(data: Splits, plan: Plan, origin: Origin, alerts: Alerts, encoder: Encoder, found: Assessment) -> Model:
    """The notes so far go into it, unless its statement is a count, which rests on no assumption."""
    coding, counted = data.coding, (found.table["basis"] == COUNTED).any()
    model = Model(
        encoder=encoder,
        coding=coding,
        table=found.table,
        plan=plan.to_dict(),
        dim=max((detail.dim for detail in found.details if detail), default=0),
        inputs=Inputs(coding.schema.columns if coding else ()),
        held_out=dict(zip(data.groups, group_sizes(found.test.rows), strict=True)),
        origin={name: getattr(origin, name) for name in ("source", "sha256", "synthetic", "held_out_sha256")},
        conventions=origin.conventions,
        profile=profile_of(coding.schema, guards.sample_of(data.train).x) if coding else [],
        notes=[] if counted else lasting(alerts.told),
    )
    alerts.tell(curve_notes(model))
    return model


def group_sizes(rows: Sample) -> list[int]:
    return np.bincount(rows.groups + 1, minlength=rows.group_count + 1)[1:].tolist()
