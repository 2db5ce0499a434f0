"""Builds a model in which some nodes run on int8, some on int16, and some in float."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tflite_exporter.quantize.apply.integer import IntegerRewriter
from tflite_exporter.quantize.apply.weights_only import HalfWeights
from tflite_exporter.quantize.plan.plan import Plan
from tflite_exporter.schema.ir.dtypes import INT8, INT16, INT32, UINT8, DType
from tflite_exporter.schema.ir.graph import Node, Quantization, Value


class MixedRewriter(IntegerRewriter):
    def __init__(
        self, *of_int8: Any, wide: Plan, wide_ranges: Mapping[Value, Quantization], halved: Collection[Node]
    ) -> None:
        """`wide` has the nodes in int16. Those in `halved` are in neither plan, and get float16 weights."""
        super().__init__(*of_int8)
        self._wide, self._wide_ranges = wide, wide_ranges
        self._halved = halved
        self._halves = HalfWeights(self, halved)

    def build_node(self, node: Node) -> None:
        if node in self._halved:
            self.replace(node, [self._halves.operand(node, value) for value in node.inputs])
            return
        with self._in_int16(node in self._wide.nodes):
            super().build_node(node)

    def converted(self, made: Value, dtype: DType, quantization: Quantization | None) -> Value:
        """QUANTIZE takes only int8 to and from uint8, and LiteRT's takes int32 but not int8 to int16."""
        if made.quantization and quantization and {made.dtype, dtype} == {UINT8, INT16}:
            narrow = made.quantization if made.dtype is UINT8 else quantization
            made = super().converted(made, INT8, narrow._replace(zero_points=(narrow.zero_points[0] - 128,)))
        if made.dtype is INT8 and dtype is INT16:
            key = (self.graph, made, INT32)
            if key not in self._forms:
                self._forms[key] = Value(INT32, made.shape, "", made.quantization)
                self.append("CAST", [made], self._forms[key], "")
            made = self._forms[key]
        return super().converted(made, dtype, quantization)

    def _result(self, value: Value, integer: bool) -> Value:
        is_wide = value in self._wide.carried
        with self._in_int16(is_wide):
            return super()._result(value, integer or is_wide)

    def _passed(self, value: Value, receiver: Value) -> Value:
        with self._in_int16(receiver in self._wide.carried):
            return super()._passed(value, receiver)

    @contextlib.contextmanager
    def _in_int16(self, wanted: bool) -> Iterator[None]:
        before = self._plan, self._dtype, self._ranges
        if wanted:
            self._plan, self._dtype, self._ranges = self._wide, INT16, self._wide_ranges
        yield
        self._plan, self._dtype, self._ranges = before
