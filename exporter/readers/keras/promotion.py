"""The element type of a result, by the rules of TensorFlow and of Keras 3."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.values import leaves
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.graph import Value

# The element types that Python's `float` and `int` stand for in a `dtype` argument.
PYTHON_TYPES = {"float": "float32", "int": "int64"}
_NARROWED = {dtypes.INT64: dtypes.INT32, dtypes.UINT64: dtypes.UINT32, dtypes.FLOAT64: dtypes.FLOAT32}


def data_type(given: Any) -> dtypes.DType:
    return dtypes.from_name(PYTHON_TYPES.get(str(given), str(given)))


def _has_own_type(call: LayerCall, item: Any) -> bool:
    """Keras's layers and `keras.ops` treat an array or a list as a tensor. TensorFlow casts it as it does a number."""
    if isinstance(item, list | np.ndarray) and (call.function is None or call.function.is_keras_op):
        return True
    return any(isinstance(leaf, Value) for leaf in leaves(item))


def alike(call: LayerCall, items: Sequence[Any]) -> list[Value]:
    """The operands as tensors of one element type.

    A Python number takes the type of the tensors, except that in Keras 3 a float makes integer tensors float32.
    """
    if not items:
        raise InvalidNode("it is given no tensors")
    items = [call.tensor(item) if _has_own_type(call, item) else item for item in items]
    plain = leaves([item for item in items if not isinstance(item, Value)])
    kinds = {"i" if isinstance(leaf, Dim) else np.asarray(leaf).dtype.kind for leaf in plain}
    types = [item.dtype for item in items if isinstance(item, Value)]
    real = [dtype for dtype in types if dtype.is_float or dtype.is_complex]
    widens = not types or (call.keras3 and any(type(item) is float for item in items))
    if real or ("f" in kinds and widens):
        types = real or [dtypes.FLOAT32]
    elif set(types) <= {dtypes.BOOL}:
        types = [dtypes.BOOL if kinds <= {"b"} else dtypes.INT32]
    dtype = types[0]
    if len(set(types)) > 1:
        if not all(other.numpy.kind in "biufc" for other in types):
            raise not_understood(f"a mix of {' and '.join(map(str, types))}")
        dtype = dtypes.from_numpy(np.result_type(*(other.numpy for other in types)))
        dtype = dtype if any(other in _NARROWED for other in types) else _NARROWED.get(dtype, dtype)
    return [call.tensor(item, dtype) for item in items]
