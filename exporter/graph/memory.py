"""Keeps an evaluation within its memory, by working out the size of each result before it is computed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.inference import output_values
from tflite_exporter.operators.core.registry import Operator
from tflite_exporter.operators.support.shapes import broadcast_shape, same_shape
from tflite_exporter.schema.errors import ConverterError, TooLarge
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import static_size
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.limits import COPIES_OF_GIVEN, MAX_EVALUATED_BYTES, MAX_RANK

# An input this small may hold sizes or paddings, so its content is shown to the shape rule.
_MAX_PARAMETER_ELEMENTS = 2 * MAX_RANK


class MemoryBudget:
    """A model's weights and inputs raise the bound, so only what is out of proportion to them is refused."""

    def __init__(self) -> None:
        self.held = 0
        self._bound = MAX_EVALUATED_BYTES
        self._given: set[Value] = set()
        self._forecasts: dict[Node, tuple[list[Any], int]] = {}
        # A graph repeats its layers, and is evaluated many times. Copies share these.
        self._forms: dict[Node, tuple[object, ...]] = {}
        self._by_form: dict[tuple[object, ...], int] = {}

    def copy(self) -> MemoryBudget:
        other = MemoryBudget()
        other._bound, other._given = self._bound, set(self._given)
        other._forms, other._by_form = self._forms, self._by_form
        return other

    def note_given(self, value: Value, array: Any) -> None:
        if value not in self._given and isinstance(array, np.ndarray):
            self._given.add(value)
            self._bound += COPIES_OF_GIVEN * _stored_bytes(array)

    def check(self, operator: Operator, node: Node, inputs: Sequence[Any]) -> int:
        """Returns the bytes of the node's results, or 0 if they are not known.

        Without `inputs`, only what is held already is checked.
        """
        needed = self._forecast(operator, node, inputs) if inputs else 0
        # A kernel needs about as much again while it works.
        if self.held + 2 * needed > self._bound:
            raise TooLarge(self.held + 2 * needed)
        return needed

    def _forecast(self, operator: Operator, node: Node, arrays: Sequence[Any]) -> int:
        """In a loop, a node's result is worked out again only when the shapes of its inputs change."""
        shapes = [array.shape for array in arrays if isinstance(array, np.ndarray)]
        if len(shapes) < len(arrays):
            return 0
        known, needed = self._forecasts.get(node, (None, 0))
        if known != shapes:
            needed = self._first_forecast(operator, node, arrays)
            self._forecasts[node] = shapes, needed
        return needed

    def _first_forecast(self, operator: Operator, node: Node, arrays: Sequence[Array]) -> int:
        rule = operator.shape_rule and operator.shape_rule.function
        if rule is same_shape or rule is broadcast_shape:
            # These are most of the nodes, and this is many times quicker than their rules.
            count = arrays[0].size if rule is same_shape else _broadcast_size(arrays)
            return count * sum([value.dtype.itemsize for value in node.outputs])
        if node not in self._forms:
            self._forms[node] = (node.op, repr(node.attrs), *[value.dtype for value in node.outputs])
        key = (self._forms[node], *map(_outline, arrays))
        if key not in self._by_form:
            self._by_form[key] = _result_bytes(operator, node, arrays)
        return self._by_form[key]


def _broadcast_size(arrays: Sequence[Array]) -> int:
    try:
        return np.broadcast(*arrays).size
    except ValueError:
        # They do not fit together, or the result has more elements than NumPy can count. The kernel will say so.
        return 0


def _outline(array: Array) -> tuple[object, ...]:
    """All that a shape rule may need of an input."""
    return array.shape, _is_parameter(array) and (array.dtype.kind == "i" or not array.ndim) and array.tobytes()


def byte_count(result: Any) -> int:
    return result.nbytes if isinstance(result, np.ndarray) else 0


def _stored_bytes(array: Array) -> int:
    """A broadcast array stores less than it holds."""
    if all(array.strides):
        return array.nbytes
    return array.itemsize * math.prod(size for size, step in zip(array.shape, array.strides, strict=True) if step)


def _is_parameter(array: Array) -> bool:
    return array.size <= _MAX_PARAMETER_ELEMENTS and not array.dtype.hasobject


def _result_bytes(operator: Operator, node: Node, arrays: Sequence[Array]) -> int:
    inputs = [
        Value.of(Constant.of(array, value.dtype)) if _is_parameter(array) else Value(value.dtype, array.shape)
        for value, array in zip(node.inputs, arrays, strict=True)
    ]
    try:
        if operator.shape_rule or not operator.decomposition:
            results = output_values(operator, inputs, node.attrs, [value.dtype for value in node.outputs])
        else:
            step = Graph("", [Value(value.dtype, value.shape) for value in inputs])
            outputs = [Value(value.dtype, None) for value in node.outputs]
            step.outputs = step.append(Node(node.op, step.inputs, outputs, node.attrs, node.name)).outputs
            results = Builder(Graph()).inline(step, inputs)
    except ConverterError:
        # The inputs do not fit the node, which its kernel will say.
        return 0
    return sum((static_size(value.shape) or 0) * value.dtype.itemsize for value in results)
