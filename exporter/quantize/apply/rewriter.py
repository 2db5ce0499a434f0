"""Builds a quantized copy of a model, converting between float and integers where an operand needs that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_exporter.graph.prune import remove_unused
from tflite_exporter.operators.core.builtin import builtin_node
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32, DType
from tflite_exporter.schema.ir.graph import Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model


class Rewriter(Cloner):
    def __init__(self, source: Model) -> None:
        super().__init__()
        self._source = source
        self._forms: dict[object, Value] = {}

    def rewrite(self) -> Model:
        model = self.clone_model(self._source)
        remove_unused(model.nodes())
        return model

    def replace(self, node: Node, inputs: Sequence[Value], outputs: Sequence[Value] = (), **changes: Any) -> None:
        super().replace(node, inputs, outputs, **changes)
        # The version that a .tflite source gives a builtin holds only for the types that it has there.
        if [value.dtype for value in inputs] != [value.dtype for value in node.inputs]:
            self.nodes[node].version = 0

    def append(self, builtin: str, inputs: Sequence[Value], output: Value, name: str) -> Node:
        """Add a builtin with its default options."""
        return self.graph.append(builtin_node(builtin, inputs, output, name))

    def operand(self, value: Value) -> Value:
        """The value in the type that it has in the source."""
        made = super().operand(value)
        return made if made.dtype is value.dtype else self.converted(made, FLOAT32, None)

    def quantized(self, value: Value, dtype: DType, quantization: Quantization) -> Value:
        if value.constant is None:
            return self.converted(self.values[value], dtype, quantization)
        key = (value, dtype, quantization)
        if key not in self._forms:
            integers = quantization.quantize(value.array, dtype)
            self._forms[key] = Value.of(Constant.of(integers, dtype), value.source_name, quantization)
        return self._forms[key]

    def converted(self, made: Value, dtype: DType, quantization: Quantization | None) -> Value:
        """A tensor of the copy in another type or scale. Each conversion is built once in a graph."""
        if made.dtype is dtype and made.quantization == quantization:
            return made
        key = (self.graph, made, dtype, quantization)
        if key not in self._forms:
            self._forms[key] = result = Value(dtype, made.shape, "", quantization)
            self.graph.append(Node("tfl.QUANTIZE" if quantization else "tfl.DEQUANTIZE", [made], [result], {}))
        return self._forms[key]
