"""A noisy channel, trained to push down the distance that the certificate bounds."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Scalar

from fairjax.base import Batch, Layout, Method, Terms
from fairjax.errors import InputError
from fairjax.kernels.products import dot
from fairjax.losses import channel, shares
from fairjax.methods.catalogue import Schedule, catalogued
from fairjax.methods.learner import as_method, check_choice, check_sizes, cosine_optimizer
from fairjax.methods.strata import extra, strata_of
from fairjax.networks.own import Network, Own, adopt
from fairjax.networks.tabular import Indicators, TableEncoder

RAMP = 0.4  # the share of training over which α grows; a large α from the start collapses the encoder
ERROR_RAMP = 0.6
ERROR_WEIGHT = 0.8  # against the log-loss
RANKING_WEIGHT = 0.12  # of the AUC. Without it, two classes become one bit, or none if one of them is rare
RANKING_BOOST = 1.0  # added to that in full where the classes are uneven and a decision has nothing to gain
UNEVEN = 0.3  # the share of the rarer class, below which that holds in full
GOOD_DECISION = 0.35  # one that avoids this share of the errors of always naming the commoner class
BOOST_START = 0.25  # the share of training before it sets in
LOOSE = (0.003, 0.3)  # as α falls over this range, a point stops paying for fairness
PULL = 1e-3  # on f(X), out of tanh's flat ends, where rows that an easy target sent there early would stay
MANY_CLASSES = 7  # from which each class is given its place in Y, since they would not sort themselves out
ASTRAY = 0.3
SPACING = 5.0  # between those places, in σ


class Certified(nn.Module):
    dim: int | None
    hidden: tuple[int, ...]
    layout: Layout | None
    criterion: str
    pieces: int
    own: Network | None

    def setup(self) -> None:
        self.indicators = Indicators(self.layout)

    def encode(self, batch: Batch) -> tuple[Array, Scalar]:
        return self.means(batch, False)[0], jnp.ones(())

    @nn.compact
    def means(self, batch: Batch, train: bool) -> tuple[Array, Array]:
        """R·tanh(f(X)), and f(X)."""
        own = Own(self.own, name="encoder")(batch.x, train) if self.own else None
        dim = self.dim if own is None else own.shape[1]
        # The default dimension depends on the target, which new rows lack, so the state remembers it.
        radius = self.variable("channel", "radius", _radii, dim, _targets(batch)).value
        if (unbounded := own) is None:
            unbounded = TableEncoder(self.hidden, len(radius), self.layout, self.pieces, name="encoder")(batch.x, train)
        return radius[None, :] * jnp.tanh(unbounded), unbounded

    def __call__(
        self, batch: Batch, multiplier: Scalar, key: Array, progress: Scalar, train: bool
    ) -> tuple[Scalar, Terms]:
        mean, unbounded = self.means(batch, train)
        # An encoder that started without a target goes on without one, even if later rows bring it for scoring.
        targets = [] if self.has_variable("table", "indicators") else _targets(batch)
        radius, looseness = _radius(mean.shape[1], targets), _looseness(multiplier)
        kl = jnp.log1p(mean.T.var(axis=1)).sum() / 2  # against the nearest Gaussian
        if [t.shape[1] for t in targets] == [2] * mean.shape[1]:
            # Noise on the usual range blurs a ranking by about 0.01 of AUC, so a loose point is released on up to
            # twice that range. It trains on the usual one, whose grid is smaller.
            mean = radius * jnp.tanh(unbounded)
            if train:
                self.put_variable("channel", "radius", jnp.full(len(targets), radius * (1 + looseness), mean.dtype))
        cells = channel.soft_cells(mean, radius)
        leakage = jax.vmap(partial(channel.leakage, cells, batch.s))(strata_of(batch, self.criterion)).sum()
        if len(targets) > 1:
            columns = [mean[:, index : index + 1] for index in range(len(targets))]
            costs = [
                _cost(y, channel.soft_cells(y, radius), t, progress, looseness)
                for y, t in zip(columns, targets, strict=True)
            ]
            cost = jnp.stack(costs).mean()
        elif targets and targets[0].shape[1] >= MANY_CLASSES:
            cost = _misplacement(mean, radius, targets[0], key)
        elif targets:
            cost = _cost(mean, cells, targets[0], progress, looseness)
        elif self.is_initializing() or self.has_variable("table", "indicators"):
            cost = -channel.table_kept(mean, *self.indicators(batch.x))
        else:
            raise InputError("this encoder was started with a target, so its loss needs Batch.t")
        terms = {"utility": -cost, "leakage": leakage, "kl": kl}
        return cost + PULL * jnp.mean(unbounded**2) + multiplier * jnp.minimum(progress / RAMP, 1) * leakage, terms


def _schedule(rows: int, epochs: int | None, on_estimates: bool) -> Schedule:
    size = 2048 if on_estimates and rows > 16_000 else 1024
    if not epochs:
        return Schedule.of_steps(600 if on_estimates else 1000, rows, size, 500)
    # A few passes over a small table are too few steps, unless the batches shrink.
    return Schedule(min(max(2 ** int(math.log2(max(rows * epochs // 400, 1))), 128), size), epochs)


@catalogued(output="noisy", needs_target=False, on_estimates={"pieces": 0}, schedule=_schedule)
def certified(
    dim: int | None = None,
    hidden: Sequence[int] = (32,),
    *,
    layout: Layout | None = None,
    criterion: str = "parity",
    pieces: int = 16,
    encoder: Any = None,
    name: str = "certified",
) -> Method:
    """Y = R·tanh(f(X)) + N(0, I), trained on α·leakage − utility. A larger α leaks less.

    Y is (n, dim). The terms are those of `fairjax.losses.channel_leakage` and `channel_utility`. A real S is refused.
    `Batch.extras` may be a dict with one-hot `strata` (n, strata), and `targets`, a list of arrays like `Batch.t`.

    Args:
        dim: by default 1 for a binary or real target, 2 for more classes or no target, and 1 for each of several.
        hidden: the widths of the encoder's hidden layers.
        layout: which columns are category codes.
        criterion: `parity`, `odds` or `opportunity`.
        pieces: the most quantile pieces that a number is cut into; 0 reads numbers as they are.
        encoder: your own Flax module as f. Its width is then `dim`.
        name: what tables and plots call it.

    Example:
        >>> from fairjax import methods
        >>> methods.certified(dim=1, criterion="odds").criterion
        'odds'
    """
    check_choice("criterion", criterion, ("parity", "odds", "opportunity"))
    learner = Certified(
        dim, check_sizes(1 if dim is None else dim, hidden), layout, criterion, pieces, adopt(encoder, "encoder")
    )
    traits = {
        "multipliers": (100.0, 0.003),
        "optimizer": cosine_optimizer,
        "criterion": criterion,
        "settle": ERROR_RAMP,
    }
    return as_method(learner, name, "s", **traits)


def _targets(batch: Batch) -> list[Array]:
    return list(extra(batch, "targets") or ([] if batch.t is None else [batch.t]))


def _looseness(multiplier: Scalar) -> Scalar:
    """From 0 to 1, as α falls through `LOOSE`."""
    return jnp.interp(jnp.log(jnp.maximum(multiplier, LOOSE[0])), np.log(LOOSE), np.array([1.0, 0.0]))


def _cost(mean: Array, cells: channel.Grouping, t: Array, progress: Scalar, looseness: Scalar) -> Scalar:
    # On a grid, a class scores as well if it is split between the two ends of Y, where no linear model could read it.
    # So training starts with a linear model's error too.
    straighten = 0.0 if t.shape[1] == 2 else jnp.maximum(1 - progress / RAMP, 0) * channel.linearly_unexplained(mean, t)
    if t.shape[1] == 1:
        return channel.unexplained(cells, t) / 2 + straighten
    log_loss, error = channel.class_losses(joint := channel.joint_table(cells, t))
    weight = ERROR_WEIGHT * jnp.minimum(progress / ERROR_RAMP, 1)
    cost = (1 - weight) * log_loss + weight * error + straighten
    if t.shape[1] > 2:
        return cost
    first = cells[:1] if mean.shape[1] <= 2 else channel.soft_cells(mean[:, :1], _radius(mean.shape[1], []))
    negative, positive = joint if mean.shape[1] == 1 else channel.joint_table(first, t)
    # Where few rows are likelier to be of the rare class, the error rate would spend most of Y on those few.
    rarer = jnp.maximum(t.mean(axis=0).min(), 1e-6)
    gain, uneven = 1 - jax.lax.stop_gradient(error) / rarer, jnp.minimum((0.5 - rarer) / (0.5 - UNEVEN), 1)
    idle = jnp.maximum(uneven * jnp.clip(1 - gain / GOOD_DECISION, 0, 1), looseness / 2)
    boost = RANKING_BOOST * idle * jnp.clip((progress - BOOST_START) / (ERROR_RAMP - BOOST_START), 0, 1)
    return cost + (RANKING_WEIGHT + boost) * (0.5 - shares.ranking(positive, negative))


def _misplacement(mean: Array, radius: float, t: Array, key: Array) -> Scalar:
    """About the error of reading the class off a draw of Y, when the classes lie on a lattice.

    The distance from its class's place draws a row there from far away, where the error is flat.
    """
    dim, classes = mean.shape[1], t.shape[1]
    side = _side(dim, classes)
    steps = np.arange(classes)[:, None] // side ** np.minimum(np.arange(dim), math.ceil(math.log2(classes))) % side
    places = (0.95 * radius * (2 * steps / (side - 1) - 1)).astype(np.float32)
    y = mean + jax.random.normal(key, mean.shape)
    logits = (dot(places, y.T) - (places**2).sum(axis=1, keepdims=True) / 2) / 2
    chance = jnp.sum(t.T * jax.nn.softmax(logits, axis=0), axis=0)
    astray = jnp.sqrt(jnp.sum((mean - dot(t, places)) ** 2, axis=1) + 1) / radius
    return jnp.mean(1 - chance + ASTRAY * astray)


def _side(dim: int, classes: int) -> int:
    return math.ceil(classes ** (1 / dim) - 1e-9)


def _radius(dim: int, targets: list[Array]) -> float:
    """The channel's own, unless many classes need more room."""
    if dim == 2 and len(targets) == 1:
        return float(np.clip(SPACING * (_side(dim, targets[0].shape[1]) - 1) / 2, 4, 12))
    return channel.default_radius(dim)


def _radii(dim: int | None, targets: list[Array]) -> Array:
    dim = dim or (len(targets) if len(targets) > 1 else 1 if targets and targets[0].shape[1] <= 2 else 2)
    if dim < len(targets):
        raise InputError(f"{len(targets)} targets need a column each, but dim is {dim}")
    return jnp.full(dim, _radius(dim, targets))
