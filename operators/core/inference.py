"""What can be known of a node's outputs before it runs: types, shapes, and perhaps their content."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from tflite_exporter.operators.core.registry import Operator, Part
from tflite_exporter.schema.errors import InvalidNode, Unsupported, at_node
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import LARGE, NO_ORIGINS, Constant
from tflite_exporter.schema.ir.dims import Dim, Shape, as_size, is_static, shape_text, static_size
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_FOLDED_ELEMENTS, MAX_GROWN_ELEMENTS, MAX_RANK

_INDEX_TYPES = (dtypes.INT32, dtypes.INT64)
_SEVERAL = (tuple, list)
_MAX_SYMBOLIC_ELEMENTS = 2 * MAX_RANK
# A lazy constant is computed anew on each use, so its chain of operators has to stay short.
_MAX_LAZY_COST = 8


def run_kernel(kernel: Part, inputs: Sequence[Any], attrs: Mapping[str, Any], types: Sequence[DType]) -> list[Any]:
    """Run a kernel, and cast its results, which NumPy widens silently. Resources and variants are any object.

    The caller silences NumPy's warnings about overflow and NaN.
    """
    results = kernel(attrs, *inputs)
    if not types:
        return []
    if len(types) == 1 and not isinstance(results, _SEVERAL):
        return [_cast(results, types[0])]
    results = results if isinstance(results, _SEVERAL) else [results]
    return [_cast(result, dtype) for result, dtype in zip(results, types, strict=True)]


def _cast(result: Any, dtype: DType) -> Any:
    if dtype in dtypes.HANDLE_TYPES:
        return result
    if dtype is dtypes.STRING:
        return np.asarray(result, object)
    return np.asarray(result).astype(dtype.numpy, copy=False)


def infer(
    operator: Operator, inputs: Sequence[Value], attrs: Mapping[str, Any], types: Sequence[DType], node_name: str
) -> list[Value]:
    """New values for the outputs. They are constants if the node folds."""
    outputs = output_values(operator, inputs, attrs, types)
    kernel = operator.kernel
    if kernel is None or not outputs or outputs[0].constant is not None:
        return outputs
    constants = [value.constant for value in inputs if value.constant is not None]
    if len(constants) == len(inputs):
        where = f"node {node_name!r} ({operator.name})"
        return (_fold(kernel, constants, attrs, outputs, where) if _may_fold(operator, types) else None) or outputs
    if operator.symbolic is not None and all(map(_can_be_symbolic, outputs)):
        return _evaluate_symbolically(kernel, operator.symbolic, inputs, attrs, outputs) or outputs
    return outputs


def output_values(
    operator: Operator, inputs: Sequence[Value], attrs: Mapping[str, Any], types: Sequence[DType]
) -> list[Value]:
    try:
        shapes = operator.shape_rule(attrs, *inputs) if operator.shape_rule else None
    except Unsupported:
        # The rule needs a rank, size or constant that is unknown. The lowering says so, if it matters.
        shapes = None
    if not isinstance(shapes, list):
        shapes = [shapes] * len(types)
    return [
        with_content(dtype, shape) if isinstance(shape, np.ndarray) else Value(dtype, _checked(shape))
        for dtype, shape in zip(types, shapes, strict=True)
    ]


def _checked(shape: Shape | None) -> Shape | None:
    if shape is None:
        return None
    sizes = tuple([size if type(size) is int else as_size(size) for size in shape])
    if len(sizes) > MAX_RANK or [size for size in sizes if type(size) is int and size < 0]:
        raise InvalidNode(f"its output would have the shape {shape_text(sizes)}")
    return sizes


def with_content(dtype: DType, elements: Array) -> Value:
    """A value whose elements are integers and `Dim`s."""
    if is_static(list(elements.flat)):
        return Value.of(Constant.of(elements.astype(np.int64).astype(dtype.numpy), dtype))
    value = Value(dtype, elements.shape)
    value.partial = elements
    return value


def _may_fold(operator: Operator, types: Sequence[DType]) -> bool:
    if not operator.fold or (operator.signature is not None and operator.signature.stateful):
        return False
    # Without a shape rule the size of the result is unknown, and the parts fold one by one.
    return operator.shape_rule is not None and dtypes.HANDLE_TYPES.isdisjoint(types)


def _fold(
    kernel: Part, constants: Sequence[Constant], attrs: Mapping[str, Any], outputs: Sequence[Value], where: str
) -> list[Value] | None:
    types = [value.dtype for value in outputs]
    size = sum([static_size(value.shape) or 0 for value in outputs])
    origins = NO_ORIGINS.union(*[constant.origins for constant in constants])
    if size > MAX_FOLDED_ELEMENTS and size > 2 * sum(constant.size for constant in constants):
        return None
    if size > MAX_GROWN_ELEMENTS and size > 2 * sum(origin.size for origin in origins):
        return None

    def folded(constant: Constant) -> Value:
        constant.origins = origins
        return Value.of(constant.named(name))

    def compute() -> list[Array]:
        try:
            with np.errstate(all="ignore"):
                return run_kernel(kernel, [constant.array for constant in constants], attrs, types)
        except Unsupported:
            raise
        except Exception as error:
            raise at_node(where, error) from error

    # Weights that are transposed, scaled or cast keep their name.
    name = max(constants, key=attrgetter("size")).name if constants else ""
    if len(outputs) == 1 and size >= LARGE and (cost := 1 + sum(x.cost for x in constants)) <= _MAX_LAZY_COST:
        return [folded(Constant(types[0], tuple(map(int, outputs[0].dims)), lambda: compute()[0], cost))]
    try:
        return [folded(Constant.of(array, dtype)) for array, dtype in zip(compute(), types, strict=True)]
    except Unsupported:
        return None


def _can_be_symbolic(value: Value) -> bool:
    if value.dtype not in _INDEX_TYPES:
        return False
    size = static_size(value.shape)
    return size is not None and size <= _MAX_SYMBOLIC_ELEMENTS


def _evaluate_symbolically(
    kernel: Part, data: slice, inputs: Sequence[Value], attrs: Mapping[str, Any], outputs: Sequence[Value]
) -> list[Value] | None:
    positions = range(len(inputs))[data]
    if all(inputs[index].constant is None and inputs[index].partial is None for index in positions):
        return None
    arrays = []
    for index, value in enumerate(inputs):
        if index not in positions:
            if value.constant is None:
                return None
            arrays.append(value.array)
        elif not _can_be_symbolic(value):
            return None
        elif value.constant is not None:
            arrays.append(value.array.astype(object))
        elif value.partial is not None:
            arrays.append(value.partial)
        else:
            unknown = [Dim(opaque=True) for _ in range(static_size(value.shape) or 0)]
            arrays.append(np.array(unknown, object).reshape(tuple(map(int, value.dims))))
    try:
        results = kernel(attrs, *arrays)
    except Unsupported:
        return None
    if not isinstance(results, _SEVERAL):
        results = [results]
    return [with_content(old.dtype, np.asarray(new, object)) for old, new in zip(outputs, results, strict=True)]


def refine(value: Value, known: Value) -> None:
    """Add to `value` what is known of another value with the same content."""
    if value.dtype is not known.dtype:
        raise TypeError(f"{value} stands for {known}, which has another type")
    if value.constant is not None or value.producer is None:
        return
    if known.partial is not None:
        value.partial = known.partial
    if value.shape is None:
        value.shape = known.shape
    elif known.shape is not None and known.shape != value.shape:
        pairs = zip(value.shape, known.shape, strict=True)
        value.shape = tuple(theirs if isinstance(ours, Dim) else ours for ours, theirs in pairs)
