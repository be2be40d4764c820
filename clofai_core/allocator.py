"""Keeping freed memory for the next training step.

glibc hands large blocks back to the kernel as they are freed, so each step would page-fault its activations in anew.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from <malloc.h>


def keep_freed_memory() -> None:
    """For a process that exists to train. It cannot be undone, so a library call must not make it."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Hands what the block freed back to the kernel at its end."""
    try:
        yield
    finally:
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
