import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from support import Net, noise, operator_counts, run
from support.detectors import ANCHORS, DETECTION, OPTIONS
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.tensorflow.attributes import FunctionRef, encode_attr

BODIES = {
    "constant": lambda net: net.const(0.0),
    "zeros": lambda net: net.op("ZerosLike", "x0"),
    "copy": lambda net: net.op("Identity", "x0"),
    "real": lambda net: net.op("Neg", "x0"),
}


def calling(mark, *arrays, body="constant", results=1, key="_implements"):
    """A graph that calls one marked function, and its outputs."""
    net, inner = Net(), Net()
    function = net.graph_def.library.function.add(attr={key: encode_attr(mark)})
    function.signature.name = "marked"
    for array in arrays:
        function.signature.input_arg.add(name=inner.input(array), type=FLOAT32.tensorflow)
    for index in range(results):
        function.signature.output_arg.add(name=f"y{index}", type=FLOAT32.tensorflow)
        function.ret[f"y{index}"] = BODIES[body](inner)
    function.node_def.extend(inner.graph_def.node[len(arrays) :])
    inputs = [net.const(array) if array is ANCHORS else net.input(array) for array in arrays]
    call = net.op("PartitionedCall", *inputs, f=FunctionRef("marked", {}), Tout=(FLOAT32,) * results)
    return net, [f"{call}:{port}" for port in range(results)]


DETECTOR_INPUTS = (noise(1, 40, 4), noise(1, 40, 3), ANCHORS)
MARK = FunctionRef(DETECTION, OPTIONS)


@pytest.mark.parametrize(
    ("key", "mark"), [("_implements", MARK), ("tf._implements", MARK), ("_implements", str(encode_attr(MARK).func))]
)
def test_a_detectors_stand_in_becomes_the_operator(key, mark):
    net, outputs = calling(mark, *DETECTOR_INPUTS, results=4, key=key)
    assert net.check(*outputs) == {DETECTION: 1}
    scores = run(net.convert(*outputs, verify=False).data, *net.feeds.values())[2]
    assert scores[0, 0] == DETECTOR_INPUTS[1].max()


@pytest.mark.parametrize(
    ("mark", "inputs", "results", "message"),
    [
        (DETECTION, 3, 4, "is missing"),
        (MARK, 2, 4, "has 2 inputs"),
        (MARK, 3, 3, "must return four"),
        ('name: "cut off', 3, 4, "cannot be read"),
        (FunctionRef("Relu", {"tfl_fusable_op": True}), 1, 1, "TensorFlow has an operator of that name"),
    ],
)
def test_a_mark_that_does_not_fit_is_refused(mark, inputs, results, message):
    net, outputs = calling(mark, *DETECTOR_INPUTS[:inputs], results=results)
    with pytest.raises(ConverterError, match=f"function 'marked'.*{message}"):
        net.convert(*outputs)


@pytest.mark.parametrize("body", ["constant", "zeros", "copy"])
def test_a_fusable_stand_in_is_a_custom_operator(body):
    net, outputs = calling(FunctionRef("my_op", {"tfl_fusable_op": True, "size": 3}), noise(2), body=body)
    with pytest.raises(ConverterError, match=r"my_op.*--allow-custom-ops"):
        net.convert(*outputs)
    result = net.convert(*outputs, allow_custom_ops=True)
    assert (operator_counts(result), result.report.verification.status) == ({"my_op": 1}, "not checked")
    (operator,) = schema.ModelT.InitFromPackedBuf(result.data).subgraphs[0].operators
    assert flexbuffers.Loads(bytes(operator.customOptions)) == {"size": 3}


def test_a_fusable_function_keeps_a_real_body():
    net, outputs = calling(FunctionRef("my_op", {"tfl_fusable_op": True}), noise(2), body="real")
    assert net.check(*outputs, expected=-noise(2)) == {"NEG": 1}


FUSED = [
    ("_implements", "embedding_matmul"),
    ("_implements", FunctionRef("addons:MaxUnpooling2D", {"padding": "SAME"})),
    ("_implements", FunctionRef("tftext:Ngrams", {})),
    ("api_implements", "lstm_0a1b"),
]


@pytest.mark.parametrize(("key", "mark"), FUSED)
def test_a_fused_function_keeps_only_a_real_body(key, mark):
    net, outputs = calling(mark, noise(2), body="real", key=key)
    net.check(*outputs, expected=-noise(2))
    for body in ("constant", "zeros", "copy"):
        net, outputs = calling(mark, noise(2), body=body, key=key)
        with pytest.raises(ConverterError, match=r"function 'marked' .* stand-in"):
            net.convert(*outputs)


@pytest.mark.parametrize("mark", ["my_library.copy", FunctionRef("my_op", {"tfl_fusable_op": False})])
def test_a_mark_that_tensorflow_ignores_changes_nothing(mark):
    net, outputs = calling(mark, noise(2), body="copy")
    net.check(*outputs, expected=noise(2))


def test_hints_on_nodes_leave_the_computation_between_them():
    net = Net()
    output = net.op("Identity", net.op("Neg", net.op("Identity", net.input(noise(2)))))
    for node, end in zip(net.graph_def.node[1::2], ("input", "output"), strict=True):
        node.attr["_tflite_function_name"].s, node.attr[f"_tflite_function_{end}_index"].i = b"negate", 0
    assert net.check(output, expected=-noise(2)) == {"NEG": 1}
