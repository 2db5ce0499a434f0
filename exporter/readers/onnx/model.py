"""Reads an ONNX model: chooses its inputs and outputs, and translates the nodes between them."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence

from tflite_exporter.base.selection import Selection
from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.operators.onnx.table import Item
from tflite_exporter.operators.onnx.tensor import Tensor, tensor
from tflite_exporter.operators.onnx.tracing import Trace
from tflite_exporter.readers.bind_inputs import bind_inputs
from tflite_exporter.readers.onnx.declared import declared_type
from tflite_exporter.readers.onnx.file import OnnxFile
from tflite_exporter.readers.onnx.nodes import Scope, Translator, inner_nodes, opsets_of
from tflite_exporter.readers.onnx.order import names_read, needed_nodes
from tflite_exporter.readers.source import Source
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir.dims import Dim, Size
from tflite_exporter.schema.ir.graph import Graph, TensorType, Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature
from tflite_exporter.schema.onnx.protos.model_pb2 import GraphProto


def read_onnx(source: Source, selection: Selection) -> Model:
    file = OnnxFile(source)
    graph = file.proto.graph
    _check_names(graph, [*(selection.inputs or ()), *(selection.outputs or ())])
    outputs = list(selection.outputs or dict.fromkeys(info.name for info in graph.output))
    inputs = _input_names(graph, selection, outputs)
    model = _translate(file, _input_types(file, inputs), outputs, selection)
    model.files = list(file.external_paths.values())
    nodes = inner_nodes(needed_nodes(graph.node, outputs, set(inputs)))
    model.source_operators = Counter(node.op_type for node in nodes)
    return model


def fed_inputs(graph: GraphProto) -> list[str]:
    """The inputs that the caller must feed. Old files also list their weights among the inputs."""
    weights = {*(weight.name for weight in graph.initializer), *(w.values.name for w in graph.sparse_initializer)}
    return list(dict.fromkeys(info.name for info in graph.input if info.name not in weights))


def _check_names(graph: GraphProto, names: Sequence[str]) -> None:
    if not names:
        return
    known = [*(info.name for info in graph.input), *(weight.name for weight in graph.initializer)]
    known += [name for node in graph.node for name in node.output if name]
    for name in names:
        if name not in known:
            raise ConverterError(f"the model has no tensor {name!r}.{suggestion(name, known)}")


def _input_names(graph: GraphProto, selection: Selection, outputs: Sequence[str]) -> list[str]:
    """A whole model keeps even the inputs that nothing reads. A part of one has those that it needs."""
    fed = fed_inputs(graph)
    # An input with a default is a weight, unless the user sets it.
    fed += [info.name for info in graph.input if info.name in selection.values and info.name not in fed]
    if selection.inputs is None and selection.outputs is None:
        return fed
    chosen = list(dict.fromkeys(selection.inputs or ()))
    read = {*outputs, *(name for node in needed_nodes(graph.node, outputs, chosen) for name in names_read(node))}
    others = [name for name in fed if name not in chosen and (name in read or name in selection.values)]
    missing = [name for name in others if name not in selection.values]
    if selection.inputs is not None and missing:
        raise ConverterError(
            f"the outputs need the input {missing[0]!r}; add it to --inputs, or give it a value with --set"
        )
    return chosen + others


def _input_types(file: OnnxFile, names: Sequence[str]) -> dict[str, TensorType]:
    graph = file.proto.graph
    infos = {info.name: info for info in (*graph.value_info, *graph.output, *graph.input)}
    named_sizes: dict[str, Size] = {}
    types = {name: declared_type(infos[name], named_sizes) if name in infos else None for name in names}
    fed = fed_inputs(graph)
    for name in fed:
        if name in types and types[name] is None:
            raise ConverterError(
                f"input {name!r} is not a tensor of a type that TFLite has; export the model with plain tensors"
            )
    inner = [name for name, found in types.items() if name not in fed and (found is None or found.shape is None)]
    if inner:
        # The file does not declare the types at the cut, so translate the part before it to infer them.
        head = _translate(file, _input_types(file, fed), inner, Selection()).signatures[0].graph
        types.update((name, value.type) for name, value in zip(inner, head.outputs, strict=True))
    return {name: found for name, found in types.items() if found is not None}


def _translate(file: OnnxFile, inputs: Mapping[str, TensorType], outputs: list[str], selection: Selection) -> Model:
    graph = Graph(file.proto.graph.name, [declared.new(name) for name, declared in inputs.items()])
    model = Model([Signature(DEFAULT_SIGNATURE, graph, list(inputs), outputs)])
    bound = _bind(model, selection)
    translator = Translator(file)
    with Trace(SourceBuilder(graph)) as trace:
        given = {name: tensor(x.constant) if x.constant else Tensor(x) for name, x in zip(inputs, bound, strict=True)}
        scope = Scope(ChainMap(), {}, opsets_of(file.proto.opset_import)).inside(file.proto.graph, given)
        results = translator.run(file.proto.graph.node, outputs, scope)
        graph.outputs = [trace.local(_output(name, result)) for name, result in zip(outputs, results, strict=True)]
    prune(graph)
    model.warnings += trace.warnings
    return model


def _bind(model: Model, selection: Selection) -> list[Value]:
    """Apply --shape and --set, and return each input or the constant that replaces it.

    This comes before the translation, which depends on shapes and values.
    """
    graph = model.signatures[0].graph
    graph.outputs = graph.inputs
    declared = {value: value.shape for value in graph.inputs}
    bind_inputs(model, selection)
    fixed: dict[Size, set[Size]] = {}
    for value, shape in declared.items():
        if shape and value.shape and value.shape is not shape:
            pairs = list(zip(shape, value.shape, strict=True))
            value.shape = tuple(old if isinstance(old, Dim) and isinstance(new, Dim) else new for old, new in pairs)
            for old, new in zip(shape, value.shape, strict=True):
                fixed.setdefault(old, set()).add(new)
    # A named size that the user fixes in one input is fixed in the others too.
    agreed = {old: next(iter(new)) for old, new in fixed.items() if isinstance(old, Dim) and len(new) == 1}
    for value in graph.inputs:
        value.shape = value.shape and tuple(agreed.get(size, size) for size in value.shape)  # type: ignore[arg-type]
    return list(graph.outputs)


def _output(name: str, item: Item) -> Tensor:
    if not isinstance(item, Tensor):
        raise ConverterError(
            f"output {name!r} is not a tensor, which every TFLite output must be; choose tensors with --outputs"
        )
    return item
