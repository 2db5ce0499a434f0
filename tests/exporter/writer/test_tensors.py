import numpy as np
import pytest

from support import Net, noise, written
from support.builtins import model_of
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT16
from tflite_exporter.schema.ir.graph import Quantization, TensorType, Value
from tflite_exporter.schema.tflite.bindings import generated


def main_graph(data):
    return generated().ModelT.InitFromPackedBuf(data).subgraphs[0]


def weight_names(**options):
    net = Net()
    x = net.op(
        "Conv2D",
        net.input(noise(1, 4, 4, 8)),
        net.const(noise(3, 3, 8, 16), "conv/kernel"),
        strides=(1, 1, 1, 1),
        padding="SAME",
    )
    x = net.op("Mul", net.op("BiasAdd", x, net.const(noise(16), "conv/bias")), noise(16, seed=1))
    x = net.op(
        "Conv2D",
        net.op("Tanh", x),
        net.const(noise(1, 1, 16, 2), "head/kernel"),
        strides=(1, 1, 1, 1),
        padding="SAME",
        name="head",
    )
    result = net.convert(x, **options)
    return [tensor.name.decode() for tensor in main_graph(result.data).tensors if tensor.buffer]


@pytest.mark.parametrize("mode", [None, "dynamic", "float16", "int8"])
def test_weights_keep_their_names_through_folding_and_quantization(mode):
    data = {"calibration": noise(4, 4, 4, 8)} if mode == "int8" else {}
    assert weight_names(quantize=mode, **data) == ["conv/kernel", "conv/bias", "head/kernel", "head/bias"]


def test_they_are_short_for_a_microcontroller():
    assert weight_names(target="micro") == ["t1", "t2", "t5", "t6"]


def test_absent_inputs_variable_tensors_and_intermediates_survive_a_copy_and_are_written():
    def build(b, x):
        absent, state = Value(FLOAT32, ()), Value(FLOAT32, (2,), "state")
        absent.role, state.role = "absent", "variable"
        y = b.builtin("ADD_N", x, absent, state, like=x)
        y.producer.intermediates = [TensorType(INT16, (), Quantization((0.25,), (0,)))]
        return y

    graph = main_graph(written(Cloner().clone_model(model_of(build, noise(2)))))
    (operator,) = graph.operators
    assert operator.inputs.tolist() == [0, -1, 1]
    assert [tensor.isVariable for tensor in graph.tensors] == [False, True, False, False]
    np.testing.assert_array_equal(graph.tensors[operator.intermediates.item()].quantization.scale, [0.25])
