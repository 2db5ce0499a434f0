"""The recurrent layers that Keras exports on a machine with a GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.windows import with_rank
from tflite_exporter.operators.tf.nn.activations import sigmoid
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Dim, Size, may_equal
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Graph, TensorType, Value

# A reader sets this attribute where the parameters are packed for AMD's MIOpen, whose gates have another order.
MIOPEN_ORDER = "_miopen_order"
# cuDNN's gates are input, forget, candidate, output for an LSTM, and reset, update, candidate for a GRU.
# These are their places among MIOpen's.
_MIOPEN_GATES = {"lstm": [0, 1, 3, 2], "gru": [1, 0, 2], "rnn_tanh": [0], "rnn_relu": [0]}


class _Options(NamedTuple):
    rnn_mode: str = "lstm"
    input_mode: str = "linear_input"
    direction: str = "unidirectional"
    num_proj: int = 0
    time_major: bool = True


def _options(attrs: Mapping[str, Any], state_shape: Sequence[Size]) -> tuple[_Options, list[int]]:
    """The attributes, and where the gates are among the parameters."""
    options = read_attributes(_Options, attrs)
    if options.rnn_mode not in _MIOPEN_GATES:
        raise InvalidNode(f"rnn_mode {options.rnn_mode!r} is not one of {', '.join(_MIOPEN_GATES)}")
    is_plain = options.input_mode == "linear_input" and options.direction == "unidirectional" and not options.num_proj
    if not is_plain or state_shape[0 if options.time_major else 1] != 1:
        raise Unsupported(
            "only one layer in one direction converts, without a projection, because cuDNN does not publish how it "
            "packs the others; export the model on a machine without a GPU"
        )
    gates = _MIOPEN_GATES[options.rnn_mode]
    return options, gates if attrs.get(MIOPEN_ORDER) else sorted(gates)


@kernel("CudnnRNNV3")
def _run_layer(x: Array, hidden: Array, cell: Array, params: Array, lengths: Array, **attrs: Any) -> list[Array]:
    options, gates = _options(attrs, hidden.shape)
    x = widened(x if options.time_major else x.swapaxes(0, 1))
    (steps, batch, depth), units, count = x.shape, hidden.shape[2], len(gates)
    parts = np.split(widened(params), np.cumsum([depth, units, 1]) * count * units)
    weights, recurrent, bias, recurrent_bias = (
        part.reshape(count, units, width)[gates] for part, width in zip(parts, (depth, units, 1, 1), strict=True)
    )
    if lengths.shape != (batch,) or (lengths < 0).any() or (lengths > steps).any():
        raise InvalidNode(f"it needs {batch} sequence lengths of 0 to {steps}")
    has_cell = options.rnn_mode == "lstm"
    h = widened(hidden).reshape(batch, units)
    c = widened(cell).reshape(batch, units) if has_cell else h
    outputs = np.zeros((steps, batch, units), x.dtype)
    for step in range(steps):
        from_input, from_state = (
            (weights @ x[step].T + bias).swapaxes(1, 2),
            (recurrent @ h.T + recurrent_bias).swapaxes(1, 2),
        )
        total, new_c = from_input + from_state, c
        if has_cell:
            new_c = sigmoid(total[1]) * c + sigmoid(total[0]) * np.tanh(total[2])
            new_h = sigmoid(total[3]) * np.tanh(new_c)
        elif options.rnn_mode == "gru":
            update = sigmoid(total[1])
            new_h = (1 - update) * np.tanh(from_input[2] + sigmoid(total[0]) * from_state[2]) + update * h
        else:
            new_h = np.tanh(total[0]) if options.rnn_mode == "rnn_tanh" else np.maximum(total[0], 0)
        live = step < lengths[:, None]
        h, c, outputs[step] = np.where(live, new_h, h), np.where(live, new_c, c), np.where(live, new_h, 0)
    results = [outputs if options.time_major else outputs.swapaxes(0, 1), h.reshape(hidden.shape)]
    return [*results, c.reshape(hidden.shape) if has_cell else np.zeros(()), np.zeros(0), np.zeros(0)]


@decomposition("CudnnRNNV3")
def _loop_over_steps(
    b: Builder, x: Value, hidden: Value, cell: Value, params: Value, lengths: Value, **attrs: Any
) -> list[Value]:
    tf, x, hidden = b.tf, with_rank(b, x, 3), with_rank(b, hidden, 3)
    options, gates = _options(attrs, hidden.dims)
    x = x if options.time_major else tf.Transpose(x, [1, 0, 2])
    (steps, batch, _), depth, units, count = x.dims, int(x.dims[2]), int(hidden.dims[2]), len(gates)
    sizes = [count * units * width for width in (depth, units, 1, 1)]
    if params.shape is not None and not may_equal(params.dims[0], sum(sizes)):
        raise InvalidNode(f"it has {params.dims[0]} parameters, but needs {sum(sizes)}")
    weights, recurrent, bias, recurrent_bias = (
        tf.Reshape(tf.GatherV2(tf.Reshape(part, [count, -1]), gates, 0), shape)
        for part, shape in zip(
            b.op("SplitV", params, sizes, 0, num_split=4), ([-1, depth], [-1, units], [-1], [-1]), strict=True
        )
    )
    if options.rnn_mode != "gru":
        bias = tf.AddV2(bias, recurrent_bias)
    products = tf.AddV2(tf.BatchMatMulV2(x, weights, adj_y=True), bias)
    has_cell = options.rnn_mode == "lstm"
    states = [tf.Reshape(state, [batch, units]) for state in (hidden, cell)[: 1 + has_cell]]
    limits = [] if _all_are(lengths, steps) else [tf.Reshape(lengths, [batch, 1])]
    operands = [products, recurrent, recurrent_bias, *limits, *states]
    outputs, *states = b.inline(_loop(b.scope, options.rnn_mode, operands, len(states)), operands)
    states = [tf.ExpandDims(state, 0 if options.time_major else 1) for state in states]
    return [
        outputs if options.time_major else tf.Transpose(outputs, [1, 0, 2]),
        states[0],
        states[1] if has_cell else b.constant(0, x.dtype),
        b.constant(np.zeros(0), x.dtype),
        b.constant(np.zeros(0), dtypes.INT8),
    ]


def _all_are(lengths: Value, steps: Size) -> bool:
    fill = lengths.made_by("tf.Fill")
    known = (fill.inputs[1] if fill else lengths).known_elements()
    return known is not None and all(length == steps for length in known)


def _loop(name: str, mode: str, operands: Sequence[Value], state_count: int) -> Graph:
    """A function from the operands to the outputs of all steps and the last states, as TensorFlow would write it."""
    graph = Graph(name, [value.type.new() for value in operands])
    b = SourceBuilder(graph)
    b.scope = name
    products, *carried = graph.inputs
    product_shape, output_shape = (
        [-1 if isinstance(size, Dim) else size for size in shape] for shape in (products.dims[1:], carried[-1].dims)
    )
    counter, handle, dtype = TensorType(dtypes.INT32, ()), TensorType(dtypes.VARIANT, ()), products.dtype
    types = [counter, counter, handle, handle, *(value.type for value in carried)]
    cond, body = b.child(f"{name}/cond", types), b.child(f"{name}/body", types)
    cond.graph.outputs = [cond.tf.Less(*cond.graph.inputs[:2])]

    index, count, output_list, input_list, recurrent, recurrent_bias, *rest = body.graph.inputs
    limits, states = rest[:-state_count], rest[-state_count:]
    from_input = body.tf.TensorListGetItem(input_list, index, product_shape, element_dtype=dtype)
    following = _step(
        body, mode, from_input, body.tf.MatMul(states[0], recurrent, transpose_b=True), recurrent_bias, states
    )
    output = following[0]
    if limits:
        live = body.tf.Less(index, limits[0])
        output = body.tf.SelectV2(live, output, 0)
        following = [body.tf.SelectV2(live, new, old) for new, old in zip(following, states, strict=True)]
    output_list = body.tf.TensorListSetItem(output_list, index, output)
    body.graph.outputs = [
        body.tf.AddV2(index, 1),
        count,
        output_list,
        input_list,
        recurrent,
        recurrent_bias,
        *limits,
        *following,
    ]

    steps = b.value(products.dims[0])
    outputs = b.tf.TensorListReserve(output_shape, steps, element_dtype=dtype)
    inputs = b.tf.TensorListFromTensor(products, product_shape)
    results = b.op("While", b.value(0), steps, outputs, inputs, *carried, cond=cond.graph, body=body.graph)
    graph.outputs = [b.tf.TensorListStack(results[2], output_shape, element_dtype=dtype), *results[-state_count:]]
    return graph


def _step(
    b: Builder, mode: str, from_input: Value, from_state: Value, bias: Value, states: Sequence[Value]
) -> list[Value]:
    """The next states. `from_input` and `from_state` are the products with the weights. Only a GRU uses `bias`."""
    tf = b.tf
    if mode == "gru":
        input_parts, state_parts = (
            b.op("Split", 1, part, num_split=3) for part in (from_input, tf.AddV2(from_state, bias))
        )
        reset, update = (tf.Sigmoid(tf.AddV2(input_parts[gate], state_parts[gate])) for gate in (0, 1))
        candidate = tf.Tanh(tf.AddV2(input_parts[2], tf.Mul(reset, state_parts[2])))
        return [tf.AddV2(tf.Mul(update, tf.Sub(states[0], candidate)), candidate)]
    total = tf.AddV2(from_input, from_state)
    if mode != "lstm":
        return [tf.Tanh(total) if mode == "rnn_tanh" else tf.Relu(total)]
    input_gate, forget_gate, candidate, output_gate = b.op("Split", 1, total, num_split=4)
    cell = tf.AddV2(tf.Mul(tf.Sigmoid(forget_gate), states[1]), tf.Mul(tf.Sigmoid(input_gate), tf.Tanh(candidate)))
    return [tf.Mul(tf.Sigmoid(output_gate), tf.Tanh(cell)), cell]
