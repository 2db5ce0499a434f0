"""Arithmetic, reductions and linear algebra."""

from tflite_exporter.operators.tf.math import (
    arithmetic,
    casts,
    comparisons,
    complex_parts,
    division,
    einsum,
    matmul,
    reductions,
    selection,
    transcendental,
    unary,
)
