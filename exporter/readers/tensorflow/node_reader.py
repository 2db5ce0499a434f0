"""Turns one NodeDef into a node."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.readers.tensorflow.node_checks import check_node
from tflite_exporter.readers.tensorflow.node_index import Endpoint, NodeIndex, node_label
from tflite_exporter.readers.tensorflow.splats import add_splat
from tflite_exporter.schema.errors import ConverterError, InvalidNode, at_node
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.limits import MAX_OUTPUTS_OF_NODE
from tflite_exporter.schema.tensorflow.attributes import FunctionRef, decode_attr, decode_attrs
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import FunctionDef, NodeDef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr, decode_shape, decode_tensor, splat_head


class _Decoded(NamedTuple):
    """All of a node but its name and its inputs."""

    op: str
    attrs: dict[str, Any]
    # The type of each output, and the shape that TensorFlow noted for it.
    outputs: list[tuple[DType, ShapeAttr]]


# By the NodeDef without its name and inputs, and by the types of those inputs. Most nodes repeat an earlier one.
DecodedNodes: TypeAlias = dict[tuple[object, ...], _Decoded]
_NO_HINT = ShapeAttr(None)


class NodeReader:
    def __init__(
        self,
        index: NodeIndex,
        functions: Mapping[str, FunctionDef],
        graph_of: Callable[[str], Graph],
        decoded: DecodedNodes,
    ) -> None:
        self._decoded = decoded
        self._index = index
        self._functions = functions
        self._graph_of = graph_of
        self._readers: dict[str, dict[int, DType | None]] | None = None

    def argument_start(self, endpoint: Endpoint, outputs: list[Value]) -> int:
        op = self._index.nodes[endpoint.node].op
        signature = signature_of(op)
        if op in self._functions:
            names = [argument.name for argument in self._functions[op].signature.output_arg]
            start = names.index(endpoint.argument) if endpoint.argument in names else None
        elif signature is None or len(signature.outputs) == 1:
            start = 0
        else:
            producer = outputs[0].producer if outputs else None
            start = signature.output_index(endpoint.argument, producer.attrs if producer else {})
        if start is None:
            raise InvalidNode(f"it reads {endpoint.argument!r} of {endpoint.node!r}, which has no such output")
        return start

    def read(self, graph: Graph, proto: NodeDef, inputs: list[Value], **more_attrs: Any) -> list[Value]:
        """Check the node, add it to the graph, and return its outputs."""
        name, op = proto.name, proto.op
        if op in ("Const", "HostConst"):
            if "value" not in proto.attr:
                raise InvalidNode("attribute value is missing")
            if inputs:
                raise InvalidNode("it has inputs, but a constant takes none")
            tensor, content = proto.attr["value"].tensor, self._index.contents.get(name)
            constant = decode_tensor(tensor, content)
            if not content and (head := splat_head(tensor, constant)):
                return [add_splat(graph, name, head, constant.shape)]
            return [Value.of(constant.named(name), name)]
        key = (_without_name_and_inputs(proto), *[value.dtype for value in inputs])
        decoded = self._decoded.get(key) or self._decode(proto, inputs, more_attrs)
        # The outputs of an unknown operator follow from the nodes that read them.
        if signature_of(op) and not more_attrs:
            self._decoded[key] = decoded
        outputs = [
            Value(dtype, hint.fresh(), f"{name}:{port}" if port else name)
            for port, (dtype, hint) in enumerate(decoded.outputs)
        ]
        return graph.append(Node(decoded.op, inputs, outputs, dict(decoded.attrs), name)).outputs

    def _decode(self, proto: NodeDef, inputs: list[Value], more_attrs: dict[str, Any]) -> _Decoded:
        op = proto.op
        attrs = {key: self._with_graphs(attr) for key, attr in decode_attrs(proto.attr).items()} | more_attrs
        if op in self._functions:
            function = self._graph_of(op)
            op, attrs = "PartitionedCall", {"f": function, "Tout": tuple(value.dtype for value in function.outputs)}
        signature = signature_of(op)
        if signature is None:
            types = self._unknown_output_types(proto, attrs, inputs)
        else:
            attrs = signature.bind([value.dtype for value in inputs], attrs)
            types = signature.output_types(attrs)
            check_node(op, attrs, inputs, types)
        return _Decoded(f"tf.{op}", attrs, list(zip(types, shape_hints(proto, len(types)), strict=True)))

    def _with_graphs(self, attr: Any) -> Any:
        if type(attr) is FunctionRef:
            return self._graph_of(attr.name) if attr.name else None
        if type(attr) is tuple and attr and type(attr[0]) is FunctionRef:
            return tuple(map(self._with_graphs, attr))
        return attr

    def _unknown_output_types(self, proto: NodeDef, attrs: dict[str, Any], inputs: list[Value]) -> list[DType]:
        """The output types of a user's own operator, from its attributes and from the nodes that read it."""
        listed = decode_attr(proto.attr["_output_types"]) if "_output_types" in proto.attr else attrs.get("Tout")
        if type(listed) is tuple and listed and all(isinstance(dtype, DType) for dtype in listed):
            return list(listed)
        expected = self._index_of_readers().get(proto.name, {})
        hinted = len(proto.attr["_output_shapes"].list.shape) if "_output_shapes" in proto.attr else 1
        candidates = [attrs.get(key) for key in ("out_type", "output_type", "Tout", "dtype", "T")]
        default = _first_type(*candidates, *(value.dtype for value in inputs[:1]))
        count = min(max(hinted, max(expected, default=0) + 1), MAX_OUTPUTS_OF_NODE)
        return [expected.get(port) or default for port in range(count)]

    def _index_of_readers(self) -> dict[str, dict[int, DType | None]]:
        """For each node, the ports that are read, with the type that the reader expects if it says so."""
        if self._readers is None:
            self._readers = {}
            for name, reader in self._index.nodes.items():
                edges = self._index.data_edges(name)
                for edge, dtype in zip(edges, _expected_types(reader, len(edges)), strict=True):
                    ports = self._readers.setdefault(edge.node, {})
                    ports[edge.port] = ports.get(edge.port) or dtype
        return self._readers


def _first_type(*candidates: Any) -> DType:
    return next((dtype for dtype in candidates if isinstance(dtype, DType)), dtypes.FLOAT32)


def _expected_types(reader: NodeDef, count: int) -> list[DType | None]:
    signature = signature_of(reader.op)
    if signature is None or not count:
        return [None] * count
    try:
        attrs = {**signature.default_types, **decode_attrs(reader.attr)}
        types = [attrs.get(a.dtype) if isinstance(a.dtype, str) else a.dtype for a in signature.spread(count, attrs)]
    except ConverterError:
        # The reader is malformed. That is reported if an output needs it.
        return [None] * count
    return [dtype if isinstance(dtype, DType) else None for dtype in types]


def shape_hints(proto: NodeDef, count: int) -> list[ShapeAttr]:
    """The shapes that TensorFlow noted. They count only where nothing can be inferred."""
    hints = proto.attr["_output_shapes"].list.shape if "_output_shapes" in proto.attr else ()
    return list(map(decode_shape, hints)) if len(hints) == count else [_NO_HINT] * count


def _without_name_and_inputs(proto: NodeDef) -> bytes:
    rest = NodeDef()
    rest.CopyFrom(proto)
    rest.ClearField("name")
    rest.ClearField("input")
    rest.ClearField("experimental_debug_info")
    return rest.SerializeToString()


def declared_types(proto: NodeDef) -> list[DType]:
    """The types of a node's outputs, from its attributes alone."""
    signature = signature_of(proto.op)
    try:
        attrs = decode_attrs(proto.attr)
        if signature is None:
            return [_first_type(attrs.get("dtype"), attrs.get("T"))]
        return signature.output_types({**signature.default_types, **attrs})
    except ConverterError as error:
        raise at_node(node_label(proto), error) from error
