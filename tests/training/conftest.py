import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fairjax import Batch, Method


def ridge_loss(params, state, batch, multiplier, key, *, progress, train):
    """Ridge regression, whose answer is known. A multiplier of 13 makes it blow up."""
    error = jnp.mean((jnp.matmul(batch.x, params["w"], precision="highest") - batch.t) ** 2)
    loss = error + multiplier * jnp.sum(params["w"] ** 2) * jnp.where(multiplier == 13, jnp.nan, 1)
    state = {"steps": state["steps"] + 1, "progress": progress, "noise": jax.random.normal(key)} if train else state
    return loss, (state, {"utility": -error})


@pytest.fixture(scope="session")
def ridge():
    def init(key, batch):
        return {"w": jax.random.normal(key, (batch.x.shape[1], 1))}, {"steps": 0, "progress": 0.0, "noise": 0.0}

    return Method(init, ridge_loss, lambda params, state, batch: (batch.x @ params["w"], jnp.zeros(())), "ridge")


@pytest.fixture(scope="session")
def rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    return Batch(x, np.eye(2)[(x[:, 0] > 0) * 1], x @ [[1], [-2], [0.5]] + rng.normal(size=(200, 1)))
