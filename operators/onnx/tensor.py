"""Tensors with NumPy's arithmetic, which builds TensorFlow operators in the current trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tflite_exporter.operators.onnx.tracing import Trace, current_trace
from tflite_exporter.operators.support.movement import MAX_INT32
from tflite_exporter.operators.support.shapes import elements, normal_axis
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, product
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array, DType
from tflite_exporter.schema.ir.graph import Value

# A size, or a scalar that holds one.
Length: TypeAlias = "int | Dim | Tensor"


class Dequantized(NamedTuple):
    """What dequantizing an integer tensor with this scale and zero point gives."""

    real: Tensor
    scale: float
    zero_point: int


def _binary(name: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def build(x: Tensor, other: Any) -> Tensor:
        y = tensor(other, x.dtype)
        return (op(name, y, x) if reflected else op(name, x, y))[0]

    return build


class Tensor:
    # This makes NumPy defer `array * tensor` to the tensor's `__rmul__`.
    __array_ufunc__ = None
    # Python would otherwise iterate by indexing, which has no end where a size is unknown.
    __iter__ = None
    # The float32 tensor that this one was cast from only to have the type that ONNX gives it.
    in_float32: Tensor | None = None
    # Set on the result of QuantizeLinear, so that a matching DequantizeLinear can skip the integers.
    dequantized: Dequantized | None = None

    def __init__(self, value: Value) -> None:
        self.trace, self.value = current_trace(), value

    @property
    def known(self) -> Value:
        """The value as folding and shape inference see it."""
        return self.trace.builder.inferred(self.value)

    @property
    def guessed(self) -> bool:
        """Whether its type is only a guess, because it depends on a node that was not translated."""
        return self.value in self.trace.guessed

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def shape(self) -> Shape:
        return self.known.dims

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return product(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.known.constant is not None

    @property
    def array(self) -> Array:
        if not self.is_constant:
            raise Unsupported(f"{self.value.name!r} must be a constant; if it is an input, --set gives it a value")
        return self.known.array

    def ints(self) -> list[int]:
        return [int(item) for item in self.array.flat]

    def item(self) -> Any:
        return self.array.item()

    def lengths(self) -> list[Length]:
        """The elements of a small integer tensor: numbers or `Dim`s where they are known, else int32 scalar tensors."""
        if not self.dtype.is_integer:
            raise InvalidNode(f"{self.value.name!r} is {self.dtype}, but must hold integers")
        known = elements(self.known)
        unknown = [isinstance(size, Dim) and size.opaque for size in known]
        if not any(unknown):
            return list(known)
        # Exporters write the largest int64 for "to the end".
        flat = (self if self.dtype is INT32 else self.clip(-MAX_INT32, MAX_INT32).cast(INT32)).reshape(-1)
        return [flat[index] if unknown[index] else size for index, size in enumerate(known)]

    def axis(self, axis: int) -> int:
        return normal_axis(axis, self.rank)

    def cast(self, dtype: DType) -> Tensor:
        return self if dtype is self.dtype else tf.Cast(self, DstT=dtype)

    def reshape(self, *sizes: Length) -> Tensor:
        return self if sizes == self.known.shape else tf.Reshape(self, sizes)

    def transpose(self, *order: int) -> Tensor:
        return self if order == tuple(range(self.rank)) else tf.Transpose(self, order)

    def move_axis(self, source: int, destination: int) -> Tensor:
        order = [axis for axis in range(self.rank) if axis != self.axis(source)]
        order.insert(self.axis(destination), self.axis(source))
        return self.transpose(*order)

    def unsqueeze(self, axis: int) -> Tensor:
        return tf.ExpandDims(self, axis)

    def squeeze(self, axis: int) -> Tensor:
        return tf.Squeeze(self, squeeze_dims=[self.axis(axis)])

    def along(self, axis: int, rank: int) -> Tensor:
        """A vector, shaped to broadcast along this axis of a tensor of that rank."""
        return self.reshape(self.size, *[1] * (rank - 1 - normal_axis(axis, rank)))

    def slice(self, axis: int, start: Length | None, stop: Length | None, step: int = 1) -> Tensor:
        return self[(*[slice(None)] * self.axis(axis), slice(start, stop, step))]

    def take(self, indices: Any, axis: int = 0) -> Tensor:
        return tf.GatherV2(self, indices, self.axis(axis))

    def split(self, count: int, axis: int = -1) -> list[Tensor]:
        return op("Split", self.axis(axis), self, num_split=count)

    def pad(self, pairs: Sequence[Sequence[Length]], fill: Any = 0) -> Tensor:
        """Pad the last `len(pairs)` axes."""
        if all(amount == 0 for pair in pairs for amount in pair):
            return self
        return tf.PadV2(self, [*[(0, 0)] * (self.rank - len(pairs)), *pairs], fill)

    def clip(self, low: Any, high: Any) -> Tensor:
        return tf.Minimum(tf.Maximum(self, tensor(low, self.dtype)), tensor(high, self.dtype))

    def sum(self, *axes: int, keep: bool = False) -> Tensor:
        return tf.Sum(self, axes, keep_dims=keep)

    def mean(self, *axes: int, keep: bool = False) -> Tensor:
        return tf.Mean(self, axes, keep_dims=keep)

    def __getitem__(self, index: Any) -> Tensor:
        """Integers, slices, None and an ellipsis, as in NumPy."""
        bounds, masks = [], dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 0)
        for position, entry in enumerate(index if isinstance(index, tuple) else (index,)):
            if isinstance(entry, slice):
                bounds.append((entry.start or 0, entry.stop or 0, entry.step or 1))
                flags = ["begin"] * (entry.start is None) + ["end"] * (entry.stop is None)
            elif entry is None or entry is Ellipsis:
                bounds.append((0, 0, 1))
                flags = ["new_axis" if entry is None else "ellipsis"]
            else:
                bounds.append((entry, entry + 1, 1))
                flags = ["shrink_axis"]
            masks.update({flag: masks[flag] | 1 << position for flag in flags})
        return tf.StridedSlice(self, *zip(*bounds, strict=True), **{f"{flag}_mask": n for flag, n in masks.items()})

    def __neg__(self) -> Tensor:
        return tf.Neg(self)

    def __abs__(self) -> Tensor:
        return self if self.dtype.numpy.kind == "u" else tf.Abs(self)

    def __invert__(self) -> Tensor:
        return tf.Invert(self) if self.dtype.is_integer else tf.LogicalNot(self)

    __add__, __radd__ = _binary("AddV2"), _binary("AddV2", reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("RealDiv"), _binary("RealDiv", reflected=True)
    __floordiv__, __mod__, __pow__ = _binary("FloorDiv"), _binary("FloorMod"), _binary("Pow")
    __lt__, __le__ = _binary("Less"), _binary("LessEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterEqual")
    __and__, __or__ = _binary("LogicalAnd"), _binary("LogicalOr")
    __matmul__ = _binary("BatchMatMulV2")
    equals, differs = _binary("Equal"), _binary("NotEqual")


def tensor(data: Any, dtype: DType | None = None) -> Tensor:
    """Make a tensor of numbers, sizes or a constant. A tensor is returned as it is, whatever `dtype` says.

    Without a `dtype`, Python's numbers become float32 or int32.
    """
    if isinstance(data, Tensor):
        return data
    trace = current_trace()
    result = Tensor(trace.builder.value(_operand(trace, data), dtype))
    return result.cast(dtype or result.dtype)


def _operand(trace: Trace, item: Any) -> Any:
    if isinstance(item, Tensor):
        return trace.local(item)
    if isinstance(item, list | tuple):
        return [_operand(trace, part) for part in item]
    return trace.size(item) if isinstance(item, Dim) and trace.parent else item


def op(name: str, /, *inputs: Any, **attrs: Any) -> list[Tensor]:
    """Build a TensorFlow operator, and return all of its outputs."""
    trace = current_trace()
    operands = [_operand(trace, item) for item in inputs]
    results = trace.builder.op(name, *operands, **attrs)
    if trace.guessed and any(isinstance(value, Value) and value in trace.guessed for value in operands):
        trace.guessed.update(results)
    return list(map(Tensor, results))


class _Operators:
    """`tf.Relu(x)` builds an operator, and returns its first output."""

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        return lambda *inputs, **attrs: op(name, *inputs, **attrs)[0]


tf = _Operators()


def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    return tf.SelectV2(condition, x, y)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return parts[0] if len(parts) == 1 else tf.ConcatV2(*parts, axis)


def stack(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return concat([part.unsqueeze(axis) for part in parts], axis)


def arange(count: Length, dtype: DType = INT32) -> Tensor:
    return tf.Range(0, count, 1).cast(dtype)


def full(shape: Sequence[Length], number: float, dtype: DType) -> Tensor:
    return tf.Fill(shape, np.array(number, dtype.numpy))


def add_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias


def divide_unless_zero(x: Tensor, divisor: Tensor) -> Tensor:
    """`x / divisor`, and `x` itself where the divisor is zero."""
    return x / where(divisor.equals(0), 1, divisor)


def scaled(x: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return x
    return x * factor if x.dtype.is_float or factor % 1 == 0 else (x.cast(FLOAT32) * factor).cast(x.dtype)
