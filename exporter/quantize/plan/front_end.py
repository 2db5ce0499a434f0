"""Finds the audio front end of a model, whose numbers span far more than integers can hold.

It is known by its power spectrum: the sum of two squares, or the magnitude, of a linear transform. So a transform by
FFT, by matrices and by convolution are all found.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.passes.matching import has_activation, is_square
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model

# A transform may take two products, and the mel filters take one.
_MAX_TRANSFORMS, _MAX_FILTER_BANKS = 2, 1
_MIN_BINS = 16
_ROOTS = ("SQRT", "POW")


def front_end(model: Model) -> set[Node]:
    """The nodes from the samples to the logarithm of the spectrum, or to its magnitude if there is none."""
    found: set[Node] = set()
    for power in filter(_is_power, model.nodes()):
        before = _reached([power], _producers, _MAX_TRANSFORMS)
        if any(map(_gives_many_bins, before)):
            after = _reached([power], _readers_up_to_logarithm, _MAX_FILTER_BANKS)
            ends = [node for node, banks in after.items() if node.kind == "LOG" or (node.kind in _ROOTS and not banks)]
            found.update(before, after.keys() & _reached(ends, _producers, _MAX_FILTER_BANKS))
    return found


def _is_power(node: Node) -> bool:
    # The product of a number and its conjugate subtracts a negated square.
    if node.kind in ("ADD", "SUB"):
        return all(map(is_square, node.inputs))
    if node.kind == "SUM" and is_square(x := node.inputs[0]) and x.shape and node.inputs[1].constant:
        return [x.shape[axis] for axis in node.inputs[1].ints()] == [2]
    return node.kind == "COMPLEX_ABS"


def _transforms(node: Node) -> bool:
    return node.kind == "RFFT2D" or (traits(node).weights is not None and node.inputs[1].constant is not None)


def _gives_many_bins(node: Node) -> bool:
    """Edge filters and distances have sums of two squares too, but few channels."""
    return _transforms(node) and any(
        isinstance(size, int) and size >= _MIN_BINS for size in (node.output.shape or ())[-1:]
    )


def _processes_signal(node: Node) -> bool:
    """The activation functions of a network end the search."""
    declared = traits(node)
    if declared.saturation or declared.clamp or has_activation(node):
        return False
    moves = declared.selects or declared.reshapes or node.kind == "BITCAST"
    return moves or declared.elementwise or declared.reduces or _transforms(node)


def _producers(node: Node) -> Iterator[Node]:
    return (value.producer for value in node.inputs if value.producer)


def _readers_up_to_logarithm(node: Node) -> Iterator[Node]:
    return (reader for value in node.outputs if node.kind != "LOG" for reader, _ in value.uses)


def _reached(starts: list[Node], neighbours: Callable[[Node], Iterable[Node]], limit: int) -> dict[Node, int]:
    """Each node with the number of linear transforms on the way to it, which is at most `limit`."""
    reached = dict.fromkeys(starts, 0)
    pending = list(starts)
    for node in pending:
        for other in filter(_processes_signal, neighbours(node)):
            count = reached[node] + _transforms(other)
            if count < reached.get(other, limit + 1):
                reached[other] = count
                pending.append(other)
    return reached
