"""Tunes glibc's allocator, which hands large blocks back at once, so that each new array starts with page faults.

The settings hold for the whole process. So only a process that is ours alone may use them.
"""

import ctypes
import mmap
import os
import sys
from typing import Any

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_MADV_HUGEPAGE = 14
_MAX_SMALL_BYTES = 2**25


def reuse_small_arrays(spare_bytes: int) -> None:
    """Keep up to `spare_bytes` of freed heap for arrays of up to 32 MiB. This hardly raises the peak of memory."""
    if libc := _glibc():
        # After a fork, the free pages are shared with the parent, and writing to one would copy it first.
        libc.malloc_trim(0)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, _MAX_SMALL_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, spare_bytes + _MAX_SMALL_BYTES)
        _grow_with_huge_pages(libc, min(spare_bytes, _address_space_to_spare()))


def reuse_all_arrays() -> None:
    """Put larger arrays on the heap too. It may raise the peak of memory by some hundred MB."""
    if libc := _glibc():
        libc.mallopt(_M_MMAP_MAX, 0)


def _glibc() -> Any:
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    return libc if hasattr(libc, "malloc_trim") else None


def _address_space_to_spare() -> int:
    """Unused heap still counts against the process's limits, and a fork fails if the heap is larger than memory."""
    import resource

    limits = {resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)}
    if limits != {resource.RLIM_INFINITY}:
        return 0
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 8


def _grow_with_huge_pages(libc: Any, size: int) -> None:
    """Extend the heap, and ask for huge pages there. Each saves 511 page faults, and takes no memory until used."""
    libc.malloc.restype, piece = ctypes.c_void_p, _MAX_SMALL_BYTES // 2
    starts = list(filter(None, (libc.malloc(piece) for _ in range(size // piece))))
    for start in starts:
        offset = start % mmap.PAGESIZE
        libc.madvise(ctypes.c_void_p(start - offset), ctypes.c_size_t(offset + piece), _MADV_HUGEPAGE)
    for start in starts:
        libc.free(ctypes.c_void_p(start))
