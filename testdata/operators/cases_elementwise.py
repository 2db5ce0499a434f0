"""Arithmetic, functions, comparisons, bits and casts."""

import numpy as np

from support import noise
from support.operator_cases import case, const, fed
from tflite_exporter.schema.ir import dtypes

SIGNED = (np.int8, np.int16, np.int32, np.int64)
INTEGERS = (*SIGNED, np.uint8, np.uint16, np.uint32)
X, Y = 3 * noise(2, 1, 3), 2 * noise(4, 1, seed=1)
POSITIVE = np.abs(X) + 0.1
SPECIAL = fed([0, -0.0, 1.5, np.nan, np.inf, -np.inf, 3e38])
FLAGS = fed([[True], [False]]), fed([True, False, True])


def extremes(dtype):
    """A column and a row that meet in every pair of hard values. The row holds neither 0 nor -1."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    column = [0, 1, 7, 100, high // 3, high, *([low, -1, -7] if low else [])]
    row = [1, 2, 7, 33, high - 1, *([low + 1, -3] if low else [])]
    return fed(column, dtype)[:, None], fed(row, dtype)


CASES = [
    *(
        case(op, X.astype(dtype), Y.astype(dtype), tolerance=tolerance, unknown=None)
        for op in [
            "Add",
            "AddV2",
            "Sub",
            "Mul",
            "Div",
            "RealDiv",
            "FloorDiv",
            "FloorMod",
            "Maximum",
            "Minimum",
            "SquaredDifference",
        ]
        for dtype, tolerance in ((np.float32, 1e-3), (np.float16, 4e-3))
    ),
    *(case(op, X, Y) for op in ["TruncateDiv", "Mod", "TruncateMod", "Atan2"]),
    *(
        case(op, *extremes(dtype), unknown=None)
        for op in ["AddV2", "Sub", "Mul", "Div", "FloorDiv", "FloorMod", "TruncateDiv", "Maximum", "Minimum"]
        for dtype in INTEGERS
    ),
    *(case(op, *extremes(dtype)) for op in ("TruncateMod", "SquaredDifference") for dtype in (np.int32, np.int64)),
    case("FloorDiv", fed([1, 7, -1.0]), fed([0.1, 0.7, 0.1])),
    case("Sub", 1.0, X, emits={"SUB": 1}),
    case("Atan2", X, 1.0),
    case("Atan2", X.astype(np.float64), POSITIVE.astype(np.float64), unknown=None, emits={"ATAN2": 1}),
    case("AddV2", X.astype(np.float64), X.astype(np.float64), converts=False),
    case("Pow", POSITIVE, Y),
    case("Pow", X, fed([0, 2, -3.0])),
    case("Pow", fed([[-3], [0], [2]]), fed([0, 1, 19])),
    case("Pow", fed([[-3], [0], [2]], np.int64), fed([0, 1, 39], np.int64)),
    case("Pow", fed([-1, -1, 1, 0], np.int64), fed([1000, 1001, 64, 64], np.int64)),
    case("Pow", fed([-30000, 7], np.int64), const(3, np.int64)),
    *(case(op, fed([[0.0], [2]]), fed([0.5, 3])) for op in ("Xlogy", "Xlog1py", "Xdivy")),
    *(case(op, fed([0.0, 2]), fed([-1, 3.0])) for op in ("Xlogy", "Xlog1py")),
    case("Xdivy", fed([0.0, 2]), fed([0, 3.0])),
    case("DivNoNan", fed([[0.0], [2]]), fed([0, 3.0])),
    case("MulNoNan", fed([np.nan, np.inf, 2]), fed([0, 0, 3.0])),
    case("AddN", X),
    case("AddN", X, POSITIVE, emits={"ADD": 1}),
    case("AddN", *(noise(2, 3, seed=seed) for seed in range(5)), emits={"ADD_N": 1}),
    case("AddN", *(fed([seed, 2**40], np.int64) for seed in range(4))),
    # Ranks past those of the kernels.
    case("Sub", noise(2, 1, 2, 1, 2, 3), noise(3)),
    case("Less", noise(2, 1, 2, 1, 2), noise(2, 1, 2, 1, seed=1)),
    case("Mul", noise(2, 2, 1, 1, 1, 1, 1, 2, 2), noise(2, 2, 1, 1), unknown="batch"),
    case("SelectV2", noise(2, 1, 1, 2, 1, 1) > 0, noise(3, 2), 0.0, unknown="batch"),
    # Functions of one input.
    *(
        case(op, X, unknown=None)
        for op in [
            "Abs",
            "Neg",
            "Sign",
            "Square",
            "Reciprocal",
            "Inv",
            "Exp",
            "Sin",
            "Cos",
            "Tan",
            "Atan",
            "Sinh",
            "Cosh",
            "Asinh",
            "Erf",
            "Erfc",
            "Expm1",
            "Floor",
            "Ceil",
            "Relu",
            "Relu6",
            "Elu",
            "Selu",
            "Sigmoid",
            "Tanh",
            "Softplus",
            "Softsign",
            "Softmax",
            "LogSoftmax",
            "LeakyRelu",
        ]
    ),
    *(case(op, POSITIVE, unknown=None) for op in ["Sqrt", "Rsqrt", "Log", "Log1p"]),
    *(case(op, fed([-0.999, -0.3, 0, 0.005, 0.9])) for op in ["Asin", "Acos", "Atanh"]),
    case("Acosh", POSITIVE + 1),
    *(
        case(op, X.astype(np.float16), tolerance=4e-3, unknown=None)
        for op in ["Erf", "Softplus", "Sigmoid", "Softmax", "Selu", "Expm1"]
    ),
    *(case(op, fed([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.51])) for op in ("Round", "Rint")),
    case("Round", fed([1, -2]), emits={}),
    *(
        case(op, extremes(dtype)[0], unknown=None)
        for op in ["Abs", "Neg", "Sign", "Square", "Relu", "Relu6"]
        for dtype in SIGNED
    ),
    *(case("LeakyRelu", X, alpha=alpha) for alpha in (0.0, 1.0, 2.0, -0.5)),
    case("Softplus", fed([-500, -20, 0, 20, 500.0])),
    *(case(op, noise(2, 1, 2, 1, 3) * 100) for op in ("Softmax", "LogSoftmax")),
    case("Softmax", noise(2, 1, 1, 2, 1, 1, 3), unknown="batch"),
    case("SoftmaxCrossEntropyWithLogits", noise(2, 3), fed([[0, 1, 0], [0.2, 0.3, 0.5]])),
    case("SparseSoftmaxCrossEntropyWithLogits", noise(2, 3), fed([2, 0], np.int64)),
    *(case(op, noise(5)) for op in ("Softmax", "LogSoftmax")),
    *(
        case(f"{op}Grad", X * 2, noise(2, 1, 3, seed=5) * 5, unknown=None)
        for op in [
            "Sigmoid",
            "Tanh",
            "Sqrt",
            "Rsqrt",
            "Reciprocal",
            "Inv",
            "Relu",
            "Relu6",
            "Elu",
            "Softplus",
            "Softsign",
            "LeakyRelu",
        ]
    ),
    case("ClipByValue", X, -1.0, 2.0),
    case("ClipByValue", X, -POSITIVE / 2, POSITIVE / 3),
    case("ClipByValue", fed([-5, 0, 5], np.int64), const(-1, np.int64), const(3, np.int64)),
    # Comparisons and choices.
    *(case(op, SPECIAL) for op in ("IsNan", "IsInf", "IsFinite")),
    *(
        case(op, *inputs, unknown=None)
        for op in ["Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"]
        for inputs in [(SPECIAL[:, None], SPECIAL), *map(extremes, (np.uint8, np.int16, np.uint32, np.int64))]
    ),
    *(case(op, *FLAGS) for op in ("Equal", "NotEqual", "LogicalAnd", "LogicalOr")),
    *(case(op, fed([b"a", b"bc", b""], object), fed([b"bc"], object)) for op in ("Equal", "NotEqual")),
    *(case(op, noise(2), noise(3), incompatible_shape_error=False, unknown=None) for op in ("Equal", "NotEqual")),
    case("LogicalNot", FLAGS[0]),
    case("ApproximateEqual", fed([1, 2.0]), fed([1.000005, 2.00002])),
    case("Select", fed([True, False]), noise(2, 2), noise(2, 2, seed=1)),
    case("Select", fed(False), X, POSITIVE),
    case("Select", X > 0, X, -X),
    case("Select", fed([True]), noise(1, 1), noise(1, 1, seed=1)),
    case("Select", fed([False, True]), noise(2, 1, 2, 1, 1, 2), noise(2, 1, 2, 1, 1, 2, seed=1)),
    case("Select", [True, False], noise(2, 2), noise(2, 2, seed=1)),
    *(case("SelectV2", fed([[[True]], [[False]]]), *extremes(dtype)) for dtype in (np.int8, np.uint32, np.int64)),
    case("SelectV2", fed([True, False]), noise(2, 2), noise(2, 2, seed=1)),
    case("SelectV2", fed([[True]]), fed(1.0), fed([2.0])),
    case("SelectV2", True, X, 0.0, emits={}),
    case("SelectV2", False, X, 0.0),
    case("SelectV2", *FLAGS, False),
    *(case("Bucketize", fed([-5, 0, 1, 2, 9], dtype), boundaries=(0.0, 1.5, 2.0)) for dtype in (np.float32, np.int64)),
    # Bits.
    *(
        case(op, *extremes(dtype), unknown="all" if dtype is np.int64 else None)
        for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"]
        for dtype in INTEGERS
    ),
    *(case("Invert", extremes(dtype)[0]) for dtype in (np.int8, np.uint32, np.int64, np.uint64)),
    # Casts.
    *(
        case("Cast", fed([0, 0.9, 1.9, 100], source), DstT=dtypes.from_name(target), unknown=None)
        for source in (np.float32, np.float16, np.int64, np.uint8, bool, np.complex64)
        for target in ["float32", "float64", "float16", "int8", "int32", "uint32", "bool", "complex64"]
    ),
    case("Cast", fed([-1.9, -0.1]), DstT=dtypes.INT32),
    case("Cast", fed([300, -129]), DstT=dtypes.INT8),
    case("Cast", fed([3, -1]), DstT=dtypes.UINT64),
    case("Cast", fed([3, 2**64 - 2], np.uint64), DstT=dtypes.INT32),
    case("Cast", fed([3], np.uint64), DstT=dtypes.FLOAT32, converts=False),
    case("Cast", X, DstT=dtypes.FLOAT32, emits={}),
    *(
        case("Bitcast", noise(3, 2), type=dtype, unknown="batch")
        for dtype in (dtypes.INT32, dtypes.UINT8, dtypes.INT64)
    ),
]
