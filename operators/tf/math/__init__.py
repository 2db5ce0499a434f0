"""Arithmetic, reductions and linear algebra."""

from tflite_exporter.operators.tf.math import (
    arithmetic,
    bitwise,
    casts,
    comparisons,
    complex_numbers,
    complex_parts,
    division,
    einsum,
    gradients,
    linear_algebra,
    matmul,
    random_numbers,
    reductions,
    scans,
    segments,
    selection,
    stateless_random,
    transcendental,
    unary,
)
