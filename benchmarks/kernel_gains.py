"""Time a training epoch with each piece of `fairjax.kernels`, and with plain JAX in its place, on one core."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

import fairjax
from benchmarks import results, tables, workloads
from benchmarks.processes import record
from benchmarks.results import Entry, Results, cores
from benchmarks.workloads import WORKLOADS, Workload
from fairjax.kernels import convolution, normalization, relu_block

TURNS = 3
SWEEPS = {
    "cfb": WORKLOADS["adult-cfb"]._replace(epochs=2),
    "cpf": WORKLOADS["adult-cpf"]._replace(multipliers=(1, 3, 10, 30), epochs=4),
    "optarl": WORKLOADS["adult-optarl"]._replace(epochs=16),
    "certified": Workload("The default method on two scores", "adult", "certified", (1, 3, 10, 30), 3, 2048, 12),
    "vfae": Workload("Adult VFAE", "adult", "vfae", (10, 100), 1, 512, 1),
    "images": WORKLOADS["mnist-cfb"]._replace(multipliers=(2, 17), batch_size=256, epochs=1),
}


class Piece(NamedTuple):
    """The sweep that leans on it most, and the plain form of each of its functions, by module and name."""

    sweep: str
    plain: dict[str, Callable[..., Any]]


def _normalized_product(matrix: Any, x: Any, scale: Any, bias: Any) -> Any:
    product = matrix @ x
    moments = normalization.moments(product)
    return normalization.normalized(product, scale, bias, *moments), moments


def _log_softmax_at(outputs: Any, codes: Any, levels: tuple[int, ...]) -> Any:
    others, *blocks = jax.lax.split(outputs, (len(outputs) - sum(levels), *levels))
    pairs = zip(blocks, codes, strict=True)
    each = [jax.nn.log_softmax(logits, axis=0) * jax.nn.one_hot(code, len(logits), axis=0) for logits, code in pairs]
    return jnp.vstack([others, sum(terms.sum(axis=0) for terms in each)])


def _squared_distances(points: Any, root: Any) -> Any:
    return jnp.sum(((points[:, None] - points[None]) * root**2) ** 2, axis=-1)


PIECES = {
    "ReLU block": Piece(
        "cfb", {"relu_block.training_relu_block": lambda a, b, bias, x: relu_block.relu_block(a, b, x) + bias[:, None]}
    ),
    "ReLU block, wide output": Piece(
        "cpf", {"relu_block.training_relu_block": lambda a, b, bias, x: relu_block.relu_block(a, b, x) + bias[:, None]}
    ),
    "narrow products": Piece(
        "optarl",
        {
            "normalization.normalized_product": _normalized_product,
            "products.mix": jnp.matmul,
            "products.cross": lambda a, b: a @ b.T,
            "products.affine": lambda matrix, bias, rows: matrix @ rows + bias[:, None],
        },
    ),
    "sums": Piece(
        "optarl",
        {
            "products.sum_down": lambda v: v.sum(axis=0),
            "products.sum_rows": lambda v: v.sum(axis=-1),
            "products.prelu": lambda h, slope: jnp.where(h >= 0, h, slope * h),
        },
    ),
    "layouts": Piece("cfb", {"products.pinned": lambda array: array, "products.stored": lambda array: array}),
    "convolution": Piece("images", {"convolution._gather": convolution._native}),
    "softmax of categories": Piece("cpf", {"softmax.log_softmax_at": _log_softmax_at}),
    "densities": Piece(
        "certified", {"densities.densities": lambda grid, mean: jax.scipy.stats.norm.pdf(grid[:, None] - mean[None])}
    ),
    "distances": Piece("vfae", {"distances.squared_distances": _squared_distances}),
}


@contextmanager
def replaced(plain: dict[str, Callable[..., Any]]) -> Iterator[None]:
    """Within this block, every module of fairjax has the plain functions."""
    with ExitStack() as stack:
        for path, function in plain.items():
            home, name = path.split(".")
            original = getattr(import_module(f"fairjax.kernels.{home}"), name)
            for module in [module for key, module in sys.modules.items() if key.startswith("fairjax.")]:
                if vars(module).get(name) is original:
                    stack.enter_context(mock.patch.object(module, name, function))
        # A CPU ignores this setting, but it keeps JAX from reusing what it traced with the kernels.
        stack.enter_context(jax.default_matmul_precision("bfloat16"))
        yield


def time_piece(piece: Piece) -> Entry:
    """The medians of the CPU seconds of an epoch, the two sides taking turns after one sweep each to compile."""
    method, rows, layout = workloads.load(work := SWEEPS[piece.sweep])
    if piece.sweep == "certified" and layout:  # in a job it reads the trees' scores
        method, rows = fairjax.methods.certified(pieces=0), rows._replace(x=rows.x[:, layout.numbers[:2]])
    elif piece.sweep == "images":
        rows = rows.take(slice(1024))
    sizes: dict[str, Any] = {"epochs": work.epochs, "batch_size": work.batch_size, "repeats": work.repeats}

    def epoch() -> tuple[float, np.ndarray]:
        start = time.process_time()
        curve = fairjax.sweep(method, rows, work.multipliers, jax.random.key(0), progress_bar=False, **sizes)
        return (time.process_time() - start) / work.epochs, curve.history["loss"][:, 0]

    turns = []
    for _ in range(1 + TURNS):
        ours, losses = epoch()
        with replaced(piece.plain):
            plain, plain_losses = epoch()
        np.testing.assert_allclose(plain_losses, losses, rtol=0.02)  # or the two are not doing the same work
        turns.append((ours, plain, plain / ours))
    medians = map(statistics.median, zip(*turns[1:], strict=True))
    return {"sweep": work.title, **dict(zip(("kernel", "plain", "ratio"), medians, strict=True))}


def main() -> None:
    options = results.parser(__doc__, pieces=PIECES).parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores()[-1:])
    saved = Results(options.out, "kernels")
    saved.check_machine()
    for name in options.pieces:
        jax.clear_caches()
        record(saved, name, partial(time_piece, PIECES[name]))
    print(tables.kernel_gains(saved))


if __name__ == "__main__":
    main()
