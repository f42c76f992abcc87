"""A hidden ReLU layer and the linear layer after it, with backward passes made for narrow inputs.

On a CPU such a network spends its time moving hidden activations through memory. With M the 0/1 pattern of the active
units, the block is `outer @ (M * (inner @ x))`, and if the output is narrow too, the gradients of both layers come from
one matrix product with M. So nothing large is kept: the backward pass works M out again, and under `vmap` the models
take turns, so that it stays in the cache. Arrays have rows last.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fairjax.kernels.backend import on_cpu
from fairjax.kernels.products import LANES, SHORT, add_up, crossed, pinned, stored, written_out
from fairjax.kernels.rules import in_turns, with_gradient

Inner = Float[Array, "hidden inputs"]
Outer = Float[Array, "outputs hidden"]
Inputs = Float[Array, "inputs n"]
Outputs = Float[Array, "outputs n"]

MOST_PAIRS = 48  # the product with M grows with inputs × outputs; past this, the usual backward pass does less work
FEW_PAIRS = 16  # up to this many, the Jacobian gives the output for next to nothing
FEWEST_ACTIVATIONS = 16_384  # below this, taking turns costs more than it saves


@jax.custom_jvp
def relu(h: Array) -> Array:
    """`jax.nn.relu` of finite numbers, to the bit. Some processors take several times as long over a maximum."""
    return (h + jnp.abs(h)) / 2


relu.defjvps(lambda tangent, _, h: jnp.where(h > 0, tangent, 0))


def relu_block(inner: Inner, outer: Outer, x: Inputs) -> Outputs:
    return outer @ relu(inner @ x)


def training_relu_block(inner: Inner, outer: Outer, bias: Float[Array, " outputs"], x: Inputs) -> Outputs:
    """`relu_block` plus a bias, in whichever form is faster to differentiate here. The last row of x holds ones."""
    if on_cpu() and len(x) * len(outer) <= (MOST_PAIRS if _large(inner, x) else FEW_PAIRS):
        return _by_pattern(inner, outer, x) + bias[:, None]
    if on_cpu() and len(x) <= SHORT and _large(inner, x):  # the bias is the weight of a unit that passes the ones on
        return _by_layers(
            jnp.vstack([inner, jnp.eye(len(x), dtype=inner.dtype)[-1]]), jnp.column_stack([outer, bias]), x
        )
    return relu_block(inner, outer, x) + bias[:, None]


def _forward_by_pattern(inner: Inner, outer: Outer, x: Inputs) -> tuple[Outputs, tuple[Any, ...]]:
    if len(x) * len(outer) > FEW_PAIRS:
        return _turns(relu_block, inner, outer, x), (inner, outer, x, None)
    jacobian = _turns(_jacobian, inner, outer, x)
    return add_up(jacobian.swapaxes(0, 1) * x[:, None, :]), (inner, outer, x, jacobian)


def _backward_by_pattern(saved: tuple[Any, ...], g: Outputs) -> tuple[Inner, Outer, Inputs]:
    inner, outer, x, jacobian = saved
    if jacobian is None:  # a loop of its own, which the compiler drops where x is the data
        jacobian = _turns(_jacobian, inner, outer, x)
    sums = _turns(_sums_over_active_rows, inner, g, x).T[: len(g) * len(x)].reshape(len(g), len(x), -1)
    to_inner, to_outer = add_up(sums * outer[:, None, :]).T, add_up(sums.swapaxes(0, 1) * inner.T[:, None, :])
    return to_inner, to_outer, add_up(jacobian * g[:, None, :])


def _hidden(inner: Inner, x: Inputs) -> Float[Array, "hidden n"]:
    """`inner @ x`, in one pass with the step after it if x is narrow."""
    return written_out(inner, stored(x)) if len(x) <= SHORT else inner @ x


def _pattern(inner: Inner, x: Inputs) -> Float[Array, "hidden n"]:
    return (_hidden(inner, x) > 0).astype(x.dtype)


def _jacobian(inner: Inner, outer: Outer, x: Inputs) -> Float[Array, "outputs inputs n"]:
    paths = (outer[:, None, :] * inner.T[None]).reshape(-1, len(inner))
    return (paths @ _pattern(inner, x)).reshape(len(outer), *x.shape)


def _sums_over_active_rows(inner: Inner, g: Outputs, x: Inputs) -> Float[Array, "hidden pairs"]:
    return pinned(_pattern(inner, x) @ _filled((g[:, None, :] * x[None]).reshape(-1, x.shape[1])).T)


def _forward_by_layers(inner: Inner, outer: Outer, x: Inputs) -> tuple[Outputs, tuple[Array, ...]]:
    hidden = relu(_hidden(_filled(inner), x))
    return pinned(_filled(outer.T).T) @ hidden, (inner, outer, x, hidden)


def _backward_by_layers(saved: tuple[Array, ...], g: Outputs) -> tuple[Inner, Outer, Inputs]:
    inner, outer, x, hidden = saved
    to_hidden = jnp.where(hidden[: len(inner)] > 0, pinned(outer.T) @ g, 0)
    return crossed(to_hidden, x), crossed(g, hidden)[:, : len(inner)], pinned(inner.T) @ to_hidden


def _filled(array: Array) -> Array:
    """With zeros below, up to a height that a product runs fast on."""
    return jnp.pad(array, ((0, -len(array) % LANES), (0, 0))) if len(array) > LANES else array


def _large(inner: Inner, x: Inputs) -> bool:
    return len(inner) * x.shape[1] >= FEWEST_ACTIVATIONS


def _turns(function: Callable[..., Array], inner: Inner, other: Array, x: Inputs) -> Array:
    return (in_turns(function) if _large(inner, x) else function)(inner, other, x)


_by_pattern = with_gradient(_forward_by_pattern, _backward_by_pattern)
_by_layers = with_gradient(_forward_by_layers, _backward_by_layers)
