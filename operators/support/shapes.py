"""Small helpers for shape rules and lowerings."""

from __future__ import annotations

import math
from collections.abc import Callable

from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, broadcast
from tflite_exporter.schema.ir.graph import Value


def same_shape(x: Value, *others: Value) -> Shape | None:
    """The shape rule of an operator whose outputs have the shape of its first input."""
    return x.shape


def broadcast_shape(*inputs: Value) -> Shape:
    """The shape rule of an elementwise operator."""
    return broadcast(*(value.dims for value in inputs))


def normal_axis(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    if not -rank <= axis < rank:
        raise InvalidNode(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank


def elements(vector: Value) -> list[Size]:
    """The elements of an integer tensor of known size, with an opaque `Dim` for each unknown one."""
    known = vector.known_elements()
    if known is not None:
        return known
    return [Dim(opaque=True) for _ in range(math.prod(map(int, vector.dims)))]


def shape_in(position: int) -> Callable[..., Shape]:
    """The shape rule of an operator that is given the sizes of its output as this input."""
    return lambda *inputs: tuple(elements(inputs[position]))


def unknown_shape(rank: int) -> Shape:
    return tuple(Dim() for _ in range(rank))
