"""The graph that ONNX operators are being decomposed into, and the subgraphs within it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol

from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.schema.errors import UnknownSize
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.graph import TensorType, Value

_current: ContextVar[Trace] = ContextVar("trace")


class Traced(Protocol):
    trace: Trace
    value: Value


class Trace:
    """Within `with trace:`, arithmetic on tensors adds nodes to its graph.

    A subgraph may use any tensor of the graphs around it, and gets a further input for each such captured value.
    """

    def __init__(self, builder: SourceBuilder, parent: Trace | None = None) -> None:
        self.builder = builder
        self.parent = parent
        # The input for each value of the parent.
        self.captures: dict[Value, Value] = {}
        # The values whose types depend on a node that was not translated.
        self.guessed: set[Value] = set() if parent is None else parent.guessed
        self.warnings: dict[str, None] = {} if parent is None else parent.warnings

    def __enter__(self) -> Trace:
        self._token = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)

    def child(self, name: str, types: Iterable[TensorType]) -> Trace:
        return Trace(self.builder.child(f"{self.builder.scope}/{name}", types), self)

    def local(self, tensor: Traced) -> Value:
        """The value that stands for a tensor in this graph."""
        if tensor.trace is self:
            return tensor.value
        constant = tensor.trace.builder.inferred(tensor.value).constant
        if constant is not None:
            return self.builder.constant(constant)
        assert self.parent is not None
        return self.capture(self.parent.local(tensor))

    def capture(self, outer: Value) -> Value:
        """The input of this subgraph for a value of the parent graph. It is added on first use."""
        assert self.parent is not None
        if outer not in self.captures:
            known = self.parent.builder.inferred(outer)
            inner = self.captures[outer] = known.type.new(outer.name)
            self.builder.graph.inputs.append(inner)
            self.builder.sizes.note([inner])
            self.builder.inferred(inner).partial = known.partial
            if outer in self.guessed:
                self.guessed.add(inner)
        return self.captures[outer]

    def size(self, size: Dim) -> Value:
        """A scalar that holds this size. If no tensor of this graph has the size, it is captured from the parent."""
        try:
            return self.builder.value(size)
        except UnknownSize:
            if self.parent is None:
                raise
            return self.capture(self.parent.size(size))

    def untranslated(
        self, op: str, inputs: Sequence[Traced], types: Sequence[TensorType], attrs: dict[str, Any], reason: str
    ) -> list[Value]:
        """Add a node that no builtin does."""
        outputs = [tensor_type.new() for tensor_type in types]
        self.builder.emit(op, list(map(self.local, inputs)), outputs, attrs, pure=False)
        self.builder.graph.end.previous.unsupported = reason
        self.guessed.update(value for value in outputs if value.shape is None)
        return outputs


def current_trace() -> Trace:
    return _current.get()
