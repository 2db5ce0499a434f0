"""Making complex numbers, and taking them apart."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.broadcasting import same_shapes
from tflite_exporter.operators.support.shapes import broadcast_shape
from tflite_exporter.operators.tf.math.complex_parts import by_parts
from tflite_exporter.operators.tf.math.unary import unary
from tflite_exporter.schema.ir.dtypes import COMPLEX64, COMPLEX128, Array, DType
from tflite_exporter.schema.ir.graph import Value

for _name in ("REAL", "IMAG", "COMPLEX_ABS"):
    declare(Builtin(_name, types=(COMPLEX64, COMPLEX128), data_outputs=NO_OUTPUTS, elementwise=True))

unary("Real", np.real, "REAL")
unary("Imag", np.imag, "IMAG")
unary("ComplexAbs", np.abs, "COMPLEX_ABS")
unary("Angle", np.angle)
unary("Conj", np.conj)
shape_rule("Complex")(broadcast_shape)


def _given_part(z: Value, index: int) -> Value | None:
    """The real (0) or imaginary (1) input of the Complex node that made `z`, if it has the shape of `z`."""
    node = z.made_by("tf.Complex")
    return node.inputs[index] if node and z.shape is not None and node.inputs[index].shape == z.shape else None


decomposition("Real")(lambda b, z: _given_part(z, 0))
decomposition("Imag")(lambda b, z: _given_part(z, 1))
decomposition("Conj")(lambda b, z: by_parts(b, "Conj", z))


@decomposition("Angle")
def _angle(b: Builder, z: Value, *, Tout: DType) -> Value:
    return b.tf.Atan2(b.tf.Imag(z, Tout=Tout), b.tf.Real(z, Tout=Tout))


@kernel("Complex")
def _complex(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


@lowering("Complex")
def _lower_complex(b: Lowerer, real: Value, imag: Value, *, Tout: DType = COMPLEX64) -> Value:
    if imag.shape == () and imag.is_all(0):
        return b.cast(real, Tout)
    return b.tf.Bitcast(b.tf.Pack(*same_shapes(b, real, imag), axis=-1), type=Tout)
