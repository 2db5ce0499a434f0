"""What one-operator recordings cannot show: chains that fold, random indices, unknown ranks, and invalid nodes."""

import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, assert_same, noise, run
from tflite_exporter import ConverterError
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

X = noise(2, 3, 4)
SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def size_of(net, x, axis):
    return net.op("StridedSlice", net.op("Shape", x), [axis], [axis + 1], [1], shrink_axis_mask=1)


def assert_runs_as(net, y, expected):
    model = net.convert(y, verify=False).data
    for xnnpack in (False, True):
        assert_same(run(model, *net.feeds.values(), xnnpack=xnnpack)[0], expected)


def test_shape_arithmetic_folds_into_one_reshape():
    net = Net()
    x = net.input(X, shape=(None, 3, 4))
    y = net.op("Reshape", x, net.op("Pack", size_of(net, x, 0), -1))
    assert net.check(y, expected=X.reshape(2, 12)) == {"RESHAPE": 1}


def test_two_unknown_sizes_are_computed_at_run_time():
    net = Net()
    x = net.input(X, shape=(None, None, 4))
    y = net.op("Reshape", x, net.op("Pack", size_of(net, x, 1), size_of(net, x, 0), 2, -1))
    model = net.convert(y).data
    for example in (X, noise(5, 1, 4)):
        assert_same(run(model, example)[0], example.reshape(example.shape[1], example.shape[0], 2, 2))


def test_chained_reshapes_leave_one():
    net = Net()
    y = net.op("Squeeze", net.op("ExpandDims", net.op("Reshape", net.input(X), [6, 4]), 0))
    assert net.check(y, expected=X.reshape(6, 4)) == {"RESHAPE": 1}


@pytest.mark.parametrize("length", [1, 2, 3, 7])
def test_the_size_of_a_clamped_slice_is_not_guessed(length):
    net = Net()
    x = net.input(noise(length), shape=(None,))
    sizes = [net.op("Shape", net.op("StridedSlice", x, [2], [stop], [1])) for stop in (5, -1)]
    y = net.op("ConcatV2", *sizes, 0)
    assert_runs_as(net, y, [len(range(length)[2:5]), len(range(length)[2:-1])])


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("TopK", [], {"k": 2}, [5, 3]),
        ("SegmentSumV2", [[0, 0, 2], 4], {}, [8, 0, 2, 0]),
        ("SegmentProdV2", [[0, 0, 2], 4], {}, [15, 1, 2, 1]),
        ("SegmentMaxV2", [[0, 0, 1], 2], {}, [5, 2]),
        ("SegmentMinV2", [[0, 0, 1], 2], {}, [3, 2]),
    ],
)
def test_operator_that_tensorflow_cannot_record_on_a_cpu(op, inputs, attrs, expected):
    net = Net()
    net.check(net.op(op, net.input([3.0, 5.0, 2.0]), *inputs, **attrs), expected=expected)


@st.composite
def slicings(draw):
    """A shape, and a NumPy index into it."""
    shape = draw(st.lists(st.integers(1, 4), min_size=1, max_size=7))
    bound = st.none() | st.integers(-5, 5)
    ranges = st.builds(slice, bound, bound, st.sampled_from([1, 1, 1, 2, -1, -3]))
    index = [draw(st.integers(-size, size - 1) | ranges | st.just(slice(None, None, 1))) for size in shape]
    start, stop = sorted(draw(st.integers(0, len(shape))) for _ in range(2))
    index[start:stop] = draw(st.sampled_from([[...], index[start:stop]]))
    for _ in range(draw(st.integers(0, 2))):
        index.insert(draw(st.integers(0, len(index))), None)
    return shape, index


@SEEDED
@given(slicings(), st.booleans(), st.sets(st.integers(0, 2)))
def test_strided_slice_is_numpy_indexing(slicing, unknown, fed):
    shape, index = slicing
    parts = [item if isinstance(item, slice) else slice(item if isinstance(item, int) else 0, 0, 1) for item in index]
    flags = {
        "begin_mask": [part.start is None for part in parts],
        "end_mask": [part.stop is None for part in parts],
        "ellipsis_mask": [item is ... for item in index],
        "new_axis_mask": [item is None for item in index],
        "shrink_axis_mask": [isinstance(item, int) for item in index],
    }
    masks = {name: sum(bit << position for position, bit in enumerate(bits)) for name, bits in flags.items()}
    net = Net()
    x = net.input(noise(*shape), shape=[None] * len(shape) if unknown else ...)
    vectors = [[getattr(part, field) or 0 for part in parts] for field in ("start", "stop", "step")]
    bounds = [net.input(vector) if position in fed else vector for position, vector in enumerate(vectors)]
    assert_runs_as(net, net.op("StridedSlice", x, *bounds, **masks), noise(*shape)[tuple(index)])


@settings(SEEDED, max_examples=20)
@given(st.data(), st.lists(st.integers(1, 3), min_size=6, max_size=9), st.booleans())
def test_transpose_of_any_rank(data, shape, unknown_batch):
    order = data.draw(st.permutations(range(len(shape))))
    net = Net()
    x = net.input(noise(*shape), shape=[None, *shape[1:]] if unknown_batch else ...)
    assert_runs_as(net, net.op("Transpose", x, order), noise(*shape).transpose(order))


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("Rank", [], {}, 3),
        ("Size", [], {}, 24),
        ("Reshape", [[-1, 2]], {}, X.reshape(-1, 2)),
        ("ExpandDims", [-1], {}, X[..., None]),
        ("Transpose", [[1, 2, 0]], {}, X.transpose(1, 2, 0)),
        ("GatherV2", [[2], -1], {}, X[..., [2]]),
        ("StridedSlice", [[1], [2], [1]], {"shrink_axis_mask": 1, "begin_mask": 1}, X[1]),
        ("MatrixBandPart", [0, 1], {}, np.tril(np.triu(X), 1)),
        ("EnsureShape", [], {"shape": ShapeAttr((-1, -1, 4))}, X),
    ],
)
def test_input_of_unknown_rank(op, inputs, attrs, expected):
    net = Net()
    assert_runs_as(net, net.op(op, net.input(X, shape=None), *inputs, **attrs), expected)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Reshape", [[5, -1]], {}, "cannot be given the shape"),
        ("Reshape", [[-1, -1]], {}, "only one size"),
        ("Squeeze", [], {"squeeze_dims": (1,)}, "cannot be squeezed"),
        ("ExpandDims", [4], {}, "axis 4 is out of range"),
        ("Transpose", [[0, 0, 1]], {}, "not a permutation"),
        ("ConcatV2", [noise(2, 2, 4), 0], {}, "3 and 2 must be equal"),
        ("Unpack", [], {"num": 3}, "2 and 3 must be equal"),
        ("SplitV", [[1, 1], 1], {"num_split": 2}, "3 and 2 must be equal"),
        ("Slice", [[0, 2, 0], [1, 2, 1]], {}, "is outside"),
        ("StridedSlice", [[2], [3], [1]], {"shrink_axis_mask": 1}, "index 2 is out of range"),
        ("StridedSlice", [[0], [1], [0]], {}, "stride 0 is 0"),
        ("Pad", [[[0, 0], [-1, 0], [0, 0]]], {}, "must not be negative"),
        ("MirrorPad", [[[2, 0], [0, 0], [0, 0]]], {"mode": "REFLECT"}, "too short"),
        ("Tile", [[2]], {}, "one multiple for each"),
        ("BroadcastTo", [[2, 2, 4]], {}, "does not broadcast"),
        ("ReverseV2", [[0, -3]], {}, "one axis twice"),
        ("GatherV2", [[-1], 0], {}, r"index -1 is not in \[0, 2\)"),
        ("TopKV2", [5], {}, "at least 5 elements"),
        ("UnsortedSegmentSum", [[0, 1, 1], 2], {}, "do not fit"),
        ("TensorScatterUpdate", [[[0]], noise(1, 4)], {}, "its updates have the shape"),
        ("MatrixDiagPartV3", [[2, 1], 0.0], {}, "not a range of diagonals"),
        ("EnsureShape", [], {"shape": ShapeAttr((2, 3))}, "but must have"),
    ],
)
def test_invalid_node_is_named(op, inputs, attrs, message):
    net = Net()
    net.op(op, net.input(X), *inputs, name="bad", **attrs)
    with pytest.raises(ConverterError, match=f"node 'bad'.*{message}"):
        net.convert("bad")


@pytest.mark.parametrize(("dtype", "lowest"), [(np.int32, -(2**31)), (np.float32, -3.4028235e38)])
def test_segment_maximum_does_not_import_ml_dtypes(dtype, lowest, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    net = Net()
    y = net.op("UnsortedSegmentMax", net.input(np.array([3, 5], dtype)), [0, 0], 2)
    net.check(y, expected=np.array([5, lowest], dtype))


@pytest.mark.parametrize("axis", [-1, -2])
def test_a_stack_of_unknown_rank_counts_a_negative_axis_anew_for_each_rank(axis):
    net = Net()
    x = net.input(X, shape=None)
    model = net.convert(net.op("Pack", x, net.op("Neg", x), axis=axis), verify=False).data
    call = Interpreter(model_content=model).get_signature_runner()
    for example in (X[0], X, X[0, 0]):
        (got,) = call(x0=example).values()
        assert_same(got, np.stack([example, -example], axis))


@pytest.mark.parametrize("align", ["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"])
@pytest.mark.parametrize("band", [(-1, 1), (1, 2), (-2, -1)])
def test_a_band_of_diagonals_of_matrices_of_unknown_size(band, align):
    net = Net()
    y = net.op("MatrixDiagPartV3", net.input(X, shape=(2, None, None)), list(band), 7.0, align=align)
    model = net.convert(y, sample=net.feeds).data
    for x in (X, noise(2, 5, 3)):
        diagonals = {k: np.diagonal(x, k, 1, 2) for k in range(band[1], band[0] - 1, -1)}
        longest = max(diagonal.shape[1] for diagonal in diagonals.values())
        expected = np.full((2, len(diagonals), longest), 7.0)
        for row, (k, diagonal) in enumerate(diagonals.items()):
            start = longest - diagonal.shape[1] if align.split("_")[k <= 0] == "RIGHT" else 0
            expected[:, row, start : start + diagonal.shape[1]] = diagonal
        assert_same(run(model, x)[0], expected)


def test_the_indices_of_an_empty_gather_do_not_matter():
    net = Net()
    nothing = net.op("Slice", net.input(X), [0, 0, 0], [0, 0, -1])
    net.check(net.op("GatherV2", nothing, [1, 0, 0], 0), expected=np.zeros((3, 0, 4), np.float32))
