"""The file locks by which processes know of each other. The system lets go of a lock when its process dies."""

from pathlib import Path

from filelock import FileLock, Timeout

from clofai_core.home import home_folder


def lock_path(name: str) -> Path:
    return home_folder("locks") / name.replace(":", "")  # Windows allows no colon


def is_locked(path: Path) -> bool:
    """Asking takes the lock for a moment, so askers take turns: one must not pass for a holder with another."""
    try:
        with FileLock(path.with_name("asking"), poll_interval=0.001), FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
