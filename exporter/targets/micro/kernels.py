"""The kernels of TFLite Micro, and their limits."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.operators.composites.lstm import is_hybrid
from tflite_exporter.operators.core.builtin import is_declared, traits
from tflite_exporter.passes.expansions.movements import MAX_JOINED
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16, INT32, STRING, UINT8
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.stored import OPAQUE
from tflite_exporter.targets.micro.softmax import MAX_SUM

_MAX_RANK = 6
_CASTS = ("int8", "int16", "int32", "uint32", "float32")
_REQUANTIZED = {
    FLOAT32: (INT8, INT16),
    INT8: (INT8, UINT8, INT16, INT32),
    UINT8: (INT8,),
    INT16: (INT8, INT16, INT32),
    INT32: (INT8, INT16),
}


class Kernel(NamedTuple):
    # The method of MicroMutableOpResolver that registers it, without `Add`.
    method: str
    # The types of its data inputs, or none for any. `q8` and `q16` are quantized, while `int8` is also plain.
    types: str = ""
    max_rank: int = _MAX_RANK
    # The inputs that must be constant, and those that must be int32.
    constant: tuple[int, ...] = ()
    int32: tuple[int, ...] = ()


_F, _FQ, _FQQ = "float32", "float32 q8", "float32 q8 q16"
_MOVED = "float32 int8 int16 int32"
_COMPARED = "float32 int32 int64"

KERNELS = {
    "ABS": Kernel("Abs", _FQQ),
    "ADD": Kernel("Add", f"{_FQQ} int32"),
    "ADD_N": Kernel("AddN", _FQ),
    "ARG_MAX": Kernel("ArgMax", "float32 int8", int32=(1,)),
    "ARG_MIN": Kernel("ArgMin", "float32 int8", int32=(1,)),
    "ASSIGN_VARIABLE": Kernel("AssignVariable"),
    "AVERAGE_POOL_2D": Kernel("AveragePool2D", _FQQ),
    "BATCH_MATMUL": Kernel("BatchMatMul", _FQQ, 5),
    "BATCH_TO_SPACE_ND": Kernel("BatchToSpaceNd", "float32 int8", 4),
    "BROADCAST_ARGS": Kernel("BroadcastArgs"),
    "BROADCAST_TO": Kernel("BroadcastTo", f"{_MOVED} int64 uint8 bool", 5, (1,)),
    "CALL_ONCE": Kernel("CallOnce"),
    "CAST": Kernel("Cast", " ".join((*_CASTS, "bool"))),
    "CEIL": Kernel("Ceil", _F),
    "CONCATENATION": Kernel("Concatenation", f"{_MOVED} int64 bool"),
    "CONV_2D": Kernel("Conv2D", _FQQ),
    "COS": Kernel("Cos", _F),
    "CUMSUM": Kernel("CumSum", _FQ),
    "DEPTHWISE_CONV_2D": Kernel("DepthwiseConv2D", _FQQ),
    "DEPTH_TO_SPACE": Kernel("DepthToSpace", "float32 int8"),
    "DEQUANTIZE": Kernel("Dequantize", "int8 int16 uint8"),
    "DIV": Kernel("Div", f"{_FQ} int32", 5),
    "DYNAMIC_UPDATE_SLICE": Kernel("DynamicUpdateSlice", _MOVED),
    "ELU": Kernel("Elu", _FQ),
    "EMBEDDING_LOOKUP": Kernel("EmbeddingLookup", _F),
    "EQUAL": Kernel("Equal", f"{_COMPARED} bool", 4),
    "EXP": Kernel("Exp", _F),
    "EXPAND_DIMS": Kernel("ExpandDims", "float32 int8 int16", constant=(1,)),
    "FILL": Kernel("Fill", "float32 int8 int32", constant=(0,)),
    "FLOOR": Kernel("Floor", _F),
    "FLOOR_DIV": Kernel("FloorDiv", _F, 4),
    "FLOOR_MOD": Kernel("FloorMod", _F, 4),
    "FULLY_CONNECTED": Kernel("FullyConnected", _FQQ),
    "GATHER": Kernel("Gather", "float32 int8", int32=(1,)),
    "GATHER_ND": Kernel("GatherNd", "float32 int8", 5, int32=(1,)),
    "GREATER": Kernel("Greater", _COMPARED, 4),
    "GREATER_EQUAL": Kernel("GreaterEqual", _COMPARED, 4),
    "HARD_SWISH": Kernel("HardSwish", _FQ),
    "IF": Kernel("If"),
    "L2_NORMALIZATION": Kernel("L2Normalization", _FQ, 4),
    "L2_POOL_2D": Kernel("L2Pool2D", _F),
    "LEAKY_RELU": Kernel("LeakyRelu", _FQQ),
    "LESS": Kernel("Less", _COMPARED, 4),
    "LESS_EQUAL": Kernel("LessEqual", _COMPARED, 4),
    "LOG": Kernel("Log", _F),
    "LOGICAL_AND": Kernel("LogicalAnd", "bool", 4),
    "LOGICAL_NOT": Kernel("LogicalNot", "bool"),
    "LOGICAL_OR": Kernel("LogicalOr", "bool", 4),
    "LOGISTIC": Kernel("Logistic", _FQQ),
    "LOG_SOFTMAX": Kernel("LogSoftmax", _FQ),
    "MAXIMUM": Kernel("Maximum", f"{_MOVED} int64", 5),
    "MAX_POOL_2D": Kernel("MaxPool2D", _FQQ),
    "MEAN": Kernel("Mean", _FQQ, int32=(1,)),
    "MINIMUM": Kernel("Minimum", f"{_MOVED} int64", 5),
    "MIRROR_PAD": Kernel("MirrorPad", "float32 int8", 5),
    "MUL": Kernel("Mul", f"{_FQQ} int32"),
    "NEG": Kernel("Neg", _F),
    "NOT_EQUAL": Kernel("NotEqual", f"{_COMPARED} bool", 4),
    "PACK": Kernel("Pack", f"{_MOVED} int64"),
    "PAD": Kernel("Pad", _MOVED, 5, (1,), (1,)),
    "PADV2": Kernel("PadV2", _MOVED, 5, (1,), (1,)),
    "PRELU": Kernel("Prelu", _FQ, 4),
    "QUANTIZE": Kernel("Quantize"),
    "READ_VARIABLE": Kernel("ReadVariable"),
    "REDUCE_ALL": Kernel("ReduceAll", "bool", int32=(1,)),
    "REDUCE_MAX": Kernel("ReduceMax", _FQ, int32=(1,)),
    "REDUCE_MIN": Kernel("ReduceMin", _FQ, int32=(1,)),
    "RELU": Kernel("Relu", _FQQ),
    # Its integer kernels ignore the scale of the output.
    "RELU6": Kernel("Relu6", _F),
    "RESHAPE": Kernel("Reshape", f"{_MOVED} int64 uint8 uint32 bool"),
    "RESIZE_BILINEAR": Kernel("ResizeBilinear", "float32 int8", constant=(1,)),
    "RESIZE_NEAREST_NEIGHBOR": Kernel("ResizeNearestNeighbor", "float32 int8 int16", constant=(1,)),
    "REVERSE_V2": Kernel("ReverseV2", f"{_MOVED} int64 uint8 bool", constant=(1,)),
    "ROUND": Kernel("Round", _F),
    "RSQRT": Kernel("Rsqrt", _FQQ),
    "SELECT_V2": Kernel("SelectV2", "float32 int8 int16", 5),
    "SHAPE": Kernel("Shape"),
    "SIN": Kernel("Sin", _F),
    "SLICE": Kernel("Slice", f"{_MOVED} bool", 5),
    "SOFTMAX": Kernel("Softmax", _FQQ),
    "SPACE_TO_BATCH_ND": Kernel("SpaceToBatchNd", "float32 int8", 4),
    "SPACE_TO_DEPTH": Kernel("SpaceToDepth", "float32 int8"),
    "SPLIT": Kernel("Split", _MOVED, constant=(0,)),
    "SPLIT_V": Kernel("SplitV", _MOVED, constant=(2,)),
    "SQRT": Kernel("Sqrt", _F),
    "SQUARE": Kernel("Square", _F),
    "SQUARED_DIFFERENCE": Kernel("SquaredDifference", f"{_FQQ} int32", 4),
    "SQUEEZE": Kernel("Squeeze", f"{_MOVED} int64 bool"),
    "STRIDED_SLICE": Kernel("StridedSlice", f"{_MOVED} bool", 4, (1, 2, 3)),
    "SUB": Kernel("Sub", _FQQ, 5),
    "SUM": Kernel("Sum", _FQQ, int32=(1,)),
    "SVDF": Kernel("Svdf", _FQ),
    "TANH": Kernel("Tanh", _FQQ),
    "TRANSPOSE": Kernel("Transpose", "float32 int8 int16", 5, (1,)),
    "TRANSPOSE_CONV": Kernel("TransposeConv", _FQQ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Kernel("UnidirectionalSequenceLSTM", _FQQ),
    "UNPACK": Kernel("Unpack", _MOVED),
    "VAR_HANDLE": Kernel("VarHandle"),
    "WHILE": Kernel("While"),
    "ZEROS_LIKE": Kernel("ZerosLike", "float32 int8 int32 int64"),
}


def check_signatures(model: Model) -> None:
    signature, *others = model.signatures
    if others:
        raise ConverterError("TFLite Micro runs only one signature; choose it with --signature")
    for value in (*signature.graph.inputs, *signature.graph.outputs):
        if value.dtype is STRING:
            raise ConverterError(
                f"TFLite Micro has no strings, such as {value}; cut them off with --inputs and --outputs"
            )


def obstacle(node: Node) -> str | None:
    if node.op == "tfl.CUSTOM":
        return "it has no Flex delegate" if node.attrs["key"].is_flex_op else _shape_obstacle(node, _MAX_RANK)
    kernel, declared = KERNELS.get(node.kind), traits(node)
    if kernel is None:
        return "it has no such kernel"
    if node.dialect == OPAQUE and is_declared(node.kind):
        return "its kernel is not known to take this form of it"
    if node.dialect == OPAQUE and _is_hybrid(node):
        return "its kernel misreads integer weights beside float results"
    for value in node.inputs[declared.data] if declared.name else node.inputs[:1]:
        names = {value.dtype.name, f"q{value.dtype.name.removeprefix('int')}" if value.quantization else ""}
        if kernel.types and names.isdisjoint(kernel.types.split()):
            return f"its kernel does not take {value.dtype}"
    if any(node.inputs[at].constant is None for at in kernel.constant):
        return "its kernel needs constant parameters"
    if any(node.inputs[at].dtype is not INT32 for at in kernel.int32):
        return "its kernel needs int32 indices"
    return _shape_obstacle(node, kernel.max_rank) or _option_obstacle(node)


def _is_hybrid(node: Node) -> bool:
    return any(value.dtype is FLOAT32 for value in node.outputs) and any(value.quantization for value in node.inputs)


def _shape_obstacle(node: Node, max_rank: int) -> str | None:
    values = (*node.inputs, *node.outputs)
    if not all(is_static(value.shape) for value in values):
        return "a shape is known only at run time"
    if any(value.rank > max_rank for value in values):
        return f"its kernel takes at most {max_rank} dimensions"
    return "a tensor is empty" if any(0 in value.dims for value in node.outputs) else None


def _option_obstacle(node: Node) -> str | None:
    result = node.output.dtype if node.outputs else None
    if node.kind == "CONCATENATION" and len(node.inputs) > MAX_JOINED:
        return f"its kernel takes at most {MAX_JOINED} inputs"
    if node.attrs.get("ellipsis_mask") or node.attrs.get("new_axis_mask"):
        return "its kernel has no ellipsis or new axes"
    if node.attrs.get("offset"):
        return "its kernel ignores the option that makes each end relative to the start"
    if node.kind == "DEQUANTIZE" and len(getattr(node.inputs[0].quantization, "scales", ())) > 1:
        return "its kernel has no scale for each channel"
    if node.kind in ("SOFTMAX", "LOG_SOFTMAX") and result is INT8 and int(node.output.dims[-1]) >= MAX_SUM:
        return f"its int8 kernel overflows from {MAX_SUM} classes on"
    if node.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and is_hybrid(node):
        return "its kernel would read int8 weights as floats"
    lacking = (
        (node.kind == "CAST" and str(result) not in _CASTS)
        or (node.kind in ("ARG_MAX", "ARG_MIN") and result is not INT32)
        or (node.kind == "QUANTIZE" and result not in _REQUANTIZED.get(node.inputs[0].dtype, ()))
    )
    return f"its kernel does not give {result}" if lacking else None
