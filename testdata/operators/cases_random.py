"""Stateless random operators, whose numbers must be TensorFlow's, and the warps of random augmentation."""

import numpy as np

from support import noise
from support.operator_cases import case, const, fed
from tflite_exporter.schema.ir import dtypes

SEED = fed([7, -3])
# The low half of this counter overflows after the first block.
KEYED = [fed([2**63 + 12345], np.uint64), fed([2**64 - 1, 5], np.uint64), 3]
# It reaches several widths beyond each edge.
FAR = fed([[4.13, 0.71, -11.3, -0.93, 3.37, -7.9, 0, 0]])


def drawn(op, *inputs, **attrs):
    return case(op, *inputs, unknown=None, **attrs)


CASES = [
    drawn("StatelessRandomGetKeyCounter", fed([2**40 + 1, -9], np.int64)),
    drawn("StatelessRandomUniform", fed([3, 3]), SEED, tolerance=0),
    drawn("StatelessRandomUniform", [2], [1, 2], tolerance=0),
    drawn("StatelessRandomUniformV2", [7], *KEYED, dtype=dtypes.FLOAT16, tolerance=0),
    drawn("StatelessRandomNormalV2", [5, 7], *KEYED),
    drawn("StatelessTruncatedNormalV2", [99], *KEYED),
    drawn("StatelessRandomUniformIntV2", [9], *KEYED, -(2**31), 2**30),
    *(
        drawn("StatelessRandomUniformIntV2", [9], *KEYED, fed(low, np.int64), const(2**63 - 5, np.int64))
        for low in (2**61, -(2**62))
    ),
    drawn("StatelessRandomUniformFullIntV2", [3], *KEYED, dtype=dtypes.INT64),
    drawn("StatelessMultinomial", noise(3, 5), 7, [4, 2]),
    *(
        case(
            "ImageProjectiveTransformV3",
            noise(1, 4, 5, 1),
            FAR,
            [6, 6],
            0.0,
            interpolation=way,
            fill_mode=mode,
            unknown="batch",
        )
        for way, mode in [("BILINEAR", "REFLECT"), ("NEAREST", "REFLECT"), ("BILINEAR", "WRAP")]
    ),
]
