"""While."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, is_pure, kernel, lowering
from tflite_exporter.operators.tf.control.boundary import Subgraph, arguments_of, either_shape, truth
from tflite_exporter.operators.tf.control.conditionals import holds
from tflite_exporter.operators.tf.control.loop_state import specialise_body
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.graph import Graph, Value

declare(Builtin("WHILE", "WhileOptions", stateful=True, subgraphs=("cond_subgraph_index", "body_subgraph_index")))


@kernel("While", "StatelessWhile")
def _while(*inputs: Any, cond: Callable[..., list[Any]], body: Callable[..., list[Any]]) -> list[Any]:
    variables = list(inputs)
    while holds(cond(*variables)[0]):
        variables = body(*variables)
    return variables


@decomposition("While", "StatelessWhile")
def _specialise_while(b: Builder, *inputs: Value, cond: Graph, body: Graph) -> list[Value]:
    if (len(body.inputs), len(body.outputs), len(cond.outputs)) != (len(inputs), len(inputs), 1):
        raise InvalidNode(f"its body must take and give {len(inputs)} tensors, and its condition must give one")
    operands, step = specialise_body(b, inputs, body)
    # The runtime copies what the condition reads in every iteration, so it must not read sizes off large tensors.
    test = Subgraph(b, f"{b.scope}/cond", operands, with_sizes=False)
    test.graph.outputs = [truth(test.b, test.b.inline(cond, test.operands)[0])]
    if test.graph.outputs[0].is_all(False):
        return list(inputs)
    arguments = arguments_of(operands)
    hoisted = _hoist(b, test.graph, {test.inner[argument]: argument.outer for argument in arguments if argument.fixed})
    passed = [value.type.new() for value in hoisted]
    step.inputs += passed
    step.outputs = [*step.outputs, *passed]
    outputs = [
        Value(argument.outer.dtype, either_shape(argument.outer.shape, argument.shape)) for argument in arguments
    ]
    outputs += [value.type.new() for value in hoisted]
    starts = [*(argument.outer for argument in arguments), *hoisted]
    built = b.finish("While", starts, outputs, {"cond": test.graph, "body": step})
    by_label: dict[object, Value] = {}
    for argument, result in zip(arguments, built, strict=False):
        by_label.setdefault(argument.label, argument.outer if argument.fixed else result)
    return [operand.assemble(b, [by_label[part.label] for part in operand.arguments]) for operand in operands]


@lowering("While")
def _lower_while(b: Lowerer, *inputs: Value, cond: Graph, body: Graph) -> list[Value]:
    return b.builtin_outputs("WHILE", *inputs, cond_subgraph_index=cond, body_subgraph_index=body)


def _hoist(b: Builder, cond: Graph, outer: dict[Value, Value]) -> list[Value]:
    """Compute before the loop what never changes in its condition. Returns the values of the condition's new inputs.

    `outer` has the condition's inputs that never change. A condition runs at least once, so no new work can fail.
    """
    moved: list[Value] = []
    for node in cond:
        unchanging = all(value in outer or value.constant is not None for value in node.inputs)
        if unchanging and is_pure(node.op) and not node.unsupported:
            sources = [outer.get(value) or b.constant(value.constant) for value in node.inputs]
            copies = b.emit(node.op, sources, [value.type.new() for value in node.outputs], node.attrs, pure=True)
            outer.update(zip(node.outputs, copies, strict=True))
            moved += node.outputs
            node.remove()
    read = [value for value in moved if value.uses]
    for value in read:
        cond.inputs.append(value.type.new())
        value.replace_uses(cond.inputs[-1])
    return [outer[value] for value in read]
