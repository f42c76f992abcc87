"""Time `fairjax.sweep` beside the PyTorch baselines: seconds per epoch for a whole curve."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import results, tables, workloads
from benchmarks.forms import FORMS, Form, usual_forms
from benchmarks.processes import CONTEXT, isolated, peak_gb, record, together, use_every_core
from benchmarks.results import Entry, Results, cores
from benchmarks.workloads import WORKLOADS, Workload

WARM_RUNS = 5
MATRIX_SIDE = 2048
PYTORCH_ENVIRONMENT = {
    # Or glibc hands large blocks back to the system after every step, and PyTorch pays to fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # or a pool of compilers may still be starting while steps are timed
}


def time_sweep(sweep: Callable[[], Any], epochs: int, runs: int = WARM_RUNS) -> Entry:
    """The fastest whole warm call, set-up included, over its epochs. What the first call adds is compilation."""
    wall, cpu = [], []
    for _ in range(1 + runs):
        start, cpu_start = time.perf_counter(), time.process_time()
        curve = sweep()
        wall.append(time.perf_counter() - start)
        cpu.append(time.process_time() - cpu_start)
    if np.any(curve.epochs != epochs):
        raise FloatingPointError("a point stopped early, so the sweep did less work than it is credited with")
    warm = min(wall[1:])
    return {
        "seconds": warm / epochs,
        "cpu_seconds": min(cpu[1:]) / epochs,
        "compile_seconds": wall[0] - warm,
        "peak_gb": peak_gb(),
    }


def time_fairjax(workload: Workload) -> Entry:
    use_every_core()
    import jax

    import fairjax

    method, rows, _ = workloads.load(workload)
    sizes: dict[str, Any] = {"epochs": workload.epochs, "batch_size": workload.batch_size, "repeats": workload.repeats}
    sweep = partial(fairjax.sweep, method, rows, workload.multipliers, jax.random.key(0), progress_bar=False, **sizes)
    return time_sweep(sweep, workload.epochs)


def time_pytorch(workload: Workload, form: Form, path: Path, device: str) -> Entry:
    """The slowest process's figures, with the CPU time and the memory of them all."""
    barrier = CONTEXT.Barrier(min(len(cores()), workload.points) if form.per_core else 1)
    calls = [partial(_time_share, workload, form, path, device, rank, barrier) for rank in range(barrier.parties)]
    shares = together(calls, environment=PYTORCH_ENVIRONMENT)
    totals = {name: sum(share[name] for share in shares) for name in ("cpu_seconds", "peak_gb")}
    return max(shares, key=lambda share: share["seconds"]) | totals


def _time_share(*arguments: Any) -> Entry:
    from benchmarks.pytorch.timing import time_share

    return time_share(*arguments)


def product_rate(library: str, device: str) -> Entry:
    """GFLOP/s in a large float32 matrix product, at best."""
    matrix = np.random.default_rng(0).standard_normal((MATRIX_SIDE * (1 if device == "cpu" else 4),) * 2, np.float32)
    multiply, seconds = _product(library, matrix, device), []
    for _ in range(8):
        start = time.perf_counter()
        float(multiply()[0, 0])
        seconds.append(time.perf_counter() - start)
    return {"gflops": 2 * len(matrix) ** 3 / min(seconds) / 1e9}


def _product(library: str, matrix: np.ndarray, device: str) -> Callable[[], Any]:
    if library == "torch":
        import torch

        tensor = torch.tensor(matrix, device=device)
        return lambda: tensor @ tensor
    if library == "jax":
        import jax.numpy as jnp

        array = jnp.asarray(matrix)
        return lambda: jnp.matmul(array, array, precision="highest")
    return lambda: matrix @ matrix


def find_device() -> Entry:
    """What JAX computes on, under PyTorch's name for it."""
    import jax

    device = jax.devices()[0]
    return {"device": {"gpu": "cuda"}.get(device.platform, device.platform), "kind": device.device_kind}


def run_workload(
    saved: Results, name: str, forms: list[str], device: str, turns: int = 1, workload: Workload | None = None
) -> None:
    """Time every form once. Then fairjax and the fastest of PyTorch's take turns, up to so many each."""
    workload = workload or WORKLOADS[name]
    for stale in [key for key in saved.entries if key.startswith(f"{name}/turn-")]:
        del saved.entries[stale]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arrays.npz")

        def measure(form: str) -> Entry:
            if form == "fairjax":
                return isolated(time_fairjax, workload)
            return time_pytorch(workload, FORMS[form], path, device)

        def turn(rival: str) -> Entry:
            return {"form": rival, "fairjax": measure("fairjax")["seconds"], "pytorch": measure(rival)["seconds"]}

        record(saved, f"{name}/work", partial(isolated, workloads.export, workload, path))
        if not saved.get(f"{name}/work"):
            return
        for form in forms:
            record(saved, f"{name}/{form}", partial(measure, form))
        times = {form: entry["seconds"] for form in forms if (entry := saved.get(f"{name}/{form}"))}
        if times.pop("fairjax", None) and times:
            for number in range(1, turns):
                record(saved, f"{name}/turn-{number}", partial(turn, min(times, key=times.__getitem__)))


def main() -> None:
    parser = results.parser(__doc__, workloads=WORKLOADS, forms=["fairjax", *FORMS])
    parser.add_argument("--turns", type=int, default=1, help="of fairjax and the fastest form (default: %(default)s)")
    parser.set_defaults(forms=None)
    options = parser.parse_args()
    saved = Results(options.out, "speed")
    saved.check_machine()
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(len(cores())))
    found, earlier = isolated(find_device), saved.get("device")
    if earlier and earlier["kind"] != found["kind"]:
        raise SystemExit(f"{saved.path} is from the device {earlier['kind']}; delete it or choose another --out")
    saved.add("device", found)
    device = saved.entries["device"]["device"]
    for library in ("numpy", "torch", "jax"):
        if not options.forms or not saved.get(f"product/{library}"):
            record(saved, f"product/{library}", partial(isolated, product_rate, library, device))
    for name in options.workloads:
        run_workload(saved, name, options.forms or ["fairjax", *usual_forms(device)], device, options.turns)
    print(tables.speed(saved), tables.forms(saved), tables.rate(saved), sep="\n\n")


if __name__ == "__main__":
    main()
