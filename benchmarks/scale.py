"""How time and memory grow with rows, points and columns."""

import math
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inputs, results
from benchmarks.processes import Failed, isolated, peak_gb, record, run_fairjax, use_every_core
from benchmarks.quality import run_command
from benchmarks.results import Entry, Results
from benchmarks.speed import time_sweep
from benchmarks.tables import markdown, shown

COPIES, CATEGORIES, EMBEDDING = 10, 50_000, (20_000, 768)
BLOCK, BLOCKS = (100_000, 384), 80  # of the stream
Steps = dict[str, Callable[[], Entry]]


def sweep_command(folder: Path, *options: object) -> Entry:
    """One `fairjax sweep`, whose compilation cache is empty unless an earlier one ran in `folder`."""
    return run_command("sweep", *options, out=folder / "out", cache=folder / "compiled")


def time_help(folder: Path) -> Entry:
    return {"seconds": statistics.median(run_fairjax("--help", cache=folder)["seconds"] for _ in range(7))}


def time_certificates(points: int, rows: int) -> Entry:
    """Clouds of means in two dimensions, from 0.1σ to 3σ wide, with the groups a little apart."""
    from fairjax import certify

    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=rows)
    cloud = rng.normal(0.1 * groups[:, None], 1, (rows, 2))
    start = time.perf_counter()
    gaps = [certify(width * cloud, 1.0, groups, 0.05 / points).gap for width in np.geomspace(0.1, 3, points)]
    return {"seconds": time.perf_counter() - start, "largest_gap": float(max(gaps))}


def time_epochs(dataset: str, copies: int, points: int, epochs: int) -> Entry:
    use_every_core()
    import jax

    import fairjax

    data = fairjax.datasets.load(dataset)
    rows, layout = data.train.take(np.tile(np.arange(len(data.train.x)), copies)), data.layout
    arguments: Any = (fairjax.methods.cfb(layout=layout), rows, np.geomspace(1, 50, points), jax.random.key(0))
    return time_sweep(partial(fairjax.sweep, *arguments, epochs=epochs, progress_bar=False), epochs)


def time_block(streamed: bool) -> Entry:
    """The seconds for one block of rows: as an epoch in memory, or as a part of one epoch of a long stream."""
    use_every_core()
    import jax

    import fairjax

    x = np.random.default_rng(0).standard_normal(BLOCK, np.float32)
    block = fairjax.Batch(x, x[:, 0] > 0, x[:, 0] + x[:, 1] > 0)

    def stream() -> Iterator[fairjax.Batch]:
        for _ in range(BLOCKS):
            yield from (block.take(slice(start, start + 4096)) for start in range(0, len(x), 4096))

    stream.rows = BLOCKS * len(x)  # type: ignore[attr-defined]
    source, epochs, blocks = (stream, 1, BLOCKS) if streamed else (block, BLOCKS // 4, 1)
    arguments: Any = (fairjax.methods.cfb(), source, np.geomspace(1, 50, 8), jax.random.key(0))
    entry = time_sweep(
        partial(fairjax.sweep, *arguments, epochs=epochs, batch_size=1024, progress_bar=False), epochs, 1
    )
    return {"seconds": entry["seconds"] / blocks, "peak_gb": entry["peak_gb"]}


def time_adversary(rows: int, columns: int, groups: int) -> Entry:
    import jax
    import jax.numpy as jnp

    from fairjax import adversary

    rng = np.random.default_rng(0)
    y, s = rng.standard_normal((rows, columns), np.float32), np.eye(groups, dtype=np.float32)[np.arange(rows) % groups]
    gradient = jax.jit(jax.grad(lambda y: jnp.sum((y @ adversary.optimal_logistic(y, jnp.asarray(s))[0]) ** 2)))
    gradient(y).block_until_ready()
    return {"seconds": timeit.timeit(lambda: gradient(y).block_until_ready(), number=1), "peak_gb": peak_gb()}


def start_up(folder: Path) -> Steps:
    return {"help": partial(time_help, folder), "demo": partial(sweep_command, folder, "--dataset", "demo")}


def certificates(folder: Path) -> Steps:
    return {"certify": partial(isolated, time_certificates, 30, 100_000)}


def points(folder: Path) -> Steps:
    return {"points-300": partial(isolated, time_epochs, "adult", 1, 300, 3)}


def rows(folder: Path) -> Steps:
    return {
        name: partial(isolated, time_epochs, "acs", copies, 8, 1)
        for name, copies in (("acs-epoch", 1), ("large-epoch", COPIES))
    }


def large(folder: Path) -> Steps:
    table, model = folder / "acs.csv", folder / "out" / "model.fairjax"

    def sweep() -> Entry:
        return sweep_command(folder, *isolated(inputs.repeated_acs, table, COPIES))

    def transform() -> Entry:
        if not model.exists():
            raise Failed("the sweep wrote no model")
        return run_fairjax(
            "transform", model, table, *inputs.REPEATED, "--out", folder / "release.csv", cache=folder / "compiled"
        )

    return {"large-sweep": sweep, "large-transform": transform}


def wide(folder: Path) -> Steps:
    return {
        "categories": lambda: sweep_command(folder, *isolated(inputs.many_categories, folder, CATEGORIES)),
        "embedding": lambda: sweep_command(folder, *isolated(inputs.embedding, folder, *EMBEDDING)),
    }


def stream(folder: Path) -> Steps:
    return {"in-memory": partial(isolated, time_block, False), "streamed": partial(isolated, time_block, True)}


def adversary(folder: Path) -> Steps:
    return {"adversary": partial(isolated, time_adversary, 1024, 1000, 3)}


CHECKS = {
    check.__name__.replace("_", "-"): check
    for check in (start_up, certificates, points, rows, wide, large, stream, adversary)
}


SCALE = {
    "help": "`fairjax --help`",
    "demo": "The `demo` sweep",
    "certify": "Certifying 30 points on 100,000 rows, d = 2",
    "points-300": "An epoch of Adult, 300 points",
    "acs-epoch": "An epoch of ACS, 8 points",
    "large-epoch": "An epoch of ten times ACS, 8 points",
    "large-sweep": "Ten times ACS, file to report",
    "large-transform": "The same file, `transform` by that sweep's trees",
    "categories": "A column of 50,000 categories, 300,000 rows",
    "embedding": "An embedding 768 wide, 20,000 rows",
    "in-memory": "100,000 rows 384 wide, from memory",
    "streamed": "The same number, as part of a stream of 12 GB",
    "adversary": "The adversary's gradient, 1,024 rows by 1,000 columns, 3 groups",
}


def scale_table(saved: Results) -> str:
    rows = [
        (title, "failed" if "error" in entry else shown(entry["seconds"], " s"), _memory(entry))
        for name, title in SCALE.items()
        if (entry := saved.entries.get(name))
    ]
    return markdown(("Job", "Time", "Peak memory"), rows)


def _memory(entry: Entry) -> str:
    return shown(entry.get("peak_gb", math.nan), " GB")


PUBLISHED = {"scale": scale_table}


def main() -> None:
    options = results.parser(__doc__, checks=CHECKS).parse_args()
    saved = Results(options.out, "scale")
    saved.check_machine()
    for check in options.checks:
        with tempfile.TemporaryDirectory() as folder:
            for name, measure in CHECKS[check](Path(folder)).items():
                record(saved, name, measure)
    print(scale_table(saved))
