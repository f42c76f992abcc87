"""A scorecard: whole-number points for each bin of each column, and cut-offs on their sum that give the level."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.special import logit, ndtri
from jaxtyping import Array, Float, Int, Scalar

from fairjax.base import Batch, Layout, Method, Terms
from fairjax.errors import InputError
from fairjax.kernels.dtypes import floats
from fairjax.kernels.products import dot
from fairjax.losses import shares
from fairjax.methods.bands import RAREST, Bands, with_ones
from fairjax.methods.budgeted import LARGEST_DUAL, Budgeted
from fairjax.methods.catalogue import Schedule, catalogued
from fairjax.methods.learner import as_method, check_choice, check_positive
from fairjax.methods.levels import check_levels
from fairjax.methods.strata import extra
from fairjax.sample import CRITERIA

UNSEEN, MISSING = -1, -2  # the codes of the two bins that follow every column's ordinary ones
POINTS = 32  # to one unit of log-odds, or to half a standard deviation of a real target
PIECES = 8  # of equal size, into which a column that is not yet in bins is cut
STEPS, BATCH_ROWS = 1000, 8192
WARM_UP = 0.15  # the share of training that is a plain regression
REGRESSION = 0.3  # the weight that its loss keeps afterwards, which steadies the points and fixes their scale
STEADYING = 2.7  # more of the penalty afterwards, since counts near a cut-off are noisier than a regression
MANY_ROWS = 15_000  # with fewer, as the ridge tells, the regression must do the steadying, or all points would shrink
FIRMNESS = 2.0  # of the constraint, which has fewer steps to tighten in than that of `levels`
HOT, COLD = 0.2, 0.05  # the softness of a cut-off, in standard deviations of the sum
SMOOTHING = 0.5  # the penalty on a step between neighbouring ranges, over that on a weight
RATE = 0.1
# The share of training after which the best card is kept, and no longer the latest. In batches, luck helps to pick it.
SETTLED, SETTLED_IN_BATCHES = 0.2, 0.8
MOST_INDICATORS = 256  # with up to so many bins, a product with their indicators is faster than a look-up


class Scorecard(Budgeted):
    """Its state holds the `card` in whole numbers, which no hardware rounds in its own way: the `points` of each column
    by a bin's code, and the `cut_offs`, each the least sum of a level."""

    count: int
    layout: Layout | None
    directions: tuple[int | None, ...] | None
    ridge: float

    def encode(self, batch: Batch) -> tuple[Array, Scalar]:
        card = self.variables["rule"]["card"]
        total = self._sum(card["points"].astype(jnp.float32), self._codes(batch.x))
        return (total[:, None] >= card["cut_offs"][None, :]).sum(axis=1, keepdims=True, dtype=jnp.int32), jnp.zeros(())

    @nn.compact
    def __call__(
        self, batch: Batch, multiplier: Scalar, key: Array, progress: Scalar, train: bool
    ) -> tuple[Scalar, Terms]:
        if batch.t.shape[1] > 2:
            raise InputError(f"a scorecard ranks by one sum, so its target has two classes, not {batch.t.shape[1]}")
        warming, progress = progress < WARM_UP, jnp.maximum(progress - WARM_UP, 0) / (1 - WARM_UP)
        rows = jnp.ones(len(batch.s)) if (given := extra(batch, "weights")) is None else given
        target = batch.t[:, -1] if (softened := extra(batch, "target")) is None else softened
        rows, binary = rows / rows.sum(), batch.t.shape[1] == 2
        if self.is_initializing():
            self._begin(batch.x, rows, dot(rows, target), binary)
        weights, intercept = self._weights(), self.variables["params"]["intercept"]
        rounded = weights + jax.lax.stop_gradient(jnp.round(POINTS * weights) / POINTS - weights)
        score = self._sum(rounded, self._codes(batch.x))
        fitted = score + intercept
        misfit = optax.sigmoid_binary_cross_entropy(fitted, target) if binary else (fitted / 2 - target) ** 2 / 2
        spread = jnp.sqrt(dot(rows, score**2) + 0.01)
        if train:
            self._follow(warming, self._start(spread, intercept, dot(rows, target), binary))
        start, cuts = self.variables["rule"]["start"], self._cuts()

        # With the chances of each group in the gradient, the points cannot fit who happened to be near a cut-off.
        members, chances = self._members(batch), extra(batch, "chances")
        counted, expected = (
            jnp.hstack([with_ones(target[:, None]), own]) * rows[:, None]
            for own in (members, members if chances is None else chances)
        )
        beyond, temperature = score[None, :] - cuts[:, None], spread * HOT * (COLD / HOT) ** progress
        soft, hard = _by_level(nn.sigmoid(beyond / temperature), expected), _by_level(1.0 * (beyond >= 0), counted)
        # The constraint is on the real levels. The soft ones only lend it a gradient.
        table = (soft + jax.lax.stop_gradient(hard - soft))[2:].reshape(-1, batch.s.shape[1], self.count)
        bands = Bands(self.count, (2 * binary,))
        utility, real = (bands.utility(sums[:2], start["cut"]) for sums in (soft, hard))
        best = self._kept("best", jnp.zeros(()))
        if train:
            self.put_variable("rule", "best", jnp.where(warming, 0.8 * best + 0.2 * real, best))
        if train or self.is_initializing():
            merit = real / jnp.maximum(best, 0.01) - LARGEST_DUAL * self._excess(table, multiplier).max().clip(0)
            settled = progress >= (SETTLED if len(rows) < BATCH_ROWS else SETTLED_IN_BATCHES)
            card = {"points": POINTS * rounded, "cut_offs": jnp.ceil(POINTS * cuts)}
            self._keep_best(jax.tree.map(lambda part: part.round().astype(jnp.int32), card), merit, settled)
        penalty = self._penalty(table, multiplier, progress, train, True)
        # Where points may only follow the outcome, the last of a gap is dear, so a high price counts for still more.
        firmness = FIRMNESS * jax.lax.stop_gradient(self.get_variable("rule", "prices").max()).clip(1)
        levels = firmness * penalty - utility / jnp.maximum(best, 0.01)
        roughness = self._roughness(weights)
        regression, scarcity = dot(rows, misfit) + self.ridge * roughness, max(self.ridge * MANY_ROWS, 1.0)
        steadying = REGRESSION * scarcity**0.5 * regression + STEADYING * self.ridge / scarcity * roughness
        loss = jnp.where(warming, regression, steadying + levels)
        return loss, {"utility": real, "leakage": shares.gaps(table).max()}

    def _keep_best(self, card: dict[str, Array], merit: Scalar, settled: Any) -> None:
        """On a short card one point carries many people over a cut-off, so the last step may well miss the aim."""
        latest = {"card": card, "merit": jax.lax.stop_gradient(merit)}
        kept = {name: self._kept(name, value) for name, value in latest.items()}
        better = jnp.logical_not(settled) | (merit >= kept["merit"])
        for name, value in jax.tree.map(lambda *both: jnp.where(better, *both), latest, kept).items():
            self.put_variable("rule", name, value)

    def _begin(self, x: Array, rows: Array, rate: Scalar, binary: bool) -> None:
        if x.ndim != 2 or len(self._sizes(x.shape[1])) != x.shape[1]:
            raise InputError(f"a scorecard reads the columns that its layout describes, but x has the shape {x.shape}")
        self._kept("edges", jnp.quantile(floats(x)[0], np.arange(1, PIECES) / PIECES, axis=0))
        ordinary = self._ordinary(x.shape[1])
        mass = jnp.zeros(ordinary.shape).at[np.arange(x.shape[1])[None, :], self._codes(x)].add(rows[:, None])
        mass = mass.at[:, UNSEEN].set(0) + 1e-9 * ordinary
        self._kept("shares", mass / mass.sum(axis=1, keepdims=True))
        self.param("weights", nn.initializers.zeros, ordinary.shape)
        self.param("moves", nn.initializers.zeros, (self.count - 1,))
        intercept = self.param("intercept", lambda _: logit(rate.clip(1e-3, 1 - 1e-3)) if binary else 2 * rate)
        self._kept("start", self._start(jnp.ones(()), intercept, rate, binary))

    def _start(self, spread: Scalar, intercept: Scalar, rate: Scalar, binary: bool) -> dict[str, Array]:
        """Cut-offs that ignore the groups, as if the sum were normal, and the chance at which a decision turns."""
        cuts = spread * ndtri(np.arange(1, self.count, dtype=np.float32) / self.count)
        if binary and self.count == 2:
            rate = rate.clip(1e-3, 1 - 1e-3)
            cuts = jnp.clip(-intercept, spread * ndtri(RAREST * (1 - rate)), spread * ndtri(1 - RAREST * rate))[None]
        return jax.lax.stop_gradient({"cuts": cuts, "cut": nn.sigmoid(cuts[:1] + intercept)})

    def _follow(self, warming: Any, start: dict[str, Array]) -> None:
        kept = self.variables["rule"]["start"]
        self.put_variable("rule", "start", jax.tree.map(lambda *both: jnp.where(warming, *both), start, kept))

    def _cuts(self) -> Array:
        return jnp.sort(self.get_variable("rule", "start")["cuts"] + self.get_variable("params", "moves"))

    def _sizes(self, columns: int) -> np.ndarray:
        """Each column's number of ordinary bins."""
        return np.array([levels or PIECES for levels in (self.layout.levels if self.layout else [0] * columns)])

    def _ordinary(self, columns: int) -> np.ndarray:
        """Which places of the weights are ordinary bins. The last two are MISSING and UNSEEN."""
        sizes = self._sizes(columns)
        return np.arange(sizes.max() + 2) < sizes[:, None]

    def _directions(self, columns: int) -> np.ndarray:
        """1, -1 or 0 for a column whose bins have an order, and NaN for the others."""
        levels = self.layout.levels if self.layout else [0] * columns
        return np.array(self.directions or [None if size else 0 for size in levels], np.float32)[:, None]

    def _codes(self, x: Array) -> Int[Array, "n columns"]:
        numbers = np.array(self.layout.levels if self.layout else [0] * x.shape[1]) == 0
        if numbers.any():
            x = jnp.where(numbers[None, :], (x[:, None] > self.get_variable("rule", "edges")[None]).sum(axis=1), x)
        return x.astype(jnp.int32)

    def _weights(self) -> Float[Array, "columns bins"]:
        """In each column's direction, and 0 on average, so that a bin which training never saw counts as average."""
        weights = jnp.asarray(self.get_variable("params", "weights"))
        ordinary, sign = self._ordinary(len(weights)), np.nan_to_num(self._directions(len(weights)))
        if sign.any():
            rising = jnp.where(ordinary, sign * weights, jnp.inf)
            rising = (jax.lax.cummax(rising, axis=1) + jax.lax.cummin(rising, axis=1, reverse=True)) / 2
            weights = jnp.where(ordinary & (sign != 0), sign * jnp.where(ordinary, rising, 0), weights)
        mass = jnp.asarray(self.get_variable("rule", "shares"))
        return (mass > 0) * (weights - (mass * weights).sum(axis=1, keepdims=True))

    def _roughness(self, weights: Array) -> Scalar:
        """The weights' size and their steps, in a form that flattens small ones and spares large ones.

        Steps are taken before a direction levels them, so that no weight gets stuck out of order.
        """
        ordered = self._ordinary(len(weights))[:, 1:] & ~np.isnan(self._directions(len(weights)))
        steps = jnp.diff(self.get_variable("params", "weights"), axis=1)
        return jnp.log1p(weights**2).sum() / 2 + SMOOTHING * (ordered * jnp.log1p(jnp.sqrt(10 * steps**2 + 0.1))).sum()

    def _sum(self, weights: Array, codes: Array) -> Float[Array, " n"]:
        used = self._ordinary(len(weights))
        used[:, MISSING:] = True
        if used.sum() > MOST_INDICATORS:
            return dot(weights[np.arange(len(weights))[None, :], codes], jnp.ones(len(weights)))
        column, place = np.nonzero(used)
        code = np.where(place < used.shape[1] + MISSING, place, place - used.shape[1])
        return dot(weights[column, place], (codes.T[column] == code[:, None]).astype(weights.dtype))


def _by_level(above: Float[Array, "cuts n"], values: Float[Array, "n m"]) -> Float[Array, "m levels"]:
    """The sums of the values in each level, given how far each row is above each cut-off."""
    totals = jnp.vstack([values.sum(axis=0), dot(above, values), jnp.zeros(values.shape[1])])
    return -jnp.diff(totals, axis=0).T


def _schedule(rows: int, epochs: int | None, on_estimates: bool) -> Schedule:
    """Fewer epochs than the usual would be too few steps."""
    size = min(rows, BATCH_ROWS)
    return Schedule(size, max(epochs or 0, Schedule.of_steps(STEPS, rows, size, STEPS).epochs))


@catalogued(output="levels", reads_bins=True, schedule=_schedule)
def scorecard(
    count: int = 2,
    *,
    layout: Layout | None = None,
    criterion: str = "parity",
    directions: Sequence[int | None] | None = None,
    ridge: float = 1e-4,
    ratio: float | None = None,
    margin: float = 0.0,
    name: str = "scorecard",
) -> Method:
    """Y is one of `count` levels, by cut-offs on a sum of points. The multiplier is the gap that a point aims at.

    Each code of a category gets points, and a number is cut at its quantiles. `Batch.extras` is as for `levels`,
    and may hold `chances`: a cross-fitted estimate of its `members`, with which a gap holds better on new rows. Its
    `target` (n,), if any, is fitted in place of `Batch.t`, and may be a less noisy estimate of that.

    Args:
        count: from 2, a decision, to 64.
        layout: which columns are codes.
        criterion: `parity`, `odds` or `opportunity`.
        directions: for each column, 1 if its points may only rise with its value or code, -1 if they may only fall,
            0 if they may do either, and None if its codes have no order.
        ridge: the weight of the penalty on large points and on steps between neighbouring ranges.
        ratio, margin: as for `levels`.
        name: what tables and plots call it.

    Example:
        >>> from fairjax import methods
        >>> methods.scorecard(count=4, directions=[1, -1, 0]).name
        'scorecard'
    """
    check_choice("criterion", criterion, CRITERIA)
    check_levels(count)
    signs = None if directions is None else tuple(directions)
    if signs and (not set(signs) <= {1, -1, 0, None} or len(signs) != len(layout.levels if layout else signs)):
        raise InputError(f"directions must hold 1, -1, 0 or None for each column, but it is {directions!r}")
    learner = Scorecard(criterion, ratio, margin, int(count), layout, signs, check_positive("ridge", ridge))
    traits = {"multipliers": (0.005, 1.0), "optimizer": _optimizer, "criterion": criterion, "settle": 1.0}
    return as_method(learner, name, "st", **traits)


def _optimizer(steps: int) -> optax.GradientTransformation:
    warm, rest = optax.constant_schedule(RATE), optax.cosine_decay_schedule(RATE / 3, steps * (1 - WARM_UP), alpha=0.01)
    return optax.adam(optax.join_schedules([warm, rest], [int(WARM_UP * steps)]), b1=0.8, b2=0.98)
