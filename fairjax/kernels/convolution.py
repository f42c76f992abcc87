"""Convolutions of images laid out (height, width, channels, rows), with kernels (size, size, inputs, outputs).

XLA's CPU convolutions are several times slower inside `scan` or `vmap`, and poor with few channels. With rows last, the
patch under one output position is a few long runs of memory that fit the cache, so on a CPU a convolution is a loop
over positions with one matrix product each, and the matrix of all patches never exists. Accelerators use their own.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from fairjax.kernels.backend import on_cpu
from fairjax.kernels.rules import with_gradient

Pictures = Float[Array, "n height width channels"]
Images = Float[Array, "height width channels n"]
Kernel = Float[Array, "size size inputs outputs"]
Shape = tuple[int, ...]


def rows_last(pictures: Pictures) -> Images:
    return pictures.reshape(len(pictures), -1).T.reshape(*pictures.shape[1:], -1)


def rows_first(images: Images) -> Pictures:
    return images.reshape(-1, images.shape[3]).T.reshape(-1, *images.shape[:3])


def convolve(x: Images, kernel: Kernel, stride: int = 1, padding: int = 0) -> Images:
    """Cross-correlation, as in PyTorch's Conv2d. An image smaller than the kernel gets more zeros at its far edges."""
    size, _, inputs, outputs = kernel.shape
    if stride == 1 and outputs < inputs and 2 * padding == size - 1:  # the same sum, with narrower patches to move
        return convolve_transposed(x, kernel[::-1, ::-1].swapaxes(2, 3), x.shape[:2], 1, padding)
    far = [padded - extent - padding for extent, padded in zip(x.shape, _padded(x.shape, size, padding), strict=False)]
    x = jnp.pad(x, ((padding, far[0]), (padding, far[1]), (0, 0), (0, 0)))
    return (_gather if on_cpu() else _native)(x, kernel, stride)


def convolve_transposed(x: Images, kernel: Kernel, shape: Shape, stride: int = 1, padding: int = 0) -> Images:
    """The adjoint of `convolve` on images of this (height, width), so from the kernel's outputs to its inputs."""
    spread = _scatter if on_cpu() else _native_transposed
    padded = spread(x, kernel, stride, _padded(shape, len(kernel), padding))
    return padded[padding : padding + shape[0], padding : padding + shape[1]]


def convolved_shape(shape: Shape, size: int, stride: int, padding: int) -> Shape:
    return tuple((extent - size) // stride + 1 for extent in _padded(shape, size, padding))


def _padded(shape: Shape, size: int, padding: int) -> Shape:
    return tuple(max(extent + 2 * padding, size) for extent in shape[:2])


def _native(x: Images, kernel: Kernel, stride: int) -> Images:
    return lax.conv_general_dilated(x, kernel, (stride, stride), "VALID", dimension_numbers=("HWCN", "HWIO", "HWCN"))


def _native_transposed(x: Images, kernel: Kernel, stride: int, shape: Shape) -> Images:
    like = jax.ShapeDtypeStruct((*shape, kernel.shape[2], x.shape[3]), x.dtype)
    return jax.linear_transpose(lambda image: _native(image, kernel, stride), like)(x)[0]


def _corners(grid: Shape, stride: int) -> Array:
    """Where the patch of each output position starts: (positions, 4)."""
    return jnp.asarray(stride * np.indices((*grid[:2], 1, 1), np.int32).reshape(4, -1).T)


def _patch(x: Images, corner: Array, size: int) -> Float[Array, "patch n"]:
    return lax.dynamic_slice(x, list(corner), (size, size, *x.shape[2:])).reshape(-1, x.shape[3])


def _gather_patches(x: Images, kernel: Kernel, stride: int) -> Images:
    grid, matrix = convolved_shape(x.shape, len(kernel), stride, 0), kernel.reshape(-1, kernel.shape[3]).T
    outputs = lax.map(lambda corner: matrix @ _patch(x, corner, len(kernel)), _corners(grid, stride))
    return outputs.reshape(*grid, *outputs.shape[1:])


def _scatter_patches(x: Images, kernel: Kernel, stride: int, shape: Shape) -> Images:
    size, matrix = len(kernel), kernel.reshape(-1, kernel.shape[3])

    def add(total: Images, position: tuple[Array, Array]) -> tuple[Images, None]:
        corner, values = position
        patch = _patch(total, corner, size) + matrix @ values
        return lax.dynamic_update_slice(total, patch.reshape(size, size, *total.shape[2:]), list(corner)), None

    zeros = jnp.zeros((*shape, kernel.shape[2], x.shape[3]), x.dtype)
    return lax.scan(add, zeros, (_corners(x.shape, stride), x.reshape(-1, *x.shape[2:])))[0]


def _kernel_gradient(fine: Images, coarse: Images, kernel: Kernel, stride: int) -> Kernel:
    def add(total: Array, position: tuple[Array, Array]) -> tuple[Array, None]:
        corner, values = position
        return total + values @ _patch(fine, corner, len(kernel)).T, None

    positions = _corners(coarse.shape, stride), coarse.reshape(-1, *coarse.shape[2:])
    total, _ = lax.scan(add, jnp.zeros_like(kernel).reshape(kernel.shape[3], -1), positions)
    return total.T.reshape(kernel.shape)


# Each gradient is a loop of its own, so the compiler drops the first layer's gradient for the data.
def _gather(x: Images, kernel: Kernel, stride: int) -> Images:
    def backward(saved: tuple[Images, Kernel], g: Images) -> tuple[Images, Kernel]:
        x, kernel = saved
        return _scatter_patches(g, kernel, stride, x.shape[:2]), _kernel_gradient(x, g, kernel, stride)

    return with_gradient(lambda x, kernel: (_gather_patches(x, kernel, stride), (x, kernel)), backward)(x, kernel)


def _scatter(x: Images, kernel: Kernel, stride: int, shape: Shape) -> Images:
    def backward(saved: tuple[Images, Kernel], g: Images) -> tuple[Images, Kernel]:
        x, kernel = saved
        return _gather_patches(g, kernel, stride), _kernel_gradient(g, x, kernel, stride)

    return with_gradient(lambda x, kernel: (_scatter_patches(x, kernel, stride, shape), (x, kernel)), backward)(
        x, kernel
    )
