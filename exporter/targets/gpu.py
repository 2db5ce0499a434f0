"""What the GPU delegate accepts, as far as that can be told without a device.

Where releases differ, the stricter limit holds, because devices in use have old ones.
"""

from __future__ import annotations

from collections.abc import Iterator

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.key import key_of
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT16, FLOAT32, INT32
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.tflite.stored import OPAQUE

_MAX_RANK = 4
# Of these, only the first input may be computed at run time.
_ONE_INPUT = frozenset(
    """ABS AVERAGE_POOL_2D CAST COS CUMSUM DEPTH_TO_SPACE ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC
    MAX_POOL_2D MEAN MIRROR_PAD NEG ONE_HOT PAD PADV2 PRELU QUANTIZE REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU
    RELU6 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SIGN SIN SLICE SOFTMAX
    SPACE_TO_DEPTH SPLIT_V SQRT SQUARE STRIDED_SLICE SUM TANH TILE TRANSPOSE""".split()  # noqa: SIM905
)
_OTHERS = frozenset(
    """ADD ADD_N BATCH_MATMUL CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE DIV EQUAL FLOOR_DIV FLOOR_MOD
    FULLY_CONNECTED GATHER GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND MAXIMUM MINIMUM MUL NOT_EQUAL PACK
    POW SELECT SELECT_V2 SPLIT SQUARED_DIFFERENCE SUB TRANSPOSE_CONV""".split()  # noqa: SIM905
)
# The delegate takes these up to a version, and the others in any.
_MAX_VERSIONS = {
    name: version
    for version, names in {
        1: "CUMSUM GATHER ONE_HOT PRELU RESHAPE SELECT SELECT_V2",
        2: """ABS ADD ADD_N AVERAGE_POOL_2D CONCATENATION COS DIV ELU EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER
            GREATER_EQUAL LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGISTIC MAXIMUM MAX_POOL_2D MINIMUM MIRROR_PAD NEG
            NOT_EQUAL PAD PADV2 POW QUANTIZE RELU RELU6 RELU_N1_TO_1 RSQRT SIGN SIN SLICE SOFTMAX SPACE_TO_DEPTH SQRT
            SQUARE SQUARED_DIFFERENCE SUB TANH""",
        3: "DEQUANTIZE MUL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV",
        4: "STRIDED_SLICE TRANSPOSE",
        6: "CONV_2D DEPTHWISE_CONV_2D",
        9: "FULLY_CONNECTED",
    }.items()
    for name in names.split()
}
_COMPARISONS = ("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")
_CASTS = ((BOOL, FLOAT32), (FLOAT32, BOOL), (FLOAT32, INT32), (INT32, FLOAT32), (BOOL, FLOAT16), (FLOAT16, BOOL))
_TYPES = ("float32", "float16", "int32", "bool", "int8", "uint8")


def obstacle(node: Node) -> str | None:
    if node.kind not in _ONE_INPUT and node.kind not in _OTHERS:
        return "the delegate has no such operator"
    if node.dialect == OPAQUE:
        return "its form is not one that the delegate is known to take"
    computed = [value for value in (*node.inputs, *node.outputs) if not _is_constant(value)]
    if not all(is_static(value.shape) for value in computed):
        return "a shape is known only at run time"
    if any(value.rank > _MAX_RANK for value in computed):
        return f"a tensor has more than {_MAX_RANK} dimensions"
    for value in computed:
        if value.dtype.name not in _TYPES:
            return f"the delegate has no {value.dtype}"
    if node.kind in _ONE_INPUT and [value for value in node.inputs if not _is_constant(value)] != node.inputs[:1]:
        return "its first input, and no other, must be computed at run time"
    return version_obstacle(node) or next(_broken_limits(node), None)


def fallback_reason(node: Node) -> str | None:
    """Why a node of a finished graph runs on the CPU, if it does."""
    return obstacle(node) or _reader_obstacle(node)


def version_obstacle(node: Node) -> str | None:
    if node.kind in _MAX_VERSIONS and key_of(node).version > _MAX_VERSIONS[node.kind]:
        return f"the GPU delegate takes it up to version {_MAX_VERSIONS[node.kind]}"
    return None


def _reader_obstacle(node: Node) -> str | None:
    """A limit on what reads the node's result, which therefore shows only in a finished graph."""
    if node.kind not in _COMPARISONS:
        return None
    readers = [reader for reader, _ in node.output.uses]
    if len(readers) == 1 and readers[0].kind in ("CAST", "SELECT", "SELECT_V2") and readers[0].output.dtype.is_float:
        return None
    return "its one reader must be a cast or a choice that gives floats"


def _is_constant(value: Value) -> bool:
    """Dequantized weights count as constant, because the delegate converts them while it loads them."""
    stored = value.made_by("tfl.DEQUANTIZE")
    return (stored.inputs[0] if stored else value).constant is not None


def _broken_limits(node: Node) -> Iterator[str]:
    kind, x = node.kind, node.inputs[0]
    if (
        kind != "BATCH_MATMUL"
        and traits(node).weights
        and sum(not _is_constant(value) for value in node.inputs) not in (1, 2)
    ):
        yield "its weights or its bias must be constant"
    if kind == "BATCH_MATMUL" and not _is_plain_product(node):
        yield "it must multiply two computed batches of the same size, without adjoints"
    if kind == "FULLY_CONNECTED" and _is_constant(x):
        yield "its input must not be constant"
    if kind in ("ADD", "MUL") and x.rank != node.inputs[1].rank and min(x.rank, node.inputs[1].rank) > 1:
        yield "its inputs must have the same rank, unless one is a vector"
    if kind == "MUL" and x.rank == node.inputs[1].rank and node.output.dims not in (x.dims, node.inputs[1].dims):
        yield "only one of its inputs may be broadcast"
    if kind == "ADD_N" and len(node.inputs) != 2:
        yield "it must have two inputs"
    if kind == "CAST" and (x.dtype, node.output.dtype) not in _CASTS:
        yield f"the delegate does not cast {x.dtype} to {node.output.dtype}"
    if kind == "CUMSUM" and x.dtype is not FLOAT32:
        yield "it must be in float32"
    if kind == "GATHER" and (node.inputs[1].dtype is not INT32 or node.inputs[1].rank != 1):
        yield "its indices must be a vector of int32"
    if kind in ("GATHER", "SELECT", "SELECT_V2") and node.output.dtype in (INT32, BOOL):
        yield f"the delegate does not do this on {node.output.dtype}"
    if kind == "DEPTHWISE_CONV_2D" and x.dims[3] not in (1, node.output.dims[3]):
        yield "its depth multiplier must be 1"
    if kind in ("SLICE", "STRIDED_SLICE", "PAD", "PADV2", "MIRROR_PAD") and x.rank < 3:
        yield "its input must have 3 or 4 dimensions"
    if any(node.attrs.get(f"{mask}_mask") for mask in ("ellipsis", "new_axis", "shrink_axis")):
        yield "it must keep the rank"
    if kind == "MIRROR_PAD" and node.attrs.get("mode", "REFLECT") != "REFLECT":
        yield "it must reflect"
    if kind == "SOFTMAX" and node.attrs.get("beta") != 1:
        yield "its beta must be 1"
    if kind == "ONE_HOT" and not _is_simple_one_hot(node):
        yield "it must make float32 along the last axis, from one row of int32"
    if kind in ("SELECT", "SELECT_V2") and not _is_simple_select(node):
        yield "each choice must be a scalar or have the result's shape, and not be a computed matrix"


def _is_plain_product(node: Node) -> bool:
    """The delegate accepts any BATCH_MATMUL, but ignores adjoints, and takes the rows of a matrix for a batch."""
    x, y = node.inputs
    computed = not _is_constant(x) and not _is_constant(y)
    return computed and x.rank > 2 and x.dims[:-2] == y.dims[:-2] and not (node.attrs["adj_x"] or node.attrs["adj_y"])


def _is_simple_one_hot(node: Node) -> bool:
    indices = node.inputs[0]
    one_row = all(size == 1 for size in indices.dims[:-1])
    return one_row and node.attrs.get("axis") == -1 and (indices.dtype, node.output.dtype) == (INT32, FLOAT32)


def _is_simple_select(node: Node) -> bool:
    condition, *choices = node.inputs
    lined_up = node.kind == "SELECT_V2" or condition.dims in ((), node.output.dims)
    return lined_up and all(
        choice.dims in ((), (1,), node.output.dims) and (choice.rank != 2 or _is_constant(choice)) for choice in choices
    )
