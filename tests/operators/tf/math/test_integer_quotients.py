import numpy as np
import pytest

from support import Net, run
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64


def quotient(top, bottom, rounding, dtype):
    net = Net()
    y = net.op("RealDiv", net.op("Cast", net.input(top), DstT=FLOAT64), net.const(np.float64(bottom)))
    return net, net.op("Cast", net.op(rounding, y) if rounding else y, DstT=dtype)


@pytest.mark.parametrize("source", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("rounding", "dtype", "expected"),
    [
        (None, INT32, [3, -3, 3, 2**29]),
        ("Floor", INT32, [3, -4, 3, 2**29]),
        ("Ceil", INT64, [4, -3, 3, 2**29 + 1]),
        (None, FLOAT32, [3.5, -3.5, 3, 2**29]),
    ],
)
def test_quotient_that_is_cast_needs_no_float64(source, rounding, dtype, expected):
    top = source([7, -7, 6, 2**30 + 1])
    net, y = quotient(top, 2, rounding, dtype)
    (result,) = run(bytes(net.convert(y)), top)
    assert result.tolist() == expected


def test_divisor_that_is_no_simple_fraction_is_refused():
    net, y = quotient(np.int32([7]), np.pi, None, INT32)
    with pytest.raises(ConverterError, match="float64"):
        net.convert(y)


SIZES = np.random.default_rng(0).integers(1, 400, (2, 3000)).astype(np.int32)
SIZES[:, :500] *= np.int32([[-1], [1]])
NUMPY = {"Mul": np.multiply, "RealDiv": np.divide, "Minimum": np.minimum, "Maximum": np.maximum, "AddV2": np.add}
NUMPY |= {"Floor": np.floor, "Ceil": np.ceil, "Round": np.round}


@pytest.mark.parametrize(
    ("formula", "dtype"),
    [
        (lambda op, h, w: op("Mul", h, op("Minimum", op("RealDiv", 96.0, h), op("RealDiv", 64.0, w))), INT32),
        (lambda op, h, w: op("Ceil", op("Mul", op("RealDiv", w, op("Maximum", h, 7.0)), h)), INT32),
        (lambda op, h, w: op("Floor", op("RealDiv", h, op("RealDiv", h, w))), INT64),
        (lambda op, h, w: op("Round", op("Mul", h, 0.7)), INT32),
        (lambda op, h, w: op("AddV2", op("Mul", h, 0.35), 0.5), INT32),
        (lambda op, h, w: op("Maximum", op("RealDiv", h, w), 0.25), FLOAT32),
    ],
)
def test_ratios_of_sizes_round_as_float64_does(formula, dtype):
    """Exact fractions would give other results for some of these sizes, as for 49 * (1 / 49)."""
    net = Net()

    def build(op, *operands):
        return net.op(op, *(np.float64(item) if isinstance(item, float) else item for item in operands))

    y = formula(build, *(net.op("Cast", net.input(sizes), DstT=FLOAT64) for sizes in SIZES))
    (result,) = run(net.convert(net.op("Cast", y, DstT=dtype), verify=False).data, *SIZES)
    expected = formula(lambda op, *operands: NUMPY[op](*operands), *SIZES.astype(np.float64))
    np.testing.assert_array_equal(result, expected.astype(dtype.numpy))


def test_ratios_are_compared_exactly():
    net = Net()
    top, bottom = (net.op("Cast", net.input(sizes), DstT=FLOAT64) for sizes in SIZES[::-1])
    y = net.op("GreaterEqual", net.op("RealDiv", top, bottom), np.float64(1.5))
    (result,) = run(net.convert(y, verify=False).data, *SIZES[::-1])
    np.testing.assert_array_equal(result, SIZES[1] / SIZES[0] >= 1.5)


@pytest.mark.parametrize("share", [0.28, 0.56, float(np.float32(0.7))])
def test_the_margin_of_a_central_crop(share):
    net = Net()
    size = net.op("Cast", net.op("Shape", net.input(np.zeros(3, np.int8), shape=(None,))), DstT=FLOAT64)
    margin = net.op("RealDiv", net.op("Sub", size, net.op("Mul", size, np.float64(share))), np.float64(2))
    data = net.convert(net.op("Cast", margin, DstT=INT32), verify=False).data
    for length in (1, 7, *range(25, 601, 25), 90, 170):
        assert run(data, np.zeros(length, np.int8), xnnpack=False)[0] == int((length - length * share) / 2)
