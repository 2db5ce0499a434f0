import numpy as np
import pytest

from support import Net, operator_counts, run
from tflite_exporter.schema.ir import dtypes

ALIGNMENTS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
# Each picture of the batch has one shade of grey, which a resize must keep.
SHADES = np.arange(256, dtype=np.uint8)
PICTURES = np.tile(SHADES[:, None, None, None], (1, 6, 9, 3))


def resized(net, shape=..., **alignment):
    return net.op("ResizeBilinear", net.input(PICTURES, shape), (11, 7), **alignment)


@pytest.mark.parametrize("xnnpack", [True, False])
@pytest.mark.parametrize("shape", [PICTURES.shape, (None, None, None, 3)])
@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_a_plain_picture_keeps_its_shade_when_it_is_cut_to_integers(alignment, shape, xnnpack):
    net = Net()
    data = net.convert(net.op("Cast", resized(net, shape, **alignment), DstT=dtypes.UINT8)).data
    np.testing.assert_array_equal(run(data, PICTURES, xnnpack=xnnpack)[0], np.tile(PICTURES[:, :1, :1], (11, 7, 1)))


@pytest.mark.parametrize(
    ("steps", "is_replaced"),
    [
        ([("Round",)], True),
        ([("Minimum", 255.0), ("Relu",), ("Transpose", [0, 3, 1, 2]), ("Ceil",)], True),
        ([("AddV2", 0.5), ("Floor",)], True),
        ([("Relu",)], False),
        ([("Sigmoid",), ("Round",)], False),
        ([("ArgMax", 3)], False),
    ],
)
def test_the_builtin_gives_way_only_where_its_own_values_become_whole_numbers(steps, is_replaced):
    net = Net()
    y = resized(net, half_pixel_centers=True)
    for op, *operands in steps:
        y = net.op(op, y, *operands)
    assert ("RESIZE_BILINEAR" not in operator_counts(net.convert(y, verify=False))) == is_replaced


def test_the_new_size_may_be_an_input():
    net, size = Net(), np.int32([11, 7])
    y = net.op("Floor", net.op("ResizeBilinear", net.input(PICTURES), net.input(size)))
    data = net.convert(y, sample=net.feeds).data
    got = run(data, PICTURES, np.int32([1, 13]), xnnpack=False)[0]
    np.testing.assert_array_equal(got, np.tile(PICTURES[:, :1, :1], (1, 13, 1)))
