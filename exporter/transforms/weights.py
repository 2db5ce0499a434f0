"""Transforms that make float weights smaller, at a cost in accuracy."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tflite_exporter.operators.support.precision import round_away
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, NodeDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, input_nodes
from tflite_exporter.transforms.registry import register_transform

_MIN_ROUNDED_ELEMENTS = 16
_HIGHEST_QUINT8 = 255


@register_transform
def round_weights(graph: GraphDef, context: TransformContext, *, num_steps: int = 256) -> None:
    if not 1 <= num_steps < 2**31:
        raise ConverterError(f"num_steps cannot be {num_steps}; give a positive number such as 256")
    for node, weights in _float_weights(graph, context, _MIN_ROUNDED_ELEMENTS):
        low = weights.min()
        width = (weights.max() - low) / np.float32(num_steps)
        if width > 0:
            rounded = low + width * (np.floor((weights - low) / width) + np.float32(0.5))
            editing.set_attrs(node, {"value": Constant.of(rounded, dtypes.FLOAT32)})


@register_transform
def quantize_weights(graph: GraphDef, context: TransformContext, *, minimum_size: int = 1024) -> None:
    names = editing.Names(node.name for node in graph.node)
    for node, weights in _float_weights(graph, context, max(minimum_size, 1)):
        low, high = min(float(weights.min()), 0.0), max(float(weights.max()), 0.0)
        high = high if high > low else 1.0
        scale = _HIGHEST_QUINT8 / (high - low)
        steps = round_away(weights.astype(np.float64) * scale) - round_away(np.array(low * scale))
        parts = {
            "const": Constant.of(np.clip(steps, 0, _HIGHEST_QUINT8), dtypes.QUINT8),
            "min": Constant.of(low, dtypes.FLOAT32),
            "max": Constant.of(high, dtypes.FLOAT32),
        }
        inputs = []
        for role, value in parts.items():
            part = editing.add_constant(graph, names.new(f"{node.name}_quantized_{role}"), value, node.device)
            part.input.extend(node.input)
            inputs.append(part.name)
        editing.become(node, "Dequantize", inputs, {"T": dtypes.QUINT8, "mode": "MIN_FIRST"})


def _float_weights(graph: GraphDef, context: TransformContext, minimum_size: int) -> Iterator[tuple[NodeDef, Array]]:
    """Constants without a finite range, such as attention masks, are left out."""
    fed = input_nodes(context)
    for node in list(graph.node):
        value = editing.constant_of(node)
        if value is not None and value.dtype is dtypes.FLOAT32 and value.size >= minimum_size and node.name not in fed:
            weights = value.array
            if float(weights.max()) - float(weights.min()) <= float(np.finfo(np.float32).max):
                yield node, weights
