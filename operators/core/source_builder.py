"""A builder for readers that spell a model in TensorFlow operators themselves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.inference import infer
from tflite_exporter.operators.core.registry import Operator
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Graph, Value


class SourceBuilder(Builder):
    """It infers shapes, but keeps each operator as it is given, so that the verifier checks folding and decomposing."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._scratch = Builder(Graph())
        self._shadows: dict[Value, Value] = {}

    def inferred(self, value: Value) -> Value:
        """What stands for a value after folding and decomposing, and so shows what is known of its content."""
        if value not in self._shadows:
            constant = value.constant
            self._shadows[value] = value.type.new() if constant is None else self._scratch.constant(constant)
            self._scratch.sizes.note([self._shadows[value]])
        return self._shadows[value]

    def _build(
        self, operator: Operator, inputs: list[Value], attrs: dict[str, Any], types: Sequence[DType]
    ) -> list[Value]:
        self._scratch.scope = self.scope
        given = list(map(self.inferred, inputs))
        try:
            shadows = self._scratch._build(operator, given, attrs, types)
        except Unsupported:
            # It may yet convert, as an operator on a list does once its loop is specialised.
            shadows = infer(operator, given, attrs, types, self.scope)
        outputs = [Value(dtype, shadow.shape) for dtype, shadow in zip(types, shadows, strict=True)]
        results = self.finish(operator.op, inputs, outputs, attrs)
        for index, (result, shadow) in enumerate(zip(results, shadows, strict=True)):
            result.name = result.name or (f"{self.scope}/{operator.name}" + f":{index}" * bool(index))
            self._shadows[result] = shadow
        return results
