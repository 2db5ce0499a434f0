"""Builds TensorFlow's If and While from Python functions on tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from tflite_exporter.operators.onnx.tensor import Length, Tensor, op, stack, tensor, tf
from tflite_exporter.operators.onnx.tracing import Trace, current_trace
from tflite_exporter.operators.support.movement import MAX_INT32
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size
from tflite_exporter.schema.ir.dtypes import INT32, VARIANT
from tflite_exporter.schema.ir.graph import TensorType

# A loop's body. It takes the iteration number and the states, and returns the next states and a row of each output.
Step: TypeAlias = Callable[[Tensor, list[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor]]]


def branch(condition: Tensor, *bodies: Callable[[], Sequence[Tensor]]) -> list[Tensor]:
    """The results of the first function if the condition holds, and else those of the second."""
    traces = [current_trace().child(name, []) for name in ("then", "else")]
    for trace, body in zip(traces, bodies, strict=True):
        with trace:
            trace.builder.graph.outputs = [trace.local(result) for result in body()]
    captured = list(dict.fromkeys(value for trace in traces for value in trace.captures))
    for trace in traces:
        trace.builder.graph.inputs = [trace.capture(value) for value in captured]
    yes, no = (trace.builder.graph for trace in traces)
    return op("If", condition, *captured, Tout=[value.dtype for value in yes.outputs], then_branch=yes, else_branch=no)


def repeat(
    step: Step, states: Sequence[Tensor], count: Length | None, until_false: bool = False
) -> tuple[list[Tensor], list[Tensor]]:
    """Build a loop that runs `step` `count` times. Returns the last states, and the stacked rows of each output.

    With `until_false`, the loop also stops as soon as the first state is false.
    """
    if count == 1 and not until_false:
        last, rows = step(tensor(0), list(states))
        return list(last), [stack([row]) for row in rows]
    body, following, rows = _trace_body(step, states)
    graph, own = body.builder.graph, 1 + len(states)
    counted = count is not None and not until_false
    lists = [TensorType(VARIANT, ()).new() for _ in rows]
    with body:
        number = Tensor(graph.inputs[0])
        written = [
            tf.TensorListSetItem(items, number, row) if counted else tf.TensorListPushBack(items, row)
            for items, row in zip(lists, rows, strict=True)
        ]
        results = [body.local(result) for result in (number + 1, *following, *written)]
    limit = TensorType(INT32, ()).new()
    graph.outputs = [*results, limit, *graph.inputs[own:]]
    graph.inputs[own:own] = [*lists, limit]

    test = current_trace().builder.child(f"{graph.name}/cond", [value.type for value in graph.inputs])
    more = test.tf.Less(test.graph.inputs[0], test.graph.inputs[own + len(lists)])
    test.graph.outputs = [test.tf.LogicalAnd(more, test.graph.inputs[1]) if until_false else more]

    total = tensor(MAX_INT32 if count is None else count)
    shapes = [_element_shape(row) for row in rows]
    empty = [
        (tf.TensorListReserve if counted else tf.EmptyTensorList)(
            shape, total if counted else -1, element_dtype=row.dtype
        )
        for shape, row in zip(shapes, rows, strict=True)
    ]
    ends = op("While", tensor(0), *states, *empty, total, *body.captures, cond=test.graph, body=graph)
    filled = zip(ends[own:], shapes, rows, strict=False)
    return ends[1:own], [tf.TensorListStack(items, shape, element_dtype=row.dtype) for items, shape, row in filled]


def _trace_body(step: Step, states: Sequence[Tensor]) -> tuple[Trace, Sequence[Tensor], Sequence[Tensor]]:
    """Trace the body until the states' shapes hold in every iteration, because decompositions rely on them."""
    types = [state.known.type for state in states]
    generic_sizes: set[Size] = set()
    while True:
        with current_trace().child("body", [TensorType(INT32, ()), *types]) as body:
            number, *given = map(Tensor, body.builder.graph.inputs)
            following, rows = step(number, given)
        if [state.dtype for state in following] != [state.dtype for state in states]:
            raise InvalidNode("its body changes the number or the types of the variables that it carries")
        settled = [
            old._replace(shape=_widened(old.shape, new.known.shape, generic_sizes))
            for old, new in zip(types, following, strict=True)
        ]
        if settled == types:
            return body, following, rows
        types = settled


def _widened(assumed: Shape | None, following: Shape | None, generic_sizes: set[Size]) -> Shape | None:
    """A shape that covers both, with a new `Dim` where they differ. `generic_sizes` collects those `Dim`s."""
    if assumed is None or following is None or len(assumed) != len(following):
        return None
    shape = tuple(
        old if old == new or old in generic_sizes else Dim() for old, new in zip(assumed, following, strict=True)
    )
    generic_sizes.update(new for old, new in zip(assumed, shape, strict=True) if new != old)
    return shape


def _element_shape(row: Tensor) -> Tensor:
    shape = row.known.shape
    return tensor(-1 if shape is None else [-1 if isinstance(size, Dim) else size for size in shape], INT32)
