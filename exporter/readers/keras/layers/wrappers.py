"""Layers that run another layer: in both directions of time, or on each time step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import choice, reshape
from tflite_exporter.readers.keras.kinds import Options, layer, named_part
from tflite_exporter.readers.keras.layers.recurrent import output_mask, step_mask
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.values import Tensor, field, leaves, map_leaves, tensors_in, unmasked_tensors
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.graph import Value


def _directions(options: Options) -> dict[str, Any]:
    forward = field(options, "layer", dict)
    config = field(forward, "config", dict)
    flipped = {**config, "go_backwards": not config.get("go_backwards")}
    return {"forward_layer": forward, "backward_layer": options.get("backward_layer") or {**forward, "config": flipped}}


@layer("Bidirectional", parts=_directions, ignores=["layer", "backward_layer"])
def _bidirectional(
    call: LayerCall, sequences: Any, initial_state: Any = None, *, merge_mode: str | None = "concat"
) -> list[Tensor]:
    tf = call.tf
    x, *given = tensors_in(sequences)
    states = unmasked_tensors(given or tensors_in(initial_state))
    halves = (states[: len(states) // 2], states[len(states) // 2 :])
    results = []
    for part, half in zip(call.layer.parts.values(), halves, strict=True):
        part.options["zero_output_for_mask"] = part.options.get("return_sequences", False)
        results.append(call.run(part, Tensor(x), initial_state=half, mask=step_mask(call, bool(states))))
    (forward, *forward_states), (backward, *backward_states) = results
    forward_y, backward_y, mask = forward.value, backward.value, forward.mask
    options = call.layer.parts["forward_layer"].options
    if forward_y.rank != backward_y.rank or len(forward_states) != len(backward_states):
        raise InvalidNode("its two layers differ in what they return")
    if mask is not None and call.release.is_early:
        call.warn_of_change("Bidirectional gives zeros at masked steps")
    if options.get("return_sequences"):
        backward_y = tf.ReverseV2(backward_y, [0 if options.get("time_major") else 1])
    merges: dict[str | None, Callable[[], list[Value]]] = {
        "concat": lambda: [tf.ConcatV2(forward_y, backward_y, forward_y.rank - 1)],
        "sum": lambda: [tf.AddV2(forward_y, backward_y)],
        "ave": lambda: [tf.Mul(tf.AddV2(forward_y, backward_y), 0.5)],
        "mul": lambda: [tf.Mul(forward_y, backward_y)],
        None: lambda: [forward_y, backward_y],
    }
    return [*(Tensor(y, mask) for y in choice("merge_mode", merge_mode, merges)()), *forward_states, *backward_states]


@layer("TimeDistributed", parts=named_part("layer"), casts="none", ignores=["layer"])
def _time_distributed(call: LayerCall, inputs: Any) -> list[Tensor]:
    batch, steps = tensors_in(inputs)[0].dims[:2]
    mask = leaves(call.mask)[0]

    def merged(x: Value) -> Value:
        return reshape(call, x, [x.dims[0] * x.dims[1], *x.dims[2:]])

    def split(y: Value) -> Value:
        return reshape(call, y, [batch, steps, *y.dims[1:]])

    inner = call.layer.parts["layer"]
    if any(part.options.get("stateful") for part in inner.tree()):
        raise not_understood("a stateful layer inside it")
    if inner.class_name == "Softmax" and mask is not None and mask.rank == 2:
        raise not_understood("a mask of time steps, which its Softmax would apply to the features,")
    # A mask of whole time steps says nothing about what is inside one.
    inner_mask = merged(mask) if mask is not None and mask.rank > 2 else None
    call.merged_steps = steps if call.merged_steps is None else call.merged_steps * steps
    results = call.run(inner, map_leaves(lambda x: Tensor(merged(x), inner_mask), inputs))
    if call.keras3:
        return [Tensor(split(y.value), output_mask(call, mask)) for y in results]
    if inner_mask is not None:
        mask = call.tf.Any(mask, list(range(2, mask.rank)))
    return [Tensor(split(y.value), mask if y.mask is None else split(y.mask)) for y in results]
