"""Convolutions, pools, normalization, matrix products, resizing and boxes."""

import numpy as np

from support import noise
from support.operator_cases import case, const, fed, fixed
from tflite_exporter.schema.ir.dtypes import INT32


def weights(*shape):
    return const(noise(*shape, seed=1))


def whole(*shape, dtype=np.int32):
    return (noise(*shape) * 20).astype(np.int32).astype(dtype)


def windowed(op, *inputs, steps, padding, **attrs):
    """Unknown channels would say nothing of the groups, so only the batch is unknown."""
    if not isinstance(padding, str):
        padding, attrs["explicit_paddings"] = "EXPLICIT", (0, 0, *padding, 0, 0)
    return case(op, *inputs, strides=(1, *steps, 1), padding=padding, unknown="batch", **attrs)


IMAGE, VOLUME = noise(2, 7, 6, 4), noise(2, 4, 5, 3, 2)
HALF = {"tolerance": 2e-2}

CONVOLUTIONS = [
    windowed("Conv2D", IMAGE, weights(3, 2, 4, 3), steps=(2, 1), padding="SAME", emits={"CONV_2D": 1}),
    windowed("Conv2D", IMAGE, weights(2, 3, 2, 6), steps=(1, 1), padding="VALID", dilations=(1, 3, 2, 1)),
    windowed("Conv2D", IMAGE, weights(3, 3, 1, 8), steps=(2, 2), padding="SAME", emits={"DEPTHWISE_CONV_2D": 1}),
    windowed("Conv2D", IMAGE, fixed(noise(2, 2, 4, 3)), steps=(3, 2), padding=(1, 2, 0, 1)),
    windowed("Conv2D", whole(2, 4, 4, 4), const(whole(2, 3, 2, 2)), steps=(1, 2), padding="SAME"),
    windowed("Conv2D", fed(IMAGE, "f2"), const(noise(2, 2, 4, 2), "f2"), steps=(1, 1), padding="SAME", **HALF),
    windowed("Conv", noise(2, 2, 4, 5, 2), weights(2, 2, 2, 3), steps=(2, 1), padding="SAME", batch_dims=2),
    windowed("DepthwiseConv2dNative", IMAGE, weights(3, 2, 4, 2), steps=(2, 2), padding="SAME"),
    windowed("DepthwiseConv2dNative", IMAGE, fixed(noise(3, 3, 4, 1)), steps=(1, 1), padding=(2, 0, 1, 1)),
    windowed("Conv3D", VOLUME, weights(2, 3, 2, 2, 3), steps=(1, 2, 1), padding="SAME", emits={"CONV_3D": 1}),
    *(
        windowed("Conv2DBackpropInput", sizes, weights(3, 2, 3, 4), noise(2, *small, 4), steps=steps, padding=padding)
        for sizes, small, steps, padding in [
            ([2, 7, 6, 3], (4, 2), (2, 3), "SAME"),
            ([2, 8, 7, 3], (3, 2), (2, 3), "VALID"),
            ([7, 6], (4, 3), (2, 2), "SAME"),
            (fixed([2, 7, 6, 3]), (4, 3), (2, 2), (1, 2, 0, 1)),
        ]
    ),
    *(
        windowed(
            "DepthwiseConv2dNativeBackpropInput",
            [2, 7, 6, 2],
            weights(3, 2, 2, multiplier),
            noise(2, rows, 3, 2 * multiplier),
            steps=(2, 2),
            padding=padding,
        )
        for multiplier, rows, padding in [(1, 4, "SAME"), (2, 3, "VALID")]
    ),
    windowed("Conv3DBackpropInputV2", [2, 7, 5, 6, 3], weights(3, 2, 2, 3, 2), VOLUME, steps=(2, 1, 2), padding="SAME"),
]

POOLS = [
    windowed("MaxPool", IMAGE, ksize=(1, 3, 2, 1), steps=(2, 3), padding="SAME", emits={"MAX_POOL_2D": 1}),
    windowed("MaxPool", -abs(IMAGE), ksize=(1, 3, 3, 1), steps=(2, 2), padding=(1, 2, 2, 0)),
    windowed("MaxPool", whole(2, 5, 4, 2) + 2**30, ksize=(1, 2, 3, 1), steps=(2, 1), padding="SAME"),
    case("MaxPoolV2", IMAGE, [1, 2, 2, 1], [1, 2, 1, 1], padding="VALID"),
    case("MaxPool", IMAGE, ksize=(1, 1, 1, 2), strides=(1, 1, 1, 2), padding="VALID", unknown="batch"),
    windowed("AvgPool", IMAGE, ksize=(1, 3, 4, 1), steps=(2, 1), padding="SAME", emits={"AVERAGE_POOL_2D": 1}),
    windowed("MaxPool3D", VOLUME, ksize=(1, 2, 3, 2, 1), steps=(2, 1, 1), padding="VALID"),
    windowed("AvgPool3D", VOLUME, ksize=(1, 3, 2, 2, 1), steps=(2, 2, 1), padding="SAME"),
    *(
        windowed("MaxPoolWithArgmax", IMAGE.round(), ksize=(1, 3, 3, 1), steps=(2, 1), padding=padding, **attrs)
        for padding, attrs in [("SAME", {}), ("VALID", {"include_batch_in_index": True})]
    ),
    windowed("ExtractImagePatches", IMAGE, ksizes=(1, 2, 3, 1), rates=(1, 2, 1, 1), steps=(2, 2), padding="SAME"),
    windowed(
        "ExtractImagePatches",
        noise(2, 4, 6, 2),
        ksizes=(1, 2, 2, 1),
        rates=(1, 1, 1, 1),
        steps=(2, 2),
        padding="VALID",
        emits={"SPACE_TO_DEPTH": 1},
    ),
    windowed("ExtractVolumePatches", VOLUME, ksizes=(1, 2, 3, 2, 1), steps=(2, 2, 1), padding="SAME"),
    windowed("Dilation2D", IMAGE, weights(2, 3, 4), rates=(1, 2, 1, 1), steps=(1, 2), padding="SAME"),
    windowed("Dilation2D", whole(2, 4, 4, 2), const(whole(3, 3, 2)), rates=(1, 1, 1, 1), steps=(1, 1), padding="SAME"),
]

SCALE, OFFSET, MEAN, VARIANCE = (const(abs(noise(4, seed=seed))) for seed in range(4))
NORMALIZATIONS = [
    case("BiasAdd", IMAGE, weights(4), emits={"ADD": 1}),
    case("BiasAdd", VOLUME, weights(4), data_format="NCHW"),
    case("BiasAddV1", noise(2, 3), noise(3)),
    case("FusedBatchNorm", IMAGE, SCALE, OFFSET, MEAN, VARIANCE, exponential_avg_factor=0.25),
    case("FusedBatchNormV2", noise(2, 4, 3, 3), SCALE, OFFSET, MEAN, VARIANCE, data_format="NCHW", epsilon=0.1),
    case("LRN", IMAGE, depth_radius=1, bias=2.0, alpha=0.3, beta=0.75),
    case("LRN", IMAGE),
]

PRODUCTS = [
    case("MatMul", noise(2, 3), weights(3, 4), emits={"FULLY_CONNECTED": 1}),
    case("MatMul", noise(3, 2), weights(4, 3), transpose_a=True, transpose_b=True),
    case("MatMul", noise(3, 2), noise(3, 4), transpose_a=True, emits={"BATCH_MATMUL": 1}),
    case("MatMul", whole(2, 3), whole(4, 3), transpose_b=True),
    case("MatMul", noise(2, 0), noise(0, 3), unknown=None),
    case("SparseMatMul", noise(2, 3), weights(3, 4)),
    case("BatchMatMul", noise(2, 3, 4), noise(2, 5, 4), adj_y=True),
    case("BatchMatMulV2", noise(2, 3, 4), weights(1, 4, 5), emits={"FULLY_CONNECTED": 1}),
    case("BatchMatMulV2", noise(2, 1, 2, 3, 2, 4), noise(3, 1, 1, 4, 2), unknown="batch"),
    case("BatchMatMulV2", noise(2, 3, 2) + 1j * noise(2, 3, 2, seed=1), const(noise(3, 4) + 2j), adj_x=True),
    case("BatchMatMulV3", whole(2, 3, 4, dtype="i1"), whole(4, 2, dtype="i1"), Tout=INT32),
    case("Einsum", noise(2, 3, 4), weights(4, 5), equation="abc,cd->abd", emits={"FULLY_CONNECTED": 1}),
    case("Einsum", weights(5, 4), noise(2, 3, 4), equation="dc,...c->...d", emits={"FULLY_CONNECTED": 1}),
    case("Einsum", IMAGE, weights(6, 4, 3), equation="abcd,cde->abe", emits={"RESHAPE": 1, "FULLY_CONNECTED": 1}),
    case("Einsum", IMAGE, noise(2, 3, 6, 4), equation="aecd,abcd->acbe", emits={"TRANSPOSE": 2, "BATCH_MATMUL": 1}),
    case("Einsum", noise(2, 6, 3, 7), IMAGE, equation="acbe,aecd->abcd", emits={"TRANSPOSE": 2, "BATCH_MATMUL": 1}),
    case("Einsum", noise(3, 2, 1, 4), noise(5, 4, 2), equation="i...j,...jk->k...i"),
    case("Einsum", noise(2, 3), noise(4, 2), equation="ab,ca->bac"),
    case("Einsum", noise(2, 3, 4), noise(2, 3, 4, seed=1), equation="abc,abc->a"),
    case("Einsum", noise(3, 2, 3, 4), equation="iaib->ai"),
    case("Einsum", noise(3, 2), equation="ia->iai"),
]

BLOCKS = [
    case("SpaceToDepth", noise(2, 4, 6, 2), block_size=2),
    case("DepthToSpace", whole(2, 2, 3, 8), block_size=2),
    case("SpaceToBatch", IMAGE, [[1, 0], [0, 2]], block_size=2),
    case("BatchToSpace", noise(8, 2, 3, 2), [[1, 0], [0, 2]], block_size=2),
    case("SpaceToBatchND", IMAGE, [3], [[2, 0]], emits={"SPACE_TO_BATCH_ND": 1}),
    case("SpaceToBatchND", VOLUME, [2, 3, 2], [[0, 0], [1, 0], [0, 1]]),
    case("SpaceToBatchND", noise(2, 5), fixed([2]), fixed([[0, 1]])),
    case("BatchToSpaceND", noise(12, 2, 3, 2, 2), [2, 3, 2], [[0, 1], [2, 0], [0, 0]]),
    case("BatchToSpaceND", noise(6, 2, 3, 2, 2), [3, 1], fixed([[1, 1], [0, 0]])),
]

SMALL = noise(2, 5, 9, 2)
FLAGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
FILTERS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
RESIZES = [
    *(case(op, SMALL, [9, 4], **flags) for op in ("ResizeBilinear", "ResizeNearestNeighbor") for flags in FLAGS),
    case("ResizeBilinear", whole(1, 3, 4, 2, dtype="u1"), fixed([5, 1]), align_corners=True),
    case("ResizeNearestNeighbor", whole(1, 3, 4, 2) + 2**30, fixed([5, 7]), half_pixel_centers=True),
    # The runtime's 8-bit kernel picks other pixels for these sizes.
    case("ResizeNearestNeighbor", whole(1, 1, 700, 1, dtype="u1"), [1, 999]),
    *(case("ResizeBicubic", SMALL, [8, 4], **flags) for flags in FLAGS),
    case("ResizeArea", SMALL, [8, 4], **FLAGS[0]),
    case("ResizeArea", SMALL, [8, 4], unknown="batch", **FLAGS[1]),
    *(
        case("ScaleAndTranslate", SMALL, [8, 4], [1.6, 0.45], [0.7, -0.2], kernel_type=name, unknown=unknown)
        for name in FILTERS
        for unknown in ["batch" if name == "box" else "all"]
    ),
    case("ScaleAndTranslate", SMALL, [3, 4], [0.6, 0.45], [0.0, 0.0], antialias=False),
]

REGIONS = fed([[0, 0, 1, 1], [0.8, 0.1, 0.2, 0.7], [-0.3, 0.4, 0.6, 1.2]])
# The first two overlap by exactly a half, the third has no area, and the fourth has its corners exchanged.
CORNERS = fed([[0, 0, 2, 2], [0, 0, 2, 1], [1, 1, 1, 3], [2, 2.1, 0, 0], [5, 5, 6, 6], [7, 7, 8, 8], [0, 0, 1, 2.5]])
TIED, DISTINCT = fed([0.9, 0.9, 0.95, 0.3, 0.9, 0.9, -0.5]), fed([0.9, 0.8, 0.95, 0.3, 0.7, 0.1, 0.6])
PADDED = {"pad_to_max_output_size": True}
BOXES = [
    case("CropAndResize", IMAGE, REGIONS, fed([1, 0, 1]), [3, 5], extrapolation_value=2.0),
    case("CropAndResize", whole(2, 5, 6, 1), REGIONS, fed([0, 1, 1]), fixed([1, 4]), method="nearest"),
    # The points are the largest float32 below a half, and a half.
    case("CropAndResize", whole(1, 2, 2, 1), fed([[0.5 - 2**-25] * 2 + [0.5] * 2]), [0], [2, 2], method="nearest"),
    case("CropAndResize", IMAGE, noise(0, 4), whole(0), [2, 2], unknown="batch"),
    case("NonMaxSuppression", CORNERS, TIED, 10),
    case("NonMaxSuppressionV2", CORNERS, TIED, 2**31 - 1, 0.0),
    case("NonMaxSuppressionV2", noise(0, 4), noise(0), 5, 0.5, unknown="batch"),
    case("NonMaxSuppressionV3", CORNERS, TIED, fixed(6), fixed(0.5), fixed(0.0)),
    case("NonMaxSuppressionV3", CORNERS[[0, 0, 1]], TIED[:3], 3, 1.0, 0.0),
    case("NonMaxSuppressionV4", CORNERS, TIED, 9, 0.4, 0.0, **PADDED),
    case("NonMaxSuppressionV5", CORNERS, TIED, 9, 0.4, 0.0, 0.0, **PADDED),
    case("NonMaxSuppressionV5", CORNERS, DISTINCT, 9, 0.1, 0.2, 0.5),
    *(
        case(
            "CombinedNonMaxSuppression", noise(2, 6, sets, 4), noise(2, 6, 3), 2, 8, 0.1, 0.0, unknown="batch", **attrs
        )
        for sets, attrs in [(1, {}), (3, {"pad_per_class": True, "clip_boxes": False})]
    ),
]

STATES = noise(2, 3), noise(2, 4), noise(2, 4, seed=1)
LSTM_WEIGHTS = weights(7, 16), SCALE, OFFSET, MEAN, weights(16)
CELLS = [
    case("LSTMBlockCell", *STATES, *LSTM_WEIGHTS),
    case("LSTMBlockCell", *STATES, *LSTM_WEIGHTS, use_peephole=True, cell_clip=0.5, forget_bias=0.0),
    case("GRUBlockCell", *STATES[:2], weights(7, 8), weights(7, 4), weights(8), weights(4)),
]

CASES = [*CONVOLUTIONS, *POOLS, *NORMALIZATIONS, *PRODUCTS, *BLOCKS, *RESIZES, *BOXES, *CELLS]
