"""Applies a plan and its ranges: the modes int8 and int16x8."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tflite_exporter.base.quantization import Settings
from tflite_exporter.operators.composites.lstm import CELL_STATE, LSTM, OUTPUT_STATE, starts_state
from tflite_exporter.operators.core.builtin import Weights, traits
from tflite_exporter.passes.tied_weights import tied_layers
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.apply import lstm
from tflite_exporter.quantize.apply.layers import Layers
from tflite_exporter.quantize.apply.lookups import build_tied_lookup
from tflite_exporter.quantize.apply.rewriter import Rewriter
from tflite_exporter.quantize.calibration.statistics import Statistics
from tflite_exporter.quantize.plan.plan import Plan
from tflite_exporter.quantize.plan.ranges import constant_quantization
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.clone import clone_value
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT16, INT32, INT64, UINT8, Array, DType
from tflite_exporter.schema.ir.graph import Graph, Node, Quantization, Value


class IntegerRewriter(Rewriter):
    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        ranges: Mapping[Value, Quantization],
        layers: Layers,
        statistics: Statistics,
        gains: Mapping[Value, Array],
        compensate: bool,
    ) -> None:
        super().__init__(plan.model)
        self._plan = plan
        self._dtype = plan.dtype
        self._ranges = ranges
        self._layers = layers
        self._statistics = statistics
        self._gains = gains
        self._compensate = compensate
        self._tied = tied_layers(plan.nodes, layers)
        self._input_type, self._output_type = map(dtypes.from_name, (settings.input_type, settings.output_type))
        self._entries = {signature.graph for signature in plan.model.signatures}
        # The tensors that receive each subgraph's results. A condition's result has none.
        self._receivers = {
            graph: node.outputs
            for node in plan.model.nodes()
            for graph in node.subgraphs()
            if node.outputs and graph is not node.attrs.get("cond_subgraph_index")
        }

    def build_input(self, graph: Graph, value: Value) -> Value:
        if graph not in self._entries or value.dtype is not FLOAT32 or self._input_type is FLOAT32:
            return self._result(value, value in self._plan.carried)
        return Value(self._input_type, value.shape, value.name, _for_type(self._ranges[value], self._input_type))

    def build_output(self, graph: Graph, index: int) -> Value:
        value = graph.outputs[index]
        if graph in self._receivers:
            return self._passed(value, self._receivers[graph][index])
        if graph not in self._entries or not self._plan.is_integer_output(value):
            return self.operand(value)
        return self.quantized(value, self._output_type, _for_type(self._range(value), self._output_type))

    def build_node(self, node: Node) -> None:
        if node in self._tied:
            layer = self._layers.stored(self._tied[node], self._compensate, {})
            build_tied_lookup(self, node, layer, self._result(node.output, True))
        elif node in self._plan.nodes:
            (self._build_lstm if node.op == LSTM else self._build_integer)(node)
        elif starts_state(node) and any(user in self._plan.nodes for user, _ in node.output.uses):
            # It is built with its LSTM, which decides on the scale.
            return
        elif traits(node).subgraphs:
            graphs = node.subgraphs()
            passed = node.inputs[len(node.inputs) - len(graphs[1].inputs) :]
            inputs = [self.operand(value) for value in node.inputs[: len(node.inputs) - len(passed)]]
            inputs += map(self._passed, passed, graphs[1].inputs)
            self.replace(node, inputs, [self._result(value, value in self._plan.carried) for value in node.outputs])
        elif node.kind == "QUANTIZE" and node.output.dtype is self._dtype and node.output.quantization:
            self.values[node.output] = self.quantized(node.inputs[0], self._dtype, node.output.quantization)
        elif node.kind == "DEQUANTIZE" and node.inputs[0].dtype is self._dtype:
            self.values[node.output] = self.operand(node.inputs[0])
        else:
            super().build_node(node)

    def _range(self, value: Value) -> Quantization:
        return self._ranges[value] if value.constant is None else constant_quantization(value, self._dtype)

    def _result(self, value: Value, integer: bool) -> Value:
        return Value(self._dtype, value.shape, value.name, self._ranges[value]) if integer else clone_value(value)

    def _passed(self, value: Value, receiver: Value) -> Value:
        if receiver in self._plan.carried:
            return self.quantized(value, self._dtype, self._ranges[receiver])
        return self.operand(value)

    def _build_integer(self, node: Node) -> None:
        inputs = {at: self._integer_operand(node, at) for at in kernels.data_positions(node)}
        if places := kernels.weights_of(node):
            (source,) = inputs.values()
            inputs.update(self._weights_and_bias(node, places, source))
        results = kernels.data_outputs(node)
        # Unless told otherwise, these two expect int16 scales that are powers of two.
        options = {"pot_scale_int16": False} if self._dtype is INT16 and node.kind in ("ADD", "SUB") else {}
        self.replace(
            node,
            [inputs.get(at) or self.operand(value) for at, value in enumerate(node.inputs)],
            [self._result(value, value in results) for value in node.outputs],
            **options,
        )

    def _build_lstm(self, node: Node) -> None:
        x, y = self._integer_operand(node, 0), self._ranges[node.output]
        patches = self._statistics.patches.get(node) if self._compensate else None
        assert x.quantization is not None
        inputs = {0: x, **lstm.integer_weights(node, x.quantization.scales[0], patches)}
        cell = lstm.cell_quantization(self._statistics.spreads.get(node.inputs[CELL_STATE]))
        for position, dtype, quantization in ((OUTPUT_STATE, self._dtype, y), (CELL_STATE, INT16, cell)):
            state = inputs[position] = clone_value(node.inputs[position])
            state.dtype, state.quantization = dtype, quantization
            if writer := node.inputs[position].producer:
                start, shape = writer.inputs
                # QUANTIZE does not take int8 to int16, so a computed state goes by way of float.
                through_float = dtype is INT16 and start.constant is None
                source = self.operand(start) if through_float else self.quantized(start, dtype, quantization)
                self.replace(writer, [self.converted(source, dtype, quantization), self.operand(shape)], [state])
        operands = [inputs.get(at) or self.operand(value) for at, value in enumerate(node.inputs)]
        self.replace(node, operands, [self._result(node.output, integer=True)])
        self.nodes[node].intermediates = lstm.intermediates(y)

    def _integer_operand(self, node: Node, position: int) -> Value:
        value, declared = node.inputs[position], traits(node)
        if kernels.shares_scale(node):
            return self.quantized(value, self._dtype, self._ranges[node.output])
        if value.constant is not None and declared.weights and declared.weights.position == position:
            return self.quantized(value, self._dtype, constant_quantization(value, self._dtype, symmetric=True))
        return self.quantized(value, self._dtype, self._range(value))

    def _weights_and_bias(self, node: Node, places: Weights, source: Value) -> dict[int, Value]:
        input_scale = source.quantization.scales[0] if source.quantization else 1.0
        bias_type = INT64 if self._dtype is INT16 else INT32
        layer = self._layers.stored(node, self._compensate, self._gains, (input_scale, bias_type))
        stored = {
            places.position: Value.of(layer.weights, node.inputs[places.position].source_name, layer.quantization)
        }
        if places.bias is not None and layer.bias is not None:
            scales = np.array(layer.quantization.scales, np.float32) * np.float32(input_scale)
            integers = Constant.of(np.rint(layer.bias.astype(np.float64) / scales), bias_type)
            quantization = Quantization(tuple(scales.tolist()), layer.quantization.zero_points)
            stored[places.bias] = Value.of(integers, node.inputs[places.bias].source_name, quantization)
        return stored


def _for_type(quantization: Quantization, dtype: DType) -> Quantization:
    return quantization._replace(zero_points=(quantization.zero_points[0] + 128,)) if dtype is UINT8 else quantization
