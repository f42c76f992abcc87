"""A trained curve together with all that is needed to run it on new rows, in a form that can be stored."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from fairjax.base import Batch, Layout, Method
from fairjax.encoder.training_rows import described, resampled
from fairjax.encoder.view import View, network_input
from fairjax.errors import InputError
from fairjax.estimates.scoring import Estimates
from fairjax.methods.catalogue import CATALOGUE
from fairjax.sample import Sample
from fairjax.training import Curve, encode, mean_terms
from fairjax.training.keys import is_key

PROBE_ROWS = 16


@dataclass(frozen=True)
class Encoder:
    """Closures neither pickle nor compare equal, so the method is kept as its name and JSON options.

    Attributes:
        layout: of the rows it is given; None for images.
        scorer: if there is one, the network reads its scores in place of the columns.
        view: how it reads them, and what else. The first model files have none.
        own: a user's Method, which no file can hold.
        example: for such a Method, the shapes of a row's `x`, `s` and `t`, from which its parameters get their form.
    """

    name: str
    options: dict[str, Any]
    layout: Layout | None
    scorer: Estimates | None
    curve: Curve
    view: View | None = None
    own: Method | None = None
    example: Any = None

    @cached_property
    def method(self) -> Method:
        return self.own or build_method(self.name, self.options, self.layout, self.view, self.scorer)

    @property
    def levels(self) -> int:
        """How many levels each target has, or 0 if the output is not levels."""
        return self.options["count"] if self.view and self.view.linear else 0

    @property
    def needs_group(self) -> bool:
        return self.view.read_group if self.view else not self.own and CATALOGUE[self.name].reads_group

    @property
    def estimates_group(self) -> bool:
        return self.scorer is not None and not self.needs_group

    def inputs(self, rows: Sample) -> Batch:
        """New rows as the network reads them."""
        x = self.scorer.score(rows.x) if self.scorer else rows.x
        if self.view:
            x = self.view.inputs(x, rows)
        elif self.scorer:
            x = network_input(x)
        return replace(rows, x=x).batch()

    def outputs(self, batch: Batch, points: Any = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """For `inputs`, the values (points, rows, ...) and each point's σ. Levels are integers."""
        rows = Batch(batch.x, batch.s if self.needs_group and not self.view else None)
        return encode(self.method, self.curve.take(np.atleast_1d(np.arange(len(self.curve.seed))[points])), rows)

    def terms(self, rows: Sample) -> dict[str, np.ndarray]:
        """Each term of the loss, for every point, on the rows that have a group and every target."""
        rows = rows.where(rows.complete)
        batch = self.inputs(rows)
        if self.view:
            known = [outcome.t for outcome in rows.outcomes] if self.view.targets else []
            batch = described(replace(rows, x=batch.x), self.view.criterion, known)
        return mean_terms(self.method, self.curve, resampled(batch, rows.weights))

    def prepare(self, batch: Batch) -> Batch:
        """`inputs`, for a Batch."""
        if not (self.scorer or self.view):
            return batch
        groups = np.full(len(batch.x), -1) if batch.s is None else np.asarray(batch.s).argmax(axis=1)
        return batch._replace(x=self.inputs(Sample(batch.x, groups, groups.max() + 1)).x)

    def encode(self, batch: Batch, point: int) -> tuple[np.ndarray, float]:
        """One point's values and σ for unprepared rows."""
        values, sigmas = self.outputs(self.prepare(batch), point)
        return values[0], float(sigmas[0])

    def to_dict(self) -> dict[str, Any]:
        curve = self.curve._asdict()
        if self.own:
            curve |= {part: [_bits(leaf) for leaf in jax.tree.leaves(curve[part])] for part in ("params", "state")}
        saved = {
            "name": self.name,
            "options": self.options,
            "layout": self.layout and {field: list(values) for field, values in asdict(self.layout).items()},
            "scorer": self.scorer and self.scorer.to_dict(),
            "curve": jax.tree.map(np.asarray, curve),
        }
        return saved | {"view": self.view and self.view.to_dict(), "example": self.example, "probe": self._probe()}

    def _probe(self) -> np.ndarray | None:
        """What a user's Method makes of a few fixed rows, by which `from_dict` knows its code again."""
        if not self.own:
            return None
        x = np.random.RandomState(0).randint(2, size=(PROBE_ROWS, *self.example["x"])).astype(np.float32)
        return self.outputs(Batch(x), np.argmin(self.curve.diverged))[0].astype(np.float32)

    @classmethod
    def from_dict(cls, saved: dict[str, Any], method: Method | None = None) -> "Encoder":
        """`method` is for a model that was trained with a user's own."""
        name, example, curve = saved["name"], saved.get("example"), Curve(**saved["curve"])
        if example:
            curve = _restored(curve, example, name, method)
        elif name not in CATALOGUE:
            raise InputError(f"the model uses the method {name!r}, which needs a newer fairjax")
        layout = saved["layout"] and Layout(**saved["layout"])
        scorer = saved["scorer"] and Estimates.from_dict(saved["scorer"], layout)
        view = View.from_dict(saved["view"]) if saved.get("view") else None
        encoder = cls(name, saved["options"], layout, scorer, curve, view, method if example else None, example)
        if (before := saved.get("probe")) is not None and not _alike(before, encoder._probe()):
            raise InputError(f"this Method computes something other than the {name!r} that trained this model.")
        return encoder


def build_method(
    name: str, options: dict[str, Any], layout: Layout | None, view: View | None, scorer: Estimates | None
) -> Method:
    if scorer:
        layout = None
    elif layout and view and view.read_group:
        layout = Layout(layout.levels + (0,) * len(view.groups))
    return CATALOGUE[name].build(**options, layout=layout)


def example_of(batch: Batch) -> dict[str, list[int]]:
    return {name: list(part.shape[1:]) for name, part in zip("xst", batch, strict=False) if part is not None}


def _restored(curve: Curve, example: dict[str, list[int]], name: str, method: Method | None) -> Curve:
    """The stored leaves in the pytrees that the method's `init` makes."""
    if not isinstance(method, Method):
        raise InputError(
            f"this model was trained with a Method of your own, {name!r}, whose code no file can hold. "
            "Load it in Python and give that Method again, as in fairjax.load(path, method=...)."
        )
    batch = Batch(**{part: jax.ShapeDtypeStruct((256, *shape), np.float32) for part, shape in example.items()})
    wanted, structure = jax.tree.flatten(tuple(jax.eval_shape(method.init, jax.random.key(0), batch)))
    leaves = [*curve.params, *curve.state]
    if [jax.eval_shape(_bits, leaf).shape for leaf in wanted] != [leaf.shape[1:] for leaf in leaves]:
        raise InputError(f"the Method {method.name!r} has other parameters than {name!r}, which trained this model.")
    pairs = zip(leaves, wanted, strict=True)
    params, state = jax.tree.unflatten(
        structure, [jax.random.wrap_key_data(a) if is_key(like) else a for a, like in pairs]
    )
    return curve._replace(params=params, state=state)


def _alike(before: np.ndarray, now: Any) -> bool:
    """Other hardware rounds otherwise, which may even change a level or two."""
    if before.shape != now.shape:
        return False
    return bool(np.isclose(now, before, rtol=0.02, atol=0.02 * np.ptp(before) + 1e-4, equal_nan=True).mean() > 0.75)


def _bits(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if is_key(leaf) else leaf
