"""RNN, GRU and LSTM. The inputs of all steps are multiplied at once, before the loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from tflite_exporter.operators.onnx.activations import ACTIVATIONS_BY_NAME, activate
from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.loops import repeat
from tflite_exporter.operators.onnx.quantization import dequantize, dynamic_quantize
from tflite_exporter.operators.onnx.table import MICROSOFT, Floats, Strings, choose, operator
from tflite_exporter.operators.onnx.tensor import Tensor, add_bias, full, stack, tf, where
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Size

Activation: TypeAlias = Callable[[Tensor], Tensor]
# One step. It takes the input times the input weights, and the states. It returns the next states, the output first.
Cell: TypeAlias = Callable[[Tensor, list[Tensor]], list[Tensor]]
# For each direction, whether it runs backward.
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_LSTM_ACTIVATIONS = ("Sigmoid", "Tanh", "Tanh")


class _Direction(NamedTuple):
    """What a cell needs of one direction of the layer."""

    number: int
    recurrent_weights: Tensor
    # None if there is no bias, or if it is already added to the input's products.
    recurrent_bias: Tensor | None
    activations: list[Activation]
    clip: Activation


def _unchanged(x: Tensor) -> Tensor:
    return x


def _dense(x: Tensor, weights: Tensor) -> Tensor:
    return tf.BatchMatMulV2(x, weights, adj_y=True)


def _activations(names: Strings, alphas: Floats, betas: Floats) -> list[Activation]:
    """Each function takes the next alpha and the next beta only if it has such a parameter."""
    sources = iter(alphas), iter(betas)
    functions: list[Activation] = []
    for name in names:
        _, defaults = choose("activation", name.lower(), ACTIVATIONS_BY_NAME)
        parameters = [next(source, None) for source in sources[: len(defaults)]]
        functions.append(partial(activate, name=name, parameters=parameters))
    return functions


def _recurrent_layer(
    make_cell: Callable[[_Direction], Cell],
    default_activations: Strings,
    operands: tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None],
    initial: Sequence[Tensor | None],
    separate_biases: bool = False,
    quantize_operand: Activation = _unchanged,
    *,
    direction: str = "forward",
    activations: Strings = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float | None = None,
    layout: int = 0,
    hidden_size: int | None = None,
) -> tuple[Tensor, ...]:
    """Loop a cell over time, in each direction. `initial` has the initial states.

    `separate_biases` keeps the recurrent bias apart from the input's. `quantize_operand` is applied to the input before
    it is multiplied by the weights.
    """
    x, weights, recurrent_weights, biases, lengths = operands
    backward = choose("direction", direction, _DIRECTIONS)
    x = x.transpose(1, 0, 2) if layout else x
    (steps, batch, _), units, per_direction = x.shape, recurrent_weights.shape[2], len(default_activations)
    functions = _activations(activations or default_activations * len(backward), activation_alpha, activation_beta)
    if (
        len(functions) < per_direction * len(backward)
        or hidden_size not in (None, units)
        or weights.shape[0] != len(backward)
    ):
        raise InvalidNode("its activations, hidden_size and direction do not fit its weights")
    limits = None if lengths is None or _covers_all(lengths, steps) else as_indices(lengths)[:, None]

    def in_order(sequence: Tensor, index: int) -> Tensor:
        return tf.ReverseV2(sequence, [0]) if backward[index] and steps != 1 else sequence

    def row(sequence: Tensor, number: Tensor) -> Tensor:
        return sequence.squeeze(0) if steps == 1 else sequence.take(number)

    def run(index: int) -> list[Tensor]:
        bias, recurrent_bias = biases.take(index).split(2) if biases else (None, None)
        if bias and recurrent_bias and not separate_biases:
            bias, recurrent_bias = bias + recurrent_bias, None
        products = add_bias(_dense(quantize_operand(in_order(x, index)), weights.take(index)), bias)
        cell = make_cell(
            _Direction(
                index,
                recurrent_weights.take(index),
                recurrent_bias,
                functions[index * per_direction : (index + 1) * per_direction],
                lambda gate: gate if clip is None else gate.clip(-clip, clip),
            )
        )

        masks = limits and in_order(tf.Range(0, steps, 1), index)[:, None, None] < limits

        def step(number: Tensor, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            following = cell(row(products, number), states)
            if masks is None:
                return following, following[:1]
            # Past the end of a sequence, the states stay and the output is zero.
            inside = row(masks, number)
            kept = [where(inside, new, old) for new, old in zip(following, states, strict=True)]
            return kept, [where(inside, following[0], 0)]

        starts = [
            state.slice(1 if layout else 0, index, index + 1).reshape(batch, units)
            if state
            else full([batch, units], 0, x.dtype)
            for state in initial
        ]
        states, (y,) = repeat(step, starts, steps)
        states = [where(limits > 0, state, 0) for state in states] if limits else states
        return [in_order(y.reshape(steps, batch, units), index), *states]

    outputs, *states = zip(*map(run, range(len(backward))), strict=True)
    y = stack(outputs, 1)
    return y.transpose(2, 0, 1, 3) if layout else y, *(stack(parts, 1 if layout else 0) for parts in states)


def _covers_all(lengths: Tensor, steps: Size) -> bool:
    """Whether every sequence is known to have all `steps`. Exporters often fill the lengths with that size."""
    value = lengths.known
    while (node := value.made_by("tf.Cast", "tf.BroadcastTo", "tf.Tile", "tf.Reshape")) and value.partial is None:
        value = node.inputs[0]
    known = value.known_elements() if value.dtype.is_integer else None
    return known is not None and all(length == steps for length in known)


@operator("RNN", forwards_to=_recurrent_layer)
def _rnn(
    x: Tensor, w: Tensor, r: Tensor, bias: Tensor | None, lengths: Tensor | None, h: Tensor | None, **attrs: Any
) -> tuple[Tensor, ...]:
    def make_cell(d: _Direction) -> Cell:
        return lambda products, states: [d.activations[0](d.clip(products + _dense(states[0], d.recurrent_weights)))]

    return _recurrent_layer(make_cell, ("Tanh",), (x, w, r, bias, lengths), [h], **attrs)


@operator("GRU", forwards_to=_recurrent_layer)
def _gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    h: Tensor | None,
    *,
    linear_before_reset: int = 0,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    def make_cell(d: _Direction) -> Cell:
        gate, activation = d.activations
        gate_columns = 2 * int(d.recurrent_weights.shape[1])
        gate_weights, new_weights = d.recurrent_weights[:gate_columns], d.recurrent_weights[gate_columns:]

        def cell(products: Tensor, states: list[Tensor]) -> list[Tensor]:
            (state,) = states
            if linear_before_reset:
                recurrent = add_bias(_dense(state, d.recurrent_weights), d.recurrent_bias)
                update, reset = gate(d.clip(products[:, :gate_columns] + recurrent[:, :gate_columns])).split(2)
                recurrent_part = reset * recurrent[:, gate_columns:]
            else:
                update, reset = gate(d.clip(products[:, :gate_columns] + _dense(state, gate_weights))).split(2)
                recurrent_part = _dense(reset * state, new_weights)
            new = activation(d.clip(products[:, gate_columns:] + recurrent_part))
            return [new + update * (state - new)]

        return cell

    return _recurrent_layer(
        make_cell, ("Sigmoid", "Tanh"), (x, w, r, bias, lengths), [h], bool(linear_before_reset), **attrs
    )


@operator("LSTM", forwards_to=_recurrent_layer)
def _lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    h: Tensor | None,
    c: Tensor | None,
    peepholes: Tensor | None,
    *,
    input_forget: int = 0,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    make_cell = partial(_lstm_cell, peepholes, input_forget, _unchanged)
    return _recurrent_layer(make_cell, _LSTM_ACTIVATIONS, (x, w, r, bias, lengths), [h, c], **attrs)


@operator("DynamicQuantizeLSTM", MICROSOFT, forwards_to=_recurrent_layer)
def _quantized_lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    h: Tensor | None,
    c: Tensor | None,
    peepholes: Tensor | None,
    w_scale: Tensor,
    w_zero: Tensor,
    r_scale: Tensor,
    r_zero: Tensor,
    *,
    input_forget: int = 0,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    def real(stored: Tensor, *parameters: Tensor) -> Tensor:
        scale, zero_point = (each.reshape(stored.shape[0], 1, -1) for each in parameters)
        return dequantize(stored, scale, zero_point).transpose(0, 2, 1)

    def quantize_operand(operand: Tensor) -> Tensor:
        return dequantize(*dynamic_quantize(operand))

    operands = x, real(w, w_scale, w_zero), real(r, r_scale, r_zero), bias, lengths
    make_cell = partial(_lstm_cell, peepholes, input_forget, quantize_operand)
    return _recurrent_layer(make_cell, _LSTM_ACTIVATIONS, operands, [h, c], quantize_operand=quantize_operand, **attrs)


def _lstm_cell(peepholes: Tensor | None, input_forget: int, quantize_operand: Activation, d: _Direction) -> Cell:
    gate, activation, output_activation = d.activations
    peep = peepholes.take(d.number).split(3) if peepholes else None

    def cell(products: Tensor, states: list[Tensor]) -> list[Tensor]:
        output, cell_state = states
        i, o, f, new = (products + _dense(quantize_operand(output), d.recurrent_weights)).split(4)
        i = gate(d.clip(i + peep[0] * cell_state if peep else i))
        f = 1 - i if input_forget else gate(d.clip(f + peep[2] * cell_state if peep else f))
        cell_state = f * cell_state + i * activation(d.clip(new))
        return [gate(d.clip(o + peep[1] * cell_state if peep else o)) * output_activation(cell_state), cell_state]

    return cell
