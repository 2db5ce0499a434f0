"""Element types, with their numbers in TensorFlow and TFLite."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tflite_exporter.schema.errors import ConverterError

Array: TypeAlias = NDArray[Any]

_REFERENCE_OFFSET = 100
_BY_TENSORFLOW: dict[int, DType] = {}
_BY_TFLITE: dict[int, DType] = {}
_BY_NAME: dict[str, DType] = {}


class DType:
    """One instance exists for each type, so compare with `is`."""

    def __init__(self, name: str, tensorflow: int, tflite: int | None, storage: str | None = None) -> None:
        self.name = name
        self.tensorflow = tensorflow
        self.tflite = tflite
        self.is_float = "float" in name
        self.is_complex = name.startswith("complex")
        self.is_integer = name.startswith(("int", "uint"))
        self._storage = storage or name
        _BY_TENSORFLOW[tensorflow] = _BY_NAME[name] = self
        if tflite is not None:
            _BY_TFLITE.setdefault(tflite, self)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """Strings are arrays of `bytes` objects."""
        if self._is_in_numpy:
            return np.dtype(self._storage)
        import ml_dtypes

        if not hasattr(ml_dtypes, self._storage):
            raise ConverterError(f"{self.name} needs a later ml_dtypes than {ml_dtypes.__version__}; upgrade it")
        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self._storage))
        return extended

    @cached_property
    def itemsize(self) -> int:
        """That of `numpy`, without importing ml_dtypes, which takes longer than most conversions."""
        if self._is_in_numpy:
            return self.numpy.itemsize
        return 2 if self is BFLOAT16 else 1

    @property
    def _is_in_numpy(self) -> bool:
        return hasattr(np, self._storage + "_") or hasattr(np, self._storage)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return from_name, (self.name,)


FLOAT16 = DType("float16", 19, 1)
BFLOAT16 = DType("bfloat16", 14, 18)
FLOAT32 = DType("float32", 1, 0)
FLOAT64 = DType("float64", 2, 10)
INT8 = DType("int8", 6, 9)
INT16 = DType("int16", 5, 7)
INT32 = DType("int32", 3, 2)
INT64 = DType("int64", 9, 4)
UINT8 = DType("uint8", 4, 3)
UINT16 = DType("uint16", 17, 16)
UINT32 = DType("uint32", 22, 15)
UINT64 = DType("uint64", 23, 12)
BOOL = DType("bool", 10, 6)
COMPLEX64 = DType("complex64", 8, 8)
COMPLEX128 = DType("complex128", 18, 11)
STRING = DType("string", 7, 5, "object")
RESOURCE = DType("resource", 20, 13, "object")
VARIANT = DType("variant", 21, 14, "object")
QINT8 = DType("qint8", 11, 9, "int8")
QUINT8 = DType("quint8", 12, 3, "uint8")
QINT16 = DType("qint16", 15, 7, "int16")
QUINT16 = DType("quint16", 16, 16, "uint16")
QINT32 = DType("qint32", 13, 2, "int32")
FLOAT8_E5M2 = DType("float8_e5m2", 24, 22)
FLOAT8_E4M3FN = DType("float8_e4m3fn", 25, 21)
INT4 = DType("int4", 29, 17)
UINT4 = DType("uint4", 30, 20)
INT2 = DType("int2", 31, 19)
# These stand for a variable, a table or a list, and hold no numbers.
HANDLE_TYPES = frozenset({RESOURCE, VARIANT})


def from_tensorflow(number: int) -> DType:
    """A reference type counts as the type that it refers to."""
    dtype = _BY_TENSORFLOW.get(number - _REFERENCE_OFFSET if number > _REFERENCE_OFFSET else number)
    if dtype is None:
        raise ConverterError(f"{number} is not the number of a TensorFlow data type that can be converted")
    return dtype


def from_tflite(number: int) -> DType:
    if number not in _BY_TFLITE:
        raise ConverterError(f"{number} is not the number of a TFLite tensor type")
    return _BY_TFLITE[number]


def from_name(name: str) -> DType:
    if name not in _BY_NAME:
        raise ConverterError(f"{name!r} is not a data type; the types are {', '.join(_BY_NAME)}")
    return _BY_NAME[name]


def from_numpy(like: DTypeLike) -> DType:
    dtype = np.dtype(like)
    return STRING if dtype.kind in "OSU" else _from_numeric(dtype)


@cache
def _from_numeric(dtype: np.dtype[Any]) -> DType:
    """NumPy takes long to name a type."""
    return from_name(dtype.name)


def as_array(data: Any, dtype: DType) -> Array:
    """`data` as an array of `dtype`. Text becomes UTF-8."""
    if dtype is not STRING:
        return np.asarray(data, dtype.numpy)
    items = np.asarray(data, object)
    encoded = [item.encode(errors="surrogateescape") if isinstance(item, str) else bytes(item) for item in items.flat]
    return np.array(encoded, object).reshape(items.shape)
