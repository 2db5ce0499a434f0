"""While.

The body is built on the assumption that every iteration looks like the first: that shapes stay, that variables which
start equal stay equal, and that lists keep their form. What the body's results disprove is given up, and the body is
built again, until it holds by induction.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tflite_exporter.operators.boundary import (
    Argument,
    Operand,
    Subgraph,
    arguments_of,
    either_shape,
    truth,
)
from tflite_exporter.operators.builder import Builder
from tflite_exporter.operators.builtin import Builtin, declare
from tflite_exporter.operators.dense_list import Form, as_list, common_form, widened
from tflite_exporter.operators.families.conditionals import holds
from tflite_exporter.operators.lowerer import Lowerer
from tflite_exporter.operators.registry import decomposition, kernel, lowering
from tflite_exporter.schema.dims import Dim, Shape
from tflite_exporter.schema.errors import ConverterError, InvalidNode
from tflite_exporter.schema.graph import Graph, Value

declare(Builtin("WHILE", "WhileOptions", stateful=True))


@kernel("While", "StatelessWhile")
def _while(*inputs: Any, cond: Callable[..., list[Any]], body: Callable[..., list[Any]]) -> list[Any]:
    variables = list(inputs)
    while holds(cond(*variables)[0]):
        variables = body(*variables)
    return variables


@decomposition("While", "StatelessWhile")
def _specialise_while(b: Builder, *inputs: Value, cond: Graph, body: Graph) -> list[Value]:
    if len(body.outputs) != len(inputs) or len(cond.outputs) != 1:
        raise InvalidNode(f"its body must give {len(inputs)} results, and its condition one")
    loop = _Loop(b, inputs, body)
    step = loop.settle()
    test = Subgraph(b, f"{b.scope}/cond", loop.operands)
    test.graph.outputs = [truth(test.b, test.b.inline(cond, test.operands)[0])]
    if test.graph.outputs[0].is_all(False):
        return list(inputs)
    arguments = arguments_of(loop.operands)
    outputs = [Value(argument.outer.dtype, _after_loop(argument)) for argument in arguments]
    built = b.finish("While", [argument.outer for argument in arguments], outputs, {"cond": test.graph, "body": step})
    by_label: dict[object, Value] = {}
    for argument, result in zip(arguments, built, strict=True):
        by_label.setdefault(argument.label, argument.outer if argument.fixed else result)
    return [operand.assemble(b, [by_label[part.label] for part in operand.arguments]) for operand in loop.operands]


@lowering("While")
def _lower_while(b: Lowerer, *inputs: Value, cond: Graph, body: Graph) -> list[Value]:
    return b.builtin_outputs("WHILE", *inputs, cond_subgraph_index=cond, body_subgraph_index=body)


def _after_loop(argument: Argument) -> Shape | None:
    return either_shape(argument.outer.shape, argument.shape)


def _source(value: Value) -> Value:
    """The tensor that `value` is a copy of, as far as the graph's structure shows."""
    while (node := value.producer) is not None:
        position = node.outputs.index(value)
        if node.op in ("tf.While", "tf.StatelessWhile"):
            body = node.attrs["body"]
            if _source(body.outputs[position]) is not body.inputs[position]:
                break
        elif node.op not in ("tf.Identity", "tf.RefIdentity", "tf.IdentityN"):
            break
        value = node.inputs[position]
    return value


class _Loop:
    def __init__(self, b: Builder, inputs: Sequence[Value], body: Graph) -> None:
        self._b = b
        self._body = body
        if len(body.inputs) != len(inputs):
            raise InvalidNode(f"its body takes {len(body.inputs)} inputs, but is given {len(inputs)}")
        self.operands = [
            Operand(value, fixed=_source(result) is given)
            for value, given, result in zip(inputs, body.inputs, body.outputs, strict=True)
        ]

    def settle(self) -> Graph:
        """The body, once it keeps every assumption that is left."""
        while True:
            step = Subgraph(self._b, f"{self._b.scope}/body", self.operands)
            try:
                results = step.b.inline(self._body, step.operands)
            except ConverterError:
                # A branch that waits for a variable to grow need not fit the variable's first shape.
                if self._forget_empty_sizes():
                    continue
                raise
            following: dict[Argument, Value] = {}
            kept = [self._match(index, step, result, following) for index, result in enumerate(results)]
            if self._check(step, following) and all(kept):
                arguments = zip(arguments_of(self.operands), step.graph.inputs, strict=True)
                step.graph.outputs = [given if argument.fixed else following[argument] for argument, given in arguments]
                return step.graph

    def _forget_empty_sizes(self) -> bool:
        empty = [argument for argument in arguments_of(self.operands) if not argument.fixed and 0 in (argument.shape or ())]
        for argument in empty:
            argument.shape = tuple(Dim() if size == 0 else size for size in argument.shape or ())
        return bool(empty)

    def _match(self, index: int, step: Subgraph, result: Value, following: dict[Argument, Value]) -> bool:
        """Note the next value of each of an operand's arguments. Returns False if the operand had to change."""
        operand = self.operands[index]
        if result.dtype is not operand.outer.dtype:
            raise InvalidNode(f"loop variable {index} starts as {operand.outer.dtype}, but becomes {result.dtype}")
        before, after = operand.items, as_list(result)
        if before is None:
            following[operand.arguments[0]] = result
            return True
        if after is None:
            # Some operator on the list cannot be converted. That is reported if the list is needed.
            self.operands[index] = Operand(operand.outer, fixed=False, whole=True)
            return False
        if after.form < before.form:
            entered = step.inner[operand.arguments[0]]
            after = widened(step.b, after, before.form, entered.dims[1:])
        start = common_form(before, after)
        if after.form > before.form:
            start = widened(self._b, start, after.form, after.data.dims[1:] if before.form is Form.BLANK else ())
        if start != before:
            self.operands[index] = Operand(start.marker(self._b, result.dtype), fixed=False)
            return False
        following.update(zip(operand.arguments, after.parts, strict=True))
        return True

    @staticmethod
    def _check(step: Subgraph, following: dict[Argument, Value]) -> bool:
        """Correct the assumptions about single tensors. Returns whether the body may stay as it is."""
        labels = len({argument.label for argument in following})
        kept = True
        leaders: dict[object, Argument] = {}
        for argument, result in following.items():
            if argument.fixed:
                continue
            argument.label = (argument.label, result)
            leader = leaders.setdefault(argument.label, argument)
            shape = _widened_shape(argument, result.shape) if leader is argument else leader.shape
            kept = kept and shape == argument.shape
            argument.shape = shape
        kept = kept and labels == len({argument.label for argument in following})
        for argument, result in following.items():
            # Under assumptions that have just failed, a variable may only seem to stay.
            if kept and not argument.fixed and result is step.inner[argument] and len(following) == len(step.inner):
                argument.fixed, argument.shape = True, argument.outer.shape
        return kept and not any(a.fixed and a.outer.constant and not x.constant for a, x in step.inner.items())


def _widened_shape(argument: Argument, following: Shape | None) -> Shape | None:
    assumed, first = argument.shape, argument.outer.shape
    if assumed is None or first is None or following is None or len(assumed) != len(following):
        return None
    # A size that differs from the first one is already a symbol for any size.
    return tuple(
        size if size == later or size != start else Dim()
        for size, start, later in zip(assumed, first, following, strict=True)
    )
