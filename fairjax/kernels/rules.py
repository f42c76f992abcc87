"""Gradients written by hand, for functions that every transformation of JAX can still be applied to.

`jax.custom_vjp` forbids forward mode. Here the tangent is instead one linear primitive. Run forward, it is autodiff's
own; transposed, it is the function written by hand. So `grad` takes the fast path, and `jvp` and `hessian` work too.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, PyTree

from fairjax.kernels.dtypes import floats


def with_gradient(
    forward: Callable[..., tuple[Array, PyTree]], backward: Callable[[PyTree, Array], Sequence[Array]]
) -> Callable[..., Array]:
    """The function `forward(*arrays)[0]`, whose gradient is `backward(forward(*arrays)[1], cotangent)`.

    Both are ordinary differentiable code, which higher derivatives go through, and neither may close over an array.
    """

    def value(*arrays: Array) -> Array:
        return forward(*arrays)[0]

    def jvp(arrays: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
        output, saved = forward(*arrays)
        known, structure = jax.tree.flatten((output, arrays, saved))

        def push(known: Sequence[Array], tangents: Sequence[Array]) -> Array:
            return jax.jvp(value, jax.tree.unflatten(structure, known)[1], tuple(tangents))[1]

        def pull(known: Sequence[Array], cotangent: Array) -> Sequence[Array]:
            return backward(jax.tree.unflatten(structure, known)[2], cotangent)

        return output, _tangent.bind(*known, *tangents, count=len(known), push=push, pull=pull)

    function = jax.custom_jvp(value)
    function.defjvp(jvp)

    def call(*arrays: Array) -> Array:
        # This gives them one type: one precision and, inside `shard_map`, one set of axes to vary over.
        zero = sum(jnp.zeros_like(array, shape=()) for array in floats(*arrays))
        return function(*(array + zero for array in floats(*arrays)))

    return call


# Its operands are `count` known arrays, of which the first is the function's output, and then the tangents.
_tangent = Primitive("fairjax_tangent")


def _push(*operands: Array, count: int, push: Callable[..., Array], pull: Any) -> Array:
    return push(operands[:count], operands[count:])


def _pull(cotangent: Array, *operands: Array, count: int, push: Any, pull: Callable[..., Any]) -> list[Array | None]:
    gradients = zip(pull(operands[:count], ad.instantiate_zeros(cotangent)), operands[count:], strict=True)
    return [*[None] * count, *(found if ad.is_undefined_primal(tangent) else None for found, tangent in gradients)]


def _differentiated(operands: Sequence[Array], tangents: Sequence[Array], **rules: Any) -> tuple[Array, Array]:
    return jax.jvp(partial(_push, **rules), tuple(operands), tuple(map(ad.instantiate_zeros, tangents)))


def _batched(operands: Sequence[Array], axes: Sequence[int | None], *, count: int, push: Any, pull: Any) -> Any:
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    output, *tangents = (batching.bdim_at_front(operands[i], axes[i], size) for i in (0, *range(count, len(axes))))
    push, pull = (jax.vmap(rule, ((0, *axes[1:count]), 0)) for rule in (push, pull))
    return _tangent.bind(output, *operands[1:count], *tangents, count=count, push=push, pull=pull), 0


_tangent.def_impl(_push)
_tangent.def_abstract_eval(lambda output, *_, **__: output)
mlir.register_lowering(_tangent, mlir.lower_fun(_push, multiple_results=False))
ad.primitive_transposes[_tangent] = _pull
ad.primitive_jvps[_tangent] = _differentiated
batching.primitive_batchers[_tangent] = _batched
