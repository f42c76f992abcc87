"""A hidden ReLU layer and the linear layer after it, with a backward pass made for narrow inputs and outputs.

On a CPU such a network spends its time moving hidden activations through memory. With M the 0/1 pattern of the active
units, the block is `outer @ (M * (inner @ x))`, and every gradient is one matrix product with M. So nothing as wide as
the hidden layer is kept: M is recomputed, and under `vmap` the models take turns, so that it stays in the cache.
Arrays have rows last.
"""

from functools import reduce

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float

Inner = Float[Array, "hidden inputs"]
Outer = Float[Array, "outputs hidden"]
Inputs = Float[Array, "inputs n"]
Outputs = Float[Array, "outputs n"]

MOST_PAIRS = 48  # the backward products grow with inputs × outputs; past this, plain autodiff does less work
FEWEST_ACTIVATIONS = 16_384  # below this, taking turns costs more than it saves


def relu_block(inner: Inner, outer: Outer, x: Inputs) -> Outputs:
    return outer @ jax.nn.relu(inner @ x)


def training_relu_block(inner: Inner, outer: Outer, x: Inputs) -> Outputs:
    """`relu_block` in whichever form is faster to differentiate here. Reverse mode only."""
    narrow = len(x) * len(outer) <= MOST_PAIRS and len(inner) * x.shape[1] >= FEWEST_ACTIVATIONS
    return (_recomputing if narrow and jax.default_backend() == "cpu" else relu_block)(inner, outer, x)


@jax.custom_vjp
def _recomputing(inner: Inner, outer: Outer, x: Inputs) -> Outputs:
    return sequential_vmap(relu_block)(inner, outer, x)


def _forward(inner: Inner, outer: Outer, x: Inputs) -> tuple[Outputs, tuple[Inner, Outer, Inputs]]:
    return _recomputing(inner, outer, x), (inner, outer, x)


def _backward(saved: tuple[Inner, Outer, Inputs], g: Outputs) -> tuple[Inner, Outer, Inputs]:
    inner, outer, x = saved
    sums = _sums_over_active_rows(inner, x, g)
    # Written-out sums: the CPU's library kernels are slow on reductions this small.
    to_inner = reduce(jnp.add, sums * outer[:, None, :]).T
    to_outer = reduce(jnp.add, sums.swapaxes(0, 1) * inner.T[:, None, :])
    return to_inner, to_outer, _input_gradient(inner, outer, x, g)


def _active(inner: Inner, x: Inputs) -> Float[Array, "hidden n"]:
    return (inner @ x > 0).astype(x.dtype)


@sequential_vmap
def _sums_over_active_rows(inner: Inner, x: Inputs, g: Outputs) -> Float[Array, "outputs inputs hidden"]:
    pairs = (g[:, None, :] * x[None]).reshape(-1, x.shape[1])
    return (pairs @ _active(inner, x).T).reshape(len(g), len(x), -1)


@sequential_vmap
def _input_gradient(inner: Inner, outer: Outer, x: Inputs, g: Outputs) -> Inputs:
    paths = (outer[:, None, :] * inner.T[None]).reshape(-1, len(inner))
    jacobian = (paths @ _active(inner, x)).reshape(len(g), *x.shape)
    return jnp.sum(jacobian * g[:, None, :], axis=0)


_recomputing.defvjp(_forward, _backward)
