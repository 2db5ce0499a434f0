"""Function calls. The evaluator runs them itself, so that one unknown result does not hide the others."""

from __future__ import annotations

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition
from tflite_exporter.schema.ir.graph import Graph, Value

CALLS = ("tf.PartitionedCall", "tf.StatefulPartitionedCall")


@decomposition(*CALLS)
def _inline_call(b: Builder, *arguments: Value, f: Graph) -> list[Value]:
    return b.inline(f, arguments)
