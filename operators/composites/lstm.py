"""UNIDIRECTIONAL_SEQUENCE_LSTM, and the composites that stand for it until lowering.

The kernel keeps its output and its cell state in variable tensors, which last from call to call. A layer that starts
afresh on each call therefore has a BROADCAST_TO before it for each, whose output is that variable tensor.
"""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.operators.core.builtin import Builtin, both, declare, option, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import declare_signature, entry, lowering, shape_rule
from tflite_exporter.operators.support.declarations import FLOAT
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8
from tflite_exporter.schema.ir.graph import Node, Value

LSTM = "tfl.UNIDIRECTIONAL_SEQUENCE_LSTM"
# Positions among the builtin's inputs. Each range has the input, forget, cell and output gates, in that order.
INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES = range(1, 5), range(5, 9), range(12, 16)
OUTPUT_STATE, CELL_STATE = 18, 19
_INPUT_COUNT = 24
# Neither the int8 kernel nor a state that another operator writes has an operator version of its own.
# This runtime release is known to support both.
LSTM_TESTED_FROM = "2.14.0"

# Whether an LSTM node has float activations and int8 weights.
is_hybrid = both(takes(FLOAT32), takes(INT8, index=INPUT_WEIGHTS[-1]))
declare(
    Builtin(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "UnidirectionalSequenceLSTMOptions",
        FLOAT,
        versions=[(3, both(is_hybrid, option("asymmetric_quantize_inputs"))), (2, is_hybrid)],
        quantized=(INT8,),
        min_inputs=_INPUT_COUNT,
        stateful=True,
    )
)

# `weights` are the input weights, the recurrent weights and the biases of the gates.
declare_signature("composite.Lstm", "x:T output:T cell:T weights:N*T | y:T | T N time_major")
# A stateful LSTM starts from zeros on the first call, and on later calls from where the previous one ended.
declare_signature("composite.StatefulLstm", "stateful x:T weights:N*T | y:T | T N time_major")
entry("composite.StatefulLstm").effect = True


def starts_state(node: Node) -> bool:
    """Whether the node writes the initial state of an LSTM."""
    return any(value.role == "variable" for value in node.outputs)


def first_state(lstm: Node, position: int) -> Value | None:
    """The initial value that is broadcast into the state at `position` on each call. None for a stateful LSTM."""
    writer = lstm.inputs[position].producer
    return writer.inputs[0] if writer else None


@shape_rule("composite.Lstm", "composite.StatefulLstm")
def _lstm_shape(x: Value, *others: Value) -> Shape:
    return (*x.dims[:2], *others[-1].dims)


@lowering("composite.Lstm")
def _lower_lstm(b: Lowerer, x: Value, output: Value, cell: Value, *weights: Value, time_major: bool) -> Value:
    states = []
    for start in (output, cell):
        state = _variable(start.dims)
        source = b.constant([0.0]) if start.is_all(0) else start
        states += b.emit("tfl.BROADCAST_TO", [source, b.constant(start.dims)], [state], {}, pure=False)
    return _build(b, x, weights, states, time_major)


@lowering("composite.StatefulLstm")
def _lower_stateful_lstm(b: Lowerer, x: Value, *weights: Value, time_major: bool) -> Value:
    shape = (x.dims[1 if time_major else 0], *weights[-1].dims)
    y = _build(b, x, weights, [_variable(shape), _variable(shape)], time_major)
    assert y.producer is not None
    y.producer.effect = True
    return y


def _variable(shape: Shape) -> Value:
    state = Value(FLOAT32, shape)
    state.role = "variable"
    return state


def _build(b: Lowerer, x: Value, weights: Sequence[Value], states: Sequence[Value], time_major: bool) -> Value:
    absent = Value(FLOAT32, ())
    absent.role = "absent"
    positions = (0, *INPUT_WEIGHTS, *RECURRENT_WEIGHTS, *BIASES, OUTPUT_STATE, CELL_STATE)
    given = dict(zip(positions, (x, *weights, *states), strict=True))
    inputs = [given.get(position, absent) for position in range(CELL_STATE + 1)]
    return b.builtin("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, fused_activation_function="TANH", time_major=time_major)
