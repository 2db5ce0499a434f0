"""Marks the CudnnRNNV3 nodes whose weights Keras packed for MIOpen (AMD's GPUs), which orders the gates differently.

No attribute says so. Only the nodes that pack the weights show it.
"""

from __future__ import annotations

from tflite_exporter.schema.ir.graph import Graph, Value, all_graphs

# The parts of Keras's kernel, in the order in which it packs them for MIOpen.
_PACKED_FOR_MIOPEN = {"lstm": [0, 1, 3, 2], "gru": [0, 1, 2]}


def mark_gate_orders(graph: Graph) -> None:
    for node in (node for nested in all_graphs([graph]) for node in nested if node.op == "tf.CudnnRNNV3"):
        order = _PACKED_FOR_MIOPEN.get(node.attrs.get("rnn_mode", "lstm"))
        packing = node.inputs[3].made_by("tf.ConcatV2")
        if order and packing and list(map(_part_of_kernel, packing.inputs[: len(order)])) == order:
            from tflite_exporter.operators.tf.nn.cudnn import MIOPEN_ORDER

            node.attrs[MIOPEN_ORDER] = True


def _part_of_kernel(value: Value) -> int | None:
    for op in ("tf.Reshape", "tf.Transpose"):
        if not (node := value.made_by(op)):
            return None
        value = node.inputs[0]
    split = value.made_by("tf.Split")
    return split.outputs.index(value) if split else None
