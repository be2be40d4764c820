"""A file lock whose wait can be watched and stopped."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from clofai_core.progress import Progress


@contextmanager
def holding(path: Path, waiting: str, progress: Progress) -> Iterator[None]:
    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.3)
        except Timeout:
            progress(waiting, 0)
    try:
        yield
    finally:
        lock.release()
