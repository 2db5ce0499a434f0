"""The inputs of the subgraphs of If and While, and what is known about them inside the subgraph."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.support.movement import zero_of
from tflite_exporter.operators.tf.control.dense_list import as_list
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, static_size
from tflite_exporter.schema.ir.dtypes import BOOL, RESOURCE
from tflite_exporter.schema.ir.graph import TensorType, Value


class Argument:
    """A tensor that enters a subgraph.

    A `fixed` one always has the content of `outer`. Arguments with equal `label`s have equal contents.
    """

    def __init__(self, outer: Value, *, fixed: bool) -> None:
        self.outer = outer
        self.fixed = fixed
        self.shape = outer.shape
        self.label: Hashable = (outer, fixed)


class Operand:
    """An input of If or While, split into arguments: one for each part of a list, or one for a plain tensor.

    With `whole`, a list is passed as one tensor too.
    """

    def __init__(self, outer: Value, *, fixed: bool, whole: bool = False) -> None:
        self.outer = outer
        self.items = None if whole else as_list(outer)
        self.arguments = [Argument(part, fixed=fixed) for part in (self.items.parts if self.items else [outer])]

    def assemble(self, b: Builder, parts: Sequence[Value]) -> Value:
        """The reverse of the split: one value from a tensor for each argument."""
        return self.items._replace(parts=tuple(parts)).marker(b, self.outer.dtype) if self.items else parts[0]


class Subgraph:
    """A subgraph under construction. It has an input for every argument; a later pass drops the unused ones."""

    def __init__(self, b: Builder, name: str, operands: Sequence[Operand], *, with_sizes: bool = True) -> None:
        """With `with_sizes`, the subgraph may compute shape vectors from the shapes of its other inputs."""
        arguments = arguments_of(operands)
        self.b = b.child(name, [TensorType(argument.outer.dtype, argument.shape) for argument in arguments])
        self.graph = self.b.graph
        held = {size for argument in arguments for size in argument.shape or () if isinstance(size, Dim) and with_sizes}
        by_label: dict[Hashable, Value] = {}
        for argument, given in zip(arguments, self.graph.inputs, strict=True):
            if argument.label not in by_label:
                by_label[argument.label] = self._known(argument.outer, given, held) if argument.fixed else given
        self.inner = {argument: by_label[argument.label] for argument in arguments}
        self.operands = [
            operand.assemble(self.b, [self.inner[argument] for argument in operand.arguments]) for operand in operands
        ]

    def _known(self, outer: Value, given: Value, held: set[Dim]) -> Value:
        """The input `given` with what is known of the content of `outer`. `held` has the sizes that some input has."""
        if outer.constant is not None:
            copy = self.b.constant(outer.constant)
            copy.name = copy.name or outer.name
            return copy
        if outer.partial is not None:
            # A symbol is of use only where some tensor has it as a size, from which it can be computed.
            sizes = [s if not isinstance(s, Dim) or s in held else Dim(opaque=True) for s in outer.partial.flat]
            given.partial = np.array(sizes, object).reshape(outer.partial.shape)
        return given


def arguments_of(operands: Sequence[Operand]) -> list[Argument]:
    return [argument for operand in operands for argument in operand.arguments]


def either_shape(first: Shape | None, second: Shape | None) -> Shape | None:
    """The shape of a tensor that has one of these."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else Dim() for a, b in zip(first, second, strict=True))


def truth(b: Builder, x: Value) -> Value:
    """A condition as a boolean scalar. In TensorFlow a scalar is true unless zero, and other tensors unless empty."""
    if x.dtype is BOOL and not x.shape:
        return x
    if x.rank:
        size = static_size(x.shape)
        return b.tf.Greater(b.tf.Size(x), 0) if size is None else b.constant(size > 0, BOOL)
    if x.dtype is RESOURCE:
        raise Unsupported("a resource is not a condition")
    return b.tf.NotEqual(x, b.constant(zero_of(x.dtype), x.dtype))
