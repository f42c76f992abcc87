"""Erasing the group from vectors such as embeddings, while changing them as little as possible.

There are two ways. A projection removes the directions in which the groups' means or spreads differ, and keeps all the
rest. Where the group is spread too widely for that, a network squeezes each row into a code from which a nonlinear
adversary cannot tell the group, and the row is rebuilt from its code. Each point takes the way that costs it less.
"""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Scalar

from fairjax import adversary
from fairjax.base import Batch, Layout, Method, Terms
from fairjax.errors import InputError
from fairjax.kernels.factors import solve_positive
from fairjax.methods.catalogue import Schedule, catalogued
from fairjax.methods.learner import as_method, check_sizes
from fairjax.networks import critic
from fairjax.networks.own import Network, Own, adopt
from fairjax.networks.projection import TINY, Axes, Projection, erasing_projection
from fairjax.networks.tabular import as_table, layout_of

STEPS = 1000
RAMP = 0.3  # the share of training over which α grows
AXES_PER_CODE = 2  # the network reads this many principal axes for each number of the code
HIDING = 0.1  # about the share of the variance that a code gives up to hide what a projection leaves
JITTER = 0.1  # on the network's inputs in training, so that it cannot hide the group row by row
TARGET_WEIGHT = 0.5
MEMORY = 0.95  # of the running moments from which rows are rebuilt
RIDGE = 1e-4


class Eraser(nn.Module):
    """It works on standardised columns, so a distortion is a share of their variance."""

    rank: int
    hidden: tuple[int, ...]
    layout: Layout | None
    own_encoder: Network | None

    def encode(self, batch: Batch) -> tuple[Array, Scalar]:
        known, x = self._known(), self._standardised(batch)
        y = self._erased(x, self._code(batch, x, None))
        return known["centre"][None] + known["scale"][None] * y, jnp.zeros(())

    def __call__(
        self, batch: Batch, multiplier: Scalar, key: Array, progress: Scalar, train: bool
    ) -> tuple[Scalar, Terms]:
        if self.is_initializing():
            self.put_variable("rows", "known", self._survey(key, batch))
        known, x = self._known(), self._standardised(batch)
        code = self._code(batch, x, key if train else None)
        if train or self.is_initializing():
            self._remember(x, code, multiplier)
        white, projects = adversary.whiten(code), self.variables["running"]["projects"]
        layer = self.variables["params"]["critic"]
        # The adversary climbs the loss that the encoder descends.
        leakage = critic.leakage(2 * jax.lax.stop_gradient(layer) - layer, white, batch.s)
        distortion = 1 - critic.explained(white, x, RIDGE) if train else _distortion(x, self._erased(x, code))
        loss = distortion + multiplier * jnp.minimum(progress / RAMP, 1) * leakage
        if "target" in known:
            loss -= TARGET_WEIGHT * critic.explained(white, _estimate(known["target"], x), RIDGE)
        if train:
            distortion = jnp.where(projects, known["lost"], distortion)
        return loss, {"utility": -distortion, "leakage": jnp.where(projects, known["leakage"], leakage)}

    @nn.nowrap
    def _survey(self, key: Array, batch: Batch) -> dict[str, Any]:
        """All that follows in closed form from the first rows."""
        table = as_table(batch.x)
        if layout_of(batch.x if hasattr(batch.x, "ndim") else table, self.layout).categories:
            raise InputError(
                "erase changes numbers, such as an embedding's, and cannot read categories; leave them out"
            )
        centre, scale = table.mean(axis=0), table.std(axis=0)
        scale = jnp.where(scale > 1e-6 * jnp.abs(centre), scale, 0)
        x = _standardise(table, centre, scale)
        axes, keys = Axes.of(x), jax.random.split(key)
        rank = self._rank(x)
        # Half whitened: narrow axes matter less, but they must not be lost beside the wide ones.
        spreads = jnp.sqrt(axes.variances[: AXES_PER_CODE * rank + 1] + 1e-6)
        reads = axes.vectors[:, : len(spreads)] * jax.lax.rsqrt(spreads * spreads.mean())[None]
        projection = erasing_projection(keys[0], x, batch.s, axes)
        known = {
            "centre": centre,
            "scale": scale,
            "reads": reads,
            "projection": projection._asdict(),
            "lost": _distortion(x, projection(x)),
            "leakage": critic.probe(keys[1], projection(x) @ reads, batch.s),
            "code_cost": HIDING + axes.variances[rank:].sum() / (axes.variances.sum() + TINY),
        }
        return known if batch.t is None else known | {"target": _fit_target(x, batch.t, axes)}

    @nn.compact
    def _code(self, batch: Batch, x: Array, key: Array | None) -> Array:
        """It is training if there is a key."""
        if self.own_encoder is not None:
            code = Own(self.own_encoder, name="encoder")(batch.x, key is not None)
        else:
            z = self._inputs(x)
            z = z if key is None else z + JITTER * jax.random.normal(key, z.shape, z.dtype)
            code = Squeeze(self._rank(x), self.hidden, name="encoder")(z)
        self.param("critic", critic.new_layer, code.shape[1])
        return code

    def _inputs(self, x: Array) -> Array:
        known = self._known()
        leading = x @ known["reads"]
        return jnp.hstack([leading, x @ known["target"]["weights"]]) if "target" in known else leading

    def _remember(self, x: Array, code: Array, multiplier: Scalar) -> None:
        known, centred = self._known(), code - code.mean(axis=0, keepdims=True)
        now = {"mean": code.mean(axis=0), "gram": centred.T @ centred / len(x), "cross": centred.T @ x / len(x)}
        before = self.get_variable("running", "moments", now)
        self.put_variable("running", "moments", optax.incremental_update(now, before, 1 - MEMORY))
        cheaper = multiplier * known["leakage"] <= known["code_cost"]
        self.put_variable("running", "projects", cheaper & (self.own_encoder is None))

    def _erased(self, x: Array, code: Array) -> Array:
        moments, projects = (self.variables["running"][name] for name in ("moments", "projects"))
        gram = moments["gram"] + (RIDGE * jnp.diagonal(moments["gram"]).mean() + TINY) * jnp.eye(code.shape[1])
        rebuilt = (code - moments["mean"][None]) @ solve_positive(gram, moments["cross"])
        return jnp.where(projects, Projection(**self._known()["projection"])(x), rebuilt)

    def _known(self) -> dict[str, Any]:
        return self.get_variable("rows", "known")

    def _standardised(self, batch: Batch) -> Array:
        table, known = as_table(batch.x), self._known()
        if table.shape[1] != len(known["centre"]):
            raise InputError(f"this eraser was trained on {len(known['centre'])} columns, but x has {table.shape[1]}")
        return _standardise(table, known["centre"], known["scale"])

    def _rank(self, x: Array) -> int:
        """A code as wide as the rows could hold all that they do."""
        return max(min(self.rank, x.shape[1] // 2), 1)


class Squeeze(nn.Module):
    """The first `rank` inputs, plus a correction that starts at zero."""

    rank: int
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, z: Array) -> Array:
        h = z
        for width in self.hidden:
            h = nn.relu(nn.Dense(width)(h))
        return z[:, : self.rank] + nn.Dense(self.rank, False, kernel_init=nn.initializers.zeros)(jnp.hstack([z, h]))


def _standardise(table: Array, centre: Array, scale: Array) -> Array:
    return (table - centre[None]) / jnp.where(scale > 0, scale, jnp.inf)[None]


def _distortion(x: Array, y: Array) -> Scalar:
    return jnp.sum((y - x) ** 2) / (jnp.sum(x**2) + TINY)


def _fit_target(x: Array, t: Array, axes: Axes) -> dict[str, Array]:
    """A ridge regression. The code keeps its estimates, since it would learn the labels themselves by heart."""
    whitening, centre, scale = axes.whitening(damped=True), t.mean(axis=0), t.std(axis=0) + TINY
    weights = whitening @ (whitening.T @ (x.T @ (t - centre[None]) / len(x))) / scale[None]
    return {"weights": weights, "low": (t.min(axis=0) - centre) / scale, "high": (t.max(axis=0) - centre) / scale}


def _estimate(target: dict[str, Array], x: Array) -> Array:
    return jnp.clip(x @ target["weights"], target["low"][None], target["high"][None])


def _schedule(rows: int, epochs: int | None, on_estimates: bool) -> Schedule:
    return Schedule(512, epochs) if epochs else Schedule.of_steps(STEPS, rows, 512, 300)


def _optimizer(steps: int) -> optax.GradientTransformation:
    parts = {"encoder": optax.adam(optax.cosine_decay_schedule(5e-3, steps, alpha=0.02)), "critic": critic.optimizer()}
    return optax.partition(parts, lambda params: {name: name for name in params})


@catalogued(needs_target=False, in_input_units=True, points=2, holdout=0.1, schedule=_schedule)
def erase(
    rank: int = 48,
    hidden: Sequence[int] = (128,),
    *,
    layout: Layout | None = None,
    encoder: Any = None,
    name: str = "erase",
) -> Method:
    """Rows as near to the input as they can be while they hide the group. A larger α leaks less; nothing is certified.

    It needs no target. Given one, it takes more care of what predicts that target.

    Args:
        rank: the most numbers in the code, which also has at most half as many as a row.
        hidden: the widths of the hidden layers that make the code.
        layout: must have no categories.
        encoder: your own network from x to the code, which is then always used.
    """
    if not isinstance(rank, int) or rank < 1:
        raise InputError(f"rank must be a whole number of at least 1, but it is {rank!r}")
    learner = Eraser(rank, check_sizes(rank, hidden), layout, adopt(encoder, "encoder"))
    # The adversary keeps learning, so the losses of different epochs cannot be compared, and the last epoch is kept.
    return as_method(learner, name, "s", multipliers=(8.0, 2.0), optimizer=_optimizer, settle=1.0)
