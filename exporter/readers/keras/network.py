"""The wiring of functional and sequential models."""

from __future__ import annotations

from collections.abc import Container
from types import NoneType
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import squeeze
from tflite_exporter.readers.keras.layer_tree import Layer, Network, Step
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import (
    Reference,
    Tensor,
    decode,
    field,
    leaves,
    listed,
    map_leaves,
    reference,
    references_in,
    tensors_in,
)
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes


def parse_network(model: Layer, config: dict[str, Any], release: Release) -> Network:
    entries = list(zip(config["layers"], model.members, strict=True))
    layers = {field(entry, "name", str, NoneType) or layer.name: layer for entry, layer in entries}
    if len(layers) != len(entries):
        raise InvalidNode("two of its layers have the same name")
    calls = {
        (name, index): Step(layer, (name, index), *_arguments(node, layer, layers))
        for name, (entry, layer) in zip(layers, entries, strict=True)
        for index, node in enumerate(field(entry, "inbound_nodes", list))
    }
    inputs, outputs = (_with_references(decode(config.get(key)), layers) for key in ("input_layers", "output_layers"))
    if not all(type(leaf) is Reference and leaf.layer in layers for leaf in leaves([inputs, outputs])) or not leaves(
        outputs
    ):
        raise InvalidNode("its inputs or outputs are not outputs of its layers")
    # A nested model may count its own definition as its first call. Keras 3 counts so only in `output_layers`.
    if release.major >= 3:
        outputs = _renumbered(outputs, {name for name, layer in layers.items() if layer.network is not None})
    else:
        used = references_in([outputs, *([step.args, step.kwargs] for step in calls.values())])
        from_one = {name for name, layer in layers.items() if layer.members}
        from_one -= {item.layer for item in used if item.call == 0}
        outputs = _renumbered(outputs, from_one)
        for key, step in calls.items():
            calls[key] = Step(step.layer, key, *_renumbered([step.args, step.kwargs], from_one))
    return Network(layers, inputs, outputs, _deepest_first(_in_order(calls, inputs, outputs)))


def with_outputs(network: Network, outputs: list[Reference]) -> Network:
    calls = {step.key: step for step in network.steps}
    needed = {step.key for step in _in_order(calls, network.inputs, outputs)}
    return network._replace(outputs=outputs, steps=[step for step in network.steps if step.key in needed])


def _renumbered(nested: Any, from_one: Container[str]) -> Any:
    def renumber(leaf: Any) -> Any:
        return leaf._replace(call=max(leaf.call - 1, 0)) if type(leaf) is Reference and leaf.layer in from_one else leaf

    return map_leaves(renumber, nested)


def _arguments(node: Any, layer: Layer, layers: Container[str]) -> tuple[list[Any], dict[str, Any]]:
    node = decode(node)
    if isinstance(node, dict) and node.keys() == {"args", "kwargs"}:
        return field(node, "args", list), field(node, "kwargs", dict)
    # Keras 2 stores the first argument, with all the others repeated beside each of its tensors.
    kwargs: dict[str, Any] = {}

    def first_argument(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: first_argument(inner) for key, inner in item.items()}
        if not isinstance(item, list) or (isinstance(item[0], str) and not isinstance([*item, {}][3] or {}, dict)):
            raise InvalidNode(f"it has {item!r:.80} in the place of an input")
        if not isinstance(item[0], str):
            return [first_argument(inner) for inner in item]
        kwargs.update(_with_references(item[3] or {}, layers) if len(item) > 3 else {})
        return item[2] if item[0] == "_CONSTANT_VALUE" else reference(item)

    first = first_argument(node)
    return [first[0] if type(first) is list and len(first) == 1 and not layer.is_operation else first], kwargs


def _with_references(nested: Any, layers: Container[str]) -> Any:
    """Replace each `[layer name, call, output]` with a `Reference`, where the file does not tag them."""
    if type(nested) is list:
        if len(nested) == 3 and type(nested[0]) is str and type(nested[1]) is int and nested[0] in layers:
            return reference(nested)
        return [_with_references(item, layers) for item in nested]
    if type(nested) is dict:
        return {key: _with_references(item, layers) for key, item in nested.items()}
    if type(nested) is slice:
        return slice(*(_with_references(item, layers) for item in (nested.start, nested.stop, nested.step)))
    return nested


def _in_order(calls: dict[tuple[str, int], Step], inputs: Any, outputs: Any) -> list[Step]:
    """The calls that the outputs need, each after those that it reads."""
    done = {item[:2] for item in leaves(inputs)}
    started = set()
    ordered = []
    pending = [item[:2] for item in reversed(leaves(outputs))]
    while pending:
        key = pending[-1]
        if key in done:
            pending.pop()
            continue
        if key not in calls:
            raise InvalidNode(f"it reads call {key[1]} of layer {key[0]!r}, which does not exist")
        waiting = [item[:2] for item in references_in([calls[key].args, calls[key].kwargs]) if item[:2] not in done]
        if not waiting:
            done.add(key)
            ordered.append(calls[key])
        elif key in started:
            raise InvalidNode(f"layer {key[0]!r} depends on its own output")
        started.add(key)
        pending += reversed(waiting)
    return ordered


def _deepest_first(steps: list[Step]) -> list[Step]:
    """Sort the steps as Keras does, by distance from the outputs.

    The order matters where a layer changes a state or removes a mask.
    """
    by_key = {step.key: step for step in steps}
    depths: dict[tuple[str, int], int] = {}
    layer_depths: dict[Layer, int] = {}
    for step in reversed(steps):
        depth = max(depths.get(step.key, 0), layer_depths.get(step.layer, 0))
        depths[step.key] = layer_depths[step.layer] = depth
        for item in references_in([step.args, step.kwargs]):
            depths[item[:2]] = max(depths.get(item[:2], 0), depth + 1)
    return [by_key[key] for key in sorted(depths, key=lambda key: -depths[key]) if key in by_key]


def input_shape(layer: Layer) -> Any:
    return layer.options.get("batch_shape") or layer.options.get("batch_input_shape")


def input_dtype(layer: Layer) -> dtypes.DType:
    stored = layer.options.get("dtype")
    return dtypes.from_name(stored) if isinstance(stored, str) else dtypes.FLOAT32


def _through_input_layer(call: LayerCall, entry: Layer, given: Tensor) -> Tensor:
    """Keras casts what an InputLayer is given, and adds or drops a last dimension of 1. Keras 2 then loses its mask."""
    if entry.class_name != "InputLayer":
        raise InvalidNode(f"its input {entry.name!r} is not an InputLayer")
    value = given.value if input_dtype(entry) is dtypes.FLOAT64 else call.float32_form(given.value)
    shape = listed(input_shape(entry) or list(value.dims))
    if value.rank == len(shape) + 1 and value.dims[-1] == 1:
        value = squeeze(call, value, -1)
    elif value.rank == len(shape) - 1 and shape[-1] == 1:
        value = call.tf.ExpandDims(value, value.rank)
    value = call.b.cast(value, input_dtype(entry))
    return given if value is given.value else Tensor(value, given.mask if call.keras3 else None)


def _model_inputs(call: LayerCall, inputs: Any) -> list[Tensor]:
    """A model's inputs, flattened, with the masks that the call has for them."""
    if len(tensors_in(inputs)) != len(leaves(inputs)):
        raise not_understood("None in the place of an input")
    pairs = zip(leaves(call.tensors["inputs"]), leaves(call.mask), strict=True)
    return [tensor if tensor.mask is mask else Tensor(tensor.value, mask) for tensor, mask in pairs]


def run_functional(call: LayerCall, inputs: Any, **options: Any) -> list[Tensor]:
    network = call.layer.network
    assert network is not None
    tensors = _model_inputs(call, inputs)
    if type(inputs) is dict and type(network.inputs) is not dict:
        tensors = [tensors[sorted(inputs).index(item.layer)] for item in leaves(network.inputs)]
    results = {
        item[:2]: [_through_input_layer(call, network.layers[item.layer], tensor)]
        for item, tensor in zip(leaves(network.inputs), tensors, strict=True)
    }

    def resolve(leaf: Any) -> Any:
        return results[leaf[:2]][leaf.output] if type(leaf) is Reference else leaf

    for step in network.steps:
        args, kwargs = map_leaves(resolve, [step.args, step.kwargs])
        results[step.key] = call.run(step.layer, *args, **kwargs)
    return list(map(resolve, leaves(network.outputs)))


def run_sequential(call: LayerCall, inputs: Any, **options: Any) -> list[Tensor]:
    tensors = _model_inputs(call, inputs)
    for layer in call.layer.members:
        if layer.class_name == "InputLayer":
            tensors = [_through_input_layer(call, layer, tensor) for tensor in tensors]
        else:
            tensors = call.run(layer, tensors[0] if len(tensors) == 1 else tensors)
        if not call.scope:
            call.assembly.layer_outputs[layer.name] = tensors
    return tensors
