"""Operators that gather, scatter and search, and those on segments and diagonals."""

import numpy as np

from support import noise
from support.operator_cases import case, const, fed, fixed
from tflite_exporter.schema.ir.dtypes import INT16, INT64

V, M, X = noise(5), noise(3, 4), noise(2, 3, 4)
WORDS = np.array([[b"a", b"", b"ccc"], [b"dd", b"e", b"ff"]])
PAIRS = [[1, 2], [0, 0], [1, 2]]
ROWS, GAPPED = noise(5, 2), [1, 1, 3, 3, 4]
REPEATS = fed([4, 1, 4, 7, 1, 1])
NO_WEIGHTS = const([], np.float32)
ALIGNMENTS = ("LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT")


def whole(x, dtype):
    return (x * 9).astype(dtype)


CASES = [
    case("Gather", M, fed([[2, 0], [1, 1]]), emits={"GATHER": 1}),
    case("GatherV2", X, fed(2, np.int64), -1),
    case("GatherV2", X, fed([1, 0], np.int16), 1),
    case("GatherV2", X, fed([[3, 0], [1, 1]]), 2, batch_dims=1),
    case("GatherV2", X, fed([[2], [1]]), 1, batch_dims=-1),
    case("GatherV2", X, fed([1, 2]), 1, batch_dims=1),
    case("GatherV2", X, fed([], np.int32), 1),
    case("GatherV2", WORDS, fed([2, 0]), 1),
    case("GatherV2", WORDS[0], fed([[2], [0]]), 0),
    case("GatherNd", X, fixed(PAIRS), emits={"GATHER_ND": 1}),
    case("GatherNd", X, fed([1, 2, 3], np.int64)),
    case("GatherNd", M, fixed(np.zeros((2, 0), np.int32))),
    case("GatherNd", WORDS, PAIRS),
    case("ScatterNd", fed(PAIRS), noise(3, 4), [2, 3, 4], emits={"SCATTER_ND": 1}),
    case("ScatterNd", fed(PAIRS, np.int64), fed([True, False, True]), fed([2, 3], np.int64)),
    case("ScatterNd", fed([[[3], [0]]]), whole(noise(1, 2, 2), np.int16), [4, 2]),
    *(case(f"TensorScatter{kind}", X, fixed(PAIRS), M) for kind in ("Update", "Add", "Sub", "Max", "Min")),
    case("TensorScatterUpdate", fed([np.inf, np.nan, 1.0]), fed([[0]], np.int64), fed([2.0]), unknown=None),
    case("TensorScatterUpdate", M > 0, [[2], [0]], noise(2, 4) > 0, emits={"CONCATENATION": 1, "GATHER": 1}),
    case("TensorScatterMax", fed([-np.inf, -np.inf]), [[1], [1]], fed([2.0, 3.0])),
    case("SparseToDense", fed([[0, 1], [2, 0]]), [3, 2], noise(2), 1.5, emits={"SPARSE_TO_DENSE": 1}),
    case("SparseToDense", fed([1, 3], np.int64), fed([5], np.int64), True, False),
    case("SparseToDense", fed(2), [4], fed(7), 0),
    case("SparseToDense", fed([[0, 1, 0, 2, 1], [1, 0, 0, 0, 1]]), [2, 2, 1, 3, 2], noise(2), 0.0),
    case("OneHot", fed([[0, 2], [-1, 5]]), 3, 2.0, -1.0, emits={"ONE_HOT": 1}),
    case("OneHot", fed([1, 2], np.uint8), fed(4), fed(True), fed(False), axis=0),
    case("OneHot", fed(1, np.int64), 2, const(3, np.int16), const(1, np.int16)),
    case("OneHot", fed([1, 2]), 3, const(b"yes"), const(b"no")),
    case("OneHot", fed([1, 2**32 + 1, -(2**63)], np.int64), 3, 1.0, 0.0),
    case("DynamicStitch", [2, 0], [[1], [0]], noise(2, 3), noise(2, 1, 3)),
    case("DynamicStitch", fed([2, 0]), fed(1), noise(2), fed(5.0)),
    case("ParallelDynamicStitch", [1], [0], [5], [6]),
    case("DynamicPartition", ROWS, fed([2, 0, 0, 2, 2]), num_partitions=3),
    case("DynamicPartition", V, fed(1), num_partitions=2),
    *(
        case(f"UnsortedSegment{kind}", data, fed([3, -1, 0, 3, 0]), 4, unknown=unknown)
        for kind in ("Sum", "Prod", "Max", "Min")
        for data, unknown in [(ROWS, "all"), (whole(ROWS, np.int64), "all"), (whole(ROWS, np.int8), None)]
    ),
    case("UnsortedSegmentMax", ROWS.astype(np.float16), [2, 2, 0, 0, 0], 3),
    case("UnsortedSegmentSum", X, fed([[0, 1, 0], [2, 2, 0]], np.int64), fed(3, np.int64)),
    case("UnsortedSegmentSum", V, fed(1), 2),
    case("UnsortedSegmentSum", ROWS, fed([1, -(2**32), 0, 1 - 2**32, -(2**63)], np.int64), 2),
    *(case(f"Segment{kind}", ROWS, fed(GAPPED)) for kind in ("Sum", "Prod", "Max", "Min", "Mean")),
    case("SegmentSum", ROWS, GAPPED, emits={"UNSORTED_SEGMENT_SUM": 1}),
    case("SegmentMean", whole(ROWS, np.int32), const(GAPPED, np.int64)),
    *(case(f"SparseSegment{kind}", ROWS, fed([4, 0, 4]), fed([0, 2, 2])) for kind in ("Sum", "Mean", "SqrtN")),
    *(case(f"SparseSegment{kind}WithNumSegments", ROWS, [4, 0], fed([0, 2]), 5) for kind in ("Sum", "Mean", "SqrtN")),
    case("Bincount", REPEATS, 6, NO_WEIGHTS),
    case("DenseBincount", REPEATS.reshape(2, 3), 5, noise(2, 3)),
    case("DenseBincount", REPEATS, fed(8), NO_WEIGHTS, binary_output=True),
    case("Where", X > 0, emits={"WHERE": 1, "CAST": 1}),
    case("Where", whole(M / 8, np.int16)),
    case("Where", fed([0.0, 0.0])),
    case("TopKV2", X, 2, emits={"TOPK_V2": 1}),
    case("TopKV2", REPEATS, fed(5, np.int64), index_type=INT64),
    case("TopKV2", whole(M, np.uint8), 1, index_type=INT16),
    case("TopKV2", M, 0),
    case("TopKV2", M, fed(3, np.int16)),
    case("InTopKV2", noise(4, 5), fed([0, 3, 7, 2]), 3),
    case("InTopK", M, fed([0, 3, 1], np.int64), k=2),
    case("Unique", REPEATS, emits={"UNIQUE": 1, "CAST": 1}),
    case("Unique", fed([0.5, -1.0, 0.5]), out_idx=INT64),
    case("Unique", WORDS[0], converts=False),
    case("UniqueV2", REPEATS, [0]),
    case("UniqueV2", fed(PAIRS), [0], converts=False),
    case("UniqueWithCounts", REPEATS),
    case("UniqueWithCountsV2", REPEATS, [0], out_idx=INT64),
    case("ListDiff", REPEATS, fed([1, 9])),
    case("Bucketize", M, boundaries=(-1.0, 0.0, 0.5), emits={"BUCKETIZE": 1}),
    case("Bucketize", REPEATS, boundaries=(1.0, 4.5)),
    *(case(op, fed([[1, 3, 3, 8]]), fed([[3, 0, 9]])) for op in ("LowerBound", "UpperBound")),
    case("MatrixDiag", M, emits={"MATRIX_DIAG": 1}),
    case("MatrixDiagV3", M, 0, -1, -1, 0.0, emits={"MATRIX_DIAG": 1}),
    case("MatrixDiagV3", M, -1, -1, -1, fed(2.0), unknown="batch"),
    case("MatrixDiagV2", X, [-1, 1], 4, 6, 9.0, unknown="batch"),
    case("MatrixSetDiag", X, noise(2, 3), emits={"MATRIX_SET_DIAG": 1}),
    case("MatrixSetDiagV2", X, noise(2, 2), 2, unknown="batch"),
    case("MatrixSetDiagV3", X > 0, noise(2, 3) > 0, [0, 0]),
    case("MatrixDiagPart", X),
    case("MatrixDiagPartV2", X, [-2, -1], 7.0, unknown="batch"),
    case("MatrixDiagPartV3", M.T.copy(), 0, 0.0),
    *(case("MatrixDiagV3", X, [0, 2], -1, -1, 1.0, align=align, unknown="batch") for align in ALIGNMENTS),
    *(case("MatrixSetDiagV3", X, noise(2, 4, 3), [-1, 2], align=align, unknown="batch") for align in ALIGNMENTS),
    *(case("MatrixDiagPartV3", X, [-2, 3], 5.0, align=align, unknown="batch") for align in ALIGNMENTS),
    *(case("MatrixDiagV3", X, k, -1, -1, 0.0) for k in (-2, 1)),
    *(case("MatrixDiagV3", X[..., :0], k, -1, -1, 3.0, unknown="batch") for k in (-2, 1)),
    *(case("MatrixDiagPartV3", X, k, 5.0) for k in (-2, 1, 3)),
    case("Diag", noise(2, 3)),
    case("DiagPart", noise(2, 3, 2, 3)),
    case("MatrixBandPart", X, -1, 0, emits={"SELECT_V2": 1}),
    case("MatrixBandPart", X, -1, -1, emits={}),
    case("MatrixBandPart", whole(M, np.int32), fed(1, np.int64), fed(-1, np.int64)),
    case("MatrixBandPart", fed([[1.0, np.inf], [np.nan, 2.0]]), 0, 0),
]
