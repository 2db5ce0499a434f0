"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_exporter.operators.onnx.loops import branch, repeat
from tflite_exporter.operators.onnx.table import Body, Ints, Item, operator, refuse
from tflite_exporter.operators.onnx.tensor import Tensor, stack, tensor, tf
from tflite_exporter.operators.support.movement import MAX_INT32
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.dtypes import BOOL, INT32, INT64

_MAX_UNROLLED = 1024


def tensors(items: Sequence[Item]) -> list[Tensor]:
    """The items, which must all be tensors."""
    found = [item for item in items if isinstance(item, Tensor)]
    if len(found) != len(items):
        raise Unsupported("a sequence or an optional passes through a branch or a loop that is decided at run time")
    return found


@operator("If", keeps_types=True)
def _if(condition: Tensor, *, then_branch: Body, else_branch: Body) -> tuple[Item, ...]:
    if condition.is_constant:
        # The other branch need not fit the shapes.
        return tuple((then_branch if condition.item() else else_branch).run())
    return tuple(branch(condition.reshape(), lambda: tensors(then_branch.run()), lambda: tensors(else_branch.run())))


def only_when(holds: Tensor, x: Tensor) -> Tensor:
    """Return `x`, but fail at run time unless the condition holds.

    The result has a size that is known only at run time. The runtime prepares both branches of an IF, but stops
    preparing at such a tensor. So the nodes that follow need not be valid for the input sizes at which an enclosing
    branch is not taken.
    """
    # The index is out of range if the condition is false.
    zero = tensor([0]).take((~holds.reshape()).cast(INT32))
    unknown = [axis for axis, size in enumerate(x.known.shape or ()) if isinstance(size, Dim)]
    return x.slice(unknown[0], zero, None) if unknown else x


@operator("Loop", keeps_types=True)
def _loop(limit: Tensor | None, condition: Tensor | None, *carried: Item, body: Body) -> tuple[Item, ...]:
    first = condition or tensor(True, BOOL)
    if limit and not all(isinstance(item, Tensor) for item in carried):
        return _unrolled(limit.item(), first, list(carried), body)
    count = limit and limit.reshape().clip(0, MAX_INT32).cast(INT32)
    stays_true = first.known.is_all(True)

    def step(number: Tensor, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        nonlocal stays_true
        # The body runs only while the condition holds.
        flag = tensor(np.ones(tuple(map(int, first.shape)), bool))
        more, *results = tensors(body.run(number.cast(INT64), flag, *states[len(states) - len(carried) :]))
        stays_true = stays_true and more.known.is_all(True)
        return [more.reshape()] * (len(states) - len(carried)) + results[: len(carried)], results[len(carried) :]

    if count and stays_true:
        # Knowing the number of rows beforehand is faster. If the body may stop early, these nodes stay unused.
        states, rows = repeat(step, tensors(carried), count.lengths()[0])
        if stays_true:
            return (*states, *rows)
    states, rows = repeat(step, [first.reshape(), *tensors(carried)], count, until_false=True)
    return (*states[1:], *rows)


def _unrolled(count: int, condition: Tensor, carried: list[Item], body: Body) -> tuple[Item, ...]:
    """Unroll a loop that carries a sequence, because a sequence exists only during conversion, as a Python list."""
    rows = []
    for number in range(count):
        if not condition.item():
            break
        if number == _MAX_UNROLLED:
            raise Unsupported(f"it carries a sequence through more than {_MAX_UNROLLED} iterations")
        more, *results = body.run(tensor(number, INT64), condition, *carried)
        (condition,), carried = tensors([more]), results[: len(carried)]
        rows.append(tensors(results[len(carried) :]))
    return (*carried, *map(stack, zip(*rows, strict=True)))


@operator("Scan", keeps_types=True)
def _scan(
    *inputs: Tensor | None,
    body: Body,
    num_scan_inputs: int,
    directions: Ints = (),
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
    opset: int,
) -> tuple[Tensor, ...]:
    given = tensors(inputs[1:] if opset < 9 else inputs)
    if not 0 < num_scan_inputs <= len(given):
        raise InvalidNode(f"it cannot scan {num_scan_inputs} of {len(given)} inputs")
    count = len(given) - num_scan_inputs

    def scan(operands: list[Tensor]) -> list[Tensor]:
        axes, backward = scan_input_axes or [0] * num_scan_inputs, directions or scan_input_directions
        sources = [x.move_axis(axis, 0) for x, axis in zip(operands[count:], axes, strict=True)]
        sources = [tf.ReverseV2(x, [0]) if backward and backward[index] else x for index, x in enumerate(sources)]

        def step(number: Tensor, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            results = tensors(body.run(*states, *(x.take(number) for x in sources)))
            return results[:count], results[count:]

        states, outputs = repeat(step, operands[:count], sources[0].shape[0])
        for index, y in enumerate(outputs):
            y = tf.ReverseV2(y, [0]) if scan_output_directions and scan_output_directions[index] else y
            states.append(y.move_axis(0, scan_output_axes[index]) if scan_output_axes else y)
        return states

    if opset >= 9:
        return tuple(scan(given))
    # In opset 8, everything has a batch axis first.
    refuse(sequence_lens=inputs[0])
    return tuple(repeat(lambda number, _: ([], scan([x.take(number) for x in given])), [], given[0].shape[0])[1])
