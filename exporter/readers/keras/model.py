"""Builds the graph of a Keras file, with the inputs and outputs that the user wants."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.readers.bind_inputs import bind_inputs
from tflite_exporter.readers.keras.call import Assembly, LayerCall
from tflite_exporter.readers.keras.config import check_known, parse_model
from tflite_exporter.readers.keras.cutting import cut_before
from tflite_exporter.readers.keras.layer_tree import Layer, errors_of
from tflite_exporter.readers.keras.network import input_dtype, input_shape, with_outputs
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.storage import open_file
from tflite_exporter.readers.keras.values import Reference, Tensor, leaves, tensors_in
from tflite_exporter.readers.keras.weights import assign_weights
from tflite_exporter.readers.source import Source
from tflite_exporter.schema.errors import ConverterError, InvalidNode, suggestion
from tflite_exporter.schema.ir.dims import fresh_shape
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature
from tflite_exporter.schema.limits import MAX_RANK


class _Input(NamedTuple):
    name: str
    layer: Layer
    shape: Any


def read_keras(source: Source, selection: Selection) -> Model:
    file = open_file(source)
    root, warnings = parse_model(file.config, file.release)
    if not root.members:
        raise ConverterError(f"{root} is not a Sequential or functional model with layers; export it as a SavedModel")
    # An archive finds weights by a layer's place among all layers, those that are cut off too.
    whole = copy.copy(root)
    if selection.inputs:
        cut_before(root, selection.inputs, file, partial(_layer_output, source))
    declared = _declared_inputs(root)
    chosen = None if selection.outputs is None else _cut_at(root, selection.outputs)
    check_known(root)
    assign_weights(whole, file)
    graph = Graph(root.name, map(_input_value, declared))
    signature = Signature(DEFAULT_SIGNATURE, graph, [item.name for item in declared], [])
    model = Model([signature])
    bind_inputs(model, Selection(shapes=selection.shapes))
    for name, value in zip(signature.input_names, graph.inputs, strict=True):
        if value.shape is None:
            raise ConverterError(f"the file does not record the shape of input {name!r}; give it with --shape")

    assembly = Assembly(file.release)
    tensors = list(map(Tensor, graph.inputs))
    call = LayerCall(assembly, SourceBuilder(graph), root, "")
    results = call.invoke([tensors], {})
    if chosen is not None and root.network is None:
        results = [assembly.layer_outputs[name][0] for name in chosen]
    with errors_of(root):
        graph.outputs = [call.b.cast(call.float32_form(y), y.dtype) for y in tensors_in([y.value for y in results])]
    signature.output_names.extend(chosen or _output_names(root, len(results)))
    # Masks are built whether or not a layer reads them.
    prune(graph)
    if selection.inputs is not None:
        _choose_inputs(signature, selection.inputs)

    model.initializer = assembly.initializer.graph if assembly.variable_names else None
    model.files, model.warnings = file.paths, [*warnings, *assembly.warnings]
    for formula, names in assembly.formulas.items():
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        model.warnings.append(f"the bytecode of layer {next(iter(names))!r}{others} was read as {formula}")
    model.origin = f"the graph that our reader built from the Keras {file.release.text} file (not Keras itself)"
    return model


def _layer_output(source: Source, name: str) -> Value:
    return read_keras(source, Selection(outputs=[name])).signatures[0].graph.outputs[0]


def _declared_inputs(root: Layer) -> list[_Input]:
    if root.network is not None:
        layers = [root.network.layers[item.layer] for item in leaves(root.network.inputs)]
        names = _unique(_labels(root.network.inputs))
        return [_Input(name, layer, input_shape(layer)) for name, layer in zip(names, layers, strict=True)]
    first, shape = root, None
    while first.members:
        shape = shape or first.options.get("build_input_shape") or first.built_for
        first = first.network.layers[leaves(first.network.inputs)[0].layer] if first.network else first.members[0]
    name = first.name if first.class_name == "InputLayer" else f"{first.name}_input"
    return [_Input(name, first, input_shape(first) or shape)]


def _input_value(declared: _Input) -> Value:
    layer, shape = declared.layer, declared.shape
    with errors_of(layer):
        for option in ("sparse", "ragged"):
            if layer.options.get(option):
                raise not_understood(f"a {option} input")
        if shape is not None:
            sizes_fit = type(shape) is list and all(n is None or (type(n) is int and 0 <= n < 2**31) for n in shape)
            if not sizes_fit or len(shape) > MAX_RANK:
                raise InvalidNode(f"{shape!r} is not a shape")
        return Value(input_dtype(layer), fresh_shape(shape), declared.name)


def _labels(nested: Any, key: str | None = None) -> list[str]:
    """The name of each tensor: its key in a dictionary, or else its layer's name."""
    if type(nested) is dict:
        return [label for inner in sorted(nested) for label in _labels(nested[inner], inner)]
    if type(nested) is list:
        return [label for item in nested for label in _labels(item, key)]
    return [key or nested.layer]


def _output_names(root: Layer, count: int) -> list[str]:
    return _unique(_labels(root.network.outputs) if root.network else [root.members[-1].name] * count)


def _unique(labels: list[str]) -> list[str]:
    """A repeated label gets a number that makes it unlike all others."""
    taken = set(labels)
    counts: dict[str, int] = {}
    names = []
    for label in labels:
        name = label
        while label in counts and name in taken:
            counts[label] += 1
            name = f"{label}_{counts[label]}"
        counts.setdefault(label, 0)
        taken.add(name)
        names.append(name)
    return names


def _chosen(wanted: Sequence[str], known: Iterable[str], what: str) -> list[str]:
    names, available = list(dict.fromkeys(map(plain_name, wanted))), list(known)
    for name in names or [""]:
        if name not in available:
            hint = suggestion(name, available) or f" Choose from {', '.join(map(repr, available[-8:]))}."
            raise ConverterError(f"{name!r} is not {what} of the model.{hint}")
    return names


def _cut_at(root: Layer, wanted: Sequence[str]) -> list[str]:
    """Drop what follows these outputs or layers, and return their names."""
    if root.network is None:
        positions = {layer.name: index for index, layer in enumerate(root.members) if layer.class_name != "InputLayer"}
        names = _chosen(wanted, positions, "a layer")
        root.members = root.members[: 1 + max(positions[name] for name in names)]
        return names
    known = {step.key[0]: Reference(*step.key, 0) for step in root.network.steps if step.key[1] == 0}
    known |= zip(_output_names(root, 0), leaves(root.network.outputs), strict=True)
    names = _chosen(wanted, known, "an output or a layer")
    root.network = with_outputs(root.network, [known[name] for name in names])
    return names


def _choose_inputs(signature: Signature, wanted: Sequence[str]) -> None:
    inputs = dict(zip(signature.input_names, signature.graph.inputs, strict=True))
    names = _chosen(wanted, inputs, "an input")
    for name, value in inputs.items():
        if name not in names and value.uses:
            raise ConverterError(f"the outputs also need the input {name!r}; add it to --inputs")
    signature.input_names[:] = names
    signature.graph.inputs = [inputs[name] for name in names]
