import numpy as np
import pytest

from support import Net, assert_same, noise, operator_counts, run
from tflite_exporter import ConverterError
from tflite_exporter.passes.workarounds import wide_graphs


def test_more_inputs_than_the_kernel_can_count():
    net, count = Net(), 2**16 + 2
    pair = [net.input(noise(1)), net.input(noise(1, seed=1))]
    data = net.convert(net.op("Pack", *pair * (count // 2)), verify=False).data
    assert_same(run(data, *net.feeds.values())[0], np.stack([noise(1), noise(1, seed=1)] * (count // 2)))


@pytest.mark.parametrize("op", ["Pack", "ConcatV2", "AddN"])
def test_a_fan_is_joined_in_groups(monkeypatch, op):
    monkeypatch.setattr(wide_graphs, "_MAX_JOINED", 4)
    net = Net()
    x = net.input(noise(2, 3), (None, 3))
    branches = [net.op("Mul", x, float(factor)) for factor in range(2, 11)]
    arrays = [noise(2, 3) * factor for factor in range(2, 11)]
    y, expected = {
        "Pack": lambda: (net.op(op, *branches, axis=-2), np.stack(arrays, -2)),
        "ConcatV2": lambda: (net.op(op, *branches, 1), np.concatenate(arrays, 1)),
        "AddN": lambda: (net.op(op, *branches), sum(arrays)),
    }[op]()
    net.check(y, expected=expected)
    assert sum(operator_counts(net.convert(y)).values()) >= len(branches) + 3


def test_more_outputs_than_the_kernel_can_count_are_refused():
    net = Net()
    y = net.op("Unpack", net.input(noise(3)), num=3)
    net.graph_def.node[-1].attr["num"].i = 2**16
    with pytest.raises(ConverterError, match="past the limit of 65535"):
        net.convert(y)
