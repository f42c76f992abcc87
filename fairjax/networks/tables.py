"""How a network reads a table whose categories are integer codes."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fairjax.base import Layout
from fairjax.errors import InputError


def layout_of(x: Array, layout: Layout | None) -> Layout:
    """`layout`, checked against `x`; without one every column is a number."""
    if x.ndim != 2:
        raise InputError(f"this method reads tables of shape (rows, columns), but x has shape {x.shape}")
    if layout is not None and len(layout.levels) != x.shape[1]:
        raise InputError(f"the layout describes {len(layout.levels)} columns, but x has {x.shape[1]}")
    return layout or Layout((0,) * x.shape[1])


def codes_as_numbers(x: Float[Array, "n m"], layout: Layout | None) -> Float[Array, "n m"]:
    """Standardised codes, which is how both papers feed categories in. An unseen category is the average one."""
    layout = layout_of(x, layout)
    if not layout.categories:
        return x
    levels, center, scale = (np.array([values], np.float32) for values in (layout.levels, layout.center, layout.scale))
    return jnp.where((levels > 0) & (x < 0), 0, (x - center) / scale)
