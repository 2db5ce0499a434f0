"""The builtins that convert to and from the compact forms of a tensor: integers, float16 and sparse."""

from tflite_exporter.operators.core.builtin import Builtin, declare, gives, takes
from tflite_exporter.schema.ir.dtypes import FLOAT16, FLOAT32, INT8, INT16
from tflite_exporter.schema.ir.graph import Value


def _per_channel(value: Value) -> bool:
    return value.quantization is not None and len(value.quantization.scales) > 1


declare(
    Builtin("QUANTIZE", versions=[(3, lambda node: _per_channel(node.output)), (2, gives(INT16))]),
    Builtin(
        "DEQUANTIZE",
        versions=[(3, takes(INT16, FLOAT16)), (5, lambda node: _per_channel(node.inputs[0])), (2, takes(INT8))],
    ),
    Builtin("DENSIFY", types=(FLOAT32, FLOAT16, INT8)),
)
