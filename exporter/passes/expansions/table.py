"""Other ways to write a builtin. They are tried in order, and only for a target that lacks the builtin."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from tflite_exporter.graph.rewrite import Replacement
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.graph import Node, Value

Spelling: TypeAlias = Callable[[Lowerer, Node], Replacement]


class Spellings(dict[str, list[Spelling]]):
    """The spellings of each builtin, by its name."""

    def of(self, names: str) -> Callable[[Spelling], Spelling]:
        def register(spelling: Spelling) -> Spelling:
            for name in names.split():
                self.setdefault(name, []).append(spelling)
            return spelling

        return register


def sizes(value: Value) -> list[int]:
    """A spelling that calls this declines for a shape that is not static."""
    return [int(size) for size in value.dims]


def reshaped(b: Lowerer, x: Value, like: Value) -> Value:
    return b.tf.Reshape(x, sizes(like))
