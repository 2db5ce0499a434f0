"""The modes that leave activations in float: float16 and dynamic."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

import numpy as np

from tflite_exporter.base.quantization import Settings
from tflite_exporter.operators.composites.lstm import INPUT_WEIGHTS, LSTM, RECURRENT_WEIGHTS
from tflite_exporter.operators.core.builtin import Product, product_of, traits
from tflite_exporter.passes.tied_weights import tied_layers
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.apply.half import rounded_to_half
from tflite_exporter.quantize.apply.layers import Layers, from_rows, weight_rows
from tflite_exporter.quantize.apply.lookups import build_tied_lookup
from tflite_exporter.quantize.apply.lstm import hybrid_weights
from tflite_exporter.quantize.apply.rewriter import Rewriter
from tflite_exporter.quantize.plan.ranges import constant_quantization
from tflite_exporter.schema.ir.clone import clone_value
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT16, FLOAT32, INT8, Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

# Below this, a DEQUANTIZE takes more space than it saves.
_MIN_HALVED = 48


def _is_weights(value: Value, least_size: int) -> bool:
    return value.dtype is FLOAT32 and value.constant is not None and value.constant.size >= least_size


class HalfWeights:
    """Gives some nodes float16 weights. What several of them share is stored once."""

    def __init__(self, rewriter: Rewriter, nodes: Collection[Node]) -> None:
        self._rewriter = rewriter
        self._halves: dict[Value, Value] = {}
        self._tied = tied_layers(nodes, nodes)

    def operand(self, node: Node, value: Value) -> Value:
        if value not in self._halves and not is_worth_halving(value):
            return self._rewriter.operand(value)
        if node in self._tied:
            return self.operand(self._tied[node], self._tied[node].inputs[1])
        if value not in self._halves:
            # They are rounded as they are written, so they need not all be in memory.
            halves = Constant(FLOAT16, tuple(map(int, value.dims)), partial(_in_half, node, value))
            self._halves[value] = Value.of(halves, value.source_name)
        return self._rewriter.converted(self._halves[value], FLOAT32, None)


class HalfRewriter(Rewriter):
    def __init__(self, source: Model, settings: Settings) -> None:
        super().__init__(source)
        self._keep_float = settings.keep_float
        self._halves = HalfWeights(self, list(source.nodes()))

    def build_node(self, node: Node) -> None:
        # A custom operator may need its constants to be constant.
        kept = kernels.is_kept_float(node, self._keep_float) or not kernels.data_positions(node)
        self.replace(node, [self.operand(x) if kept else self._halves.operand(node, x) for x in node.inputs])


def is_worth_halving(value: Value) -> bool:
    return _is_weights(value, _MIN_HALVED) and _fits_half(value)


def _in_half(node: Node, value: Value) -> Array:
    places = kernels.weights_of(node)
    if places is None or value is not node.inputs[places.position]:
        return value.array.astype(np.float16)
    return from_rows(rounded_to_half(*weight_rows(node, places)), node, places)


def _fits_half(value: Value) -> bool:
    array, limits = value.array, np.finfo(np.float16)
    peak = np.maximum(array.max(), -array.min())
    return bool(peak == 0 or limits.tiny <= peak <= limits.max / 2)


def dynamic_layers(model: Model, settings: Settings) -> list[Node]:
    """The convolutions and dense layers whose weights become int8."""
    return [
        node
        for node in model.nodes()
        if (places := kernels.weights_of(node))
        and _is_large(node.inputs[places.position])
        and not kernels.is_kept_float(node, settings.keep_float)
    ]


def _is_large(value: Value) -> bool:
    return _is_weights(value, kernels.MIN_DYNAMIC_WEIGHTS) and bool(np.isfinite(value.array).all())


def _has_large_matrices(lstm: Node) -> bool:
    """They become int8 together, or not at all."""
    count = sum(lstm.inputs[at].array.size for at in (*INPUT_WEIGHTS, *RECURRENT_WEIGHTS))
    return count >= kernels.MIN_DYNAMIC_WEIGHTS


class DynamicRewriter(Rewriter):
    def __init__(self, source: Model, settings: Settings, layers: Layers, compensate: bool) -> None:
        super().__init__(source)
        self._keep_float = settings.keep_float
        self._layers = layers
        self._compensate = compensate
        self._tied = tied_layers(source.nodes(), layers)

    def build_node(self, node: Node) -> None:
        if node in self._layers:
            self._build_layer(node)
        elif kernels.is_kept_float(node, self._keep_float):
            super().build_node(node)
        elif node in self._tied:
            layer = self._layers.stored(self._tied[node], self._compensate, {})
            build_tied_lookup(self, node, layer, clone_value(node.output))
        elif node.op == LSTM and _has_large_matrices(node):
            stored = hybrid_weights(node)
            inputs = [stored.get(at) or self.operand(value) for at, value in enumerate(node.inputs)]
            self.replace(node, inputs, (), asymmetric_quantize_inputs=True)
        elif node.kind in ("GATHER", "GATHER_ND") and _is_large(node.inputs[0]):
            # Only the rows that are looked up become float again.
            table = self._per_tensor(node.inputs[0])
            rows = Value(INT8, node.output.shape, node.output.name, table.quantization)
            self.replace(node, [table, self.operand(node.inputs[1])], [rows])
        elif traits(node).weights and _is_large(node.inputs[1]):
            inputs = [self.operand(value) for value in node.inputs]
            inputs[1] = self.converted(self._per_tensor(node.inputs[1]), FLOAT32, None)
            self.replace(node, inputs)
        else:
            super().build_node(node)

    def _per_tensor(self, value: Value) -> Value:
        return self.quantized(value, INT8, constant_quantization(value, INT8, symmetric=True))

    def _build_layer(self, node: Node) -> None:
        places, layer = kernels.weights_of(node), self._layers.stored(node, self._compensate, {})
        assert places is not None
        inputs = [self.operand(value) for value in node.inputs]
        weights = Value.of(layer.weights, inputs[places.position].source_name, layer.quantization)
        inputs[places.position] = weights if _has_hybrid_kernel(node) else self.converted(weights, FLOAT32, None)
        if self._compensate and places.bias is not None and layer.bias is not None:
            inputs[places.bias] = Value.of(Constant.of(layer.bias, FLOAT32), inputs[places.bias].source_name)
        options = {"asymmetric_quantize_inputs": True} if node.kind == "FULLY_CONNECTED" else {}
        self.replace(node, inputs, (), **options)


def _has_hybrid_kernel(node: Node) -> bool:
    """Whether a kernel takes int8 weights and quantizes its input as it runs."""
    if product_of(node) is not Product.CONVOLUTION:
        return product_of(node) is not None
    # That of a convolution needs a scale for each of several filters, and no groups.
    filters, *_, channels = node.inputs[1].dims
    return filters != 1 and (node.inputs[0].shape or (None,))[-1] == channels
