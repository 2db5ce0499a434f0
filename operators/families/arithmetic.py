"""Elementwise operators with two inputs that broadcast."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflite_exporter.operators.builtin import Builtin, both, declare, gives, is_quantized, negated, takes
from tflite_exporter.operators.lowerer import Lowerer
from tflite_exporter.operators.registry import ALL_INPUTS, kernel, lowering, shape_rule
from tflite_exporter.operators.shapes import broadcast_shape
from tflite_exporter.schema.dtypes import FLOAT32, INT8, INT16, INT32, INT64, Array
from tflite_exporter.schema.graph import Value


def _binary(names: str, function: Callable[[Array, Array], Array], builtin: Builtin, symbolic: bool = False) -> None:
    declare(builtin._replace(data=ALL_INPUTS, elementwise=True))
    shape_rule(*names.split())(broadcast_shape)

    @kernel(*names.split(), symbolic=ALL_INPUTS if symbolic else None)
    def compute(x: Array, y: Array) -> Array:
        return function(x, y)

    @lowering(*names.split())
    def lower(b: Lowerer, x: Value, y: Value) -> Value:
        return b.builtin(builtin.name, x, y)


_binary(
    "Add AddV2",
    np.add,
    Builtin(
        "ADD",
        "AddOptions",
        types=(FLOAT32, INT32, INT64),
        max_rank=6,
        versions=[
            (5, both(takes(INT16), negated(is_quantized()))),
            (4, takes(INT64)),
            (3, both(takes(INT16), gives(INT16))),
            (2, takes(INT8)),
        ],
        quantized=(INT8, INT16),
    ),
    symbolic=True,
)
