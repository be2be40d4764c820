"""Keeping freed memory for the next training step.

glibc hands large blocks back to the kernel as they are freed, so each step would page-fault its activations in anew.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from <malloc.h>
KEPT_BYTES = 2**30
BLOCK_BYTES = 30 * 2**20  # below 32 MiB: once glibc has seen one freed, it takes smaller ones from the heap


def keep_freed_memory() -> None:
    """For a process that exists to train. It cannot be undone, so a library call must not make it."""
    if libc := _glibc():
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keeps freed memory only until the block ends, and changes none of the allocator's settings.

    A heap shrinks only from its top. So it is grown by untouched blocks, and all but the highest are freed: the gap
    beneath that one serves allocations of any size, and costs memory only where it is used.
    """
    if not (libc := _glibc()) or _address_space_is_capped():
        yield
        return
    libc.free(libc.malloc(BLOCK_BYTES + 2**20))
    *gap, highest = sorted(libc.malloc(BLOCK_BYTES) or 0 for _ in range(KEPT_BYTES // BLOCK_BYTES))
    for block in gap:
        libc.free(block)
    try:
        yield
    finally:
        libc.free(highest)
        libc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    return libc


def _address_space_is_capped() -> bool:
    import resource  # not on Windows

    return any(
        resource.getrlimit(cap)[0] != resource.RLIM_INFINITY for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    )
