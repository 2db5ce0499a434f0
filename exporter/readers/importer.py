"""Turns NodeDefs and FunctionDefs into graphs, as they are: only what no output needs is left out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tflite_exporter.operators.registry import signature_of
from tflite_exporter.readers.node_index import CONTROL, Endpoint, NodeIndex, parse_endpoint
from tflite_exporter.schema import dtypes
from tflite_exporter.schema.attributes import FunctionRef, decode_attr, decode_attrs
from tflite_exporter.schema.dims import Shape
from tflite_exporter.schema.dtypes import DType
from tflite_exporter.schema.errors import MALFORMED, ConverterError, InvalidNode, at_node
from tflite_exporter.schema.graph import Graph, Node, Value
from tflite_exporter.schema.limits import MAX_NESTING, MAX_OUTPUTS_OF_NODE
from tflite_exporter.schema.protos.graph_pb2 import FunctionDef, FunctionDefLibrary, NodeDef
from tflite_exporter.schema.tensors import decode_tensor

PLACEHOLDERS = ("Placeholder", "PlaceholderV2")


class Library:
    """The functions of a GraphDef. Each is imported when it is first used."""

    def __init__(self, proto: FunctionDefLibrary) -> None:
        self.functions = {function.signature.name: function for function in proto.function}
        self._graphs: dict[str, Graph] = {}
        self._open: list[str] = []

    def graph(self, name: str) -> Graph:
        if name in self._graphs:
            return self._graphs[name]
        if name not in self.functions:
            raise InvalidNode(f"it calls the function {name!r}, which is not in the model's library")
        if name in self._open:
            calls = " -> ".join([*self._open[self._open.index(name) :], name])
            raise InvalidNode(
                f"function {name!r} is recursive ({calls}); TFLite has no recursion, so write it as a loop"
            )
        if len(self._open) >= MAX_NESTING:
            raise InvalidNode(f"function {name!r} is nested more than {MAX_NESTING} levels deep")
        self._open.append(name)
        try:
            self._graphs[name] = self._import(name)
        finally:
            self._open.pop()
        return self._graphs[name]

    def _for_cpu(self, function: FunctionDef) -> FunctionDef:
        """Keras 2 saves each recurrent function twice, and one twin needs cuDNN."""
        if _text_attr(function, "api_preferred_device") != b"GPU":
            return function
        wanted = (_text_attr(function, "api_implements"), b"CPU")
        for other in self.functions.values():
            if (_text_attr(other, "api_implements"), _text_attr(other, "api_preferred_device")) == wanted:
                return other
        return function

    def _import(self, name: str) -> Graph:
        function = self._for_cpu(self.functions[name])
        signature = function.signature
        feeds = {
            Endpoint(argument.name): Value(dtypes.from_tensorflow(argument.type), None, argument.name)
            for argument in signature.input_arg
        }
        fetches = [parse_endpoint(function.ret.get(argument.name, argument.name)) for argument in signature.output_arg]
        targets = sorted(function.control_ret.values())
        return import_graph(name, NodeIndex(function.node_def), self, feeds, fetches, targets)


def _text_attr(function: FunctionDef, name: str) -> bytes:
    return function.attr[name].s if name in function.attr else b""


def import_graph(
    name: str,
    index: NodeIndex,
    library: Library,
    feeds: Mapping[Endpoint, Value],
    fetches: Sequence[Endpoint],
    targets: Sequence[str] = (),
) -> Graph:
    """The graph from `feeds` to `fetches`. `targets` are nodes that must run too."""
    needed = index.needed([*fetches, *(Endpoint(target, CONTROL) for target in targets)], feeds)
    importer = _Importer(Graph(name, feeds.values()), index, library, feeds)
    for node_name in index.execution_order(needed, feeds):
        importer.add(node_name)
    try:
        importer.graph.outputs = [importer.resolve(endpoint) for endpoint in fetches]
    except InvalidNode as error:
        raise at_node("an output", error) from error
    return importer.graph


class _Importer:
    def __init__(self, graph: Graph, index: NodeIndex, library: Library, feeds: Mapping[Endpoint, Value]) -> None:
        self.graph = graph
        self._index = index
        self._library = library
        self._feeds = feeds
        self._outputs: dict[str, list[Value]] = {}
        self._readers: dict[str, dict[int, DType | None]] | None = None

    def add(self, name: str) -> None:
        proto = self._index.nodes[name]
        try:
            self._outputs[name] = self._make(name, proto)
        except (ConverterError, *MALFORMED) as error:
            raise at_node(f"node {name!r} ({proto.op})", error) from error

    def resolve(self, endpoint: Endpoint) -> Value:
        if endpoint in self._feeds:
            return self._feeds[endpoint]
        outputs = self._outputs[endpoint.node]
        port = endpoint.port + (self._argument_start(endpoint, outputs) if endpoint.argument else 0)
        if not 0 <= port < len(outputs):
            raise InvalidNode(
                f"it reads output {port} of {endpoint.node!r}, which has only {len(outputs)}; correct the port number"
            )
        return outputs[port]

    def _argument_start(self, endpoint: Endpoint, outputs: list[Value]) -> int:
        op = self._index.nodes[endpoint.node].op
        signature = signature_of(op)
        if op in self._library.functions:
            names = [argument.name for argument in self._library.functions[op].signature.output_arg]
            start = names.index(endpoint.argument) if endpoint.argument in names else None
        elif signature is None or len(signature.outputs) == 1:
            start = 0
        else:
            producer = outputs[0].producer if outputs else None
            start = signature.output_index(endpoint.argument, producer.attrs if producer else {})
        if start is None:
            raise InvalidNode(f"it reads {endpoint.argument!r} of {endpoint.node!r}, which has no such output")
        return start

    def _make(self, name: str, proto: NodeDef) -> list[Value]:
        op = proto.op
        if op in ("Const", "HostConst"):
            if "value" not in proto.attr:
                raise InvalidNode("attribute value is missing")
            if any(edge.port != CONTROL for edge in self._index.edges(name)):
                raise InvalidNode("it has inputs, but a constant takes none")
            return [Value.of(decode_tensor(proto.attr["value"].tensor), name)]
        if op in PLACEHOLDERS:
            raise InvalidNode("the outputs need this placeholder; add it to --inputs, or give it a value with --set")
        inputs = [self.resolve(edge) for edge in self._index.edges(name) if edge.port != CONTROL]
        attrs = {key: self._with_graphs(attr) for key, attr in decode_attrs(proto.attr).items()}
        if op in self._library.functions:
            function = self._library.graph(op)
            op, attrs = "PartitionedCall", {"f": function, "Tout": tuple(value.dtype for value in function.outputs)}
        signature = signature_of(op)
        if signature is None:
            types = self._unknown_output_types(proto, attrs, inputs)
        else:
            attrs = signature.bind([value.dtype for value in inputs], attrs)
            types = signature.output_types(attrs)
        shapes = hinted_shapes(proto, len(types))
        outputs = [Value(dtype, shapes[port], f"{name}:{port}" if port else name) for port, dtype in enumerate(types)]
        return self.graph.append(Node(f"tf.{op}", inputs, outputs, attrs, name)).outputs

    def _with_graphs(self, attr: Any) -> Any:
        if type(attr) is FunctionRef:
            return self._library.graph(attr.name) if attr.name else None
        if type(attr) is tuple and attr and type(attr[0]) is FunctionRef:
            return tuple(map(self._with_graphs, attr))
        return attr

    def _unknown_output_types(self, proto: NodeDef, attrs: dict[str, Any], inputs: list[Value]) -> list[DType]:
        """The output types of a user's own operator, from its attributes and from the nodes that read it."""
        listed = decode_attr(proto.attr["_output_types"]) if "_output_types" in proto.attr else attrs.get("Tout")
        if isinstance(listed, tuple) and listed:
            return list(listed)
        expected = self._index_of_readers().get(proto.name, {})
        hinted = len(proto.attr["_output_shapes"].list.shape) if "_output_shapes" in proto.attr else 1
        candidates = [attrs.get(key) for key in ("out_type", "output_type", "Tout", "dtype", "T")]
        candidates += [*(value.dtype for value in inputs[:1]), dtypes.FLOAT32]
        default = next(dtype for dtype in candidates if isinstance(dtype, DType))
        count = min(max(hinted, max(expected, default=0) + 1), MAX_OUTPUTS_OF_NODE)
        return [expected.get(port) or default for port in range(count)]

    def _index_of_readers(self) -> dict[str, dict[int, DType | None]]:
        """For each node, the ports that are read, with the type that the reader expects if it says so."""
        if self._readers is None:
            self._readers = {}
            for name, reader in self._index.nodes.items():
                edges = [edge for edge in self._index.edges(name) if edge.port != CONTROL]
                for edge, dtype in zip(edges, _expected_types(reader, len(edges)), strict=True):
                    ports = self._readers.setdefault(edge.node, {})
                    ports[edge.port] = ports.get(edge.port) or dtype
        return self._readers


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


def hinted_shapes(proto: NodeDef, count: int) -> list[Shape | None]:
    """The shapes that TensorFlow noted. They count only where nothing can be inferred."""
    if "_output_shapes" not in proto.attr:
        return [None] * count
    hints = decode_attr(proto.attr["_output_shapes"])
    return [hint.fresh() for hint in hints] if len(hints) == count else [None] * count


def declared_types(proto: NodeDef) -> list[DType]:
    """The types of a node's outputs, from its attributes alone."""
    signature = signature_of(proto.op)
    try:
        attrs = decode_attrs(proto.attr)
        if signature is None:
            return [attrs.get("dtype") or attrs.get("T") or dtypes.FLOAT32]
        return signature.output_types({**signature.default_types, **attrs})
    except (ConverterError, *MALFORMED) as error:
        raise at_node(f"node {proto.name!r} ({proto.op})", error) from error
