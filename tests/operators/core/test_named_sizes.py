"""Shape arithmetic that exporters write must fold, although the sizes are unknown."""

import numpy as np
import pytest

from support import Net, noise
from tflite_exporter import ConverterError


def test_replacing_minus_one_in_a_shape_folds():
    net = Net()
    x = net.input(noise(2, 3), (None, 3))
    shape = net.op("ConcatV2", net.op("Shape", x), [-1], 0)
    sizes = net.op("SelectV2", net.op("Equal", shape, -1), 1, shape)
    assert net.check(net.op("Reshape", x, sizes), expected=noise(2, 3)[..., None]) == {"RESHAPE": 1}


def test_a_comparison_that_depends_on_a_size_stays():
    net = Net()
    x = net.input(noise(2, 3), (None, 3))
    assert "EQUAL" in net.check(net.op("Equal", net.op("Shape", x), 2), expected=np.array([True, False]))


def test_adding_the_first_rows_of_a_table_keeps_the_length():
    net = Net()
    x = net.input(noise(5, 3), (None, 3))
    rows = net.op("StridedSlice", noise(16, 3), [0], net.op("Slice", net.op("Shape", x), [0], [1]), [1])
    y = net.op("Reshape", net.op("AddV2", x, rows), net.op("Shape", x))
    assert "RESHAPE" not in net.check(y, expected=noise(5, 3) + noise(16, 3)[:5])


def test_a_noted_size_of_zero_does_not_hide_an_operator_that_cannot_be_converted():
    net = Net()
    # A band as wide as this needs a known number of columns.
    part = net.op("MatrixDiagPartV3", net.input(np.ones((4, 5), np.float32), shape=(4, None)), [0, 20_000], 0.0)
    noted = net.graph_def.node[-1].attr["_output_shapes"].list.shape.add()
    noted.dim.add(size=2)
    noted.dim.add(size=0)
    with pytest.raises(ConverterError, match="MatrixDiagPartV3"):
        net.convert(net.op("Neg", part))
