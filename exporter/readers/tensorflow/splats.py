"""A large constant that repeats one value becomes a `Fill`, so that it is never expanded in memory or in the file."""

from __future__ import annotations

import math
from typing import Any

from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import INT32, STRING
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.limits import MAX_ELEMENTS, MAX_EVALUATED_BYTES


def add_splat(graph: Graph, name: str, listed: Constant, shape: tuple[int, ...]) -> Value:
    """`listed` is a vector of the first elements. Its last one repeats to the end."""
    if math.prod(shape) > MAX_ELEMENTS:
        raise InvalidNode(f"a constant of shape {shape_text(shape)} is past TFLite's limit of 2^31 - 1 elements")
    if listed.dtype is STRING and math.prod(shape) * len(listed.array[-1]) > MAX_EVALUATED_BYTES // 4:
        raise InvalidNode(f"it repeats a string to more than {MAX_EVALUATED_BYTES >> 22} MiB; make it smaller")

    def add(op: str, *inputs: Value, **attrs: Any) -> Value:
        node = Node(f"tf.{op}", inputs, [Value(listed.dtype, None)], {"T": listed.dtype, **attrs}, name)
        return graph.append(node).output

    def integers(numbers: Any) -> Value:
        return Value.of(Constant.of(numbers, INT32))

    last = Value.of(Constant.of(listed.array[-1], listed.dtype))
    if listed.size == 1:
        result = add("Fill", integers(shape), last)
    else:
        rest = add("Fill", integers([math.prod(shape) - listed.size]), last)
        joined = add("ConcatV2", Value.of(listed), rest, integers(0), N=2)
        result = add("Reshape", joined, integers(shape))
    result.name, result.shape = name, shape
    return result
