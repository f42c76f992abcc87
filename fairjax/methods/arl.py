"""Adversarial representation learning by alternating steps (Xie et al.; Roy and Boddeti), the baselines of OptARL."""

import math
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PyTree, Scalar

from fairjax import losses
from fairjax.base import Batch, Layout, Method
from fairjax.errors import InputError
from fairjax.kernels.products import dot
from fairjax.methods.catalogue import catalogued
from fairjax.methods.optarl import features, penalty
from fairjax.methods.penalized import ON_TABLES, penalized


class AlternatingAdversary(nn.Module):
    """The penalty against a logistic regression that takes one Adam step on each batch before the encoder does.

    It descends the objective that the optimal adversary solves, so the two differ only in how they get there.
    """

    entropy: bool
    whiten: bool
    l2: float
    rate: float

    @nn.compact
    def __call__(self, y: Array, batch: Batch) -> Scalar:
        z = features(y, self.whiten)
        weights = self.variable("adversary", "weights", jnp.zeros, (len(z), batch.s.shape[1]), z.dtype)
        moments = self.variable("adversary", "moments", lambda: optax.scale_by_adam().init(weights.value)._asdict())
        if self.is_mutable_collection("adversary") and not self.is_initializing():
            weights.value, moments.value = self.step(weights.value, moments.value, jax.lax.stop_gradient(z), batch.s)
        return penalty(weights.value, z, batch.s, self.entropy)

    @nn.nowrap
    def step(self, weights: Array, moments: PyTree, z: Array, s: Array) -> tuple[Array, PyTree]:
        def objective(weights: Array) -> Scalar:
            return self.l2 * jnp.sum(weights**2) - losses.categorical_log_likelihood(dot(weights.T, z).T, s).sum()

        direction, after = optax.scale_by_adam().update(jax.grad(objective)(weights), optax.ScaleByAdamState(**moments))
        return weights - self.rate * direction, after._asdict()  # a dict, since model files hold no tuples


@catalogued(**ON_TABLES)
def ce_arl(
    dim: int = 3,
    hidden: Sequence[int] = (7,),
    *,
    layout: Layout | None = None,
    whiten: bool = True,
    l2: float = 1.0,
    rate: float = 0.1,
    recipe: str = "paper",
    encoder: Any = None,
    decoder: Any = None,
    name: str = "ce-arl",
) -> Method:
    """Raise the cross-entropy of an adversary that learns at this `rate`. The other options are `ce_optarl`'s."""
    return penalized(
        _adversary(False, whiten, l2, rate),
        dim,
        hidden,
        layout=layout,
        name=name,
        recipe=recipe,
        encoder=encoder,
        decoder=decoder,
    )


@catalogued(**ON_TABLES)
def ent_arl(
    dim: int = 3,
    hidden: Sequence[int] = (7,),
    *,
    layout: Layout | None = None,
    whiten: bool = True,
    l2: float = 1.0,
    rate: float = 0.1,
    recipe: str = "paper",
    encoder: Any = None,
    decoder: Any = None,
    name: str = "ent-arl",
) -> Method:
    """Push that adversary's predictions towards uniform. The options are those of `ce_arl`."""
    return penalized(
        _adversary(True, whiten, l2, rate),
        dim,
        hidden,
        layout=layout,
        name=name,
        recipe=recipe,
        encoder=encoder,
        decoder=decoder,
    )


def _adversary(entropy: bool, whiten: bool, l2: float, rate: float) -> AlternatingAdversary:
    if not (0 <= l2 < math.inf and 0 < rate < math.inf):
        raise InputError(f"the adversary needs l2 >= 0 and rate > 0, but they are {l2} and {rate}")
    return AlternatingAdversary(entropy, whiten, l2, rate)
