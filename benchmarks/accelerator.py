"""Check and time fairjax on the GPU or TPU that JAX finds, offline and within ten minutes.

It runs whole jobs and compares their releases with the CPU's, races PyTorch, and runs the tests that depend on the
device. The exit status is 1 if anything fails or runs out of time, or if JAX finds only the CPU.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks import results
from benchmarks.forms import FORMS, best_form
from benchmarks.inputs import REPEATED, WITH_FNLWGT
from benchmarks.processes import Failed, described, record, run_fairjax
from benchmarks.results import Entry, Results, cores
from benchmarks.speed import find_device, run_workload
from benchmarks.workloads import WORKLOADS

ROOT = Path(__file__).parents[1]
SECONDS = 590
# The most that a step may take of the time that is left, so that one which hangs does not starve the others.
SHARES = {"device": 0.2, "jobs": 0.35, "races": 0.5, "tests": 1.0}
JOBS = {"noisy": ("--method", "certified"), "levels": ("--levels", 4)}
RACES = {"cfb": "adult-cfb", "optarl": "adult-optarl", "cpf": "adult-cpf"}
TESTS = {
    "precision": "methods/test_reduced_precision.py",
    "erase": "methods/test_erase.py",
    "levels": "encoders/test_levels.py",
    "streams": "training/test_streams.py",
    "sweep": "training/test_sweep.py",
    "adversary": "adversary",
    "losses": "losses",
    "kernels": "kernels",
}
TERMINATED = threading.Event()  # a handler that raised could do so while a step starts, and leave it running


def run_module(arguments: Sequence[object], log: Path, seconds: float) -> Entry:
    """`python -m`, with its output in `log`. It and its children are ended after so many seconds."""
    start, command = time.perf_counter(), [sys.executable, "-m", *map(str, arguments)]
    with (
        tempfile.TemporaryDirectory() as scratch,  # a process that is ended cannot clear up its own
        mock.patch.dict(os.environ, TMPDIR=scratch),
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, cwd=ROOT, start_new_session=True) as child,
    ):
        try:
            while child.poll() is None:
                if TERMINATED.is_set():
                    sys.exit(128 + signal.SIGTERM)
                if time.perf_counter() - start > seconds:
                    raise Failed(f"it ran out of time; see {log.name}")
                time.sleep(0.05)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGTERM)
                time.sleep(0.5)  # for multiprocessing to remove its semaphores
                os.killpg(child.pid, signal.SIGKILL)
    if child.returncode:
        raise Failed(f"exit status {child.returncode}; see {log.name}")
    return {"seconds": time.perf_counter() - start}


def same_rows(here: Path, on_cpu: Path) -> Entry:
    """Fails unless two releases agree in every row, since a person with an id must get one output on any device."""
    ours, theirs = (path.read_text().splitlines()[1:] for path in (here, on_cpu))
    differing = sum(a != b for a, b in zip(ours, theirs, strict=False)) + abs(len(ours) - len(theirs))
    if differing or not ours:
        raise Failed(f"{differing:,} of {len(theirs):,} rows differ from the CPU's")
    return {"rows": len(ours)}


def release_on_both(model: Path, table: Path) -> Entry:
    releases = model / "here.csv", model / "cpu.csv"
    for out, environment in zip(releases, ({}, {"JAX_PLATFORMS": "cpu"}), strict=True):
        with mock.patch.dict(os.environ, environment):
            run_fairjax(
                "transform", model, table, "--id", "id", *REPEATED, "--out", out, cache=model.parent / "compiled"
            )
    return same_rows(*releases)


def device_step(saved: Results, options: argparse.Namespace) -> None:
    found = find_device()
    fell_back = found["device"] == "cpu" and not options.cpu
    saved.add("found", found | ({"error": "JAX found no accelerator; give --cpu to go on"} if fell_back else {}))


def jobs_step(saved: Results, options: argparse.Namespace) -> None:
    from fairjax import InputError, datasets

    try:
        data = datasets.load(options.dataset)
    except InputError as error:
        return saved.add("data", {"error": str(error)})
    assert data.table is not None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.table[: options.rows].to_csv(table := folder / "people.csv", index_label="id")
        roles = ("--sensitive", data.sensitive, "--target", data.target, "--drop", "id", "--max-gap", 0.2, *WITH_FNLWGT)
        for job in options.jobs:
            sweep = partial(run_fairjax, "sweep", table, *roles, *JOBS[job], cache=folder / "compiled")
            for cache in ("cold", "warm"):
                record(saved, f"{job}/{cache}", partial(sweep, "--out", folder / f"{job}-{cache}"))
            record(saved, f"{job}/same-as-cpu", partial(release_on_both, folder / f"{job}-warm", table))


def races_step(saved: Results, options: argparse.Namespace) -> None:
    device = Results(options.out, "device").entries["found"]["device"]
    rival = options.form or best_form(device)
    for race in options.races:
        workload = WORKLOADS[RACES[race]]._replace(dataset=options.dataset)
        run_workload(saved, race, ["fairjax", *filter(None, [rival])], device, workload=workload)
        ours, theirs = saved.get(f"{race}/fairjax"), saved.get(f"{race}/{rival}")
        if ours and theirs:
            saved.add(f"{race}/ratio", {"pytorch_over_fairjax": theirs["seconds"] / ours["seconds"]})


def run_step(step: str, out: Path, options: argparse.Namespace, seconds: float) -> Entry:
    """One step, in processes that can all be ended. It fails if any of its measurements did."""
    if step == "tests":
        paths = (ROOT / "tests" / TESTS[name] for name in options.tests)
        workers = min(len(cores()) // 2, 8)
        return run_module(("pytest", "-q", "-n", workers * (workers > 1), *paths), out / "tests.log", seconds)
    command = ("benchmarks", "accelerator", *options.given, "--out", out, "--step", step)
    entry, found = run_module(command, out / f"{step}.log", seconds), Results(out, step).entries
    if failures := [f"{name}: {measured['error']}" for name, measured in found.items() if "error" in measured]:
        raise Failed("; ".join(failures))
    return entry


def check(given: Sequence[str]) -> int:
    parser = results.parser(__doc__, keeps_others=False, jobs=JOBS, races=RACES, tests=TESTS)
    parser.add_argument("--cpu", action="store_true", help="run on the CPU, to try the command itself")
    parser.add_argument("--dataset", default="demo", choices=("demo", "adult"), help="(default: %(default)s)")
    parser.add_argument("--rows", type=int, help="give the jobs only so many rows")
    parser.add_argument("--form", choices=list(FORMS), metavar="NAME", help="PyTorch's, in place of its best")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the time limit (default: %(default)s)")
    parser.add_argument("--step", help=argparse.SUPPRESS)
    options = parser.parse_args(given, argparse.Namespace(given=given))
    if options.step:
        steps = {"device": device_step, "jobs": jobs_step, "races": races_step}
        steps[options.step](Results(options.out, options.step), options)
        return 0
    deadline, out = time.monotonic() + options.seconds, options.out.resolve() / f"accelerator{'-cpu' * options.cpu}"
    for name in ("summary", *SHARES):  # an earlier run's results must not pass for this one's
        for suffix in (".json", ".log"):
            (out / name).with_suffix(suffix).unlink(missing_ok=True)
    out.mkdir(parents=True, exist_ok=True)
    saved = Results(out, "summary")
    # Without the first, one process would take most of the card and leave none for the others.
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | ({"JAX_PLATFORMS": "cpu"} if options.cpu else {})
    with mock.patch.dict(os.environ, environment):
        for step, share in SHARES.items():
            record(saved, step, partial(run_step, step, out, options, share * (deadline - time.monotonic())))
            for name, found in Results(out, step).entries.items():  # whatever became of the step
                print(f"  {name}: {described(found)}", flush=True)
            if not saved.get("device"):
                break
    failed = [step for step in saved.entries if not saved.get(step)]
    print(f"{'Failed: ' + ', '.join(failed) if failed else 'All passed'}. The results and logs are in {out}.")
    return int(bool(failed))


def main() -> None:
    in_step = "--step" in sys.argv  # which unwinds at once, so that its own processes are cleared up
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number) if in_step else TERMINATED.set())
    raise SystemExit(check(sys.argv[1:]))
