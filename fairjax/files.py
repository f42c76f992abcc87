"""Writing files so that a stopped process leaves the old ones or the new ones, never half of either."""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO


class _Desk:
    """What the process is writing. Drafts are made, and take their places, under the lock."""

    lock = threading.Lock()
    drafts: set[Path] = set()  # noqa: RUF012
    replaced = False


_set: ContextVar[tuple[ExitStack, dict[Path, Path], list[Path]]] = ContextVar("set")


@contextmanager
def draft_of(path: Path, *, private: bool = False) -> Iterator[Path]:
    """An empty hidden file beside `path`, which is gone after the block."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    with _Desk.lock:
        draft.touch(0o600 if private else 0o666, exist_ok=False)
        _Desk.drafts.add(draft)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
        _Desk.drafts.remove(draft)


@contextmanager
def together() -> Iterator[None]:
    """The files that `atomic_write` completes in this block all take their places when it ends, or none does."""
    if _set.get(None):
        yield
        return
    with ExitStack() as drafts:
        places: dict[Path, Path] = {}
        outdated: list[Path] = []
        drafts.callback(_set.reset, _set.set((drafts, places, outdated)))
        yield
        with _Desk.lock:
            for path in outdated:
                path.unlink(missing_ok=True)
            for draft, path in sorted(places.items(), key=lambda move: move[1] in outdated):
                os.replace(draft, path)
                _Desk.replaced = True


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, private: bool = False, vouches: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` when the block ends without an error. Nested blocks act `together`.

    A `private` file is readable by its owner alone. One that `vouches` for the others takes its place last, and its
    earlier version goes first, so that not even a killed process leaves it beside files that it does not describe.
    """
    with together():
        drafts, places, outdated = _set.get()
        draft = drafts.enter_context(draft_of(Path(path), private=private))
        with draft.open("r+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        places[draft] = Path(path)
        outdated += [Path(path)] * vouches


def remove(path: Path) -> None:
    """Remove a file when the files that are written `together` are about to take their places."""
    with together():
        _set.get()[2].append(path)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Keep other processes from writing `path`. Unless it may `wait` for one that is, it raises TimeoutError."""
    from filelock import FileLock  # slow to import

    lock = path.with_name(f".{path.name}.lock")
    with FileLock(lock, blocking=wait):
        _Desk.drafts.add(lock)
        try:
            yield
        finally:
            _Desk.drafts.discard(lock)
            with suppress(OSError):  # Windows does not remove an open file
                lock.unlink()


def stop_writing() -> bool:
    """For a process about to end: remove its drafts and block later writes. Returns whether it replaced a file."""
    _Desk.lock.acquire()
    for draft in _Desk.drafts.copy():
        with suppress(OSError):  # Windows does not remove an open file
            draft.unlink()
    return _Desk.replaced
