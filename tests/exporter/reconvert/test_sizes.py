import numpy as np
import pytest

from support import assert_same, noise, operator_counts, run
from support.tflite_files import packed, theirs, unpacked
from tflite_exporter import ConverterError, convert


def test_a_fixed_batch_folds_the_arithmetic_on_shapes():
    result = convert(theirs("float"), shapes={"image": [3, 8, 8, 3]})
    assert not {"SHAPE", "GATHER", "PACK", "STRIDED_SLICE"} & operator_counts(result).keys()
    assert (result.report.outputs[0].shape, result.report.warnings) == ((3, 4), ())
    assert_same(run(result.data, noise(3, 8, 8, 3))[0], run(theirs("float"), noise(3, 8, 8, 3))[0])


@pytest.mark.parametrize(("shape", "output"), [((2, 3, 4, 9), (2, 4, 4, 9)), ((None, 3, 4, 5), (None, 4, 4, 5))])
def test_sizes_that_the_file_fixes_can_change(shape, output):
    result = convert(theirs("channels_first"), shapes={"x": shape})
    assert (result.report.outputs[0].shape, result.report.verification.status) == (output, "passed")
    assert "check the shapes of the outputs" in result.report.warnings[0]


@pytest.mark.parametrize(("name", "batch"), [("gru", 2), ("gru", None), ("lstm", 2), ("lstm", None)])
def test_sizes_that_are_built_in_are_refused(name, batch):
    with pytest.raises(ConverterError, match="other sizes built in"):
        convert(theirs(name), shapes={"steps": [batch, 5, 4]})


def test_loops_and_branches_become_static():
    result = convert(theirs("control_flow"), target="micro")
    assert all(x.shapeSignature is None for graph in unpacked(result.data).subgraphs for x in graph.tensors)
    for up in (True, False):
        assert_same(run(result.data, up, noise(1, 3))[0], run(theirs("control_flow"), up, noise(1, 3))[0])


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_size_that_follows_from_data_is_not_folded(is_marked):
    """The oldest files do not mark such sizes."""
    model = unpacked(theirs("sized_by_data"))
    for tensor in () if is_marked else model.subgraphs[0].tensors:
        tensor.shapeSignature = None
    result = convert(packed(model), shapes={"x": [2, 3]})
    assert operator_counts(result)["SHAPE"] == 1
    for x, count in ((np.ones((2, 3), np.float32), 6), (np.eye(2, 3, dtype=np.float32), 2)):
        assert count in [y.item() for y in run(result.data, x) if not y.ndim]


def test_a_value_becomes_a_constant():
    result = convert(theirs("given_order"), values={"order": [1, 0]})
    assert (result.report.outputs[0].shape, result.report.verification.status) == ((3, 4), "passed")
    assert_same(run(result.data, noise(4, 3))[0], noise(4, 3).T)


def test_channels_last_cancels_the_transposes():
    result = convert(theirs("channels_first"), channels_last=True)
    assert "TRANSPOSE" not in operator_counts(result) and result.report.verification.status == "passed"
    x = noise(1, 3, 6, 5)
    (expected,) = run(theirs("channels_first"), x)
    assert_same(run(result.data, np.moveaxis(x, 1, -1).copy())[0], np.moveaxis(expected, 1, -1))
