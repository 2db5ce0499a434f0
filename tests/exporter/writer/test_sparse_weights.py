import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, noise, run, written
from support.devices import snr
from support.pruned import STAYING_DENSE, convert_pruned, pruned
from tflite_exporter import ConverterError, lite
from tflite_exporter.cli import main
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.schema.tflite.sparse import sparse_form


def densified(form):
    """By the runtime."""
    graph = Graph()
    graph.outputs = graph.append(Node("tfl.DENSIFY", [Value.of(form)], [Value(form.dtype, form.shape)], {})).outputs
    return run(written(Model([Signature("main", graph, [], ["y"])])), xnnpack=False)[0]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.sampled_from([(16, 320), (257, 32), (16, 3, 3, 32), (4, 16, 96), (2, 70_000)]),
    st.sampled_from([np.float32, np.float16, np.int8]),
    st.integers(0, 3),
    st.sampled_from([1, 4, 16]),
    st.sampled_from([0, 0.05]),
)
def test_the_runtime_restores_any_form(shape, dtype, axis, block, share):
    axis %= len(shape)
    kept = np.random.default_rng(0).random(shape).repeat(block, axis).take(range(shape[axis]), axis) < share
    array = (30 * noise(*shape) * kept).clip(-127, 127).astype(dtype)
    np.testing.assert_array_equal(densified(sparse_form(Constant.of(array))), array)


@pytest.mark.parametrize("axis", [0, 1])
def test_blocks_are_found_along_either_axis(axis):
    array = np.moveaxis(pruned(64, 32).repeat(4, 1), 1, axis)
    sparsity = sparse_form(Constant.of(array)).sparsity
    assert (sparsity.blockMap, sparsity.dimMetadata[-1].denseSize) == ([axis], 4)


def in_turn(data, batches, resolver):
    """One interpreter runs them all."""
    runner = Interpreter(model_content=data, experimental_op_resolver_type=resolver).get_signature_runner()
    return np.concatenate([next(iter(runner(x0=batch).values())) for batch in batches])


@pytest.mark.parametrize(
    ("layer", "mode"),
    [
        *(("dense", mode) for mode in (None, "float16", "dynamic", "int8", "int16x8")),
        ("dense on rows", "int8"),
        ("convolution", "dynamic"),
        ("transposed", None),
        ("transposed", "float16"),
        ("loop", None),
    ],
)
def test_a_sparse_layer_gives_what_the_dense_one_does(layer, mode):
    (dense, batch), (sparse, _) = (convert_pruned(layer, mode, sparse=wanted, verify=False) for wanted in (False, True))
    assert (len(sparse.data) < len(dense.data)) == (mode not in STAYING_DENSE.get(layer, ()))
    batches = batch[:1], batch[1:8], batch[8:]
    for resolver in (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        got, expected = (in_turn(result.data, batches, resolver) for result in (sparse, dense))
        assert snr(got, expected) > (30 if mode in ("dynamic", "int8") else 80)


@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8"])
def test_quantization_keeps_zeros(mode):
    result, _ = convert_pruned("convolution", mode, verify=False)
    interpreter = Interpreter(model_content=result.data)
    (stored,) = (x for x in interpreter.get_tensor_details() if x["shape"][0] == 32 and x["dtype"]().itemsize < 4)
    assert not interpreter.get_tensor(stored["index"])[pruned(3, 3, 16, 32).transpose(3, 0, 1, 2) == 0].any()


def test_the_flag_and_the_optimization_give_one_verified_file(tmp_path):
    net = Net()
    net.op("MatMul", net.input(noise(1, 256)), pruned(256, 256))
    (tmp_path / "m.pb").write_bytes(net.graph_def.SerializeToString())
    assert main(["convert", str(tmp_path / "m.pb"), "--sparse", "-o", str(tmp_path / "m.tflite")]) == 0
    converter = lite.TFLiteConverter.from_frozen_graph(tmp_path / "m.pb", None, None)
    converter.optimizations = [lite.Optimize.EXPERIMENTAL_SPARSITY]
    assert converter.convert() == (tmp_path / "m.tflite").read_bytes()
    assert (converter.report.verification.status, converter.report.quantization) == ("passed", None)
    # A fifth of the weights remain, each with one byte for its place.
    assert converter.report.size < 256 * 256 + 2000


@pytest.mark.parametrize("mode", [None, "dynamic"])
def test_a_tied_table_is_not_stored_twice(mode):
    net = Net()
    table = net.const(pruned(100, 64))
    y = net.op("MatMul", net.op("GatherV2", table, net.input([1, 2]), 0), table, transpose_b=True)
    assert len({net.convert(y, quantize=mode, sparse=wanted, verify=False).data for wanted in (False, True)}) == 1


def test_weights_without_zeros_are_warned_of():
    net = Net()
    result = net.convert(net.op("MatMul", net.input(noise(1, 64)), noise(64, 64)), sparse=True, verify=False)
    assert ["prune the model first" in warning for warning in result.report.warnings] == [True]


@pytest.mark.parametrize("options", [{"target": "micro"}, {"target": "gpu", "mode": "int8"}, {"runtime": "2.6"}])
def test_targets_without_sparse_weights_are_refused(options):
    with pytest.raises(ConverterError, match=r"sparse weights.*leave out --sparse"):
        convert_pruned("dense", sparse=True, **options)
