"""Tunes glibc's allocator, which hands large blocks back at once, so that each new array starts with page faults.

The settings hold for the whole process. So only a process that is ours alone may use them.
"""

import ctypes
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8


def reuse_small_arrays() -> None:
    """Those of up to 32 MiB. This hardly raises the peak of memory."""
    _set({_M_TRIM_THRESHOLD: 2**26, _M_MMAP_THRESHOLD: 2**25})


def reuse_all_arrays() -> None:
    """For a process that ends soon. It may raise the peak of memory by some hundred MB."""
    _set({_M_TRIM_THRESHOLD: 2**29, _M_MMAP_MAX: 0, _M_ARENA_MAX: 1})


def _set(parameters: dict[int, int]) -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for parameter, setting in parameters.items():
            mallopt(parameter, setting)
