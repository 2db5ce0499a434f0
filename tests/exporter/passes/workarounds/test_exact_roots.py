import numpy as np
import pytest

from support import Net, run
from tflite_exporter.schema.ir import dtypes

ROOTS = np.arange(0, 2000, dtype=np.int32)


@pytest.mark.parametrize("cut", ["Cast", "Floor", "Ceil"])
def test_the_root_of_a_perfect_square_survives_being_cut(cut):
    net, squares = Net(), np.square(ROOTS).astype(np.float32)
    root = net.op("Reshape", net.op("Sqrt", net.input(squares)), [-1, 1])
    y = net.op("Cast", root, DstT=dtypes.INT32) if cut == "Cast" else net.op(cut, root)
    data = net.convert(y).data
    np.testing.assert_array_equal(run(data, squares)[0][:, 0], ROOTS)
    np.testing.assert_array_equal(run(data, squares + 1)[0][1:, 0], ROOTS[1:] + (cut == "Ceil"))


def test_the_norm_of_integers_is_exact():
    net, x = Net(), -ROOTS[:, None]
    np.testing.assert_array_equal(run(net.convert(net.op("EuclideanNorm", net.input(x), 1)).data, x)[0], ROOTS)


@pytest.mark.parametrize(("dtype", "largest"), [(np.int32, 46340), (np.int64, 2**26)])
def test_the_norm_of_large_integers_is_exact(dtype, largest):
    # With these, the sum of squares falls just short of the next perfect square.
    first = np.linspace(0, largest - 1, 2000).astype(dtype)
    net, x = Net(), np.stack([first, np.sqrt(2 * first).astype(dtype)], 1)
    np.testing.assert_array_equal(run(net.convert(net.op("EuclideanNorm", net.input(x), 1)).data, x)[0], first)


def test_the_norm_of_complex_numbers_takes_their_magnitudes():
    net = Net()
    x = net.input(np.complex64([[3 + 4j, 12j], [4 + 3j, 0]]))
    net.check(net.op("EuclideanNorm", x, 1), expected=np.complex64([13, 5]))


def test_the_norm_of_integers_whose_squares_overflow_is_tensorflows():
    net, x = Net(), np.int32([[46340, 304], [-84785125, 0]])
    assert run(net.convert(net.op("EuclideanNorm", net.input(x), 1)).data, x)[0].tolist() == [-(2**31), 24355]
