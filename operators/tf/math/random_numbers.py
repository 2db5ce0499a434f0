"""Random operators. The runtime has TensorFlow's generator, so equal seeds give equal numbers."""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import lowering, shape_rule
from tflite_exporter.operators.support.shapes import elements, shape_in
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, DType
from tflite_exporter.schema.ir.graph import Value


def _distribution(name: str, builtin: str) -> None:
    declare(Builtin(builtin, "RandomOptions", data_outputs=NO_OUTPUTS, stateful=True))
    shape_rule(name)(shape_in(0))

    @lowering(name)
    def lower(b: Lowerer, shape: Value, *, dtype: DType, seed: int = 0, seed2: int = 0) -> Value:
        if dtype is not FLOAT32:
            raise Unsupported(f"{builtin} draws only float32 numbers, not {dtype}")
        return b.builtin(builtin, b.cast(shape, INT32), seed=seed, seed2=seed2)


_distribution("RandomUniform", "RANDOM_UNIFORM")
_distribution("RandomStandardNormal", "RANDOM_STANDARD_NORMAL")
declare(Builtin("MULTINOMIAL", "RandomOptions", (FLOAT32,), data_outputs=NO_OUTPUTS, stateful=True))


@shape_rule("Multinomial")
def _multinomial_shape(logits: Value, count: Value) -> Shape:
    return (Dim() if logits.shape is None else logits.dims[0], *elements(count))


@lowering("Multinomial")
def _lower_multinomial(b: Lowerer, logits: Value, count: Value, *, seed: int = 0, seed2: int = 0) -> Value:
    return b.builtin("MULTINOMIAL", logits, count, seed=seed, seed2=seed2)
