"""Makes a .tflite source's stored sizes unknown where --shape has changed a fixed input size that they depend on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tflite_exporter.schema.ir.dims import Dim, Shape, initial_sizes, resizable, shape_text
from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Model


def free_sizes(model: Model, stored: Sequence[Mapping[Value, Shape | None]]) -> tuple[frozenset[Dim], frozenset[str]]:
    """`stored` has the file's shapes of each signature's inputs. Returns a `StoredModel`'s `freed` and `resized`."""
    freed: list[Dim] = []
    resized = []
    for signature, shapes in zip(model.signatures, stored, strict=True):
        changed = []
        for name, value in zip(signature.input_names, signature.graph.inputs, strict=True):
            before = shapes[value] or ()
            sizes = list(zip(before, initial_sizes(before), value.shape or (), strict=False))
            for old, initial, new in sizes:
                if isinstance(new, Dim):
                    new.initial = initial
                    freed += [] if isinstance(old, Dim) else [new]
            if any(not isinstance(old, Dim) and old != new for old, _, new in sizes):
                changed.append(value)
                model.warnings.append(
                    f"the source was made for {name!r} of shape {shape_text(before)}, and any sizes in its constants "
                    "stay as they are; check the shapes of the outputs"
                )
        if changed:
            resized.append(signature.key)
            freed += _forget_sizes(signature.graph, changed)
    return frozenset(freed), frozenset(resized)


def _forget_sizes(graph: Graph, changed: Sequence[Value]) -> list[Dim]:
    """Make the sizes unknown in all tensors that are computed from `changed`. Returns the new `Dim`s."""
    stale = set(changed)
    nodes: list[Node] = []
    for node in graph:
        if not stale.isdisjoint(node.inputs):
            stale.update(node.outputs)
            nodes.append(node)
    called = all_graphs(subgraph for node in nodes for subgraph in node.subgraphs())
    nodes += [node for subgraph in called for node in subgraph]
    freed = []
    for value in (*(v for node in nodes for v in node.outputs), *(v for subgraph in called for v in subgraph.inputs)):
        if value.shape and value.role is None:
            shape = tuple(size if isinstance(size, Dim) else resizable(size) for size in value.shape)
            freed += [new for old, new in zip(value.shape, shape, strict=True) if new is not old]
            value.shape = shape
    return freed
