import json

import numpy as np
import pytest

from support import TESTDATA, Net, run
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir import dtypes

RECORDED = json.loads((TESTDATA / "quantization" / "operators.json").read_text())
X = np.array(RECORDED["x"], np.float32)


def build(net, x, case):
    attrs = dict(case["attrs"])
    if case["op"] != "QuantizeV2":
        return net.op(case["op"], x, *case["inputs"], **attrs)
    stored = net.op("QuantizeV2", x, *case["inputs"], T=dtypes.from_name(attrs.pop("T")), **attrs)
    return net.op("Dequantize", stored, f"{stored}:1", f"{stored}:2", **attrs)


@pytest.mark.parametrize("case", RECORDED["cases"], ids=lambda case: f"{case['op']}{case['attrs']}")
def test_result_is_tensorflows_at_run_time_and_when_folded(case):
    net = Net()
    x = net.input(X)
    computed, folded = build(net, x, case), net.op("AddV2", net.input(X * 0), build(net, X, case))
    net.check(computed, folded, expected=[case["y"]] * 2)
    for result in run(net.convert(computed, folded).data, X, X * 0):
        np.testing.assert_allclose(result, case["y"], atol=2e-6)


def test_eight_bits_need_only_a_quantized_tensor():
    net = Net()
    y = net.op("FakeQuantWithMinMaxArgs", net.input([-9.0, 0.26, 9.0]), min=-1.0, max=24.5)
    assert net.check(y, expected=[-1.0, 0.3, 9.0]) == {"QUANTIZE": 1, "DEQUANTIZE": 1}


def test_a_range_may_be_known_only_at_run_time():
    net = Net()
    y = net.op("FakeQuantWithMinMaxVars", net.input([-9.0, 0.26, 99.0]), net.input(-1.0), net.input(24.5))
    net.check(y, expected=[-1.0, 0.3, 24.5])


def test_a_reversed_range_is_refused():
    net = Net()
    y = net.op("FakeQuantWithMinMaxArgs", net.input([1.0]), min=2.0, max=1.0)
    with pytest.raises(ConverterError, match="minimum is above"):
        net.convert(y)


def test_the_first_version_has_its_range_in_attributes():
    net = Net()
    y = net.op("QuantizeAndDequantize", net.input([-9.0, 0.26]), range_given=True, input_min=-12.8, input_max=1.0)
    net.check(y, expected=[-9.0, 0.3])


def test_the_largest_float_below_a_half_rounds_to_zero():
    below = np.nextafter(np.float32(0.5), np.float32(0))
    net = Net()
    x = net.input(np.float32([below, -below, 0.5, -0.5]))
    y = build(net, x, {"op": "QuantizeV2", "inputs": [-127.0, 127.0], "attrs": {"T": "qint8", "mode": "SCALED"}})
    assert run(net.convert(y, verify=False).data, *net.feeds.values())[0].tolist() == [0, 0, 1, -1]
