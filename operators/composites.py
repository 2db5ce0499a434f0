"""Operators that TensorFlow spells in several nodes and TFLite has as one. Only the recognition rules build them."""

from __future__ import annotations

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import declare_signature, lowering, shape_rule
from tflite_exporter.operators.support.shapes import same_shape
from tflite_exporter.schema.ir.graph import Value

for _name in ("_HardSwish", "_Gelu", "_L2Normalize"):
    declare_signature(_name, "x:T | y:T |")
declare_signature("_Prelu", "x:T alpha:T | y:T |")
shape_rule("_HardSwish", "_Gelu", "_L2Normalize", "_Prelu")(same_shape)


@lowering("_HardSwish")
def _lower_hard_swish(b: Lowerer, x: Value) -> Value:
    return b.builtin("HARD_SWISH", x)


@lowering("_Gelu")
def _lower_gelu(b: Lowerer, x: Value, *, approximate: bool) -> Value:
    return b.builtin("GELU", x, approximate=approximate)


@lowering("_L2Normalize")
def _lower_l2_normalize(b: Lowerer, x: Value) -> Value:
    return b.builtin("L2_NORMALIZATION", x)


@lowering("_Prelu")
def _lower_prelu(b: Lowerer, x: Value, alpha: Value) -> Value:
    return b.builtin("PRELU", x, alpha)
