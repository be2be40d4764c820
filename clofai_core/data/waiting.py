"""A file lock whose wait can be watched and stopped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def holding(path: Path, waiting: Callable[[], object]) -> Iterator[None]:
    """Until the lock is free, `waiting` is called a few times a second. It may raise to give up."""
    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            waiting()
    try:
        yield
    finally:
        lock.release()
