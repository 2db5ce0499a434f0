"""Helpers for `axes_rule`s, which say how an operator runs on operands whose axes are stored in another order.

An *order* is a permutation: a tensor `x` is stored as `transpose(x, order)`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from tflite_exporter.operators.core.registry import ALL_INPUTS, FIRST_INPUT, AxesRule, Order, Permuted, axes_rule, find
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.graph import Node, Value


def inverse(order: Order) -> Order:
    return tuple(map(order.index, range(len(order))))


def without(order: Order, axes: Collection[int]) -> Order:
    """The order that is left when `axes` are removed from the tensor."""
    kept = [axis for axis in order if axis not in axes]
    return tuple(map(sorted(kept).index, kept))


def with_new_axis(order: Order, axis: int) -> Order:
    """The order after `axis` is inserted. It is stored right after the previous axis, so a reshape can merge them."""
    place = order.index(axis - 1) + 1 if axis else 0
    shifted = [old + 1 if old >= axis else old for old in order]
    return (*shifted[:place], axis, *shifted[place:])


def stored_axes(order: Order, axes: Value) -> list[int] | int:
    """The stored positions of the axis, or axes, in the constant `axes`."""
    places = [order.index(axis % len(order)) for axis in axes.ints()]
    return places if axes.rank else places[0]


def elementwise(*names: str) -> None:
    """Register the rule of operators that treat all elements alike, and broadcast their inputs."""
    axes_rule(*names, data=ALL_INPUTS)(_in_any_order)


def _in_any_order(node: Node, order: Order) -> Permuted:
    return Permuted(order)


def axes_of(node: Node) -> tuple[AxesRule, slice] | None:
    """The node's rule, and the inputs that it transposes."""
    operator = None if node.unsupported else find(node.op)
    return operator.axes if operator else None


def permuted(node: Node, order: Order) -> Permuted | None:
    """How the node runs on data that is stored in this order, if it can."""
    rule, data = axes_of(node) or (None, ALL_INPUTS)
    if rule is None or any(value.shape is None or 0 in value.shape for value in (*node.inputs[data], *node.outputs)):
        return None
    try:
        return rule(node, order) if len(order) == max(value.rank for value in node.inputs[data]) else None
    except Unsupported:
        return None


def is_elementwise(node: Node) -> bool:
    return axes_of(node) == (_in_any_order, ALL_INPUTS)


def is_reduction(node: Node) -> bool:
    return axes_of(node) == (reducing, FIRST_INPUT)


def along_last_axis(node: Node, order: Order) -> Permuted | None:
    """The rule for an operator that works along the last axis, which must therefore stay last."""
    return Permuted(order) if order[-1] == len(order) - 1 else None


def along_axis(position: int) -> Callable[[Node, Order], Permuted]:
    """The rule for an operator that keeps the rank, and whose input at `position` names its axes."""
    return lambda node, order: Permuted(order, {position: stored_axes(order, node.inputs[position])})


def reducing(node: Node, order: Order) -> Permuted:
    """The rule for an operator whose second input names the axes that it reduces."""
    axes = {axis % len(order) for axis in node.inputs[1].ints()}
    result = order if node.attrs.get("keep_dims") else without(order, axes)
    return Permuted(result, {1: stored_axes(order, node.inputs[1])})


def for_each_axis(*positions: int) -> Callable[[Node, Order], Permuted | None]:
    """The rule for an operator whose inputs at these positions have an entry for each axis."""

    def rule(node: Node, order: Order) -> Permuted | None:
        known = are_known(node.inputs[position] for position in positions) and node.output.rank == len(order)
        return Permuted(order, reordered=dict.fromkeys(positions, order)) if known else None

    return rule


def are_known(vectors: Iterable[Value]) -> bool:
    """Whether their elements can be reordered without new operators."""
    return all(vector.known_elements() is not None for vector in vectors)
