"""Gradients of layers, and CTC decoding."""

import numpy as np

from support import noise
from support.operator_cases import case, fed

IMAGE, VOLUME = noise(2, 5, 6, 4), noise(2, 3, 4, 5, 2)
FIRST = IMAGE.transpose(0, 3, 1, 2).copy()
# Most windows of this have several largest elements.
TIES = np.round(IMAGE / 2) + 0.0
LOGITS = noise(7, 3, 3)


def window(*strides, padding="VALID", **attrs):
    return {"strides": [1, *strides, 1], "padding": padding, "unknown": "batch", **attrs}


def max_pool(op, x, pooled, ksize, **attrs):
    """TensorFlow's kernels find the maxima themselves."""
    return case(op, x, np.zeros(pooled, np.float32), noise(*pooled), ksize=ksize, **attrs)


CASES = [
    case("BiasAddGrad", noise(3, 4), emits={"SUM": 1}),
    case("BiasAddGrad", FIRST, data_format="NCHW"),
    case("SeluGrad", noise(3, 4), noise(3, 4, seed=1)),
    case("Conv2DBackpropFilter", IMAGE, [3, 2, 4, 3], noise(2, 3, 3, 3), **window(2, 2, padding="SAME", unknown="all")),
    case(
        "Conv2DBackpropFilter",
        IMAGE,
        [3, 3, 4, 2],
        noise(2, 4, 3, 2),
        **window(1, 2, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 0, 2, 0, 0]),
    ),
    case("DepthwiseConv2dNativeBackpropFilter", IMAGE, [3, 3, 4, 2], noise(2, 3, 3, 8), **window(2, 2, padding="SAME")),
    case("Conv3DBackpropFilterV2", VOLUME, [2, 2, 3, 2, 3], noise(2, 3, 2, 3, 3), **window(1, 2, 2, padding="SAME")),
    max_pool("MaxPoolGrad", IMAGE, (2, 2, 3, 4), [1, 2, 2, 1], **window(2, 2)),
    max_pool("MaxPoolGrad", TIES, (2, 3, 6, 4), [1, 3, 2, 1], **window(2, 1, padding="SAME", unknown="all")),
    case("MaxPoolGradV2", IMAGE, *[noise(2, 2, 2, 4)] * 2, [1, 3, 3, 1], [1, 2, 2, 1], padding="VALID"),
    case("AvgPoolGrad", [2, 5, 6, 4], noise(2, 3, 3, 4), ksize=[1, 3, 3, 1], **window(2, 2, padding="SAME")),
    case("AvgPoolGrad", [2, 5, 6, 4], noise(2, 2, 2, 4), ksize=[1, 2, 2, 1], **window(2, 3)),
    case(
        "AvgPool3DGrad", [2, 3, 4, 5, 2], noise(2, 2, 4, 3, 2), ksize=[1, 2, 2, 3, 1], **window(2, 1, 2, padding="SAME")
    ),
    *(
        case("ResizeBilinearGrad", noise(2, 7, 4, 4), IMAGE, **{way: True})
        for way in ("align_corners", "half_pixel_centers")
    ),
    case("ResizeNearestNeighborGrad", noise(2, 10, 9, 4), [5, 6], half_pixel_centers=True),
    *(case("MirrorPadGrad", IMAGE, [[0, 0], [1, 1], [2, 0], [0, 0]], mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
    case("CTCGreedyDecoder", LOGITS, fed([7, 4, 0]), merge_repeated=True),
    case("CTCGreedyDecoder", LOGITS, fed([5, 7, 1]), blank_index=0),
    case("CTCGreedyDecoder", LOGITS + np.float32([0, 9, 0]), fed([7, 7, 7]), blank_index=-2, unknown=None),
]
