"""Finds the operand that an elementwise kernel may overwrite with its result.

That keeps the work in the cache, and halves the memory that a large tensor takes. The graph alone cannot tell which it
is: a result may be a view of another, and a variable or an observer may keep it. Reference counts show all of these.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence

import numpy as np

from tflite_exporter.schema.ir.dtypes import FLOAT32, Array, DType

# A smaller result is allocated more quickly than a place for it is found.
_MIN_REUSED_BYTES = 2**17


def spare_operand(operands: list[Array], dtype: DType, result_bytes: int) -> Array | None:
    """An operand that has the type and shape of the result, and that nothing but this list refers to."""
    if result_bytes < _MIN_REUSED_BYTES or dtype is not FLOAT32:
        return None
    rank = max(map(np.ndim, operands))
    for position in range(len(operands)):
        if _references(operands, position) == _ONE_REFERENCE:
            array = operands[position]
            if (array.dtype, array.ndim, array.nbytes) == (dtype.numpy, rank, result_bytes) and _is_unshared(array):
                return array
    return None


def _references(items: Sequence[object], position: int) -> int:
    return sys.getrefcount(items[position])


# The count includes those of the call itself, which differ between releases of Python.
_ONE_REFERENCE = _references([object()], 0)


def _is_unshared(array: Array) -> bool:
    """Whether it may be written, and no other array shows its memory. Each view refers to the array that owns that."""
    if not (array.flags.writeable and array.flags.c_contiguous):
        return False
    if array.base is None:
        return True
    return type(array.base) is np.ndarray and array.base.flags.owndata and sys.getrefcount(array.base) == _ONE_REFERENCE
