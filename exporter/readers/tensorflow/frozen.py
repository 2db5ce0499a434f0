"""Reads a frozen GraphDef, and finds its inputs and outputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.graph.specialise import rebuild
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.readers.cutting import cut, flatten
from tflite_exporter.readers.source import Source
from tflite_exporter.readers.tensorflow.importer import Library, import_graph
from tflite_exporter.readers.tensorflow.inner_tensors import inner_names, whole
from tflite_exporter.readers.tensorflow.lean_graph import read_lean_graph
from tflite_exporter.readers.tensorflow.node_index import PLACEHOLDERS, Endpoint, NodeIndex, node_label
from tflite_exporter.readers.tensorflow.node_reader import declared_types, shape_hints
from tflite_exporter.readers.tensorflow.resources import ResourceImporter
from tflite_exporter.readers.tensorflow.training_graphs import likely_outputs, reachable, training_note
from tflite_exporter.schema.errors import ConverterError, InvalidNode, at_node
from tflite_exporter.schema.ir.dims import Shape, fresh_shape, known_sizes
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tensorflow.tensors import decode_shape

# Before this version a placeholder's empty shape meant an unknown one.
_SCALAR_PLACEHOLDERS_SINCE = 22
_NEVER_OUTPUTS = ("Const", "PlaceholderWithDefault", "Switch", "RefSwitch", "Exit", "Enter", *PLACEHOLDERS)
_BOOKKEEPING = ("Assign", "Apply", "ResourceApply", "Save", "Restore", "Variable", "VarHandle", "VarIsInitialized")


def read_graph_file(source: Source, selection: Selection) -> Model:
    graph_def, contents = read_lean_graph(source)
    model = read_frozen(graph_def, selection, contents)
    model.files = [source.path] if source.path else []
    return model


def read_frozen(graph_def: GraphDef, selection: Selection, contents: Mapping[str, memoryview] | None = None) -> Model:
    """`contents` are those that `read_lean_graph` took out of the graph."""
    reader = FrozenGraph(graph_def)
    reader.index.contents.update(contents or {})
    index = reader.index
    if not index.nodes:
        raise ConverterError("the graph has no nodes; check that this is the model's file")
    inner = inner_names(selection, index, reader.library)
    requested, selection = selection, whole(selection, inner)
    bound = {index.lookup(name, "input"): name for name in selection.values}
    named = {index.lookup(name, "input"): name for name in selection.inputs or ()}
    if len(named) != len(selection.inputs or ()):
        raise ConverterError(f"an input is named twice in {', '.join(selection.inputs or ())}; name each once")
    output_names = list(selection.outputs or map(str, reader.find_outputs(named)))
    fetches = [index.lookup(name, "output") for name in output_names]
    if selection.inputs is None:
        named = {endpoint: endpoint.node for endpoint in reader.placeholders(fetches, bound)}
    inputs = {**named, **{endpoint: name for endpoint, name in bound.items() if endpoint not in named}}
    shaped = {plain_name(name) for name in (*selection.shapes, *selection.values)}
    feeds = {endpoint: reader.feed(endpoint, infer=str(endpoint) not in shaped) for endpoint in inputs}
    importer = ResourceImporter(index, reader.library)
    graph = importer.graph("main", feeds, fetches)
    model = Model([Signature(DEFAULT_SIGNATURE, graph, list(inputs.values()), output_names)])
    if inner:
        model.signatures, model.is_cut_inside_functions = [cut(flatten(model.signatures[0]), requested)], True
    if requested.outputs is None and (predictions := likely_outputs(index)):
        model.warnings.append(training_note(predictions))
    importer.fill_tables(model)
    return model


class FrozenGraph:
    def __init__(self, graph_def: GraphDef) -> None:
        self.index = NodeIndex(graph_def.node)
        self.library = Library(graph_def.library)
        self._producer = graph_def.versions.producer

    def placeholders(self, fetches: list[Endpoint], fed: Collection[Endpoint] = ()) -> list[Endpoint]:
        """Those that `fetches` need."""
        nodes = self.index.nodes
        return [Endpoint(name) for name in self.index.needed(fetches, fed) if nodes[name].op in PLACEHOLDERS]

    def feed(self, endpoint: Endpoint, infer: bool = True) -> Value:
        """A graph input that stands for this tensor. `infer` looks for its shape in the nodes before it."""
        proto = self.index.nodes[endpoint.node]
        types = declared_types(proto)
        if endpoint.port >= len(types):
            raise ConverterError(f"input {str(endpoint)!r}: node {proto.name!r} has only {len(types)} outputs")
        try:
            shape = shape_hints(proto, len(types))[endpoint.port].fresh()
            if proto.op.startswith("Placeholder") and "shape" in proto.attr:
                declared = decode_shape(proto.attr["shape"].shape)
                legacy = proto.op == "Placeholder" and self._producer < _SCALAR_PLACEHOLDERS_SINCE
                if declared.sizes or (declared.sizes == () and not legacy):
                    shape = declared.fresh()
        except InvalidNode as error:
            raise at_node(node_label(proto), error) from error
        if infer and proto.op not in PLACEHOLDERS:
            inferred = self._inferred_shape(endpoint) if shape is None or "shape" not in proto.attr else None
            shape = shape if inferred is None else inferred
        return Value(types[endpoint.port], shape, str(endpoint))

    def _inferred_shape(self, endpoint: Endpoint) -> Shape | None:
        try:
            feeds = {source: self.feed(source) for source in self.placeholders([endpoint])}
            graph = import_graph("before", self.index, self.library, feeds, [endpoint])
            return fresh_shape(known_sizes(rebuild(graph, Builder).outputs[0].shape))
        except ConverterError:
            # People cut a graph because of what comes before the cut, so a fault there is not reported.
            return None

    def find_outputs(self, inputs: Collection[Endpoint]) -> list[Endpoint]:
        """The tensors that nothing reads, apart from those of training and saving."""
        nodes = self.index.nodes
        readers = self.index.readers()
        ends = [name for name in nodes if not readers[name] and self._may_be_output(name)]
        sources = [endpoint.node for endpoint in inputs] or [n for n in nodes if nodes[n].op in PLACEHOLDERS]
        reached = reachable(sources, {name: [reader for reader, _ in ports] for name, ports in readers.items()})
        ends = [name for name in ends if name in reached] or ends
        if not ends:
            # A cycle is the likeliest reason, and has the better message.
            self.index.execution_order(list(nodes), ())
            raise ConverterError("no node looks like an output of the graph; name the outputs with --outputs")
        return [Endpoint(name, port) for name in ends for port in range(self._result_count(name))]

    def _may_be_output(self, name: str) -> bool:
        op = self.index.nodes[name].op
        if op in _NEVER_OUTPUTS or op.startswith(_BOOKKEEPING) or op.endswith("Summary"):
            return False
        sources = [self.index.nodes.get(edge.node) for edge in self.index.edges(name)]
        # An Identity after a Switch is a branch's marker, and one after a constant or variable is a weight.
        leftover = op == "Identity" and any(
            s is not None and s.op in ("Switch", "Const", "VariableV2") for s in sources
        )
        signature = signature_of(op)
        return not leftover and (signature is None or bool(signature.outputs))

    def _result_count(self, name: str) -> int:
        proto = self.index.nodes[name]
        signature = signature_of(proto.op)
        if signature is None or proto.op.startswith(("FusedBatchNorm", "Merge")):
            return 1
        single = len(signature.outputs) == 1 and signature.outputs[0].length is None
        return 1 if single else len(declared_types(proto))
