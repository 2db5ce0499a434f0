"""The key that decides which operator code an operator uses."""

from __future__ import annotations

from dataclasses import dataclass, field

from tflite_exporter.operators.core.builtin import builtin_named
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.tensorflow.signatures import flex_ops
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.stored import OPAQUE

FLEX_PREFIX = "Flex"
_CONTROL_FLOW = ("Switch", "Merge", "Enter", "Exit", "NextIteration")
# These are on the Flex list, but cannot run inside the delegate.
_UNSUPPORTED_FLEX = {"HashTableV2", *_CONTROL_FLOW, *(f"Ref{op}" for op in _CONTROL_FLOW)}


@dataclass(frozen=True, order=True)
class OperatorKey:
    """Equality, order and hash use (type, custom_code, version) alone. `type` is the number of a builtin."""

    type: int
    custom_code: str = ""
    version: int = 1
    is_custom_op: bool = field(default=False, compare=False, kw_only=True)
    is_flex_op: bool = field(default=False, compare=False, kw_only=True)
    is_unsupported_flex_op: bool = field(default=False, compare=False, kw_only=True)
    flex_tensorflow_op: str = field(default="", compare=False, kw_only=True)

    @staticmethod
    def for_builtin(name: str, version: int = 1) -> OperatorKey:
        """The key of a builtin such as `ADD`."""
        return OperatorKey(bindings.builtin_code(name), "", version)

    @staticmethod
    def for_tensorflow_op(op: str, *, allow_flex_ops: bool = False) -> OperatorKey:
        """The key of a TensorFlow operator that no builtin replaces."""
        custom = bindings.builtin_code("CUSTOM")
        if not allow_flex_ops or op not in flex_ops():
            return OperatorKey(custom, op, is_custom_op=True)
        return OperatorKey(
            custom,
            FLEX_PREFIX + op,
            is_flex_op=True,
            is_unsupported_flex_op=op in _UNSUPPORTED_FLEX,
            flex_tensorflow_op=op,
        )

    @property
    def name(self) -> str:
        """The custom code, or else the builtin's name."""
        return self.custom_code or bindings.builtin_name(self.type)


def key_of(node: Node) -> OperatorKey:
    """The key of a lowered node."""
    if node.op == "tfl.CUSTOM" or node.dialect == OPAQUE:
        key: OperatorKey = node.attrs["key"]
        return key
    return OperatorKey.for_builtin(node.kind, node.version or builtin_named(node.kind).version(node))
