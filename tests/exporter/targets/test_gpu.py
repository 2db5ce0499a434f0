import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support import Net, noise
from support.devices import mobile_net, quantized


def versions(result):
    return {key.name: key.version for key in result.report.operators}


def fallbacks(result):
    return [(entry.operator, entry.reason) for entry in result.report.target.cpu_fallbacks]


@pytest.mark.parametrize("constant", [None, 0, 1])
@pytest.mark.parametrize(
    ("left", "right", "adj_x", "adj_y"),
    [
        ((1, 2, 3, 4), (1, 2, 5, 4), False, True),
        ((2, 4, 3), (2, 4, 5), True, False),
        ((4, 3), (5, 4), True, True),
        ((2, 1, 3, 4), (3, 4, 5), False, False),
        ((3, 4), (2, 4, 5), False, False),
    ],
)
def test_a_product_has_no_adjoint_no_constant_and_equal_batches(left, right, adj_x, adj_y, constant):
    net, x, y = Net(), noise(*left), noise(*right, seed=1)
    operands = [array if index == constant else net.input(array) for index, array in enumerate((x, y))]
    product = net.op("BatchMatMulV2", *operands, adj_x=adj_x, adj_y=adj_y)
    expected = (x.swapaxes(-1, -2) if adj_x else x) @ (y.swapaxes(-1, -2) if adj_y else y)
    counts = net.check(product, expected=expected, target="gpu")
    assert ("BATCH_MATMUL" in counts) == (constant is None)
    result = net.convert(product, target="gpu", verify=False)
    assert fallbacks(result) == []
    assert_plain_products(result)


def assert_plain_products(result):
    graph = schema.ModelT.InitFromPackedBuf(result.data).subgraphs[0]
    for operator in graph.operators:
        if isinstance(operator.builtinOptions, schema.BatchMatMulOptionsT):
            assert (operator.builtinOptions.adjX, operator.builtinOptions.adjY) == (False, False)
            first, second = (graph.tensors[index].shape[:-2].tolist() for index in operator.inputs)
            assert first == second != []


def test_quantization_brings_no_adjoint_back():
    result, _ = quantized("BatchMatMul", "int8", target="gpu")
    assert "BATCH_MATMUL" in versions(result)
    assert_plain_products(result)


def test_a_transposed_convolution_has_no_fused_activation():
    net = Net()
    x = net.input(noise(1, 3, 4, 6))
    y = net.op("Conv2DBackpropInput", [1, 6, 8, 2], noise(2, 2, 2, 6), x, strides=(1, 2, 2, 1), padding="SAME")
    y = net.op("Relu", net.op("BiasAdd", y, noise(2)))
    assert versions(net.convert(y)) == {"TRANSPOSE_CONV": 4}
    assert versions(net.convert(y, target="gpu")) == {"TRANSPOSE_CONV": 3, "RELU": 1}


def test_dynamic_dense_weights_get_one_scale():
    result, _ = mobile_net(quantize="dynamic", target="gpu")
    assert (versions(result)["FULLY_CONNECTED"], fallbacks(result)) == (9, [])


def test_an_integer_kernel_past_the_delegate_s_version_stays_float():
    assert versions(quantized("Gather", "int8")[0])["GATHER"] == 2
    assert versions(quantized("Gather", "int8", target="gpu")[0])["GATHER"] == 1


def test_a_quantized_table_is_listed():
    net = Net()
    y = net.op("GatherV2", noise(64, 32), net.input(np.array([3, 1], np.int32)), 0)
    assert [name for name, _ in fallbacks(net.convert(y, quantize="dynamic", target="gpu"))] == ["GATHER"]


def test_a_comparison_that_is_an_output_is_listed():
    net = Net()
    assert [name for name, _ in fallbacks(net.convert(net.op("Less", net.input(noise(1, 4)), 0.5), target="gpu"))] == [
        "LESS"
    ]
