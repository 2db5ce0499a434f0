"""LiteRT's memory planner lets some builtins overwrite their input, and can overlook another reader of its buffer.

A reshape shares the buffer of its input, and so may a builtin that works in place. The planner counts the readers of
the operand and of the buffer's first owner, but not those of the tensors between them. Such an operand is copied.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.support.movement import MAX_SLICE_RANK
from tflite_exporter.schema.ir.dims import Dim, may_equal, product
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

# The builtins that LiteRT runs in place, and how many of their first inputs it may take for that.
_IN_PLACE = {"tfl.ADD": 2, "tfl.SUB": 2, "tfl.MUL": 2, "tfl.DIV": 2, "tfl.SOFTMAX": 1, "tfl.DYNAMIC_UPDATE_SLICE": 1}
# It overwrites nothing that is this small.
_SCALAR_BYTES = 4


def protect_shared_buffers(model: Model) -> None:
    for graph in model.graphs():
        b = Lowerer(graph)
        for node in graph:
            for index, operand in enumerate(node.inputs[: _IN_PLACE.get(node.op, 0)]):
                if _has_hidden_reader(operand) and _may_be_overwritten(operand, node):
                    b.move_before(node)
                    node.set_input(index, _copy(b, operand))


def _viewed(value: Value) -> Value | None:
    """The tensor whose bytes `value` shares, unchanged."""
    node = value.producer
    return node.inputs[0] if node and (traits(node).reshapes or node.op == "tfl.BITCAST") else None


def _has_hidden_reader(operand: Value) -> bool:
    value = _viewed(operand)
    while value is not None:
        if len(value.uses) > 1 and (_viewed(value) or value.made_by(*_IN_PLACE)):
            return True
        value = _viewed(value)
    return False


def _may_be_overwritten(operand: Value, node: Node) -> bool:
    if len(operand.uses) > 1 or operand.shape is None or node.output.shape is None:
        return len(operand.uses) == 1
    size = product(operand.shape)
    is_scalar = not isinstance(size, Dim) and size * operand.dtype.itemsize <= _SCALAR_BYTES
    return may_equal(size, product(node.output.shape)) and not is_scalar


def _copy(b: Lowerer, value: Value) -> Value:
    """Delegates take a slice of floats, and CAST takes every other type and rank."""
    if value.dtype is FLOAT32 and 0 < len(value.shape or ()) <= MAX_SLICE_RANK:
        sizes = [-1 if isinstance(size, Dim) else size for size in value.dims]
        return b.builtin("SLICE", value, [0] * value.rank, sizes, like=value)
    return b.builtin("CAST", value, like=value)
