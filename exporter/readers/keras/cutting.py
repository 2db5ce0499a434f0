"""Makes a layer's output an input of the model, and outlines the model so that such a cut can be planned."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tflite_exporter.base.selection import plain_name
from tflite_exporter.readers.keras import kinds
from tflite_exporter.readers.keras.config import parse_model
from tflite_exporter.readers.keras.layer_tree import Layer
from tflite_exporter.readers.keras.network import with_outputs
from tflite_exporter.readers.keras.storage import KerasFile, open_file
from tflite_exporter.readers.keras.values import Reference, decode, dictionaries_in, leaves, references_in
from tflite_exporter.readers.source import Source
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import known_sizes
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Signature


def outline(source: Source) -> tuple[Signature, list[Node]]:
    """A graph with a node for each call of a layer, and the nodes of the layers that the reader lacks."""
    file = open_file(source)
    signature, layers = _outline(parse_model(file.config, file.release)[0])
    return signature, [node for node, layer in layers.items() if _is_unknown(layer)]


def _outline(root: Layer) -> tuple[Signature, dict[Node, Layer]]:
    graph, layers = Graph(root.name), {}

    def add(layer: Layer, name: str, inputs: Iterable[Value]) -> Value:
        has_weights = any(inner.weight_names for inner in layer.tree())
        node = Node(f"keras.{layer.class_name}", inputs, [Value(dtypes.FLOAT32, None, name)], {}, name)
        node.attrs["has_weights"], layers[node] = has_weights, layer
        return graph.append(node).output

    if root.network is None:
        graph.inputs = tensors = [Value(dtypes.FLOAT32, None)]
        for layer in root.members:
            tensors = tensors if layer.class_name == "InputLayer" else [add(layer, layer.name, tensors)]
        graph.outputs = tensors
    else:
        results = {item[:2]: Value(dtypes.FLOAT32, None, item.layer) for item in leaves(root.network.inputs)}
        graph.inputs = list(results.values())
        for step in root.network.steps:
            given = [results[item[:2]] for item in references_in([step.args, step.kwargs])]
            results[step.key] = add(step.layer, step.key[0], given)
        graph.outputs = [results[item[:2]] for item in leaves(root.network.outputs)]
    names = ([value.name for value in values] for values in (graph.inputs, graph.outputs))
    return Signature(DEFAULT_SIGNATURE, graph, *names), layers


def _is_unknown(layer: Layer) -> bool:
    return any(inner.unknown for inner in layer.tree())


def cut_before(root: Layer, wanted: Sequence[str], file: KerasFile, read_output: Callable[[str], Value]) -> None:
    """Put an InputLayer in the place of each layer that is wanted as an input. `read_output` builds such a layer."""
    layers = _outline(root)[1]
    entries = {}
    for name in map(plain_name, wanted):
        calls = [node for node in layers if node.name == name]
        if len(calls) > 1:
            raise ConverterError(
                f"layer {name!r} is called {len(calls)} times; give --inputs a layer that is called once"
            )
        if not calls:
            continue
        front = [layers[node] for node in _with_ancestors(calls[0])]
        if masking := next((inner for layer in front for inner in layer.tree() if _makes_mask(inner)), None):
            raise ConverterError(f"a cut after {name!r} would lose the mask of {masking}; cut before that layer")
        if any(map(_is_unknown, front)):
            readers = [layers[node] for node, _ in calls[0].output.uses if node in layers]
            shape, dtype = _recorded_type(file.config, name) or _likely_type(front[0], readers)
        else:
            value = read_output(name)
            shape, dtype = known_sizes(value.shape), value.dtype.name
        entry = entries[name] = Layer("InputLayer", kinds.LAYERS["InputLayer"])
        entry.name, entry.options = name, {"batch_shape": shape and list(shape), "dtype": dtype}
    if not entries:
        return
    if root.network is None:
        last = max(at for at, layer in enumerate(root.members) if layer.name in entries)
        root.members = [entries[root.members[last].name], *root.members[last + 1 :]]
        root.built_for, root.options = None, {k: v for k, v in root.options.items() if k != "build_input_shape"}
    else:
        network = root.network
        added = [Reference(name, 0, 0) for name in entries]
        network = network._replace(layers=network.layers | entries, inputs=[network.inputs, *added])
        root.network = with_outputs(network, network.outputs)


def _with_ancestors(node: Node) -> list[Node]:
    found = {node: None}
    pending = [node]
    for item in pending:
        producers = [value.producer for value in item.inputs if value.producer and value.producer not in found]
        found.update(dict.fromkeys(producers))
        pending += producers
    return list(found)


def _makes_mask(layer: Layer) -> bool:
    return layer.class_name == "Masking" or bool(layer.options.get("mask_zero"))


def _recorded_type(config: Any, name: str) -> tuple[Any, str] | None:
    """Keras 3 stores the shape and type of each tensor of a functional model."""
    entries = config["config"]["layers"] if type(config["config"]) is dict else []
    for item in dictionaries_in([entry.get("inbound_nodes") for entry in entries]):
        if item.get("keras_history") == [name, 0, 0] and isinstance(item.get("dtype"), str):
            return decode(item.get("shape")), item["dtype"]
    return None


def _likely_type(layer: Layer, readers: Sequence[Layer]) -> tuple[Any, str]:
    """Guess the shape and type of `layer`'s output from its readers. Without a shape, the user is asked for one."""
    shape = next((reader.built_for for reader in readers if reader.built_for), None)
    if layer.class_name == "TextVectorization" and layer.options.get("output_mode") == "int":
        return [None, layer.options.get("output_sequence_length")], "int64"
    return shape, "int32" if any(reader.class_name == "Embedding" for reader in readers) else "float32"
