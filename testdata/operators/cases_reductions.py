"""Reductions, positions of extremes, and running sums and products."""

import numpy as np

from support import noise
from support.operator_cases import case, const, fed, fixed
from tflite_exporter.schema.ir import dtypes

X = noise(2, 3, 4)
WHOLE = (X * 20).astype(np.int32)
NUMERIC = ("Sum", "Mean", "Prod", "Max", "Min")

CASES = [
    *(
        case(op, X > 0 if op in ("All", "Any") else X, axes, keep_dims=keep, unknown="all" if keep else None)
        for op in (*NUMERIC, "All", "Any", "EuclideanNorm")
        for axes, keep in [
            (-1, False),
            ([2, 0], True),
            ([0, 1, 2], False),
            (const([1], np.int64), False),
            (const([], np.int32), False),
            (fixed([0, -1]), False),
            (fixed(1), True),
            (fed([1]), False),
        ]
    ),
    *(
        case(op, WHOLE.astype(dtype), [1], unknown=None)
        for op in NUMERIC
        for dtype in (np.int8, np.uint8, np.int32, np.int64)
    ),
    *(case(op, X.astype(np.float16), [1], tolerance=4e-3) for op in NUMERIC),
    *(case(op, noise(2, 1, 2, 1, 2, 1, 2, 1, 2), [0, 4]) for op in NUMERIC),
    *(case(op, fed(2.5), const([], np.int32)) for op in NUMERIC),
    *(case(op, noise(2, 0), [1], unknown=None, emits={}) for op in NUMERIC),
    *(case(op, noise(2, 0), [1]) for op in ("Sum", "Prod")),
    case("Sum", X + 1j * X[::-1], [1]),
    case("Mean", X + 1j * X[::-1], [0], keep_dims=True),
    case("L2Loss", X),
    *(
        case(op, x, axis, output_type=dtype, unknown="all" if x is X else None)
        for op in ("ArgMax", "ArgMin")
        for x, axis, dtype in [
            (X, -1, dtypes.INT64),
            (X, fixed(1), dtypes.INT32),
            (X.astype(np.float16), const(0, np.int64), dtypes.INT32),
            (X > 0, 2, dtypes.INT64),
            (np.tile(WHOLE // 20, 10).astype(np.float32), 2, dtypes.INT32),
            (np.tile(WHOLE // 20, 10).astype(np.int8), 2, dtypes.INT32),
            (WHOLE.astype(np.int16), 1, dtypes.INT32),
            (WHOLE.astype(np.int64) // 20 + 2**40, 1, dtypes.INT64),
        ]
    ),
    *(
        case(op, x, axis, exclusive=exclusive, reverse=reverse)
        for op in ("Cumsum", "Cumprod")
        for x, axis in [(X, 1), (fed([2, -1, 3, 0, 5.0]), -1), (X, fixed(0))]
        for exclusive in (False, True)
        for reverse in (False, True)
    ),
    case("Cumsum", WHOLE.astype(np.uint8), const(2, np.int64)),
    case("Cumprod", WHOLE.astype(np.int64), 2),
    *(
        case("Cumprod", x, axis, exclusive=exclusive, reverse=reverse)
        for x, axis in [(fed([2, -1, 3, 1, 5, 7, -2, 3, 0]), 0), (WHOLE // 8, 1), (fed([[4, 5]]), 0)]
        for exclusive in (False, True)
        for reverse in (False, True)
    ),
]
