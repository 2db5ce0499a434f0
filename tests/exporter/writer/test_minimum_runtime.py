import numpy as np
import pytest

from support import Net, noise, written
from support.builtins import model_of
from support.frames import loop
from tflite_exporter import ConverterError, inspect
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import TensorType, Value
from tflite_exporter.schema.tflite.releases import release_order
from tflite_exporter.targets.releases import Release


def deep_product(net):
    return net.op("Mul", net.input(noise(2, 1, 3, 1, 2)), net.input(noise(1, 2, 1, 3, 2)))


def resizable_loop(net, batch=None):
    return loop(net, 3, net.input(noise(1, 4), shape=(batch, 4)), lambda i, x, enter: net.op("Tanh", x))


@pytest.mark.parametrize("build", [deep_product, resizable_loop])
def test_a_limit_that_no_version_marks_is_recorded_or_avoided(build):
    net = Net()
    output = build(net)
    result = net.convert(output, verify=False)
    assert result.report.min_runtime == inspect(result.data).min_runtime == "2.17.0"
    assert inspect(net.graph_def, outputs=[output]).min_runtime == "2.17.0"
    assert release_order(net.convert(output, runtime="2.14").report.min_runtime) <= (2, 14, 0)


def test_a_loop_of_fixed_sizes_has_no_such_limit():
    net = Net()
    assert release_order(net.convert(resizable_loop(net, 1), verify=False).report.min_runtime) < (2, 14)


def test_an_input_that_the_release_cannot_be_fed_is_refused():
    net = Net()
    output = net.op("Identity", net.input(np.ones(2, np.uint16)))
    assert net.convert(output, verify=False).report.min_runtime == "2.17.0"
    with pytest.raises(ConverterError, match=r"input 'x0': .*uint16.*2\.17"):
        net.convert(output, runtime="2.14")


def test_simplifying_does_not_move_a_broadcast_to_a_rank_that_old_kernels_lack():
    net = Net()
    result = net.convert(net.op("FloorMod", net.input(noise(1, 2, 2, 2, 2)), 1.5), verify=False)
    assert release_order(result.report.min_runtime) < (2, 14)


def test_other_kernels_broadcast_deeply_only_in_the_latest_release():
    x, y = Value(FLOAT32, (2, 1, 2, 1, 2)), Value(FLOAT32, (1, 2, 1, 2, 1))
    model = model_of(lambda b, x, y: b.builtin("FLOOR_MOD", x, y, like=TensorType(FLOAT32, (2,) * 5)), x, y)
    assert inspect(written(model)).min_runtime == "2.23.0"
    (node,) = model.nodes()
    assert "needs release 2.23.0" in Release("2.20").obstacle(node)
    assert Release("2.23").obstacle(node) is None
