"""The mode int4: dense layers and embedding tables get four bits, and all else is as in the dynamic mode."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import Settings
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.tied_weights import table_of
from tflite_exporter.quantize.apply.int4_rounding import round_to_int4
from tflite_exporter.quantize.apply.layers import Layers, with_equal_weights
from tflite_exporter.quantize.apply.weights_only import DynamicRewriter
from tflite_exporter.quantize.calibration.moments import Moments
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.int4 import int4_matrix

_BIAS = 2


class _Stored(NamedTuple):
    weights: Value
    # What must be added to a layer's bias.
    shift: Array


class Int4Weights:
    """Rounds one matrix at a time, and keeps only the packed result. Nodes with equal weights share it."""

    def __init__(self, block_sizes: Mapping[Node, int], moments: Mapping[Value, Moments]) -> None:
        self._block_sizes = block_sizes
        self._moments = moments
        self._sharing = with_equal_weights({node: _matrix_of(node) for node in block_sizes})
        self._rounded: dict[bool, dict[Node, _Stored]] = {}

    def stored(self, compensate: bool) -> Mapping[Node, _Stored]:
        if compensate not in self._rounded:
            self._rounded[compensate] = {}
            for done, nodes in enumerate(self._sharing):
                report_progress("Rounding to int4", done, len(self._sharing))
                self._rounded[compensate] |= dict.fromkeys(nodes, self._round(nodes, compensate))
        return self._rounded[compensate]

    def _round(self, nodes: list[Node], compensate: bool) -> _Stored:
        matrix, block_size = _matrix_of(nodes[0]), self._block_sizes[nodes[0]]
        inputs = [self._moments[node.inputs[0]] for node in nodes if compensate and node.inputs[0] in self._moments]
        has_bias = all(len(node.inputs) > _BIAS and node.inputs[_BIAS].constant is not None for node in nodes)
        rounded = round_to_int4(matrix.array, block_size or int(matrix.dims[1]), inputs, has_bias)
        scales = rounded.scales if block_size else rounded.scales.reshape(-1)
        return _Stored(int4_matrix(rounded.integers, matrix.source_name, scales), rounded.shift)


def _matrix_of(node: Node) -> Value:
    return table_of(node) or node.inputs[1]


class Int4Rewriter(DynamicRewriter):
    def __init__(self, source: Model, settings: Settings, layers: Layers, int4: Int4Weights, compensate: bool) -> None:
        super().__init__(source, settings, layers, compensate)
        self._int4 = int4.stored(compensate)

    def build_node(self, node: Node) -> None:
        if node not in self._int4:
            super().build_node(node)
        elif table_of(node):
            self._build_lookup(node, self.operand(self._int4[node].weights))
        else:
            self._build_dense(node, self._int4[node])

    def _build_dense(self, node: Node, stored: _Stored) -> None:
        inputs = [self.operand(value) for value in node.inputs]
        inputs[1] = self.operand(stored.weights)
        if np.any(stored.shift):
            bias = inputs[_BIAS]
            inputs[_BIAS] = Value.of(Constant.of(bias.array + stored.shift, FLOAT32), bias.source_name)
        self.replace(node, inputs, (), asymmetric_quantize_inputs=True)

    def _build_lookup(self, node: Node, table: Value) -> None:
        """EMBEDDING_LOOKUP takes only a vector of int32."""
        b, indices, width = Lowerer(self.graph), self.operand(node.inputs[1]), int(table.dims[1])
        flat = b.tf.Reshape(b.cast(indices, INT32), [-1])
        rows = Value(FLOAT32, (*flat.dims, width))
        self.append("EMBEDDING_LOOKUP", [flat, table], rows, node.name)
        self.values[node.output] = b.tf.Reshape(rows, b.tf.ConcatV2(b.tf.Shape(indices), [width], 0))
