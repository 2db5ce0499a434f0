"""The types and shapes that a file declares for its tensors."""

from __future__ import annotations

from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import Dim, Size
from tflite_exporter.schema.ir.graph import TensorType
from tflite_exporter.schema.limits import MAX_RANK
from tflite_exporter.schema.onnx.protos.model_pb2 import ValueInfoProto
from tflite_exporter.schema.onnx.tensors import ELEMENT_TYPES

# Exporters write these for any size that they do not know, so they say nothing of which sizes are equal.
_NO_NAMES = ("", "?", "*", "-1", "None", "none", "unk", "unknown", "dynamic")


def declared_type(info: ValueInfoProto, named_sizes: dict[str, Size]) -> TensorType | None:
    """None unless it is a tensor of a type that TFLite has. New names of sizes are added to `named_sizes`."""
    tensor = info.type.tensor_type
    dtype = ELEMENT_TYPES.get(tensor.elem_type)
    if dtype is None or not tensor.HasField("shape"):
        return None if dtype is None else TensorType(dtype, None)
    if len(tensor.shape.dim) > MAX_RANK or any(dim.dim_value >= 2**31 for dim in tensor.shape.dim):
        raise ConverterError(f"tensor {info.name!r} has too many dimensions, or too large a one, for TFLite")
    sizes: list[Size] = []
    for dim in tensor.shape.dim:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            sizes.append(dim.dim_value)
        else:
            sizes.append(Dim() if dim.dim_param in _NO_NAMES else named_sizes.setdefault(dim.dim_param, Dim()))
    return TensorType(dtype, tuple(sizes))
