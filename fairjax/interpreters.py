"""Other interpreters, for NumPy code of so many short calls that threads would only queue for Python's lock.

They are plain child processes that end when their input does. A multiprocessing pool would outlive a parent that a
signal ends at once, and leave its semaphores behind.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")

allowed = False  # only the owner of a process may start others, so the command line sets this


@contextmanager
def elsewhere(function: Callable[..., T], worthwhile: bool) -> Iterator[Callable[..., T]]:
    """`function`, run in one other interpreter for each thread that calls it at once, if that is allowed.

    A call that fails there is made again here, so an error is the function's own.
    """
    idle: list[Popen[bytes]] = []

    def call(*arguments: Any) -> T:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            try:
                child: Any = idle.pop()
            except IndexError:
                child = children.enter_context(_started())
            pickle.dump((function, arguments), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
            idle.append(child)
            return answer
        return function(*arguments)

    with ExitStack() as children:
        yield call if allowed and worthwhile else function


@contextmanager
def _started() -> Iterator[Popen[bytes]]:
    """With this interpreter's path, so that it runs the same code."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    child = Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
    try:
        yield child
    finally:
        child.kill()
        child.communicate()


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    try:
        pickle.dump(function(*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except Exception:
        os._exit(1)


if __name__ == "__main__":
    while True:  # until the input ends and reading it fails, even in the middle of a call
        Thread(target=_answer, args=pickle.load(sys.stdin.buffer), daemon=True).start()
