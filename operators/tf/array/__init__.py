"""Operators that move, pick or make elements."""

from tflite_exporter.operators.tf.array import (
    blocks,
    borders,
    diagonals,
    filling,
    gathering,
    joining,
    reshaping,
    reversing,
    scattering,
    searching,
    shape_queries,
    slicing,
    sparse,
    strided_slicing,
    transposing,
)
