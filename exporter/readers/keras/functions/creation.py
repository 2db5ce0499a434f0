"""Functions that make tensors, change their type, or tell their shape."""

from __future__ import annotations

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    as_indices,
    axis_of,
)
from tflite_exporter.readers.keras.promotion import alike, data_type
from tflite_exporter.readers.keras.signatures import function
from tflite_exporter.readers.keras.values import Axes, Exact, Operand, TypeName, listed
from tflite_exporter.schema.ir.dims import Size
from tflite_exporter.schema.ir.graph import Value


@function("tf.cast K.cast ops.cast", "K.cast_to_floatx(x, dtype='float32')", passes_input=True)
def cast(call: LayerCall, x: Exact, dtype: TypeName) -> Value:
    target = data_type(dtype)
    x = call.tensor(x)
    return x if x.dtype is target else call.b.cast(x if target.is_integer else call.float32_form(x), target)


@function("tf.convert_to_tensor(value, dtype)", "ops.convert_to_tensor ops.array(x, dtype)", passes_input=True)
def _convert(call: LayerCall, x: Exact, dtype: TypeName | None = None) -> Value:
    return call.tensor(x, None if dtype is None else data_type(dtype))


@function("tf.constant", "K.constant(value, dtype='float32', shape)")
def _constant(call: LayerCall, value: Operand, dtype: TypeName | None = None, shape: Axes | None = None) -> Value:
    x = _convert(call, value, dtype)
    if shape is None:
        return x
    return call.tf.Reshape(x, listed(shape)) if x.rank else call.tf.Fill(listed(shape), x)


@function("tf.identity tf.stop_gradient(input)", "K.identity K.stop_gradient ops.copy ops.stop_gradient")
def _identity(call: LayerCall, x: Value) -> Value:
    return x


@function("tf.shape(input, out_type)", "K.shape(x)")
def _shape(call: LayerCall, x: Value, out_type: TypeName = "int32") -> Value:
    return call.tf.Shape(x, out_type=data_type(out_type))


@function("tf.size(input, out_type)", "ops.size(x)")
def _size(call: LayerCall, x: Value, out_type: TypeName = "int32") -> Value:
    return call.tf.Size(x, out_type=data_type(out_type))


@function("K.int_shape ops.shape")
def _sizes(call: LayerCall, x: Value) -> tuple[Size, ...]:
    return tuple(x.dims)


@function("K.ndim ops.ndim")
def _rank(call: LayerCall, x: Value) -> int:
    return x.rank


@function("K.dtype ops.dtype")
def _type_name(call: LayerCall, x: Exact) -> str:
    return call.tensor(x).dtype.name


@function("K.epsilon keras.config.epsilon")
def _epsilon(call: LayerCall) -> float:
    return 1e-7


@function("K.floatx keras.config.floatx")
def _float_type(call: LayerCall) -> str:
    return "float32"


@function("tf.fill")
def _fill(call: LayerCall, dims: Operand, value: Value) -> Value:
    return call.tf.Fill(dims if isinstance(dims, Value) else listed(dims), value)


def _register_filled(name: str, number: int) -> None:
    @function(f"tf.{name} K.{name} ops.{name}")
    def filled(call: LayerCall, shape: Operand, dtype: TypeName = "float32") -> Value:
        return _fill(call, shape, call.tensor(number, data_type(dtype)))

    @function(f"tf.{name}_like(input, dtype, optimize=True)", f"K.{name}_like ops.{name}_like")
    def filled_like(call: LayerCall, x: Value, dtype: TypeName | None = None) -> Value:
        return call.b.cast(call.b.op(f"{name.title()}Like", x)[0], data_type(dtype or x.dtype))


_register_filled("zeros", 0)
_register_filled("ones", 1)


@function("tf.range", "K.arange(start, stop, step, dtype='int32')", "ops.arange(start, stop, step, dtype)")
def _range(
    call: LayerCall, start: Operand, limit: Operand | None = None, delta: Operand = 1, dtype: TypeName | None = None
) -> Value:
    bounds = alike(call, [0, start, delta] if limit is None else [start, limit, delta])
    y = call.tf.Range(*bounds)
    return call.b.cast(y, data_type(dtype or y.dtype))


@function("tf.one_hot", "K.one_hot(indices, num_classes)")
def _one_hot(
    call: LayerCall,
    indices: Value,
    depth: Operand,
    on_value: Operand | None = None,
    off_value: Operand | None = None,
    axis: int = -1,
    dtype: TypeName | None = None,
) -> Value:
    given = [value for value in (on_value, off_value) if value is not None]
    result_type = data_type(dtype) if dtype else alike(call, given or [1.0])[0].dtype
    on = call.tensor(1 if on_value is None else on_value, result_type)
    off = call.tensor(0 if off_value is None else off_value, result_type)
    return call.tf.OneHot(as_indices(call, indices), depth, on, off, axis=axis)


@function("ops.one_hot")
def _keras_one_hot(call: LayerCall, x: Value, num_classes: int, axis: int = -1, dtype: TypeName = "float32") -> Value:
    return _one_hot(call, x, num_classes, axis=axis_of(axis, x.rank + 1), dtype=dtype)
