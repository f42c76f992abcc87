"""From encoded rows to a trained `Encoder`: the settings that a user does not have to choose."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from fairjax import methods
from fairjax.base import Batch, Layout, Method
from fairjax.data.scores import fit_scorer
from fairjax.errors import InputError
from fairjax.evaluation import CRITERIA, floor, strata_for
from fairjax.methods.learner import check_choice
from fairjax.training import Curve, encode, sweep
from fairjax.training.checkpoint import checkpoint_for
from fairjax.training.checks import check_counts, check_multipliers
from fairjax.workflow import placement
from fairjax.workflow.encoder import Encoder, build_method, network_input

DEFAULT_POINTS = 16
PILOT_POINTS = 6
MOST_POINTS = 10_000
NOISY = ("certified", "cfb", "cpf", "vib", "beta-vae", "ppvae", "vfae")


@dataclass(frozen=True)
class Plan:
    """What to train. None leaves a setting to fairjax; without `use_target` a known target is only scored."""

    method: str = "certified"
    criterion: str = "parity"
    max_gap: float | None = None
    confidence: float = 0.95
    multipliers: Sequence[float] | None = None
    points: int | None = None
    repeats: int = 1
    dim: int | None = None
    epochs: int | None = None
    seed: int = 0
    use_target: bool = True

    def __post_init__(self) -> None:
        check_choice("method", self.method, tuple(methods.NAMES))
        check_choice("criterion", self.criterion, CRITERIA)
        optional = {"points": self.points, "dim": self.dim, "epochs": self.epochs}
        check_counts(repeats=self.repeats, **{name: count for name, count in optional.items() if count is not None})
        if self.max_gap is not None and not (isinstance(self.max_gap, Real) and 0 < self.max_gap <= 1):
            raise InputError(f"the largest gap must be above 0 and at most 1 (five points is 0.05), not {self.max_gap}")
        if not (isinstance(self.confidence, Real) and 0 < self.confidence < 1):
            raise InputError(f"the confidence must lie between 0 and 1, such as 0.95, not {self.confidence}")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**32:
            raise InputError(f"the seed must be a whole number from 0 to {2**32 - 1}, not {self.seed!r}")
        if self.multipliers is not None:
            check_multipliers(self.multipliers)
            if self.points is not None:
                raise InputError("give either the multipliers or a number of points, not both")
        if self.size > MOST_POINTS:
            raise InputError(f"{self.size:,} points are more than the limit of {MOST_POINTS:,}")

    @property
    def size(self) -> int:
        """The number of points, over which δ is divided."""
        if self.multipliers is not None:
            return len(self.multipliers) * self.repeats
        return (self.points or (1 if self.method == "mlp" else DEFAULT_POINTS)) * self.repeats


class Schedule(NamedTuple):
    batch_size: int
    epochs: int


def fit(
    plan: Plan,
    layout: Layout | None,
    train: Batch,
    validation: Batch,
    held_out_groups: np.ndarray,
    held_out_strata: np.ndarray | None,
    *,
    checkpoint: Path | None = None,
    resume: bool = False,
    progress: bool = False,
) -> tuple[Encoder, Batch]:
    """The encoder, and the training rows as its network saw them.

    Of the held-out rows only the sizes of their groups are used, for the floor. `checkpoint` is a folder.
    """
    if checkpoint is not None:
        _open_checkpoints(checkpoint, plan, train, validation, resume)
    target = train.t
    if not plan.use_target:
        train, validation = train._replace(t=None), validation._replace(t=None)
    options: dict[str, Any] = {} if plan.dim is None else {"dim": int(plan.dim)}
    strata, scorer = strata_for(plan.criterion, train.t), None
    if plan.method == "certified":
        options |= {"criterion": plan.criterion, "hidden": [32], "pieces": 16}
        if train.t is not None and layout is not None:
            options["pieces"] = 0
            scorer, scores = fit_scorer(train, layout, strata, plan.seed)
            train = train._replace(x=network_input(scores))
            validation = validation._replace(x=network_input(scorer.score(validation.x)))
    method = build_method(plan.method, options, None if scorer else layout)
    schedule = _schedule(plan, len(train.x), scored=scorer is not None)

    def run(multipliers: Any, stage: str, repeats: int) -> Curve:
        return sweep(
            method,
            train,
            multipliers,
            jax.random.key(plan.seed),
            validation=None if scorer else validation,  # a few scores cannot be overfitted, so the last epoch is best
            batch_size=schedule.batch_size,
            epochs=schedule.epochs,
            repeats=repeats,
            progress_bar=progress and f"{plan.method} {stage}",
            checkpoint=checkpoint and checkpoint / stage,
            resume=resume and checkpoint is not None,
        )

    count = plan.size // plan.repeats
    multipliers: Any = plan.multipliers
    if multipliers is None:
        multipliers = placement.default_multipliers(method.multipliers, count)
        if plan.method in NOISY and layout is not None:
            # The default method trains faster than it compiles, and a pilot of the same size shares the program.
            pilots = count if plan.method == "certified" and 4 <= count <= 32 else PILOT_POINTS
            pilot = run(placement.default_multipliers(method.multipliers, pilots), "pilot", 1)
            lowest = floor(held_out_groups, (1 - plan.confidence) / plan.size, held_out_strata)
            multipliers = _placed(plan, method, pilot, validation, lowest)
    return Encoder(plan.method, options, layout, scorer, run(multipliers, "curve", plan.repeats)), train._replace(
        t=target
    )


def _schedule(plan: Plan, rows: int, scored: bool) -> Schedule:
    """About the same number of steps whatever the size of the table: the papers' 150 epochs of Adult are 4,650."""
    if plan.method == "certified":
        size, steps, most = 2048 if scored else 1024, 1000, 500
        if plan.epochs:  # a few passes over a small table are too few steps, unless the batches shrink
            size = int(np.clip(2 ** int(math.log2(max(rows * plan.epochs // 400, 1))), 128, size))
    else:
        size, steps, most = int(np.clip(2 ** int(math.log2(max(rows // 24, 1))), 64, 1024)), 4650, 150
    return Schedule(size, plan.epochs or int(np.clip(math.ceil(steps / max(rows // size, 1)), 2, most)))


def _open_checkpoints(folder: Path, plan: Plan, train: Batch, validation: Batch, resume: bool) -> None:
    """Refuse to go on from another plan's work. A fresh start clears that work, so that it cannot be mixed in later."""
    settings = checkpoint_for(folder / "settings", data=(train, validation), **asdict(plan))
    if resume and settings.read() is not None:
        return
    if jax.process_index() == 0:
        for stage in ("pilot", "curve"):
            (folder / stage).unlink(missing_ok=True)
    settings.write()


def _placed(plan: Plan, method: Method, pilot: Curve, validation: Batch, lowest: float) -> np.ndarray:
    rows = validation.take(slice(None, None, -(-len(validation.x) // placement.MOST_ROWS)))
    groups, strata = rows.s.argmax(axis=1), strata_for(plan.criterion, rows.t)
    leakage = np.where(pilot.diverged, np.nan, placement.leakages(*encode(method, pilot, rows), groups, strata))
    # The floor at δ = e⁻¹ is √2 standard errors of a gap between even rates.
    noise = floor(groups, math.exp(-1), strata) / math.sqrt(2) if np.ptp(groups) else 1.0
    room = None if plan.max_gap is None else plan.max_gap - lowest
    return placement.place(method.multipliers, leakage, plan.size // plan.repeats, room, noise)
