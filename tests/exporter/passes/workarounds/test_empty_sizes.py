"""Empty tensors that enter or leave a conditional or a loop."""

import numpy as np
import pytest

from support import Net, assert_same, noise, operator_counts, run
from support.frames import cond, loop
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32

PICTURES, KERNEL = noise(3, 2, 2, 4), noise(3, 3, 4, 4)
NOTHING = np.zeros((0, 2, 2, 4), np.float32)


def convolved(net, x):
    return net.op("Conv2D", x, KERNEL, strides=(1, 1, 1, 1), padding="SAME")


def chosen(net, x, flags):
    return net.op("GatherV2", x, net.op("Reshape", net.op("Where", flags), [-1]), 0)


def count_of(net, flags):
    return net.op("Sum", net.op("Cast", flags, DstT=INT32), [0])


def into_a_branch(net, x, flags):
    is_positive = net.op("Greater", net.op("Sum", net.op("Abs", x), [0, 1, 2, 3]), 0.0)
    return cond(net, is_positive, chosen(net, x, flags), lambda x: convolved(net, x), lambda x: net.op("Neg", x))


def out_of_a_branch(net, x, flags):
    def no_rows(x):
        return net.op("Slice", x, [0, 0, 0, 0], [0, 2, 2, 4])

    return convolved(net, cond(net, net.op("Any", flags, [0]), x, lambda x: net.op("Neg", x), no_rows))


def into_a_loop(net, x, flags):
    steps = net.op("AddV2", count_of(net, flags), 2)
    return loop(net, steps, chosen(net, x, flags), lambda i, x, enter: net.op("Tanh", convolved(net, x)))


def out_of_a_loop_that_does_not_run(net, x, flags):
    def longer(i, rows, enter):
        return net.op("ConcatV2", rows, enter(x), 0)

    return convolved(net, loop(net, count_of(net, flags), NOTHING, longer))


def emptied_by_a_loop(net, x, flags):
    def shorter(i, rows, enter):
        rest = net.op("StridedSlice", rows, enter([1]), enter([0]), enter([1]), end_mask=1)
        return net.op("Tanh", rest)

    return convolved(net, loop(net, net.op("Sub", 3, count_of(net, flags)), x, shorter))


def kept_from_a_branch(net, x, flags):
    def first(x):
        return net.op("Reshape", net.op("StridedSlice", x, [0], [1], [1]), [1, 2, 2, 4])

    return cond(net, net.op("Any", flags, [0]), chosen(net, x, flags), first, lambda x: net.op("Neg", x))


def mapped_backwards(net, x, flags):
    """As `tf.scan` with `reverse=True`."""
    rows = chosen(net, x, flags)
    count = net.op("GatherV2", net.op("Shape", rows), 0, 0)
    array = net.op("TensorArrayV3", count, dtype=FLOAT32)

    def write(i, flow, enter):
        index = net.op("Sub", enter(net.op("Sub", count, 1)), i)
        row = net.op("Tanh", net.op("GatherV2", enter(rows), index, enter(0)))
        return net.op("TensorArrayWriteV3", enter(array), index, row, flow)

    flow = loop(net, count, f"{array}:1", write)
    return net.op("TensorArrayGatherV3", array, net.op("Range", 0, count, 1), flow, dtype=FLOAT32)


@pytest.mark.parametrize(
    "build",
    [
        into_a_branch,
        out_of_a_branch,
        into_a_loop,
        out_of_a_loop_that_does_not_run,
        emptied_by_a_loop,
        kept_from_a_branch,
        mapped_backwards,
    ],
)
def test_choosing_nothing_gives_an_empty_result(build):
    net = Net()
    y = build(net, net.input(PICTURES), net.input(np.array([True, False, True])))
    net.check(y)
    for xnnpack in (True, False):
        (got,) = run(net.convert(y).data, PICTURES, np.zeros(3, bool), xnnpack=xnnpack)
        np.testing.assert_array_equal(got, NOTHING, strict=True)


def sum_of_rows(net, rows):
    def add(i, total, enter):
        return net.op("AddV2", total, net.op("GatherV2", enter(rows), i, enter(0)))

    return loop(net, net.op("GatherV2", net.op("Shape", rows), 0, 0), np.ones((2, 2, 4), np.float32), add)


def test_a_loop_that_only_reads_rows_needs_nothing():
    net = Net()
    result = net.convert(sum_of_rows(net, chosen(net, net.input(PICTURES), net.input(np.ones(3, bool)))))
    assert "UNIQUE" not in operator_counts(result)
    assert_same(run(result.data, PICTURES, np.zeros(3, bool))[0], np.ones((2, 2, 4), np.float32))


def test_a_loop_on_an_unknown_batch_of_the_input_needs_nothing():
    net = Net()
    x, steps = net.input(PICTURES, (None, 2, 2, 4)), net.input(np.int32(2))
    result = net.convert(loop(net, steps, x, lambda i, x, enter: convolved(net, x)))
    assert operator_counts(result).keys() == {"WHILE", "LESS", "ADD", "CONV_2D"}


@pytest.mark.parametrize(
    ("test", "bound", "runs_if", "needs_spare_row"),
    [
        ("Greater", 0, True, False),
        ("GreaterEqual", 1, True, False),
        ("NotEqual", 0, True, False),
        ("Equal", 0, False, False),
        ("Less", 1, False, False),
        ("LessEqual", 0, False, False),
        ("Greater", 0, False, True),
        ("GreaterEqual", 0, True, True),
        ("NotEqual", 1, True, True),
        ("Equal", 0, True, True),
    ],
)
def test_a_branch_needs_no_spare_row_if_its_condition_rules_out_zero(test, bound, runs_if, needs_spare_row):
    net = Net()
    rows = chosen(net, net.input(PICTURES), net.input(np.array([True, False, True])))
    branches = [lambda x: convolved(net, x), lambda x: net.op("Neg", x)]
    condition = net.op(test, net.op("GatherV2", net.op("Shape", rows), 0, 0), bound)
    y = cond(net, condition, rows, *(branches if runs_if else reversed(branches)))
    assert ("PAD" in net.check(y)) == needs_spare_row
    np.testing.assert_array_equal(run(net.convert(y).data, PICTURES, np.zeros(3, bool))[0], NOTHING, strict=True)
