"""Train your own encoder on token ids and numbers with CFB, then attack and certify it."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

import fairjax

WORDS = 12


class Reader(nnx.Module):
    """Any Linen or NNX module will do, if `module(x, train)` gives (rows, columns)."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.embed, self.dropout = nnx.Embed(WORDS, 4, rngs=rngs), nnx.Dropout(0.1, rngs=rngs)
        self.linear = nnx.Linear(5, 1, rngs=rngs)

    def __call__(self, x: dict[str, jax.Array], train: bool) -> jax.Array:
        text = self.dropout(self.embed(x["tokens"]).mean(axis=1), deterministic=not train)
        return self.linear(jnp.hstack([text, x["years"]]))


def people(count: int, seed: int) -> fairjax.Batch:
    """One group uses later words. Those words predict the label, and so do the years of experience."""
    rng = np.random.default_rng(seed)
    group, years = rng.integers(2, size=count), rng.normal(size=(count, 1))
    tokens = rng.binomial(WORDS - 1, 0.4 + 0.2 * group[:, None], size=(count, 6))
    label = years[:, 0] + 0.5 * (tokens.mean(axis=1) - 5.5) + 0.3 * rng.normal(size=count) > 0
    return fairjax.Batch({"tokens": tokens, "years": years}, s=group, t=label)


train, test = people(2000, seed=0), people(2000, seed=1)
method = fairjax.methods.cfb(encoder=Reader, hidden=(16,))
curve = fairjax.sweep(method, train, [3, 50], jax.random.key(0), optimizer=optax.adam(0.02), epochs=40, batch_size=250)
table = fairjax.evaluate(method, curve, train, test)
print(table[["multiplier", "accuracy", "dp_gap", "attacker_accuracy", "certified_gap"]].round(3))
