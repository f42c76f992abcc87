"""Nonlinear adversaries: a vote of each row's neighbours, and a network.

The network has one hidden layer that learns by gradient, under the optimal least-squares last layer.
"""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Scalar

from fairjax.kernels.factors import solve_positive

UNITS = 96
RIDGE = 1e-2
FEW = 8  # a group with fewer rows than this in a batch shows mostly noise, and counts for less
PROBE_STEPS, PROBE_ROWS = 200, 256
SINKHORN_STEPS = 3
TINY = 1e-12

Layer = Float[Array, "inputs units"]  # its last row is the bias


def new_layer(key: Array, inputs: int) -> Layer:
    scale = jnp.append(jnp.full(inputs, inputs**-0.5), 0.5)
    return jax.random.normal(key, (inputs + 1, UNITS)) * scale[:, None]


def optimizer() -> optax.GradientTransformation:
    """Its rate never falls, so that it keeps up with an encoder whose rate does."""
    return optax.adamw(0.025, weight_decay=0.1)


def leakage(layer: Layer, z: Float[Array, "n k"], s: Float[Array, "n c"]) -> Scalar:
    """The share of the groups' variance that the adversary explains, for columns of about unit variance."""
    return explained(_features(layer, z), _contrasts(s), RIDGE)


def neighbour_leakage(z: Float[Array, "n k"], s: Float[Array, "n c"], bandwidth: Scalar) -> Scalar:
    """How far rows share their neighbours' group: 1 if they always do, and 0 by chance.

    Neighbours are weighted by a Gaussian kernel of variance `bandwidth`. Sinkhorn's scaling gives every row the same
    total vote, or the few rows near the centre would be everybody's neighbours.
    """
    closeness = jnp.where(jnp.eye(len(z), dtype=bool), -1e4, z @ z.T / bandwidth)
    fixed, scaling = jax.lax.stop_gradient((closeness, -jnp.sum(z**2, axis=1) / (2 * bandwidth)))
    for _ in range(SINKHORN_STEPS):
        scaling = (scaling - jax.nn.logsumexp(fixed + scaling[None], axis=1)) / 2
    truth = _contrasts(s)
    return jnp.vdot(jax.nn.softmax(closeness + scaling[None]) @ truth, truth) / (jnp.vdot(truth, truth) + TINY)


def explained(features: Float[Array, "n k"], values: Float[Array, "n m"], ridge: float) -> Scalar:
    """R² of the best ridge regression. At the optimum its weights need no gradient."""
    features, values = _centred(features), _centred(values)
    weights = jax.lax.stop_gradient(_weights(features, values, ridge))
    unexplained = jnp.sum((values - features @ weights) ** 2) / len(values) + ridge * jnp.sum(weights**2)
    total = jnp.sum(values**2) / len(values)
    return (total - unexplained) / (total + TINY)


def probe(key: Array, z: Float[Array, "n k"], s: Float[Array, "n c"]) -> Scalar:
    """The leakage that a new adversary finds in rows that it did not learn from, less what chance could give."""
    cut, adam = max(len(z) * 3 // 4, 1), optimizer()

    def step(carry: tuple[Layer, optax.OptState], rows: Array) -> tuple[tuple[Layer, optax.OptState], None]:
        layer, moments = carry
        change, moments = adam.update(-jax.grad(leakage)(layer, z[rows], jnp.asarray(s)[rows]), moments, layer)
        return (layer + change, moments), None

    first, order = jax.random.split(key)
    layer, batches = new_layer(first, z.shape[1]), jax.random.randint(order, (PROBE_STEPS, PROBE_ROWS), 0, cut)
    (layer, _), _ = jax.lax.scan(step, (layer, adam.init(layer)), batches)
    features, truth = _centred(_features(layer, z)), _contrasts(s)
    guess, truth = features[cut:] @ _weights(features[:cut], truth[:cut], RIDGE), truth[cut:]
    correlation = jnp.vdot(guess, truth) * jax.lax.rsqrt(jnp.vdot(guess, guess) * jnp.vdot(truth, truth) + TINY)
    return jnp.maximum(correlation - 3 * max(len(truth), 1) ** -0.5, 0) ** 2


def _features(layer: Layer, z: Array) -> Array:
    return jnp.hstack([z, jax.nn.relu(z @ layer[:-1] + layer[-1:])])


def _contrasts(s: Array) -> Array:
    """Centred indicators, scaled so that a small group counts as much as a large one."""
    return _centred(s) * jax.lax.rsqrt(s.sum(axis=0, keepdims=True) + FEW) * len(s) ** 0.5


def _weights(features: Array, values: Array, ridge: float) -> Array:
    gram = features.T @ features / len(features)
    # The second term keeps the factorisation from failing in float32, however large the features grow.
    gram += (ridge + 1e-6 * jnp.trace(gram)) * jnp.eye(len(gram))
    return solve_positive(gram, features.T @ values / len(features))


def _centred(values: Array) -> Array:
    return values - values.mean(axis=0, keepdims=True)
