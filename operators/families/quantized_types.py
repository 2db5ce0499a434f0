"""The builtins that convert between real numbers and quantized ones."""

from __future__ import annotations

from tflite_exporter.operators.builtin import Builtin, declare, takes
from tflite_exporter.schema.dtypes import FLOAT16, INT8, INT16
from tflite_exporter.schema.graph import Node, Value


def _per_channel(value: Value) -> bool:
    return value.quantization is not None and len(value.quantization.scales) > 1


def _gives_per_channel(node: Node) -> bool:
    return _per_channel(node.output)


declare(
    Builtin("QUANTIZE", versions=[(3, _gives_per_channel), (2, lambda node: node.output.dtype is INT16)]),
    Builtin(
        "DEQUANTIZE",
        versions=[(3, takes(INT16, FLOAT16)), (5, lambda node: _per_channel(node.inputs[0])), (2, takes(INT8))],
    ),
)
