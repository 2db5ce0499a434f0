"""Constants, and changes of element type."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.onnx.table import Floats, Ints, Item, Strings, operator
from tflite_exporter.operators.onnx.tensor import Tensor, tensor, tf
from tflite_exporter.operators.onnx.tracing import current_trace
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes as t
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, Size, static_size
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_RANK
from tflite_exporter.schema.onnx.tensors import PACKED_BITS, element_type

# These attributes matter only for a cast to an 8-bit float, which is refused anyway.
_FLOAT8_OPTIONS = "saturate round_mode"


def to_float32(x: Tensor) -> Tensor:
    """`x` as float32, for an operator to compute with. The user is warned if `x` is float64."""
    if x.dtype is t.FLOAT64:
        current_trace().warnings["TFLite has no arithmetic in float64, so the model computes in float32"] = None
    return x.in_float32 or x.cast(t.FLOAT32)


def from_float32(x: Tensor, dtype: DType) -> Tensor:
    """Cast a float32 result to `dtype`. The result remembers `x`, so that `to_float32` can skip both casts."""
    result = x.cast(dtype)
    if result is not x:
        result.in_float32 = x
    return result


@operator("Constant")
def _constant(
    *,
    value: Constant | None = None,
    sparse_value: Constant | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_string: str | None = None,
    value_strings: Strings | None = None,
) -> Tensor:
    literals = {
        t.FLOAT32: (value_float, value_floats),
        t.INT64: (value_int, value_ints),
        t.STRING: (value_string, value_strings),
    }
    given = [Constant.of(item, dtype) for dtype, items in literals.items() for item in items if item is not None]
    given += [constant for constant in (value, sparse_value) if constant is not None]
    if len(given) != 1:
        raise InvalidNode("it must have exactly one value")
    return tensor(given[0])


@operator("Identity", keeps_types=True)
def _identity(x: Item) -> Item:
    return x


@operator("Cast", ignores=_FLOAT8_OPTIONS, keeps_types=True)
def _cast(x: Tensor, *, to: int) -> Tensor:
    return cast(x, element_type(to))


@operator("CastLike", ignores=_FLOAT8_OPTIONS, keeps_types=True)
def _cast_like(x: Tensor, like: Tensor) -> Tensor:
    return cast(x, like.dtype)


def cast(x: Tensor, dtype: DType) -> Tensor:
    if x.dtype is dtype:
        return x
    if t.STRING in (x.dtype, dtype) or dtype in (t.FLOAT8_E4M3FN, t.FLOAT8_E5M2, *PACKED_BITS):
        raise Unsupported(f"no builtin turns {x.dtype} into {dtype}")
    if dtype.is_float or (x.dtype.is_float and not _holds_wide_integers(x)):
        x = x.in_float32 or x
    if dtype is t.FLOAT64 and not x.is_constant:
        result = x.cast(dtype)
        result.in_float32 = x.cast(t.FLOAT32)
        return result
    if x.dtype.is_float and dtype in (t.INT32, t.INT64) and not x.is_constant and len(x.known.shape or ()) <= 1:
        sizes = _scaled_sizes(x.known)
        if sizes is not None:
            return tensor(sizes if x.rank else sizes[0], dtype)
    return x.cast(dtype)


def _holds_wide_integers(x: Tensor) -> bool:
    """Whether `x` is a float64 copy of integers that float32 would round."""
    widening = x.value.made_by("tf.Cast")
    if x.dtype is not t.FLOAT64 or widening is None:
        return False
    return widening.inputs[0].dtype in (t.INT32, t.UINT32, t.INT64)


def scaled_size(size: Size, scale: float) -> Size | None:
    """floor(size * scale) as computed in float32. None if the size is symbolic and no `Dim` expresses the result."""
    if not isinstance(size, Dim):
        return int(np.float32(size) * np.float32(scale))
    numerator, denominator = float(scale).as_integer_ratio()
    return size * numerator // denominator if 0 < numerator < 2**8 else None


def _scaled_sizes(value: Value) -> list[Size] | None:
    """The content of floor(float(sizes) * scales), which is how exporters compute the sizes of a Resize."""
    floor = value.made_by("tf.Floor")
    product = (floor.inputs[0] if floor else value).made_by("tf.Mul")
    widening = product and product.inputs[0].made_by("tf.Cast")
    count = static_size(value.shape)
    if not product or not widening or product.inputs[1].constant is None or count is None or count > MAX_RANK:
        return None
    sizes, scales = widening.inputs[0].partial, product.inputs[1].array
    if sizes is None or not np.all((scales > 0) & np.isfinite(scales)):
        return None
    pairs = list(np.broadcast(sizes, scales))
    if not all(size.nonnegative if isinstance(size, Dim) else size >= 0 for size, _ in pairs):
        return None
    results = [scaled_size(size, scale) for size, scale in pairs]
    return None if None in results else [size for size in results if size is not None]


@operator("BitCast", keeps_types=True)
def _bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = element_type(to)
    if dtype.itemsize != x.dtype.itemsize or {dtype, x.dtype} & {t.STRING, *PACKED_BITS}:
        raise Unsupported(f"no builtin reads the bits of {x.dtype} as {dtype}")
    return tf.Bitcast(x, type=dtype)
