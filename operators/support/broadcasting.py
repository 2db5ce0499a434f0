"""What the elementwise families share: broadcasting past the kernels' rank limits, and computing in float32."""

from __future__ import annotations

from collections.abc import Callable

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.support.axes import broadcast_runs, merged, with_rank
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32
from tflite_exporter.schema.ir.graph import TensorType, Value

MAX_BROADCAST_RANK = 8


def broadcasting(b: Lowerer, name: str, *inputs: Value, portable_rank: int = 4) -> Value:
    """Build a builtin that broadcasts. Older runtimes stop at `portable_rank`, so axes merge to stay within it."""
    dtype, shape, _ = b.expected[0].type
    if shape is None or len(shape) <= portable_rank or any(value.shape is None for value in inputs):
        return b.builtin(name, *inputs)
    shapes, runs = [with_rank(x, len(shape)) for x in inputs], broadcast_runs(inputs, shape)
    if len(shape) <= MAX_BROADCAST_RANK and (len(runs) > portable_rank or all(own == shape for own in shapes)):
        # Older runtimes take any rank if the inputs already have the same shape.
        stretch = is_static(shape)
        return b.builtin(name, *(b.tf.BroadcastTo(x, shape) if stretch and x.shape != shape else x for x in inputs))
    sizes = [merged(own, runs) for own in shapes]
    flat = [x if with_rank(x, len(runs)) == own else b.tf.Reshape(x, own) for x, own in zip(inputs, sizes, strict=True)]
    return b.tf.Reshape(b.builtin(name, *flat, like=TensorType(dtype, merged(shape, runs))), shape)


def in_float32(b: Lowerer, formula: Callable[..., Value], *inputs: Value) -> Value:
    """Build a formula of several steps, whose constants and inner results need the range of float32."""
    if inputs[0].dtype not in (FLOAT32, FLOAT16, BFLOAT16):
        raise Unsupported(f"no builtin computes this in {inputs[0].dtype}")
    return b.cast(formula(b, *(b.cast(value, FLOAT32) for value in inputs)), b.expected[0].dtype)


def same_shapes(b: Lowerer, x: Value, y: Value) -> tuple[Value, Value]:
    """Both inputs with the shape of the result, for a builtin that does not broadcast."""
    shape = b.expected[0].shape

    def stretched(value: Value) -> Value:
        if x is y or (shape is not None and value.shape == shape):
            return value
        if is_static(shape):
            return b.tf.BroadcastTo(value, shape)
        if value.shape == ():
            return b.tf.Fill(b.tf.Shape(y if value is x else x), value)
        return b.tf.BroadcastTo(value, b.tf.BroadcastArgs(b.tf.Shape(x), b.tf.Shape(y)))

    return (x if y.shape == () else stretched(x)), (y if x.shape == () else stretched(y))
