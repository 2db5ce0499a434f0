"""Recurrent layers: one loop over time around a cell."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    as_mask,
    channels_from_last,
    channels_to_last,
    expand_to_rank,
    expect_rank,
    is_channels_first,
    move_axis,
)
from tflite_exporter.readers.keras.kinds import layer, named_part, ranks, with_bias
from tflite_exporter.readers.keras.layers import cells
from tflite_exporter.readers.keras.layers.cells import CELL_TRAINING_OPTIONS, CELL_WEIGHTS, Cell
from tflite_exporter.readers.keras.values import Tensor, leaves, tensors_in
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Shape, Size, is_static, known_sizes, may_equal, shape_text
from tflite_exporter.schema.ir.graph import TensorType, Value
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr, checked_byte_count

MAX_UNROLLED_STEPS = 1024
# It takes one slice of each sequence and the states, and returns the step's output and the new states.
_Step = Callable[[LayerCall, Sequence[Value], Sequence[Value]], tuple[Value, list[Value]]]
_BUILT_IN_CELLS: dict[str, Callable[..., Cell]] = {
    "CuDNNGRU": cells.cudnn_gru_cell,
    "CuDNNLSTM": cells.cudnn_lstm_cell,
    "GRU": cells.gru_cell,
    "LSTM": cells.lstm_cell,
    "SimpleRNN": cells.simple_cell,
    **dict.fromkeys(ranks("ConvLSTM{}D"), cells.convolutional_cell),
}


@layer("RNN", parts=named_part("cell"))
@layer(
    *_BUILT_IN_CELLS,
    weights=with_bias(*(f"cell/{name}" for name in CELL_WEIGHTS)),
    ignores=[*CELL_TRAINING_OPTIONS, "input_dim", "input_length", "use_cudnn"],
)
def _recurrent(
    call: LayerCall,
    sequences: Any,
    initial_state: Any = None,
    *,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    stateful: bool = False,
    unroll: bool = False,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    data_format: str | None = None,
    **cell_options: Any,
) -> list[Tensor]:
    # Keras 2 stores an initial state as further inputs.
    x, *given = tensors_in(sequences)
    given = given or tensors_in(initial_state)
    given_mask = step_mask(call, has_initial_state=bool(given))

    def in_time_order(values: Value) -> Value:
        values = values if time_major else move_axis(call, values, 1, 0)
        return call.tf.ReverseV2(values, [0]) if go_backwards else values

    x = in_time_order(move_axis(call, x, 2, -1) if is_channels_first(data_format) else x)
    cell = _cell(call, x, cell_options)
    shapes = [(x.dims[1], *shape) for shape in cell.state_shapes]
    handles = _variables(call, shapes) if stateful else []
    states = _first_states(call, [channels_to_last(call, state, data_format) for state in given], handles)
    starts_at_zero = not states
    states = _checked_states(states, shapes) if states else [call.tf.Fill(list(shape), 0.0) for shape in shapes]

    inputs = [cell.prepare(call, x)]
    if given_mask is not None:
        expect_rank(given_mask, 2, 3, what="mask")
        inputs.append(expand_to_rank(call, in_time_order(as_mask(call, given_mask)), inputs[0].rank))
    # Unrolled and backwards, Keras zeroes the reversed outputs by the mask in its forward order.
    zeroes_afterwards = given_mask is not None and unroll and go_backwards and return_sequences and zero_output_for_mask
    zero_output_for_mask = zero_output_for_mask and not zeroes_afterwards
    # At a masked step the output is zero, or repeats the previous output. The loop carries the output separately only
    # where it can differ from the state: if the last output may be zeroed, or if the state does not start at zero.
    tracks_output = given_mask is not None and (not return_sequences if zero_output_for_mask else not starts_at_zero)
    carried = [*states, call.tf.Fill(list(shapes[cell.output]), 0.0)] if tracks_output else states
    step = _step(cell, zero_output_for_mask, tracks_output)
    # Only a loop can become the fused kernel, which keeps the state of a stateful layer itself.
    most_unrolled = MAX_UNROLLED_STEPS if unroll else 0 if stateful else 1
    is_short = is_static(x.dims[:1]) and 0 < int(x.dims[0]) <= most_unrolled
    outputs, carried = (_unrolled if is_short else _looped)(call, step, inputs, carried)

    for handle, state in zip(handles, carried, strict=False):
        call.b.op("AssignVariableOp", handle, state)
    if zeroes_afterwards:
        outputs = call.tf.SelectV2(call.tf.ReverseV2(inputs[1], [0]), outputs, 0.0)
    if return_sequences:
        outputs = outputs if time_major else move_axis(call, outputs, 0, 1)
        outputs = move_axis(call, outputs, -1, 2) if is_channels_first(data_format) else outputs
        result = Tensor(outputs, output_mask(call, given_mask))
    else:
        result = Tensor(channels_from_last(call, carried[-1 if tracks_output else cell.output], data_format))
    final = carried[: len(shapes)] if return_state else []
    return [result, *(Tensor(channels_from_last(call, state, data_format)) for state in final)]


def step_mask(call: LayerCall, has_initial_state: bool) -> Value | None:
    """Keras 3 hands an input's mask only to a layer that has no other tensor among its arguments."""
    mask: Value | None = leaves(call.mask)[0]
    return None if call.keras3 and has_initial_state and not call.mask_is_argument else mask


def output_mask(call: LayerCall, mask: Value | None) -> Value | None:
    """The mask of a sequence that a recurrent layer or a wrapper returns. Keras 3.16 gives it none."""
    if not call.keras3:
        return mask
    if mask is not None and call.release.minor < 16:
        call.warn_of_change("masks end at recurrent and TimeDistributed layers")
    return None


def _cell(call: LayerCall, x: Value, options: dict[str, Any]) -> Cell:
    def inner(call: LayerCall, x: Value, *, cell: Any) -> Cell:
        return cells.make_cell(call.inside(call.layer.parts["cell"]), x)

    make = _BUILT_IN_CELLS.get(call.layer.class_name, inner)
    if make is not cells.convolutional_cell:
        expect_rank(x, 3)
    cell: Cell = call.with_options(make, options, x)
    return cell


def _checked_states(states: list[Value], shapes: Sequence[Shape]) -> list[Value]:
    pairs = zip(states, shapes, strict=False)
    if len(states) != len(shapes) or not all(
        state.rank == len(shape) and all(map(may_equal, state.dims, shape)) for state, shape in pairs
    ):
        raise InvalidNode(f"its initial state must have the shapes {', '.join(map(shape_text, shapes))}")
    return states


def _first_states(call: LayerCall, given: list[Value], handles: Sequence[Value]) -> list[Value]:
    """The initial states, or none for zeros.

    Where a stateful layer is also given states, Keras 3 uses the given ones. Keras 2 uses them only as long as the
    layer's own are all zeros.
    """
    tf = call.tf
    if given and (call.keras3 or not handles):
        return given
    kept = [tf.ReadVariableOp(handle, dtype=dtypes.FLOAT32) for handle in handles]
    if not given:
        return kept
    given = _checked_states(given, [state.dims for state in kept])
    has_run = functools.reduce(tf.LogicalOr, (tf.Any(tf.NotEqual(x, 0.0), list(range(x.rank))) for x in kept))
    return [tf.SelectV2(has_run, *pair) for pair in zip(kept, given, strict=True)]


def _variables(call: LayerCall, shapes: Sequence[Shape]) -> list[Value]:
    """Handles of the state of a stateful layer, which starts as zeros and lasts from one run to the next."""
    if not all(map(is_static, shapes)):
        raise Unsupported("it is stateful, so its batch size must be known; give the inputs a shape with --shape")
    names, setup = call.assembly.variable_names, call.assembly.initializer
    setup.scope = call.scope
    handles = []
    for index, shape in enumerate(shapes):
        sizes = tuple(map(int, shape))
        checked_byte_count(dtypes.FLOAT32, sizes)
        key = (call.layer.original, index)
        is_new = key not in names
        name = names.setdefault(key, f"{call.scope}/state_{len(names)}")
        attrs = {"shared_name": name, "dtype": dtypes.FLOAT32, "shape": ShapeAttr(sizes)}
        if is_new:
            setup.op("AssignVariableOp", setup.tf.VarHandleOp(**attrs), np.zeros(sizes, np.float32))
        handles.append(call.tf.VarHandleOp(**attrs))
    return handles


def _step(cell: Cell, zero_when_masked: bool, tracks_output: bool) -> _Step:
    """One time step. Its slices are the projected input and, if there is one, the mask."""

    def step(call: LayerCall, slices: Sequence[Value], carried: Sequence[Value]) -> tuple[Value, list[Value]]:
        states = carried[: len(cell.state_shapes)]
        new = cell.step(call, slices[0], states)
        if len(slices) == 1:
            return new[cell.output], new
        kept = [call.tf.SelectV2(slices[1], *pair) for pair in zip(new, states, strict=True)]
        output = kept[cell.output]
        if zero_when_masked or tracks_output:
            output = call.tf.SelectV2(slices[1], new[cell.output], 0.0 if zero_when_masked else carried[-1])
        return output, [*kept, output] if tracks_output else kept

    return step


def _unrolled(call: LayerCall, step: _Step, inputs: list[Value], states: list[Value]) -> tuple[Value, list[Value]]:
    outputs = []
    slices = [call.b.op("Unpack", sequence, num=int(inputs[0].dims[0]), axis=0) for sequence in inputs]
    for now in zip(*slices, strict=True):
        output, states = step(call, now, states)
        outputs.append(output)
    return call.tf.Pack(*outputs, axis=0), states


def _element_shape(sizes: Sequence[Size]) -> list[int]:
    return [-1 if size is None else size for size in known_sizes(sizes) or ()]


def _looped(call: LayerCall, step: _Step, inputs: list[Value], states: list[Value]) -> tuple[Value, list[Value]]:
    """The loop's variables are the step's number, the length, the outputs, the inputs and the states."""
    tf, length = call.tf, inputs[0].dims[0]
    counter, handle = TensorType(dtypes.INT32, ()), TensorType(dtypes.VARIANT, ())
    types = [counter, counter, *[handle] * (1 + len(inputs)), *(state.type for state in states)]
    cond = call.b.child(f"{call.scope}/cond", types)
    cond.graph.outputs = [cond.tf.Less(*cond.graph.inputs[:2])]

    body = call.b.child(f"{call.scope}/body", types)
    index, limit, written, *rest = body.graph.inputs
    lists = rest[: len(inputs)]
    slices = [
        body.tf.TensorListGetItem(items, index, _element_shape(x.dims[1:]), element_dtype=x.dtype)
        for items, x in zip(lists, inputs, strict=True)
    ]
    output, new = step(call.in_subgraph(body), slices, rest[len(inputs) :])
    body.graph.outputs = [
        body.tf.AddV2(index, 1),
        limit,
        body.tf.TensorListSetItem(written, index, output),
        *lists,
        *new,
    ]

    output_shape = _element_shape(output.dims)
    results = call.b.op(
        "While",
        call.b.value(0),
        call.b.value(length),
        tf.TensorListReserve(output_shape, length, element_dtype=output.dtype),
        *(tf.TensorListFromTensor(x, _element_shape(x.dims[1:])) for x in inputs),
        *states,
        cond=cond.graph,
        body=body.graph,
    )
    return tf.TensorListStack(results[2], output_shape, element_dtype=output.dtype), results[-len(states) :]
