"""Resource variables. passes/control_flow/resources.py decides which of them are constants."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, run_kernel_of, shape_rule
from tflite_exporter.operators.tf.state.resources import (
    ROW_SCALINGS,
    VARIABLE_UPDATES,
    Handle,
    Resource,
    State,
    handle_of,
)
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Shape, is_static, shape_text
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import TensorType, Value
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

_ANY_SHAPE = ShapeAttr(None)

declare(
    Builtin("VAR_HANDLE", "VarHandleOptions"),
    Builtin("READ_VARIABLE", stateful=True),
    Builtin("ASSIGN_VARIABLE", effect=True),
    Builtin("CALL_ONCE", "CallOnceOptions", effect=True),
)


@kernel("VarHandleOp")
def _name(*, shared_name: str) -> str:
    return shared_name


@decomposition("VarHandleOp")
def _constant_handle(b: Builder, *, shared_name: str, dtype: DType, shape: ShapeAttr = _ANY_SHAPE) -> Value:
    return b.constant(Handle(Resource(shared_name, dtype, shape)))


def _lower_handle(b: Lowerer, handle: Value) -> Value:
    resource = handle_of(handle).resource
    if resource.dtype.numpy.hasobject:
        raise Unsupported(f"{resource} changes, and the runtime cannot keep a {resource.dtype} between calls")
    return b.builtin("VAR_HANDLE", like=TensorType(dtypes.RESOURCE, ()), container="", shared_name=resource.name)


def _stored_type(resource: Resource) -> DType:
    """The variable's type in the file.

    XNNPACK takes over float variables, and never resizes them. So those whose shape may change are stored as int32.
    """
    return (
        dtypes.INT32 if resource.dtype is dtypes.FLOAT32 and not is_static(resource.shape.fresh()) else resource.dtype
    )


@kernel("ReadVariableOp")
def read_variable(handle: Any, *, state: State) -> Array:
    if ("variable", str(handle)) not in state:
        raise InvalidNode(f"variable {str(handle)!r} is read before it has a value")
    value: Array = state["variable", str(handle)]
    return value


@shape_rule("ReadVariableOp")
def _variable_shape(handle: Value) -> Shape | None:
    found = handle_of(handle)
    return found.content[0].shape if found.content else found.resource.shape.fresh()


@decomposition("ReadVariableOp")
def _read_constant(b: Builder, handle: Value, *, dtype: DType) -> Value | None:
    found = handle_of(handle)
    if found.resource.key_dtype or found.resource.dtype is not dtype:
        raise InvalidNode(f"it reads {found.resource} as a variable of {dtype}, which it is not")
    if not found.content:
        return None
    value = b.constant(found.content[0])
    value.name = value.name or found.resource.name
    return value


@lowering("ReadVariableOp")
def _lower_read(b: Lowerer, handle: Value) -> Value:
    dtype, shape, _ = b.expected[0].type
    variable, stored = _lower_handle(b, handle), _stored_type(handle_of(handle).resource)
    if is_static(shape):
        return b.builtin("READ_VARIABLE", variable)
    # The kernel resizes only an output that has no dimensions in the file.
    content = b.builtin("READ_VARIABLE", variable, like=TensorType(stored, None))
    if stored is not dtype:
        return b.builtin("BITCAST", content)
    if shape is None:
        return content
    sizes = b.builtin("SHAPE", content, like=TensorType(dtypes.INT32, (len(shape),)), out_type=dtypes.INT32)
    return b.builtin("RESHAPE", content, sizes)


def current_value(b: Builder, handle: Value) -> Value:
    return b.tf.ReadVariableOp(handle, dtype=handle_of(handle).resource.dtype)


@kernel("AssignVariableOp", effect=True)
def assign_variable(handle: Any, value: Array, *, state: State) -> None:
    state["variable", str(handle)] = value


@lowering("AssignVariableOp")
def _lower_assign(b: Lowerer, handle: Value, value: Value) -> list[Value]:
    resource = handle_of(handle).resource
    if not resource.admits(value.shape):
        raise Unsupported(f"it changes the shape of {resource} from {shape_text(resource.shape.fresh())}")
    if _stored_type(resource) is not resource.dtype:
        value = b.tf.Bitcast(value, type=_stored_type(resource))
    return b.builtin_outputs("ASSIGN_VARIABLE", _lower_handle(b, handle), value, like=[])


@kernel("VarIsInitializedOp")
def _is_initialized(handle: Any, *, state: State) -> bool:
    return ("variable", str(handle)) in state


@decomposition("VarIsInitializedOp")
def _always_initialized(b: Builder, handle: Value) -> Value:
    # A variable that has no start value is refused.
    return b.constant(True)


@kernel("VariableShape")
def _shape(handle: Any, *, state: State) -> Array:
    return np.array(read_variable(handle, state=state).shape, np.int64)


@decomposition("VariableShape")
def _shape_of_content(b: Builder, handle: Value, *, out_type: DType = dtypes.INT32) -> Value:
    return b.tf.Shape(current_value(b, handle), out_type=out_type)


@kernel("ResourceGather")
def _gather(handle: Any, indices: Array, *, state: State, batch_dims: int = 0) -> Any:
    axis = np.array(batch_dims + indices.ndim * (batch_dims < 0))
    return run_kernel_of("GatherV2", {"batch_dims": batch_dims}, read_variable(handle, state=state), indices, axis)


@decomposition("ResourceGather")
def _gather_from_content(b: Builder, handle: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    axis = batch_dims if batch_dims >= 0 else batch_dims + indices.rank
    return b.tf.GatherV2(current_value(b, handle), indices, axis, batch_dims=axis)


@kernel("ResourceGatherNd")
def _gather_nd(handle: Any, indices: Array, *, state: State) -> Any:
    return run_kernel_of("GatherNd", {}, read_variable(handle, state=state), indices)


@decomposition("ResourceGatherNd")
def _gather_nd_from_content(b: Builder, handle: Value, indices: Value) -> Value:
    return b.tf.GatherNd(current_value(b, handle), indices)


def _for_each_row(b: Builder, old: Value, rows: Value, updates: Value) -> Value:
    if updates.shape != ():
        return updates
    return b.tf.BroadcastTo(updates, b.value([*rows.dims, *old.dims[1:]], dtypes.INT32))


def _register_update(op: str, pure: str) -> None:
    # These index the first axis alone, and may give one number for all rows.
    by_rows = op.startswith("ResourceScatter") and "Nd" not in op

    @kernel(op, effect=True)
    def update(handle: Any, *operands: Array, state: State, **attrs: Any) -> None:
        old = read_variable(handle, state=state)
        if by_rows:
            rows, updates = operands
            operands = (rows[..., None], np.broadcast_to(updates, rows.shape + old.shape[1:]))
        new = np.asarray(run_kernel_of(pure, attrs, old, *operands), old.dtype)
        if new.shape != old.shape:
            raise InvalidNode(f"an update of shape {shape_text(new.shape)} does not fit {shape_text(old.shape)}")
        assign_variable(handle, new, state=state)

    @decomposition(op)
    def read_and_assign(b: Builder, handle: Value, *operands: Value, **attrs: Any) -> list[Value]:
        old = current_value(b, handle)
        if by_rows:
            rows, updates = operands
            operands = (b.tf.ExpandDims(rows, -1), _for_each_row(b, old, rows, updates))
        masks = {name: attr for name, attr in attrs.items() if name.endswith("_mask")}
        return b.op("AssignVariableOp", handle, b.op(pure, old, *operands, **masks)[0])


def _register_scaling(op: str, pure: str) -> None:
    @kernel(op, effect=True)
    def scale(handle: Any, rows: Array, factors: Array, *, state: State) -> None:
        new = read_variable(handle, state=state).copy()
        if np.any((rows < 0) | (rows >= len(new))):
            raise InvalidNode(f"an index is outside the {len(new)} rows of the variable")
        factors = np.broadcast_to(factors, rows.shape + new.shape[1:])
        for at in np.ndindex(rows.shape):
            new[rows[at]] = run_kernel_of(pure, {}, new[rows[at]], factors[at])
        assign_variable(handle, new, state=state)

    @decomposition(op)
    def scale_by_products(b: Builder, handle: Value, rows: Value, factors: Value) -> list[Value]:
        old = current_value(b, handle)
        products = b.tf.UnsortedSegmentProd(_for_each_row(b, old, rows, factors), rows, old.dims[0])
        return b.op("AssignVariableOp", handle, b.op(pure, old, products)[0])


for _op, _pure in VARIABLE_UPDATES.items():
    _register_update(_op, _pure)
for _op, _pure in ROW_SCALINGS.items():
    _register_scaling(_op, _pure)
