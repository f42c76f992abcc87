"""Running each measurement in a process of its own, so that none inherits another's threads, caches or memory.

A child starts with its parent's peak memory on record, so the scripts keep their own process small.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.results import Entry, Results, cores

TIMEOUT = 600.0
CONTEXT = multiprocessing.get_context("spawn")
FAIRJAX = (sys.executable, "-m", "fairjax")


class Failed(Exception):
    """A measurement crashed or ran out of time."""


def record(results: Results, name: str, measure: Callable[[], Entry]) -> None:
    """Measure, print and save. A failure is saved as one, and the run goes on."""
    print(f"{name}: ", end="", flush=True)
    start = time.perf_counter()
    try:
        entry = measure()
    except Failed as failure:
        entry = {"error": str(failure)}
    results.add(name, entry)
    print(f"{described(entry)} [{time.perf_counter() - start:.0f} s]", flush=True)


def described(entry: Entry) -> str:
    pairs = ((key, value) for key, value in entry.items() if key != "run")
    return ", ".join(f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}" for key, value in pairs)


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)` in a fresh interpreter."""
    return together([partial(function, *arguments)])[0]


def together(
    calls: Sequence[Callable[[], Any]], timeout: float = TIMEOUT, environment: dict[str, str] | None = None
) -> list[Any]:
    """The calls' values, each from a fresh interpreter with these extra variables, all running at once."""
    pipes = [CONTEXT.Pipe(duplex=False) for _ in calls]
    children = [CONTEXT.Process(target=_answer, args=(call, pipe[1])) for call, pipe in zip(calls, pipes, strict=True)]
    with mock.patch.dict(os.environ, environment or {}):
        for child, (_, theirs) in zip(children, pipes, strict=True):
            child.start()
            theirs.close()
    try:
        return _collect([ours for ours, _ in pipes], time.monotonic() + timeout)
    finally:
        for child in children:
            child.kill()
            child.join()


def _answer(call: Callable[[], Any], pipe: Connection) -> None:
    try:
        pipe.send(call())
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        pipe.send(Failed(f"{type(error).__name__}: {error}".splitlines()[0]))


def _collect(pipes: list[Any], deadline: float) -> list[Any]:
    answers: dict[Any, Any] = {}
    while waiting := [pipe for pipe in pipes if pipe not in answers]:
        ready: list[Any] = wait(waiting, deadline - time.monotonic())
        if not ready:
            raise Failed("it ran out of time")
        try:
            answers[ready[0]] = ready[0].recv()
        except EOFError:
            raise Failed("its process died") from None
        if isinstance(answers[ready[0]], Failed):
            raise answers[ready[0]]
    return [answers[pipe] for pipe in pipes]


def run_fairjax(*arguments: object, cache: Path, statuses: Sequence[int] = (0,)) -> Entry:
    """Time and peak memory of one `fairjax` command whose compilation cache is the folder `cache`."""
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(cache)}
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen([*FAIRJAX, *map(str, arguments)], stdout=log, stderr=log, env=environment)
        watchdog = threading.Timer(TIMEOUT, child.kill)
        watchdog.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            watchdog.cancel()
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if child.returncode not in statuses:
            log.seek(0)
            raise Failed(f"exit status {child.returncode}: {' '.join(log.read().split())[-300:]}")
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_gb": peak_gb(usage)}


def peak_gb(usage: Any = None) -> float:
    """The peak resident memory in `usage`, or of this process."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def use_every_core() -> None:
    """One JAX CPU device per core, as the command line has. Call it before anything runs in JAX."""
    import jax

    jax.config.update("jax_num_cpu_devices", len(cores()))
