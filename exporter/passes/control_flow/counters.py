"""Finds the variables of a While that count its iterations."""

from __future__ import annotations

from tflite_exporter.schema.ir.dtypes import INT32
from tflite_exporter.schema.ir.graph import Node, TensorType


def is_counter(loop: Node, position: int) -> bool:
    """Whether this variable is an int32 scalar to which each iteration adds 1."""
    number, step = loop.attrs["body"].inputs[position], loop.attrs["body"].outputs[position].made_by("tf.AddV2")
    if step is None or number.type != TensorType(INT32, ()):
        return False
    return step.inputs[0] is number and step.inputs[1].is_all(1)
