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


def test_fractional_divisor_is_refused():
    net, y = quotient(np.int32([7]), 2.5, None, INT32)
    with pytest.raises(ConverterError, match="float64"):
        net.convert(y)
