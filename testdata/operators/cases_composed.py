"""Operators on images, small matrices, sparse tensors and whole sequences."""

import numpy as np

from support import noise
from support.operator_cases import case, const, fed, fixed

PIXELS = np.concatenate([noise(2, 3, 4, 3), np.full((2, 1, 4, 3), 0.5, np.float32), np.zeros((2, 1, 4, 3), "f")], 1)
# The first needs its rows exchanged.
MATRICES = fed([[[0, 2, 1], [1, 0, 3], [4, 1, 0.5]], [[3, 1, 0], [1, -2, 1], [0, 1, 5]]])
POSITIONS, SHAPE = fed([[3, 1], [0, 2], [3, 0], [1, 1]], np.int64), const([5, 3], np.int64)
FED_SHAPE = fixed([5, 3], np.int64)
WARPS = fed([[0.9, 0.33, -0.7, -0.21, 1.1, 0.4, 0.01, 0.02], [0.6, 0, 1.3, 0, 1.7, -1.1, 0, 0]])
LSTM = (const(4, np.int64), fixed(noise(4, 2, 3)), noise(2, 5), noise(2, 5) / 2, const(noise(8, 20)))
LSTM += (*map(const, noise(3, 5)), const(noise(20)))

CASES = [
    case("BlockLSTM", *LSTM),
    case("BlockLSTM", *LSTM, forget_bias=0.5, cell_clip=0.3, use_peephole=True),
    case("BlockLSTMV2", *LSTM, use_peephole=True),
    *(
        case("ImageProjectiveTransformV3", PIXELS, warps, [4, 6], 2.0, interpolation=blend, fill_mode=mode)
        for warps, mode in ((fixed(WARPS), "CONSTANT"), (const(WARPS[:1]), "NEAREST"))
        for blend in ("NEAREST", "BILINEAR")
    ),
    case("ImageProjectiveTransformV2", PIXELS, const(WARPS[:1]), fixed([3, 3]), interpolation="BILINEAR"),
    # The first pixel comes from just under half a pixel further on.
    case(
        "ImageProjectiveTransformV2",
        PIXELS,
        fixed([[1, 0, 0.5 - 2**-25] * 2 + [0, 0]]),
        [1, 1],
        interpolation="NEAREST",
    ),
    case("RGBToHSV", PIXELS),
    case("HSVToRGB", PIXELS),
    case("AdjustHue", PIXELS, 0.3),
    case("AdjustHue", PIXELS, fed(-0.9)),
    case("AdjustSaturation", PIXELS, 0.4),
    case("AdjustSaturation", np.abs(PIXELS), fed(1.7)),
    case("AdjustContrastv2", PIXELS, 1.5),
    case("Cross", noise(4, 3), noise(4, 3)[::-1] + 1),
    case("MatrixInverse", MATRICES, unknown="batch"),
    case("MatrixInverse", MATRICES[0], adjoint=True, unknown=None),
    case("MatrixInverse", np.eye(17, dtype=np.float32), converts=False),
    case("MatrixSolve", MATRICES, noise(2, 3, 2), unknown="batch"),
    case("MatrixDeterminant", MATRICES, unknown="batch"),
    case("MatrixDeterminant", fed([[0.0, 1.0], [0.0, 2.0]]), unknown=None),
    case("UnravelIndex", fed([0, 7, 23]), fixed([2, 3, 4])),
    case("UnravelIndex", fed(7, np.int64), SHAPE),
    case("SparseTensorDenseAdd", fixed(POSITIONS), noise(4), SHAPE, noise(5, 3)),
    case("SparseTensorDenseMatMul", POSITIONS, noise(4), SHAPE, noise(3, 2)),
    case("SparseTensorDenseMatMul", POSITIONS, noise(4), FED_SHAPE, noise(2, 5), adjoint_a=True, adjoint_b=True),
    case("SparseReshape", POSITIONS, FED_SHAPE, const([3, -1, 1], np.int64)),
    case("SparseReshape", POSITIONS, SHAPE, fixed([15], np.int64)),
    case("SparseFillEmptyRows", POSITIONS, noise(4), FED_SHAPE, 9.0),
    case("SparseFillEmptyRows", POSITIONS[[1, 3]], fed([4, 5], np.int64), const([2, 3], np.int64), const(0, np.int64)),
]
