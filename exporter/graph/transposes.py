"""Sees a value as a transpose of another. A reshape that only moves axes of size 1 is a transpose too."""

from __future__ import annotations

from tflite_exporter.operators.core.registry import Order
from tflite_exporter.operators.tf.array.reshaping import constant_shape
from tflite_exporter.schema.ir.graph import Node, Value


def permutation_of(node: Node | None) -> Order | None:
    if node is None or node.op not in ("tf.Transpose", "tf.Reshape") or node.unsupported:
        return None
    before, after = node.inputs[0].shape, node.output.shape
    if before is None or after is None or len(before) != len(after):
        return None
    if node.op == "tf.Transpose":
        return tuple(axis % len(after) for axis in node.inputs[1].ints()) if node.inputs[1].constant else None
    if [size for size in before if size != 1] != [size for size in after if size != 1] or constant_shape(after) is None:
        return None
    units = iter(axis for axis, size in enumerate(before) if size == 1)
    others = iter(axis for axis, size in enumerate(before) if size != 1)
    return tuple(next(units if size == 1 else others) for size in after)


class Roots(dict[Value, tuple[Value, Order]]):
    """For a value of known rank: the value behind its transposes, and the permutation that they add up to."""

    def __missing__(self, value: Value) -> tuple[Value, Order]:
        root, order = value, tuple(range(value.rank))
        while root not in self and root.producer and (step := permutation_of(root.producer)):
            root, order = root.producer.inputs[0], compose(step, order)
        root, earlier = self.get(root) or (root, tuple(range(value.rank)))
        return self.setdefault(value, (root, compose(earlier, order)))


def compose(first: Order, second: Order) -> Order:
    """One transpose that does `first` and then `second`."""
    return tuple(first[axis] for axis in second)
