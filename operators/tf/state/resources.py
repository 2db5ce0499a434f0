"""Handles of variables and tables. A builder turns each into a constant, so none crosses into a subgraph."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Shape, may_equal
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

# What the evaluator keeps of variables and tables from call to call.
State = dict[Any, Any]

_SCATTERS = ("Update", "Add", "Sub", "Min", "Max")
# Each operator that changes a variable, and the pure one that computes the new value from the old.
VARIABLE_UPDATES = {
    "AssignAddVariableOp": "AddV2",
    "AssignSubVariableOp": "Sub",
    "ResourceStridedSliceAssign": "TensorStridedSliceUpdate",
    **{f"ResourceScatter{form}{how}": f"TensorScatter{how}" for form in ("", "Nd") for how in _SCATTERS},
}
# These multiply or divide some rows. They have no pure equivalent.
ROW_SCALINGS = {"ResourceScatterMul": "Mul", "ResourceScatterDiv": "Div"}


class Resource(NamedTuple):
    """A variable, or a table if it has a `key_dtype`."""

    name: str
    dtype: DType
    shape: ShapeAttr = ShapeAttr(None)
    key_dtype: DType | None = None
    # A table that is filled once, and ignores later attempts.
    write_once: bool = False

    def admits(self, shape: Shape | None) -> bool:
        """Whether a tensor of this shape may be assigned to the variable."""
        ours = self.shape.fresh()
        return ours is None or shape is None or (len(ours) == len(shape) and all(map(may_equal, ours, shape)))

    def __str__(self) -> str:
        return f"{'table' if self.key_dtype else 'variable'} {self.name!r}"


class Handle(Constant):
    """`content` is a variable's value, or a table's keys and values, if they never change."""

    __slots__ = ("content", "resource")

    def __init__(self, resource: Resource, content: tuple[Constant, ...] = ()) -> None:
        super().__init__(dtypes.RESOURCE, (), lambda: np.array(resource.name, object))
        self.resource = resource
        self.content = content


def handle_of(value: Value) -> Handle:
    if not isinstance(value.constant, Handle):
        raise Unsupported("its variable or table is chosen at run time, or is of a kind that TFLite lacks")
    return value.constant
