"""A hidden ReLU layer and the linear layer after it, with backward passes made for narrow inputs and outputs.

On a CPU such a network spends its time moving hidden activations through memory. With M the 0/1 pattern of the active
units, the block is `outer @ (M * (inner @ x))`, and if both ends are narrow, the gradients of both layers come from
one matrix product with M. If only one end is, the product at that end is written out, so that it merges with the ReLU.
Arrays have rows last.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fairjax.kernels.backend import on_cpu
from fairjax.kernels.products import LANES, SHORT, add_up, crossed, pinned, stored, written_out
from fairjax.kernels.rules import with_gradient

Inner = Float[Array, "hidden inputs"]
Outer = Float[Array, "outputs hidden"]
Inputs = Float[Array, "inputs n"]
Outputs = Float[Array, "outputs n"]

FEW_PAIRS = 16  # of an input and an output. The product with M grows with them
FEW_OUTPUTS, MOST_INPUTS = 4, 32  # with more inputs, turning them round costs more than it gains
FEWEST_ACTIVATIONS = 16_384  # below this, autodiff's own gradient is as fast


def relu_block(inner: Inner, outer: Outer, x: Inputs) -> Outputs:
    return outer @ jax.nn.relu(inner @ x)


def training_relu_block(inner: Inner, outer: Outer, bias: Float[Array, " outputs"], x: Inputs) -> Outputs:
    """`relu_block` plus a bias, in whichever form is faster to differentiate here. The last row of x holds ones."""
    large = on_cpu() and len(inner) * x.shape[1] >= FEWEST_ACTIVATIONS
    if on_cpu() and len(x) * len(outer) <= FEW_PAIRS:
        return _by_pattern(inner, outer, x) + bias[:, None]
    if large and len(outer) <= FEW_OUTPUTS and len(x) <= MOST_INPUTS:
        return _to_few(inner, outer, x) + bias[:, None]
    if large and len(x) <= SHORT:  # the bias is the weight of a unit that passes the ones on
        return _from_few(
            jnp.vstack([inner, jnp.eye(len(x), dtype=inner.dtype)[-1]]), jnp.column_stack([outer, bias]), x
        )
    return relu_block(inner, outer, x) + bias[:, None]


def _forward_by_pattern(inner: Inner, outer: Outer, x: Inputs) -> tuple[Outputs, tuple[Array, ...]]:
    pattern, paths = (_hidden(inner, x) > 0).astype(x.dtype), outer[:, None, :] * inner.T[None]
    jacobian = (paths.reshape(-1, len(inner)) @ pattern).reshape(len(outer), *x.shape)
    return add_up(jacobian.swapaxes(0, 1) * x[:, None, :]), (inner, outer, x, pattern, jacobian)


def _backward_by_pattern(saved: tuple[Array, ...], g: Outputs) -> tuple[Inner, Outer, Inputs]:
    inner, outer, x, pattern, jacobian = saved
    pairs = (g[:, None, :] * x[None]).reshape(-1, x.shape[1])
    sums = pinned(pattern @ pinned(_filled(pairs).T)).T[: len(pairs)].reshape(len(g), len(x), -1)  # over active rows
    to_inner, to_outer = add_up(sums * outer[:, None, :]).T, add_up(sums.swapaxes(0, 1) * inner.T[:, None, :])
    return to_inner, to_outer, add_up(jacobian * g[:, None, :])


def _hidden(inner: Inner, x: Inputs) -> Float[Array, "hidden n"]:
    """`inner @ x`, in one pass with the step after it if x is narrow."""
    return written_out(inner, stored(x)) if len(x) <= SHORT else inner @ x


def _forward_to_few(inner: Inner, outer: Outer, x: Inputs) -> tuple[Outputs, tuple[Array, ...]]:
    hidden = jax.nn.relu(inner @ x)
    return outer @ hidden, (inner, outer, x, hidden)


def _backward_to_few(saved: tuple[Array, ...], g: Outputs) -> tuple[Inner, Outer, Inputs]:
    inner, outer, x, hidden = saved
    g = stored(g)
    to_hidden = jnp.where(hidden > 0, written_out(outer.T, g), 0)
    to_inner = (to_hidden @ pinned(_filled(x).T))[:, : len(x)]
    return to_inner, jnp.stack([hidden @ row for row in g]), inner.T @ to_hidden


def _forward_from_few(inner: Inner, outer: Outer, x: Inputs) -> tuple[Outputs, tuple[Array, ...]]:
    hidden = jax.nn.relu(_hidden(_filled(inner), x))
    return pinned(_filled(outer.T).T) @ hidden, (inner, outer, x, hidden)


def _backward_from_few(saved: tuple[Array, ...], g: Outputs) -> tuple[Inner, Outer, Inputs]:
    inner, outer, x, hidden = saved
    to_hidden = jnp.where(hidden[: len(inner)] > 0, pinned(outer.T) @ g, 0)
    return crossed(to_hidden, x), crossed(g, hidden)[:, : len(inner)], pinned(inner.T) @ to_hidden


def _filled(array: Array) -> Array:
    """With zeros below, up to a height that a product runs fast on."""
    step = min(LANES, 1 << (len(array) - 1).bit_length())
    return jnp.pad(array, ((0, -len(array) % step), (0, 0)))


_by_pattern = with_gradient(_forward_by_pattern, _backward_by_pattern)
_to_few = with_gradient(_forward_to_few, _backward_to_few)
_from_few = with_gradient(_forward_from_few, _backward_from_few)
