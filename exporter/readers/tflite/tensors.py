"""Makes values of the tensors of one subgraph."""

from __future__ import annotations

import math
from typing import Any

from tflite_exporter.readers.tflite.constants import read_constant
from tflite_exporter.readers.tflite.description import Parser, name_of
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Shape, resizable, shape_text
from tflite_exporter.schema.ir.graph import Quantization, Value
from tflite_exporter.schema.limits import MAX_ELEMENTS, MAX_RANK
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.stored import Encoded

# The fields of a quantization's details that hold the index of a tensor, or -1.
_DETAIL_TENSORS = ("scales", "zeroPoints")
# Older bindings lack the getter, and `check_fields` then refuses a file that has the field.
_EXTERNAL = "ExternalBuffer"


def read_tensors(parser: Parser, subgraph: Any) -> list[Value]:
    """The subgraph's tensors in the file's order. An invalid one raises `ValueError`."""
    values = []
    for index, table in enumerate(parser.items(subgraph, "Tensors")):
        try:
            values.append(_value(parser, table))
        except ValueError as error:
            raise ValueError(f"tensor {index}: {error}") from None
    for value in values:
        if isinstance(value.constant, Encoded) and value.constant.details:
            places = {name: vars(value.constant.details).get(name, -1) for name in _DETAIL_TENSORS}
            value.constant.detail_tensors = {name: values[place] for name, place in places.items() if place >= 0}
            if any(_is_not_plain(detail) for detail in value.constant.detail_tensors.values()):
                raise ValueError(f"the scales of {value.name!r} are not a plain constant")
    return values


def _is_not_plain(value: Value) -> bool:
    return value.constant is None or bool(isinstance(value.constant, Encoded) and value.constant.details)


def _value(parser: Parser, table: Any) -> Value:
    parser.check_fields(table)
    name, dtype = name_of(table.Name()), dtypes.from_tflite(table.Type())
    if hasattr(table, _EXTERNAL) and table.ExternalBuffer():
        raise Unsupported(f"the weights {name!r} are in another file; export the model with its weights inside")
    sizes = tuple(parser.items(table, "Shape"))
    if len(sizes) > MAX_RANK or min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) > MAX_ELEMENTS:
        raise ValueError(f"{shape_text(sizes[:MAX_RANK])} is not a shape that the runtime takes")
    parameters = table.Quantization()
    quantization = _quantization(parser, parameters, sizes) if parameters and dtype.is_integer else None
    details = _details(parser, parameters) if parameters else None
    content = parser.buffer(table.Buffer()) if table.Buffer() else None
    sparsity = table.Sparsity() and parser.unpack(table.Sparsity())
    if content is not None and (content.size or sparsity) and not table.IsVariable():
        return Value.of(read_constant(content, dtype, sizes, sparsity, details).named(name), name, quantization)
    if details or sparsity:
        raise Unsupported(
            f"{name!r} is sparse or quantized in blocks, but is not a constant; convert its source instead"
        )
    value = Value(dtype, _shape(parser, table, sizes), name, quantization)
    if table.IsVariable():
        if content is not None and content.size:
            raise ValueError("it is a variable and a constant")
        value.role = "variable"
    return value


def _shape(parser: Parser, table: Any, sizes: tuple[int, ...]) -> Shape | None:
    """Older files do not tell a scalar from a tensor of unknown rank."""
    signature = parser.items(table, "ShapeSignature") or sizes
    if len(signature) != len(sizes):
        raise ValueError("its shape and its shape signature differ in rank")
    shape = tuple(resizable(size) if given < 0 else size for size, given in zip(sizes, signature, strict=True))
    return shape if shape or table.HasRank() else None


def _quantization(parser: Parser, table: Any, sizes: tuple[int, ...]) -> Quantization | None:
    if not table.ScaleLength():
        return None
    scales, zero_points = (tuple(parser.numbers(table, field)) for field in ("Scale", "ZeroPoint"))
    # Some converters give a bias the axis of its weights.
    axis = table.QuantizedDimension() if len(scales) > 1 and len(sizes) > 1 else 0
    if len(scales) > 1 and not (0 <= axis < len(sizes) and sizes[axis] == len(scales)):
        raise ValueError(f"its {len(scales)} scales do not fit axis {axis} of {shape_text(sizes)}")
    if len(zero_points) not in (1, len(scales)) or not all(map(math.isfinite, scales)):
        raise ValueError("its scales and zero points do not make a quantization")
    return Quantization(scales, zero_points * (len(scales) // len(zero_points)), axis)


def _details(parser: Parser, table: Any) -> Any:
    parser.check_fields(table)
    details = parser.check_member(bindings.generated().QuantizationDetails, table.DetailsType(), table.Details())
    return details and parser.unpack(details)
