import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from support import Net, run


def test_a_search_that_finds_nothing_can_be_read():
    net = Net()
    found = net.op("Where", net.input(np.zeros((2, 3), bool)))
    unique = net.op("Unique", net.op("Reshape", found, [-1]))
    repeated = net.op("Tile", unique, net.op("Shape", unique))
    results = run(net.convert(found, unique, repeated).data, np.zeros((2, 3), bool))
    assert [result.shape for result in results] == [(0, 2), (0,), (0,)]


def test_a_slice_that_turns_out_empty_can_be_read_after_a_search():
    net, x = Net(), np.ones((3, 9), np.float32)
    tail = net.op("StridedSlice", net.input(x, shape=(3, None)), [0, -2], [3, 4], [1, 1])
    count = net.op("Size", net.op("Unique", net.input([1, 2, 2])))
    repeated = net.op("Tile", tail, net.op("Pack", count, 1))
    assert run(net.convert(repeated).data, *net.feeds.values())[0].shape == (6, 0)


def test_a_reshape_of_nothing_is_not_copied():
    """The runtime would not resize the copy."""
    net = Net()
    reshaped = net.op("Reshape", net.input(np.zeros((1, 4, 0), np.float32)), net.input([2, 0]))
    assert net.check(reshaped) == {"RESHAPE": 1}


def test_an_empty_range_can_be_read():
    net = Net()
    assert run(net.convert(net.op("Range", net.input(3), 3, 1)).data, 3)[0].shape == (0,)


@pytest.mark.parametrize("make", ["Range", "Fill", "Slice", "Tile"])
def test_what_is_computed_from_a_tensor_that_its_inputs_make_empty_can_be_read(make):
    net = Net()
    count = net.input(3)
    sizes, data = net.op("Reshape", count, [1]), np.arange(4, dtype=np.int32)
    inputs = {"Range": (0, count, 1), "Fill": (sizes, 7), "Slice": (data, [0], sizes), "Tile": (data, sizes)}[make]
    made = net.op(make, *inputs)
    repeated = net.op("Tile", made, net.op("Shape", made))
    assert run(net.convert(repeated).data, 0)[0].shape == (0,)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [("Softmax", {}), ("LogSoftmax", {}), ("MaxPool", {"ksize": (1, 2, 2, 1), "strides": (1,) * 4, "padding": "SAME"})],
)
def test_no_kernel_runs_on_a_tensor_that_is_always_empty(op, attrs):
    net, x = Net(), np.zeros((3, 2, 2, 0), np.float32)
    y = net.op(op, net.input(x, shape=(None, 2, 2, 0)), **attrs)
    assert run(net.convert(y).data, x)[0].shape == x.shape


def test_the_largest_of_no_rows_can_be_read():
    net = Net()
    found = net.op("Where", net.input(np.zeros((2, 3), bool)))
    assert run(net.convert(net.op("TopKV2", found, 1)).data, np.zeros((2, 3), bool))[0].shape == (0, 1)


def test_sums_of_segments_without_columns_can_be_read():
    net, x = Net(), np.ones((4, 3), np.float32)
    sums = net.op("UnsortedSegmentSum", net.op("Slice", net.input(x), [0, 0], net.input([4, 2])), [0, 2, 0, 1], 3)
    assert run(net.convert(sums, verify=False).data, x, [4, 0])[0].shape == (3, 0)


def test_an_always_empty_result_of_a_branch_can_be_read():
    net, x = Net(), np.array([3, 3, 5], np.float32)
    switch = net.op("Switch", net.input(x, (None,), "x"), net.input(np.True_, name="flag"))
    split = net.op("SplitV", net.op("Unique", f"{switch}:1"), [0, -1, 1], 0, num_split=3)
    nothing = net.op("Merge", net.op("Slice", switch, [0], [0]), split, name="nothing")
    rest = net.op("Merge", net.op("Neg", switch), f"{split}:1", name="rest")
    runner = Interpreter(model_content=net.convert(nothing, rest).data).get_signature_runner()
    for flag, expected in ((True, [3]), (False, [-3, -3, -5])):
        results = runner(x=x, flag=np.array(flag))
        assert (results["nothing"].tolist(), results["rest"].tolist()) == ([], expected)
