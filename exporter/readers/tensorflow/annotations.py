"""Functions with an `_implements` attribute, which marks them as standing for a fused or custom operator."""

from __future__ import annotations

from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.readers.tensorflow.node_checks import check_node
from tflite_exporter.readers.tensorflow.node_index import function_ends
from tflite_exporter.readers.tensorflow.node_reader import shape_hints
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.tensorflow.attributes import decode_attrs
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import FunctionDef, NameAttrList
from tflite_exporter.schema.tflite.detection import DETECTION

_CUSTOM_MARK = "tfl_fusable_op"
# The libraries that write these marks give the function its real body, which converts as any other does.
_FUSED = (
    "LSTMCellSimple",
    "LayerNormalizedLstmCellSimple",
    "addons:DenseImageWarp",
    "addons:MaxUnpooling2D",
    "embedding_matmul",
    "non_max_suppression_padded_v2",
)
_FUSED_PREFIXES = ("indy_lstm_", "lstm_", "tftext:")
_IGNORES_CONTENT = ("tf.OnesLike", "tf.Rank", "tf.Shape", "tf.ShapeN", "tf.Size", "tf.ZerosLike")


def graph_of(function: FunctionDef, body: Graph) -> Graph:
    """The body, or the operator that it only stands in for."""
    mark = _mark(function)
    is_custom = _CUSTOM_MARK in mark.attr and mark.attr[_CUSTOM_MARK].b
    if mark.name == DETECTION or (is_custom and not _computes(body)):
        return _marked_operator(function, mark)
    _check_real_body(mark.name or text_attr(function, "api_implements"), body)
    return body


def _marked_operator(function: FunctionDef, mark: NameAttrList) -> Graph:
    name, ends = function.signature.name, function.signature
    inputs = [Value(dtypes.from_tensorflow(argument.type), None, argument.name) for argument in ends.input_arg]
    types = [dtypes.from_tensorflow(argument.type) for argument in ends.output_arg]
    attrs = {key: attr for key, attr in decode_attrs(mark.attr).items() if key != _CUSTOM_MARK}
    try:
        if signature := signature_of(mark.name):
            if mark.name != DETECTION:
                raise InvalidNode("TensorFlow has an operator of that name; give yours another")
            attrs = signature.bind([value.dtype for value in inputs], attrs)
            if types != signature.output_types(attrs):
                raise InvalidNode("it must return four float32 tensors")
            check_node(mark.name, attrs, inputs, types)
    except InvalidNode as error:
        raise InvalidNode(f"function {name!r} stands for the operator {mark.name}, but {error}") from error
    graph = Graph(name, inputs)
    outputs = [Value(dtype, shape) for dtype, shape in zip(types, _result_shapes(function), strict=True)]
    graph.outputs = graph.append(Node(f"tf.{mark.name}", inputs, outputs, attrs, name)).outputs
    return graph


def _check_real_body(mark: str, body: Graph) -> None:
    """Refuse a stand-in for one of the operators that we compute from the body."""
    if (mark in _FUSED or mark.startswith(_FUSED_PREFIXES)) and not _computes(body):
        raise InvalidNode(
            f"function {body.name!r} is marked as {mark!r}, but its body is a stand-in that computes nothing; "
            "export it with the real computation as its body"
        )


def text_attr(function: FunctionDef, name: str) -> str:
    return function.attr[name].s.decode(errors="replace") if name in function.attr else ""


def _mark(function: FunctionDef) -> NameAttrList:
    """The function's `_implements` attribute. It is stored as a NameAttrList, as the text of one, or as a name."""
    for key in ("_implements", "tf._implements"):
        if key in function.attr and function.attr[key].HasField("func"):
            return function.attr[key].func
        if text := text_attr(function, key):
            return _parse_mark(function, text) if text.lstrip().startswith("name:") else NameAttrList(name=text)
    return NameAttrList()


def _parse_mark(function: FunctionDef, text: str) -> NameAttrList:
    from google.protobuf import text_format

    try:
        return text_format.Parse(text, NameAttrList())
    except (text_format.ParseError, RecursionError) as error:
        raise InvalidNode(
            f"what function {function.signature.name!r} implements cannot be read ({error}); "
            "correct its experimental_implements"
        ) from error


def _result_shapes(function: FunctionDef) -> list[Shape | None]:
    """The shape hints of the body's results. The file has nothing else on a custom operator's output shapes."""
    nodes = {node.name: node for node in function.node_def}
    results, _ = function_ends(function)
    return [shape_hints(nodes[end.node], 1)[0].fresh() if end.node in nodes else None for end in results]


def _computes(body: Graph) -> bool:
    """Whether any result depends on the content of an input, and is more than a copy of it."""
    copies, computed = set(body.inputs), set[Value]()
    for node in body:
        if node.op == "tf.Identity" and node.inputs[0] in copies:
            copies.update(node.outputs)
        elif node.op not in _IGNORES_CONTENT and any(value in copies or value in computed for value in node.inputs):
            computed.update(node.outputs)
    return not computed.isdisjoint(body.outputs)
