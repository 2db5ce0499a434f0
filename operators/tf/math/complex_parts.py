"""Complex arithmetic, expressed in real and imaginary parts. The runtime has no kernels for it, apart from MUL."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.schema.ir.dtypes import COMPLEX64, FLOAT32
from tflite_exporter.schema.ir.graph import Value


class Parts(NamedTuple):
    """None stands for a part that is known to be zero."""

    real: Value | None
    imag: Value | None


def split(b: Builder, z: Value) -> Parts:
    if z.constant is not None and np.any(z.array):
        return Parts(*(b.constant(part.copy()) if np.any(part) else None for part in (z.array.real, z.array.imag)))
    if (cast := z.made_by("tf.Cast")) and not cast.inputs[0].dtype.is_complex:
        return Parts(b.cast(cast.inputs[0], FLOAT32), None)
    if (pair := z.made_by("tf.Complex")) and z.shape is not None:
        real, imag = pair.inputs
        if real.is_all(0) and imag.shape == z.shape:
            return Parts(None, imag)
        if imag.is_all(0) and real.shape == z.shape:
            return Parts(real, None)
    return Parts(b.tf.Real(z), b.tf.Imag(z))


def join(b: Builder, parts: Parts) -> Value:
    return b.tf.Complex(parts.real or 0.0, parts.imag or 0.0)


def plus(b: Builder, x: Value | None, y: Value | None) -> Value | None:
    return b.tf.AddV2(x, y) if x and y else x or y


def minus(b: Builder, x: Value | None, y: Value | None) -> Value | None:
    return x if y is None else b.tf.Sub(x, y) if x else b.tf.Neg(y)


def _times(b: Builder, x: Value | None, y: Value | None) -> Value | None:
    return b.tf.Mul(x, y) if x and y else None


def conjugate(b: Builder, z: Parts) -> Parts:
    return Parts(z.real, minus(b, None, z.imag))


def _multiply(b: Builder, x: Parts, y: Parts) -> Parts:
    real = minus(b, _times(b, x.real, y.real), _times(b, x.imag, y.imag))
    return Parts(real, plus(b, _times(b, x.real, y.imag), _times(b, x.imag, y.real)))


def _magnitude(b: Builder, z: Parts) -> Value:
    return b.tf.ComplexAbs(join(b, z))


def _divide_by_real(b: Builder, z: Parts, divisor: Value) -> Parts:
    return Parts(*(part and b.tf.RealDiv(part, divisor) for part in z))


def _divide(b: Builder, x: Parts, y: Parts) -> Parts:
    if y.real and y.imag is None:
        return _divide_by_real(b, x, y.real)
    # Dividing by the magnitude twice, not by its square, keeps the steps within range.
    size = _magnitude(b, y)
    return _divide_by_real(b, _multiply(b, x, conjugate(b, _divide_by_real(b, y, size))), size)


def _exp(b: Builder, z: Parts) -> Parts:
    turn = Parts(b.tf.Cos(z.imag or 0.0), z.imag and b.tf.Sin(z.imag))
    return turn if z.real is None else _multiply(b, turn, Parts(b.tf.Exp(z.real), None))


_FORMULAS: Mapping[str, Callable[..., Parts]] = {
    "AddV2": lambda b, x, y: Parts(plus(b, x.real, y.real), plus(b, x.imag, y.imag)),
    "Sub": lambda b, x, y: Parts(minus(b, x.real, y.real), minus(b, x.imag, y.imag)),
    "Mul": _multiply,
    "RealDiv": _divide,
    "Neg": lambda b, z: Parts(minus(b, None, z.real), minus(b, None, z.imag)),
    "Square": lambda b, z: _multiply(b, z, z),
    "Conj": conjugate,
    "Exp": _exp,
    "Log": lambda b, z: Parts(b.tf.Log(_magnitude(b, z)), b.tf.Angle(join(b, z))),
}


def by_parts(b: Builder, name: str, *inputs: Value) -> Value | None:
    """An elementwise operator on complex inputs. None if they are real, or the operator is better kept."""
    if inputs[0].dtype is not COMPLEX64:
        return None
    if name == "Mul" and not any(z.made_by("tf.Complex", "tf.Cast") for z in inputs):
        return None
    return join(b, _FORMULAS[name](b, *(split(b, z) for z in inputs)))
