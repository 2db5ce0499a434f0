import numpy as np
import pytest

from support import Net, noise
from support.quantized import measured_snr, operators

WORDS, WIDTH = 600, 64
TOKENS = np.random.default_rng(0).integers(0, WORDS, (10, 1, 12), np.int32)


def tied_model(copied):
    """A table that is the output layer too. Exporters store it once, or again as its transpose."""
    net = Net()
    table = noise(WORDS, WIDTH) * np.geomspace(0.3, 1, WORDS, dtype=np.float32)[:, None]
    shared = net.op("Identity", table)
    x = net.op("GatherV2", shared, net.input(TOKENS[0], shape=(1, None)), 0)
    x = net.op("BatchMatMulV2", x, noise(WIDTH, WIDTH, seed=2) / 8)
    # It would fold into the output layer, were that not shared.
    x = net.op("Mul", net.op("Tanh", x), np.linspace(1, 2, WIDTH, dtype=np.float32))
    return net, net.op("BatchMatMulV2", x, table.T.copy() if copied else shared, adj_y=not copied)


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize(
    ("options", "table_bytes", "least_snr"),
    [
        ({}, 4, 100),
        ({"quantize": "float16"}, 2, 60),
        ({"quantize": "dynamic"}, 1, 35),
        ({"quantize": "dynamic", "per_tensor_dense": True}, 1, 28),
        ({"quantize": "dynamic", "calibration": TOKENS}, 1, 34),
        ({"quantize": "int4"}, 1, 19),
        ({"quantize": "int8", "calibration": TOKENS, "integer_only": True}, 1, 26),
        ({"quantize": "int16x8", "calibration": TOKENS, "integer_only": True}, 1, 36),
        ({"quantize": "int8", "calibration": TOKENS, "mixed": True, "min_snr": 58}, 2, 56),
    ],
)
def test_a_tied_table_is_stored_once(options, table_bytes, least_snr, copied):
    net, y = tied_model(copied)
    data = net.convert(y, **options).data
    inputs = [tensor for _, tensors, _ in operators(data) for tensor in tensors if tensor.array is not None]
    tables = [tensor for tensor in inputs if tensor.array.size == WORDS * WIDTH]
    assert len({tensor.buffer for tensor in tables}) == 1
    assert tables[0].array.itemsize == table_bytes
    assert measured_snr(net.convert(y).data, data, TOKENS[0]) > least_snr


def test_only_the_rows_that_are_looked_up_become_float():
    net, y = tied_model(copied=True)
    data = net.convert(y, quantize="dynamic").data
    assert [inputs[0].array for _, inputs, _ in operators(data, "DEQUANTIZE")] == [None]
