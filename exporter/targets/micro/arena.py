"""Estimates the tensor arena that TFLite Micro needs, by planning memory as its allocator does.

The sizes of its records are those of the reference kernels on a 64-bit machine. They are smaller with 32 bits.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT16
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_ALIGNMENT = 16
_INTERPRETER_BYTES = 1024
_TENSOR_BYTES = 24
_FULL_TENSOR_BYTES = 128
_OPERATOR_BYTES = 208
_CHANNEL_BYTES = 8
# While it prepares and plans, the allocator keeps its notes where the tensors will be.
_PLANNING_BYTES = 80
_ZERO_POINT_BYTES = 4
_INT16_SOFTMAX_TABLES = 2064
_ACCUMULATING = ("TRANSPOSE_CONV", "MEAN", "SUM")


class _Buffer(NamedTuple):
    size: int
    first: int
    last: int


def estimate_arena(model: Model) -> int:
    """In bytes. A subgraph runs while the tensors of its caller are alive, so their plans are added."""
    total = _INTERPRETER_BYTES
    for graph in model.graphs():
        tensors = graph.values()
        notes = max([len(tensors) * _PLANNING_BYTES, *map(_while_preparing, graph)])
        total += max(_planned(_buffers(graph)), notes) + len(tensors) * _TENSOR_BYTES
        total += (len(graph.inputs) + len(graph.outputs)) * _FULL_TENSOR_BYTES + sum(map(_persistent, graph))
    return _aligned(total)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _elements(value: Value) -> int:
    return math.prod(map(int, value.dims))


def _size(value: Value) -> int:
    return _aligned(_elements(value) * value.dtype.numpy.itemsize)


def _while_preparing(node: Node) -> int:
    values = (*node.inputs, *node.outputs)
    zero_points = sum(len(value.quantization.zero_points) for value in values if value.quantization)
    return len(values) * _FULL_TENSOR_BYTES + zero_points * _ZERO_POINT_BYTES


def _persistent(node: Node) -> int:
    """What a kernel keeps for as long as the interpreter lives."""
    declared = traits(node)
    size = _OPERATOR_BYTES
    if node.kind == "BATCH_MATMUL":
        # It keeps transposed copies of its operands.
        size += sum(map(_size, node.inputs))
    elif node.kind == "ASSIGN_VARIABLE":
        size += _size(node.inputs[1])
    elif node.kind == "SOFTMAX" and node.output.dtype is INT16:
        size += _INT16_SOFTMAX_TABLES
    elif declared.weights and declared.weights.channel_axis is not None:
        weights = node.inputs[declared.weights.position]
        if node.kind != "FULLY_CONNECTED" or (weights.quantization and len(weights.quantization.scales) > 1):
            size += _aligned(int(weights.dims[declared.weights.channel_axis]) * _CHANNEL_BYTES)
    return size


def _buffers(graph: Graph) -> list[_Buffer]:
    steps = {node: step for step, node in enumerate((*graph, graph.end), 1)}
    births = [(value, 0) for value in graph.inputs] + [(value, steps[node]) for node in graph for value in node.outputs]
    buffers = [
        _Buffer(_size(value), birth, max((steps.get(user, birth) for user, _ in value.uses), default=birth))
        for value, birth in births
    ]
    for node in graph:
        if node.kind in _ACCUMULATING and node.output.dtype is not FLOAT32:
            width = 8 if node.output.dtype is INT16 else 4
            buffers.append(_Buffer(_aligned(_elements(node.output) * width), steps[node], steps[node]))
    return buffers


def _planned(buffers: list[_Buffer]) -> int:
    """The largest buffer goes first, and each takes the lowest gap that is free during its life."""
    taken: dict[int, list[tuple[int, int]]] = {}
    height = 0
    for buffer in sorted(buffers, key=lambda buffer: (-buffer.size, -buffer.first)):
        life = [taken.setdefault(step, []) for step in range(buffer.first, buffer.last + 1)]
        offset = 0
        for start, stop in sorted({span for spans in life for span in spans}):
            if start - offset >= buffer.size:
                break
            offset = max(offset, stop)
        for spans in life:
            spans.append((offset, offset + buffer.size))
        height = max(height, offset + buffer.size)
    return height
