"""Changes of element type."""

from __future__ import annotations

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, Condition, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.permuting import elementwise
from tflite_exporter.operators.tf.math.integer_quotients import cast_quotient
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes as t
from tflite_exporter.schema.ir.dims import Shape, may_equal
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import Value

_CASTABLE = (
    *(t.FLOAT16, t.BFLOAT16, t.FLOAT32, t.FLOAT64, t.COMPLEX64, t.BOOL),
    *(t.INT8, t.INT16, t.INT32, t.INT64, t.UINT8, t.UINT16, t.UINT32),
)
_SIZE_TYPES = (t.INT32, t.INT64)


def _involves(*types: DType) -> Condition:
    return lambda node: node.inputs[0].dtype in types or node.output.dtype in types


declare(
    Builtin(
        "CAST",
        data_outputs=NO_OUTPUTS,
        elementwise=True,
        steps=True,
        versions=[
            (7, _involves(t.BFLOAT16)),
            (5, _involves(t.FLOAT64, t.FLOAT16)),
            (4, _involves(t.UINT16)),
            (3, _involves(t.INT8)),
            (2, _involves(t.UINT32)),
        ],
    ),
    Builtin("BITCAST", "BitcastOptions", data_outputs=NO_OUTPUTS),
)
elementwise("Cast")


@kernel("Cast")
def _cast(x: Array, *, DstT: DType, Truncate: bool = False) -> Array:
    if x.dtype.kind == "c" and not DstT.is_complex:
        x = x.real
    if Truncate and x.dtype.kind == "f" and DstT.is_float and DstT.itemsize < x.itemsize:
        raise Unsupported("it truncates instead of rounding")
    return x.astype(DstT.numpy)


@shape_rule("Cast")
def _cast_shape(x: Value, *, DstT: DType) -> Shape | Array | None:
    return x.partial if x.partial is not None and DstT in _SIZE_TYPES else x.shape


@decomposition("Cast")
def _skip_cast(b: Builder, x: Value, *, DstT: DType) -> Value | None:
    return x if x.dtype is DstT else cast_quotient(b, x, DstT)


@lowering("Cast")
def _lower_cast(b: Lowerer, x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    if DstT is t.UINT64 and not (x.dtype.is_float or x.dtype.is_complex):
        return b.tf.Bitcast(b.cast(x, t.INT64), type=DstT)
    if x.dtype is t.UINT64 and (DstT.is_integer or DstT is t.BOOL):
        return b.cast(b.tf.Bitcast(x, type=t.INT64), DstT)
    if x.dtype not in _CASTABLE or DstT not in _CASTABLE:
        raise Unsupported(f"CAST does not turn {x.dtype} into {DstT}")
    if Truncate and x.dtype.is_float and DstT.is_float and DstT.itemsize < x.dtype.itemsize:
        raise Unsupported("CAST rounds, and cannot truncate")
    return b.builtin("CAST", x)


@shape_rule("Bitcast")
def _bitcast_shape(x: Value, *, type: DType) -> Shape:
    old, new = x.dtype.itemsize, type.itemsize
    if old >= new:
        return x.dims if old == new else (*x.dims, old // new)
    if not x.dims or not may_equal(x.dims[-1], new // old):
        raise InvalidNode(f"the last dimension must be {new // old} to turn {x.dtype} into {type}")
    return x.dims[:-1]


@kernel("Bitcast")
def _bitcast(x: Array, *, type: DType) -> Array:
    old, new = x.itemsize, type.itemsize
    shape = x.shape if old == new else (*x.shape, old // new) if old > new else x.shape[:-1]
    return x.ravel().view(type.numpy).reshape(shape)


@lowering("Bitcast")
def _lower_bitcast(b: Lowerer, x: Value, *, type: DType) -> Value:
    return x if x.dtype is type else b.builtin("BITCAST", x)
