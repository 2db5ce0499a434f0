"""The cells of recurrent layers. Each is split into the projection of the input and the step that needs the state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import project, reshape, spatial_rank
from tflite_exporter.readers.keras.kinds import layer, listed_parts, with_bias
from tflite_exporter.readers.keras.layer_tree import errors_of
from tflite_exporter.readers.keras.layers.activations import activate
from tflite_exporter.readers.keras.layers.convolution import KernelGeometry
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.values import tensors_in
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

CELL_WEIGHTS = ("kernel", "recurrent_kernel", "bias")
CELL_TRAINING_OPTIONS = ("implementation", "unit_forget_bias")


class Cell(NamedTuple):
    """`prepare(call, x)` projects the input, of one step or of all steps at once.

    `step(call, prepared, states)` returns the new states. The shapes of the states leave out the batch.
    `states[output]` is also the cell's output.
    """

    state_shapes: list[Shape]
    prepare: Callable[[LayerCall, Value], Value]
    step: Callable[[LayerCall, Value, Sequence[Value]], list[Value]]
    output: int = 0


def _weights(call: LayerCall, x: Value, units: int, gates: int, bias_shape: list[int] | None) -> list[Any]:
    """The kernel, the recurrent kernel and the bias or None. A layer such as LSTM has them under `cell/`."""
    prefix = "" if "kernel" in call.layer.weights else "cell/"
    return [
        call.stored(f"{prefix}kernel", [x.dims[-1], gates * units]),
        call.stored(f"{prefix}recurrent_kernel", [units, gates * units]),
        bias_shape and call.stored(f"{prefix}bias", bias_shape),
    ]


def _remade(weight: Constant, array: Array) -> Constant:
    """A part or another arrangement of a weight, under its name."""
    return Constant.of(np.ascontiguousarray(array)).named(weight.name)


def _split(call: LayerCall, x: Value, count: int) -> list[Value]:
    return call.b.op("Split", x.rank - 1, x, num_split=count)


def simple_cell(call: LayerCall, x: Value, *, units: int, activation: Any = "tanh", use_bias: bool = True) -> Cell:
    kernel, recurrent, bias = _weights(call, x, units, 1, [units] if use_bias else None)

    def step(call: LayerCall, prepared: Value, states: Sequence[Value]) -> list[Value]:
        return [activate(call, call.tf.AddV2(prepared, project(call, states[0], recurrent)), activation)]

    return Cell([(units,)], lambda call, x: project(call, x, kernel, bias), step)


def _lstm_states(
    call: LayerCall, total: Value, cell_state: Value, activation: Any, gate_activation: Any
) -> list[Value]:
    """An LSTM's new hidden state and cell state. `total` has the four gates before their activations."""
    tf = call.tf
    input_gate, forget_gate, candidate, output_gate = _split(call, total, 4)
    input_gate, forget_gate, output_gate = (
        activate(call, gate, gate_activation, "recurrent_activation") for gate in (input_gate, forget_gate, output_gate)
    )
    cell_state = tf.AddV2(tf.Mul(forget_gate, cell_state), tf.Mul(input_gate, activate(call, candidate, activation)))
    return [tf.Mul(output_gate, activate(call, cell_state, activation)), cell_state]


def lstm_cell(
    call: LayerCall, x: Value, *, units: int, activation: Any, recurrent_activation: Any, use_bias: bool = True
) -> Cell:
    return _lstm(
        _weights(call, x, units, 4, [4 * units] if use_bias else None), units, activation, recurrent_activation
    )


def _lstm(weights: list[Any], units: int, activation: Any, recurrent_activation: Any) -> Cell:
    kernel, recurrent, bias = weights

    def step(call: LayerCall, prepared: Value, states: Sequence[Value]) -> list[Value]:
        total = call.tf.AddV2(prepared, project(call, states[0], recurrent))
        return _lstm_states(call, total, states[1], activation, recurrent_activation)

    return Cell([(units,), (units,)], lambda call, x: project(call, x, kernel, bias), step)


def gru_cell(
    call: LayerCall,
    x: Value,
    *,
    units: int,
    activation: Any,
    recurrent_activation: Any,
    use_bias: bool = True,
    reset_after: bool = False,
) -> Cell:
    bias_shape = [2, 3 * units] if reset_after else [3 * units]
    weights = _weights(call, x, units, 3, bias_shape if use_bias else None)
    return _gru(weights, units, activation, recurrent_activation, reset_after)


def _gru(weights: list[Any], units: int, activation: Any, recurrent_activation: Any, reset_after: bool) -> Cell:
    kernel, recurrent, bias = weights
    bias, recurrent_bias = [_remade(bias, row) for row in bias.array] if bias and reset_after else (bias, None)

    def step(call: LayerCall, prepared: Value, states: Sequence[Value]) -> list[Value]:
        tf, state = call.tf, states[0]
        from_input = _split(call, prepared, 3)
        if reset_after:
            from_state = _split(call, project(call, state, recurrent, recurrent_bias), 3)
        else:
            gate_kernel, candidate_kernel = (
                _remade(recurrent, part) for part in np.hsplit(recurrent.array, [2 * units])
            )
            from_state = _split(call, project(call, state, gate_kernel), 2)
        update, reset = (
            activate(call, tf.AddV2(from_input[gate], from_state[gate]), recurrent_activation, "recurrent_activation")
            for gate in (0, 1)
        )
        recurrent_part = (
            tf.Mul(reset, from_state[2]) if reset_after else project(call, tf.Mul(reset, state), candidate_kernel)
        )
        candidate = activate(call, tf.AddV2(from_input[2], recurrent_part), activation)
        return [tf.AddV2(candidate, tf.Mul(update, tf.Sub(state, candidate)))]

    return Cell([(units,)], lambda call, x: project(call, x, kernel, bias), step)


def _cudnn_weights(call: LayerCall, x: Value, units: int, gates: int) -> list[Constant]:
    """cuDNN reads the memory of each gate's matrix as its transpose, and has a bias for each of the two products."""
    *kernels, bias = _weights(call, x, units, gates, [2 * gates * units])
    usual = [
        _remade(kernel, np.hstack([part.reshape(units, -1).T for part in np.hsplit(kernel.array, gates)]))
        for kernel in kernels
    ]
    return [*usual, _remade(bias, bias.array.reshape(2, -1))]


def cudnn_lstm_cell(call: LayerCall, x: Value, *, units: int) -> Cell:
    *kernels, biases = _cudnn_weights(call, x, units, 4)
    return _lstm([*kernels, _remade(biases, biases.array.sum(0))], units, "tanh", "sigmoid")


def cudnn_gru_cell(call: LayerCall, x: Value, *, units: int) -> Cell:
    return _gru(_cudnn_weights(call, x, units, 3), units, "tanh", "sigmoid", reset_after=True)


def convolutional_cell(
    call: LayerCall,
    x: Value,
    *,
    filters: int,
    kernel_size: Any,
    activation: Any,
    recurrent_activation: Any,
    strides: Any = 1,
    dilation_rate: Any = 1,
    padding: str = "valid",
    use_bias: bool = True,
) -> Cell:
    """`x` has a time axis, a batch axis and its channels last."""
    rank = spatial_rank(call, x, other_axes=3)
    window = KernelGeometry.of(call, rank, kernel_size, strides, dilation_rate, padding)
    state_window = KernelGeometry(window.size, [1] * rank, [1] * rank, "SAME")
    sizes = [
        (size - (0 if window.padding != "VALID" else span - 1) + stride - 1) // stride
        for size, span, stride in zip(x.dims[2:-1], window.spans, window.strides, strict=True)
    ]

    def convolved(call: LayerCall, x: Value, window: KernelGeometry, name: str) -> Value:
        kernel = window.kernel(call, name, x.dims[-1], 4 * filters)
        return window.from_operator_output(call, window.convolve(call, window.to_operator_input(call, x), kernel))

    def prepare(call: LayerCall, x: Value) -> Value:
        y = convolved(call, reshape(call, x, [x.dims[0] * x.dims[1], *x.dims[2:]]), window, "cell/kernel")
        y = call.tf.BiasAdd(y, call.weight("cell/bias", [4 * filters])) if use_bias else y
        return reshape(call, y, [*x.dims[:2], *y.dims[1:]])

    def step(call: LayerCall, prepared: Value, states: Sequence[Value]) -> list[Value]:
        total = call.tf.AddV2(prepared, convolved(call, states[0], state_window, "cell/recurrent_kernel"))
        return _lstm_states(call, total, states[1], activation, recurrent_activation)

    return Cell([(*sizes, filters)] * 2, prepare, step)


def _stacked_cell(call: LayerCall, x: Value) -> Cell:
    cells: list[Cell] = []
    for part in call.layer.parts.values():
        below = Value(x.dtype, cells[-1].state_shapes[cells[-1].output]) if cells else x
        cells.append(make_cell(call.inside(part), below))

    def step(call: LayerCall, prepared: Value, states: Sequence[Value]) -> list[Value]:
        new: list[Value] = []
        for cell in cells:
            given = cell.prepare(call, prepared) if new else prepared
            own = cell.step(call, given, states[len(new) : len(new) + len(cell.state_shapes)])
            prepared = own[cell.output]
            new += own
        return new

    shapes = [shape for cell in cells for shape in cell.state_shapes]
    return Cell(shapes, cells[0].prepare, step, len(shapes) - len(cells[-1].state_shapes) + cells[-1].output)


_CELLS: dict[str, Callable[..., Cell]] = {
    "GRUCell": gru_cell,
    "LSTMCell": lstm_cell,
    "SimpleRNNCell": simple_cell,
    "StackedRNNCells": _stacked_cell,
}


def make_cell(own: LayerCall, x: Value) -> Cell:
    """Build the cell of `own.layer`, for inputs with the type and shape of `x`."""
    with errors_of(own.layer):
        if own.layer.kind.build is not _one_step:
            raise not_understood("a cell of this class")
        cell: Cell = own.with_options(_CELLS[own.layer.class_name], own.layer.options, x)
    return cell._replace(step=lambda call, prepared, states: cell.step(own.in_subgraph(call.b), prepared, states))


@layer("StackedRNNCells", parts=listed_parts("cells"), ignores=["cells"])
@layer("GRUCell", "LSTMCell", "SimpleRNNCell", weights=with_bias(*CELL_WEIGHTS), ignores=CELL_TRAINING_OPTIONS)
def _one_step(call: LayerCall, inputs: Value, states: Any, **options: Any) -> list[Value]:
    """A cell that is called as a layer, as streaming models do."""
    cell = make_cell(call, inputs)
    new = cell.step(call, cell.prepare(call, inputs), tensors_in(states))
    return [new[cell.output], *new]
