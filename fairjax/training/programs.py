"""The compiled programs. Each runs on every device, over that device's chunks of points."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, PyTree

from fairjax.base import Batch, row_count
from fairjax.training.devices import EVERYWHERE, POINTS
from fairjax.training.epoch import Iterate, Trainee, Trainer
from fairjax.training.permutation import shuffled

MOST_EPOCHS = 128  # in one call, which has room for the history of so many

Underway = tuple[Trainee, tuple[Iterate, Array]]  # within an epoch: the models so far, and the sums of their figures


@lru_cache(maxsize=32)
def compiled_epochs(trainer: Trainer, mesh: Mesh, key_kind: Any, size: int) -> Callable[..., tuple[Trainee, Array]]:
    """`(points, data, validation, key data, first, count, order) -> (points, figures (..., MOST_EPOCHS, names))`.

    It runs `count` epochs of steps of `size` rows, or until every point has stopped. The count is an argument, so the
    same code runs however the epochs are grouped. With `order` None, each epoch shuffles the rows.
    """

    def on_device(
        points: Trainee, data: Batch, validation: Batch | None, bits: Array, first: Array, count: Array, order: Any
    ) -> tuple[Trainee, Array]:
        key = jax.random.wrap_key_data(bits, impl=key_kind)
        blank = jnp.full((*points.loss.shape, len(trainer.names)), jnp.nan, points.loss.dtype)

        def epoch(carry: tuple[Array, Trainee, Array]) -> tuple[Array, Trainee, Array]:
            done, points, log = carry
            index = first + done
            rows = shuffled(trainer.order_key(key, index), row_count(data)) if order is None else order
            rows = rows[: trainer.steps_per_epoch * size].reshape(-1, size)
            points, figures = _each_running(
                lambda point, _: trainer.epoch(point, data, rows, validation, key, index), (points, blank)
            )
            return done + 1, points, log.at[:, :, done].set(figures)

        start = (jnp.zeros_like(count), points, jnp.repeat(blank[:, :, None], MOST_EPOCHS, axis=2))
        return jax.lax.while_loop(lambda carry: (carry[0] < count) & carry[1].running.any(), epoch, start)[1:]

    return _compiled(on_device, mesh, 6)


@lru_cache(maxsize=32)
def compiled_steps(trainer: Trainer, mesh: Mesh, key_kind: Any) -> Callable[..., Underway]:
    """`(underway, block (steps, rows, ...), key data, epoch, first step, count) -> underway`: part of an epoch."""

    def on_device(underway: Underway, block: Batch, bits: Array, index: Array, first: Array, count: Array) -> Underway:
        key = jax.random.wrap_key_data(bits, impl=key_kind)

        def advance(point: Trainee, so_far: tuple[Iterate, Array]) -> Underway:
            model, sums = trainer.steps(point, so_far[0], block.take, key, index, first + jnp.arange(steps), count)
            return point, (model, so_far[1] + sums)

        steps = row_count(block)
        return _each_running(advance, underway)

    return _compiled(on_device, mesh, 5)


@lru_cache(maxsize=32)
def compiled_close(trainer: Trainer, mesh: Mesh) -> Callable[..., tuple[Trainee, Array]]:
    """`(underway, validation, epoch, steps taken) -> (points, figures (..., 1, names))`: the end of that epoch."""

    def on_device(underway: Underway, validation: Batch | None, index: Array, steps: Array) -> tuple[Trainee, Array]:
        def close(point: Trainee, rest: tuple[Iterate, Array, Array]) -> tuple[Trainee, PyTree]:
            point, figures = trainer.close(point, rest[0], rest[1] / steps, validation, index)
            return point, (*rest[:2], figures)

        points, so_far = underway
        blank = jnp.full((*points.loss.shape, len(trainer.names)), jnp.nan, points.loss.dtype)
        points, (*_, figures) = _each_running(close, (points, (*so_far, blank)))
        return points, figures[:, :, None]

    return _compiled(on_device, mesh, 3)


def _each_running(update: Callable[[Trainee, Any], tuple[Trainee, Any]], tree: tuple[Trainee, PyTree]) -> Any:
    """`update(point, its part of the tree)`, in place, over the chunks in which some point is still running."""

    def in_chunk(index: Array, tree: tuple[Trainee, PyTree]) -> PyTree:
        chunk = jax.tree.map(lambda array: array[index], tree)
        chunk = jax.lax.cond(chunk[0].running.any(), partial(_vectorised, update), lambda *same: same, *chunk)
        return jax.tree.map(lambda array, new: jax.lax.dynamic_update_index_in_dim(array, new, index, 0), tree, chunk)

    return jax.lax.fori_loop(0, len(tree[0].running), in_chunk, tree)


def _vectorised(update: Callable[..., PyTree], *chunk: PyTree) -> PyTree:
    if row_count(chunk) > 1:
        return jax.vmap(update)(*chunk)
    # A batch axis of one still sends products and convolutions down slower paths.
    return jax.tree.map(lambda array: array[None], update(*jax.tree.map(lambda array: array[0], chunk)))


def _compiled(on_device: Callable[..., PyTree], mesh: Mesh, shared: int) -> Callable[..., PyTree]:
    """The first argument and the result are split by point. Every device gets the `shared` others whole."""
    specs = (POINTS, *[EVERYWHERE] * shared)
    sharded = jax.shard_map(on_device, mesh=mesh, in_specs=specs, out_specs=POINTS, check_vma=False)
    on_cpu = mesh.devices.flat[0].platform == "cpu"
    return jax.jit(sharded, compiler_options={"xla_cpu_prefer_vector_width": 512} if on_cpu else None)
