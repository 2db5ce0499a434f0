"""Estimates the tensor arena that TFLite Micro needs.

The plan of the tensors is exact. The allocator's records are upper bounds, for the reference kernels on a 64-bit
machine. They are smaller with 32 bits.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.schema.ir.dtypes import INT16
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.targets.micro.planner import (
    INT_BYTES,
    aligned,
    buffers_of,
    planned_bytes,
    scratch_bytes,
    tensor_bytes,
)

_INTERPRETER_BYTES = 768
_GRAPH_BYTES = 48
_TENSOR_BYTES = 24
# The record of an input, an output, or an operand while its kernel prepares.
_FULL_TENSOR_BYTES = 128
_SCRATCH_HANDLE_BYTES = 8
_VARIABLE_BYTES = 48
_OPERATOR_BYTES = 208
_LARGER_OPERATORS = {"BATCH_MATMUL": 304, "ELU": 336, "UNIDIRECTIONAL_SEQUENCE_LSTM": 880}
_INT16_SOFTMAX_TABLES = 2080
# While it prepares and plans, the allocator keeps temporary records where the tensors will be.
_SCRATCH_REQUEST_BYTES, _SPARE_SCRATCH_REQUESTS = 16, 12
_LIFETIME_BYTES = 32
_PLANNED_BUFFER_BYTES = 40


def estimate_arena(model: Model) -> int:
    """The size of the arena in bytes."""
    graphs, nodes = model.graphs(), list(model.nodes())
    main, buffers = graphs[0], buffers_of(graphs[0])
    tensors = [value for graph in graphs for value in graph.values() if value.role != "absent"]
    tensor_count = len(tensors) + sum(len(set(node.intermediates)) for node in nodes)
    scratch_count = sum(len(scratch_bytes(node)) for node in nodes)
    planning = (tensor_count + scratch_count) * _LIFETIME_BYTES + len(buffers) * _PLANNED_BUFFER_BYTES
    temporary = max([planning, *map(_bytes_while_preparing, nodes)])
    temporary += (scratch_count + _SPARE_SCRATCH_REQUESTS) * _SCRATCH_REQUEST_BYTES
    persistent = (
        _INTERPRETER_BYTES
        + len(graphs) * _GRAPH_BYTES
        + tensor_count * _TENSOR_BYTES
        + scratch_count * _SCRATCH_HANDLE_BYTES
        + (len(main.inputs) + len(main.outputs)) * _FULL_TENSOR_BYTES
        + sum(tensor_bytes(value) for value in tensors if value.role == "variable")
        + sum(_VARIABLE_BYTES + size for size in _resource_variables(nodes).values())
        + sum(map(_persistent_bytes, nodes))
    )
    return aligned(persistent + max(planned_bytes(buffers), temporary))


def _resource_variables(nodes: list[Node]) -> dict[object, int]:
    """The bytes of each resource variable, by its name."""
    assignments = (node.inputs for node in nodes if node.kind == "ASSIGN_VARIABLE")
    return {
        handle.producer.attrs["shared_name"] if handle.producer else handle: tensor_bytes(content)
        for handle, content in assignments
    }


def _bytes_while_preparing(node: Node) -> int:
    """A kernel's temporary bytes. Some ask for each operand twice, and get a copy of its zero points each time."""
    values = [value for value in (*node.inputs, *node.outputs) if value.role != "absent"]
    zero_points = sum(len(value.quantization.zero_points) for value in values if value.quantization)
    requests = 1 if node.kind in ("FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM") else 2
    return requests * (len(values) * _FULL_TENSOR_BYTES + zero_points * INT_BYTES)


def _persistent_bytes(node: Node) -> int:
    """What a kernel keeps for as long as the interpreter lives."""
    declared = traits(node)
    size = _LARGER_OPERATORS.get(node.kind, _OPERATOR_BYTES)
    if node.kind == "BATCH_MATMUL":
        # It keeps transposed copies of its operands.
        size += tensor_bytes(node.inputs[0]) if node.attrs["adj_x"] else 0
        size += 0 if node.attrs["adj_y"] else tensor_bytes(node.inputs[1])
    elif node.kind == "SOFTMAX" and node.inputs[0].dtype is INT16:
        size += _INT16_SOFTMAX_TABLES
    elif declared.weights and declared.weights.channel_axis is not None:
        weights = node.inputs[declared.weights.position]
        if node.kind != "FULLY_CONNECTED" or (weights.quantization and len(weights.quantization.scales) > 1):
            # A multiplier and a shift for each channel.
            size += 2 * aligned(int(weights.dims[declared.weights.channel_axis]) * INT_BYTES)
    return size
